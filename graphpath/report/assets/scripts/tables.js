/** A name that opens its details, for one class if `ofClass` is given. */
const link = (kind, id, text = id, ofClass) => {
  const element = button(text, null, "link");
  Object.assign(element.dataset, { kind, id, ofClass: ofClass ?? "" });
  return element;
};
const small = (text) => make("small", { className: "under" }, text);
const spread = (row) => [...new Set([row.rank_low, row.rank_high])].map(whole).join("–");

const markedFdr = (fdr) =>
  make("span", { className: fdr <= data.fdr ? "passes" : "" }, pValue(fdr));

/** A number that rises along the genome, on whose short arms the bands count down. */
function genomeOrder(locus) {
  const [, chromosome, arm, band] = locus.match(/^(\d+|X|Y)([pq])([\d.]*)/) ?? [];
  const within = !band ? 0 : arm === "p" ? 99 - band : +band;
  return chromosome
    ? 1000 * ({ X: 23, Y: 24 }[chromosome] ?? chromosome) + 100 * (arm === "q") + within
    : null;
}
const sortValue = (row, key) => (key === "locus" ? genomeOrder(row.locus ?? "") : row[key]);

// Each column: its heading, how a value is shown, and what it means. Numbers are set to the right.
const COLUMNS = {
  rank: ["Model's rank", whole],
  name: ["Pathway", (name, row) => link("pathway", row.pathway, name, row.class)],
  gene: ["Gene", (gene, row) => link("gene", gene, gene, row.class)],
  class: ["Class"],
  locus: ["Locus", (locus, row) => link("locus", locus, locus, row.class)],
  leading_genes: ["Leading genes", (names) => names.split(", ").slice(0, 3).join(", ")],
  lead_gene: [
    "Lead gene",
    String,
    "the gene that weighs most, whose change and direction are given",
  ],
  genes: ["First genes", (names) => names.split(", ").slice(0, 4).join(", ")],
  change: ["Change"],
  direction: [
    "Direction",
    (way, row) => way + (row.reversed ? "\u00a0†" : ""),
    "which way the change points",
  ],
  importance: ["Importance", digits],
  fdr: ["FDR", markedFdr],
  activity_fdr: ["Activity FDR", markedFdr],
  test_change: ["Change"],
  test_direction: ["Direction", String, "where the change goes with the outcome, if p ≤ 0.05"],
  rank_low: ["Rank range", (_, row) => spread(row), "the ranks that it takes in 90% of splits"],
  group: ["Group", whole],
  size: ["Genes", whole, "how many measured genes it holds"],
  pathways: ["Pathways", whole, "how many pathways hold it"],
  class_frequency: ["Of the class", percent, "the share of that class's patients with the change"],
  frequency: ["Of all patients", percent, "the share of the whole cohort with the change"],
};

/**
 * A table that sorts, searches and saves. Only one page of rows is in the document, so it stays quick.
 * `rows()` gives what it lists. `scope()` has phrases for
 * what its `controls` have chosen, and `cut()` a sentence if the page lacks some of its rows.
 */
function sortableTable({
  name,
  keys,
  rows,
  search,
  hint,
  controls = [],
  columns = COLUMNS,
  size = 12,
  scope = () => [],
  cut = () => "",
  onfound,
  onpick,
  isOpen,
}) {
  const input = make("input", {
    type: "search",
    placeholder: hint,
    ariaLabel: `Search ${name}`,
    hidden: !search,
  });
  const [count, note] = [
    make("span", { className: "count" }),
    make("p", { className: "note", role: "status" }),
  ];
  const [head, body, meanings] = [make("thead"), make("tbody"), make("p", { className: "aside" })];
  const [previous, next] = [
    button("Previous", () => show(first - size)),
    button("Next", () => show(first + size)),
  ];
  const pager = make("span", { className: "pager" }, previous, next);
  let [found, shownKeys, first, sortKey, sign] = [[], [], 0, null, 1];
  let numeric = new Set();

  function line(row) {
    const cells = shownKeys.map((key) => {
      const [value, format] = [row[key], columns[key][1]];
      const absent = row.unused && key === "direction" ? "not used" : "";
      const content = !known(value) ? absent : format ? format(value, row) : `${value}`;
      return make("td", { className: numeric.has(key) ? "n" : "" }, content);
    });
    const onclick = (event) => {
      if (onpick) pick(row);
      else if (!event.target.closest("button")) find(".link", event.currentTarget)?.click();
    };
    return make(
      "tr",
      { className: "opens", onclick, ariaCurrent: isOpen?.(row) || null },
      ...cells,
    );
  }

  function pick(row) {
    onpick(row);
    show(first);
  }

  /** What sets the rows apart from the whole ranking. Paper and saved files carry it. */
  const narrowed = () =>
    [...scope(), input.value.trim() && `matching “${input.value.trim()}”`].filter(Boolean);

  function heading(key) {
    const sort = button(columns[key][0], () => {
      [sortKey, sign] = [key, key === sortKey ? -sign : 1];
      arrange();
      find("[aria-sort] button", head).focus();
    });
    const ariaSort = key !== sortKey ? null : sign > 0 ? "ascending" : "descending";
    return make("th", { className: numeric.has(key) ? "n" : "", ariaSort }, sort);
  }

  function show(start) {
    first = start;
    const page = found.slice(first, first + size);
    body.replaceChildren(...page.map(line));
    const range = page.length
      ? `${whole(first + 1)}–${whole(first + page.length)} of ${whole(found.length)}`
      : "None";
    const sorted = sortKey ? [`sorted by ${columns[sortKey][0]}`] : [];
    count.textContent = [range, ...narrowed(), ...sorted].join(", ");
    count.hidden = !search && found.length <= size;
    previous.disabled = first === 0;
    next.disabled = first + size >= found.length;
    pager.hidden = count.hidden;
  }

  function arrange(isSearch) {
    const [query, all] = [input.value.trim(), rows()];
    const result = query ? search(all, query) : { found: [...all] };
    found = result.found;
    note.textContent = `${result.note ?? ""} ${cut()}`.trim();
    const order = (a, b) => known(b) - known(a) || sign * ((a > b) - (a < b));
    if (isSearch) onfound?.(found, query);
    if (sortKey) found.sort((a, b) => order(sortValue(a, sortKey), sortValue(b, sortKey)));
    shownKeys = (keys.call?.() ?? keys).filter((key) => all.some((row) => known(row[key])));
    numeric = new Set(shownKeys.filter((key) => all.some((row) => typeof row[key] === "number")));
    head.replaceChildren(make("tr", {}, ...shownKeys.map(heading)));
    const defined = shownKeys.map((key) => columns[key]).filter((column) => column[2]);
    meanings.replaceChildren(
      ...defined.flatMap(([term, , meaning]) => [make("dfn", {}, term), `: ${meaning}. `]),
    );
    if (shownKeys.includes("direction") && found.some((row) => row.reversed))
      meanings.append(`${data.reversed}.`);
    show(0);
  }

  function CSV() {
    const own = ["at", "squeezed", "unused"];
    const fields = Object.keys(rows()[0] ?? {}).filter(
      (key) => !own.includes(key) && !Array.isArray(rows()[0][key]),
    );
    const parts = [name, ...narrowed(), cut() ? "first rows" : ""];
    saveRows(words(parts.join(" ")).join("-"), [
      fields,
      ...found.map((row) => fields.map((key) => row[key])),
    ]);
  }

  for (const control of controls) control.oninput = () => arrange(true);
  input.oninput = () => {
    sortKey = null; // the best match comes first
    arrange(true);
  };
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    body.firstChild?.click();
  });
  arrange(true);
  return make(
    "div",
    { className: "sortable" },
    make("div", { className: "tools" }, input, ...controls, count, pager),
    note,
    make("div", { className: "scroll" }, make("table", {}, head, body)),
    saveButtons(name, { CSV }),
    meanings,
  );
}

/** A table too wide for its place becomes a list, with each value under its heading. */
function fitTable(table) {
  table.classList.remove("stacked");
  if (table.offsetWidth <= table.parentNode.clientWidth + 1) return;
  const headings = [...table.querySelectorAll("th")].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td"))
    cell.dataset.heading = headings[cell.cellIndex] ?? "";
  table.classList.add("stacked");
}

/** A ranking, with a choice of class where it is also ranked `byClass`. */
function rankingTable({ rows, byClass, keys, classKeys = keys, controls = [], scope, ...options }) {
  const choices = ["All classes", ...data.classes].map((name) => make("option", {}, name));
  const choice = make("select", { ariaLabel: `Class of ${options.name}` }, ...choices);
  const ofClass = () => data.classes[choice.selectedIndex - 1];
  if (byClass.some((row) => row.class)) controls.unshift(choice);
  find(`#${options.name}-table`)?.append(
    sortableTable({
      ...options,
      controls,
      keys: () => (ofClass() ? classKeys : keys),
      rows: () => (ofClass() ? byClass.filter((row) => row.class === ofClass()) : rows()),
      scope: () => [ofClass() ? `for ${ofClass()}` : scope?.()],
      cut: () => cutShort(options.name + (ofClass() && byClass !== loci ? "_by_class" : "")),
    }),
  );
}

function rankingTables() {
  const grouped = make("input", { type: "checkbox", checked: true });
  const leaders = pathways.filter((row) => row.representative).sort((a, b) => a.group - b.group);
  // A search looks through every pathway.
  const isGrouped = () =>
    grouped.checked && leaders.length && !find("#pathways-table [type=search]")?.value.trim();
  const ofModel = ["lead_gene", "change", "direction"];
  rankingTable({
    name: "pathways",
    keys: [
      "name",
      ...(data.pathways?.test_direction
        ? ["leading_genes", "test_change", "test_direction"]
        : ofModel),
      ...["fdr", "activity_fdr", "importance", "rank", "group", "size"],
    ],
    classKeys: ["name", ...ofModel, "fdr", "importance", "rank"],
    hint: "Pathway, id or gene",
    rows: () => (isGrouped() ? leaders : pathways),
    scope: () => isGrouped() && "one for each group",
    search: searchPathways,
    byClass: byClass.pathways,
    controls: leaders.length ? [make("label", {}, grouped, " One row for each group")] : [],
  });
  const used = genes.filter((row) => !row.unused);
  rankingTable({
    name: "genes",
    keys: [
      "gene",
      "rank",
      "locus",
      "change",
      "direction",
      "importance",
      "fdr",
      "rank_low",
      "pathways",
    ],
    hint: "Gene or band",
    rows: () => used,
    search: searchGenes,
    byClass: byClass.genes,
  });
  rankingTable({
    name: "loci",
    keys: [
      "locus",
      "class",
      "change",
      "genes",
      "direction",
      "importance",
      "fdr",
      "class_frequency",
      "frequency",
      "size",
    ],
    hint: "Arm, band or gene",
    rows: () => loci,
    search: searchLoci,
    byClass: loci,
  });
}
