// The drawer that tells about one pathway, gene or locus, and leads from each to the others.
const drawer = find("#detail");
let [trail, opener] = [[], null];

function facts(entries) {
  const shown = entries.filter(([, value]) => known(value));
  const rows = shown.map(([term, value, format = String]) =>
    make("tr", {}, make("th", {}, term), make("td", {}, format(value))),
  );
  return make("table", { className: "entries" }, ...rows);
}

function part(heading, name, keys, rows, options = {}) {
  if (!rows.length) return [];
  return [
    make("h3", {}, heading),
    sortableTable({ name, keys, rows: () => rows, size: 10, ...options }),
  ];
}

const EFFECT = ["change", "direction", "importance", "fdr"];
const ranked = (row) => [
  [
    "Importance",
    row.importance,
    (value) =>
      `${digits(value)}, rank ${whole(row.rank)}` +
      (known(row.rank_low) ? ` (${spread(row)} in 90% of splits)` : ""),
  ],
  ["In the top ten", row.top_ten_frequency, (share) => `in ${percent(share)} of splits`],
  [
    "In the model",
    row.change && [row.lead_gene, row.change, row.direction].filter(Boolean).join(" "),
  ],
  [
    "Without adjusting",
    row.reversed ? "the opposite: it holds only given burden and covariates" : "",
  ],
  ["FDR", row.fdr, (fdr) => `${pValue(fdr)} (p ${pValue(row.p_value)})`],
];
const inClasses = (name, key, id) =>
  part(
    "In each class",
    `${name}-by-class`,
    ["class", "rank", ...EFFECT],
    byClass[name].filter((row) => row[key] === id),
  );

/** The rows as they stand for one class, if one is chosen. */
function forClass(name, key, rows, ofClass) {
  if (!ofClass || !byClass[name].length) return rows;
  const own = byClass[name].filter((row) => row.class === ofClass);
  const found = new Map(own.map((row) => [row[key], row]));
  const blank = (row) => ({ [key]: row[key], name: row.name, class: ofClass });
  return rows
    .map((row) => found.get(row[key]) ?? blank(row))
    .sort((a, b) => (b.importance ?? 0) - (a.importance ?? 0));
}

const lociOf = (ofClass) => loci.filter((row) => !ofClass || row.class === ofClass);

const DETAILS = {
  pathway(id, ofClass) {
    const row = pathwayOf.get(id);
    if (!row) return [id, "This pathway is only in pathways.csv."];
    const [own] = forClass("pathways", "pathway", [row], ofClass);
    const group = pathways.filter(
      (other) => known(row.group) && other.group === row.group && other !== row,
    );
    const onMap = () => {
      drawer.close();
      showOnMap(row);
    };
    const search = (rows, query) => ({ found: named(rows, "gene", query) });
    return [
      row.name,
      facts([
        ["Id", id],
        ...ranked(own),
        [
          ofClass ? "What the test saw, over all classes" : "What the test saw",
          row.test_direction ? `${row.test_change} ${row.test_direction}` : row.evidence,
        ],
        [
          "Its activity",
          row.activity_fdr,
          (fdr) =>
            `FDR ${pValue(fdr)}` +
            (row.activity_layer ? `; in ${row.activity_layer}, ${row.activity_direction}` : ""),
        ],
        [
          "Lead gene",
          own.lead_gene,
          (gene) =>
            gene + (known(own.lead_share) ? `, with ${percent(own.lead_share)} of the signal` : ""),
        ],
        [
          "From its own genes",
          row.own_share < 1 ? row.own_share : null,
          (share) => `${percent(share)} of its contribution; the rest is from its neighbours`,
        ],
        [
          "Measured genes",
          row.size,
          (size) => (size ? whole(size) : "none, so it says nothing about its genes"),
        ],
      ]),
      data.map &&
        make(
          "p",
          { className: "on-screen" },
          button(`Show it in the network, with ${counted(row.degree, "neighbour")}`, onMap),
        ),
      ...part(
        "Its genes",
        "pathway-genes",
        ["gene", ...EFFECT],
        forClass("genes", "gene", row.members, ofClass),
        {
          search,
          hint: "Gene",
        },
      ),
      ...inClasses("pathways", "pathway", id),
      ...part(
        "Others in its group",
        "group",
        ["name", "importance", "fdr"],
        forClass("pathways", "pathway", group, ofClass),
      ),
    ];
  },

  gene(id, ofClass) {
    const row = geneOf.get(id);
    if (!row) return [id, "This gene has no row of its own in this page. See genes.csv."];
    const holding = lociOf(ofClass).filter((locus) => locus.genes.split(", ").includes(id));
    const holders = forClass("pathways", "pathway", row.holders, ofClass);
    return [
      id,
      row.unused && make("p", { className: "note" }, `${id} ${UNUSED}`),
      facts([
        ["Locus", row.locus, (band) => (loci.length ? link("locus", band, band, ofClass) : band)],
        ...ranked(forClass("genes", "gene", [row], ofClass)[0]),
        [
          "Shares its credit",
          row.shared_with || null,
          (count) => `with ${counted(count, "neighbour")} of much the same copy number`,
        ],
        [
          "Pathways",
          row.pathways ?? row.holders.length,
          (count) => (count ? whole(count) : "none"),
        ],
      ]),
      ...part("Its pathways", "gene-pathways", ["name", "importance", "fdr"], holders),
      ...part("Its loci", "gene-loci", ["locus", "class", ...EFFECT], holding),
      ...inClasses("genes", "gene", id),
    ];
  },

  locus(id, ofClass) {
    const here = lociOf(ofClass).filter((row) => row.locus === id);
    const arm = lociOf(ofClass).filter((row) => row.locus === armOf(id));
    const names = new Set(here.flatMap((row) => row.genes.split(", ")));
    const held = here.length
      ? [...names].map((gene) => geneOf.get(gene) ?? { gene })
      : genes.filter((row) => row.locus === id);
    const keys = ["locus", "class", ...EFFECT, "class_frequency", "frequency"];
    return [
      id,
      ...(here.length
        ? part("Gains and losses", "locus", keys, here)
        : [
            make("p", {}, "No focal gain or loss is listed here."),
            ...part("Its arm", "arm", keys, arm),
          ]),
      ...part(
        "Its genes",
        "locus-genes",
        ["gene", ...EFFECT],
        forClass("genes", "gene", held, ofClass),
      ),
    ];
  },
};

function showDetails() {
  const { kind, id, ofClass } = trail.at(-1);
  const [title, ...content] = DETAILS[kind](id, ofClass);
  find("#detail-title").textContent = ofClass ? `${title}, for ${ofClass}` : title;
  find("#detail-body").replaceChildren(...content.filter(Boolean));
  find("#detail-back").disabled = trail.length === 1;
  drawer.show();
  drawer.scrollTop = 0;
  find("#detail-title").focus();
}

function closeDetails() {
  if (!drawer.open) return;
  drawer.close();
  opener.focus({ preventScroll: true });
}

document.addEventListener("click", ({ target }) => {
  const source = target.closest?.("[data-kind]");
  if (!source) return;
  if (!drawer.contains(source)) [trail, opener] = [[], source];
  trail.push(source.dataset);
  showDetails();
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeDetails());
find("#detail-print").onclick = () => print();
find("#detail-close").onclick = closeDetails;
find("#detail-back").onclick = () => {
  trail.pop();
  showDetails();
};
