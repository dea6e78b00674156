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
    (value) => `${digits(value)}, rank ${whole(row.rank)} (${spread(row)} in 90% of splits)`,
  ],
  ["In the top ten", row.top_ten_frequency, (share) => `in ${percent(share)} of splits`],
  ["In the model", `${row.change ?? ""} ${row.direction ?? ""}`.trim()],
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

const DETAILS = {
  pathway(id) {
    const row = pathwayOf.get(id);
    if (!row) return [id, "This pathway is only in pathways.csv."];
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
        ...ranked(row),
        [
          "What the test saw",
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
          row.lead_gene,
          (gene) =>
            gene + (known(row.lead_share) ? `, with ${percent(row.lead_share)} of the signal` : ""),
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
          {},
          button(`Show it in the network, with ${counted(row.degree, "neighbour")}`, onMap),
        ),
      ...part("Its genes", "pathway-genes", ["gene", ...EFFECT], row.members, {
        search,
        hint: "Gene",
      }),
      ...inClasses("pathways", "pathway", id),
      ...part("Others in its group", "group", ["name", "importance", "fdr"], group),
    ];
  },

  gene(id) {
    const row = geneOf.get(id);
    if (!row) return [id, "This gene has no row of its own in this page. See genes.csv."];
    const holding = loci.filter((locus) => locus.genes.split(", ").includes(id));
    return [
      id,
      row.unused && make("p", { className: "note" }, `${id} ${UNUSED}`),
      facts([
        ["Locus", row.locus, (band) => (loci.length ? link("locus", band) : band)],
        ...ranked(row),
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
      ...part("Its pathways", "gene-pathways", ["name", "importance", "fdr"], row.holders),
      ...part("Its loci", "gene-loci", ["locus", ...EFFECT], holding),
      ...inClasses("genes", "gene", id),
    ];
  },

  locus(id) {
    const here = loci.filter((row) => row.locus === id);
    const arm = loci.filter((row) => row.locus === id.replace(/[\d.]+$/, ""));
    const names = new Set(here.flatMap((row) => row.genes.split(", ")));
    const held = here.length
      ? [...names].map((gene) => geneOf.get(gene) ?? { gene })
      : genes.filter((row) => row.locus === id);
    const keys = ["locus", ...EFFECT, "frequency"];
    return [
      id,
      ...(here.length
        ? part("Gains and losses", "locus", keys, here)
        : [
            make("p", {}, "The model has no focal gain or loss here."),
            ...part("Its arm", "arm", keys, arm),
          ]),
      ...part("Its genes", "locus-genes", ["gene", ...EFFECT], held),
    ];
  },
};

function showDetails() {
  const [kind, id] = trail.at(-1);
  const [title, ...content] = DETAILS[kind](id);
  find("#detail-title").textContent = title;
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
  trail.push([source.dataset.kind, source.dataset.id]);
  showDetails();
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeDetails());
find("#detail-close").onclick = closeDetails;
find("#detail-back").onclick = () => {
  trail.pop();
  showDetails();
};
