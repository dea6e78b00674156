const link = (kind, id, text = id) => {
  const element = button(text, null, "link");
  Object.assign(element.dataset, { kind, id });
  return element;
};
const small = (text) => make("small", { className: "under" }, text);
const spread = (row) => [...new Set([row.rank_low, row.rank_high])].map(whole).join("–");

const markedFdr = (fdr) =>
  make("span", { className: fdr <= data.fdr ? "passes" : "" }, pValue(fdr));

// Each column: its heading, how a value is shown, and what it means. Numbers are set to the right.
const COLUMNS = {
  rank: ["Model's rank", whole],
  name: ["Pathway", (name, row) => link("pathway", row.pathway, name)],
  gene: ["Gene", (gene) => link("gene", gene)],
  class: ["Class"],
  locus: ["Locus", (locus) => link("locus", locus)],
  leading_genes: ["Leading genes", (names) => names.split(", ").slice(0, 3).join(", ")],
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
  frequency: ["Patients", percent, "the share of patients with the change"],
};

/**
 * A table that sorts, searches and saves. Only one page of rows is in the document, so it stays quick.
 * `rows()` gives what it lists, and `searched()` what `search` looks through.
 */
function sortableTable({
  name,
  keys,
  rows,
  searched = rows,
  search,
  hint,
  controls = [],
  columns = COLUMNS,
  size = 12,
  onfound,
  onpick,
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
  let [listed, shownKeys, first, sortKey, sign] = [[], [], 0, null, 1];
  let numeric = new Set();

  function line(row) {
    const cells = shownKeys.map((key) => {
      const [value, format] = [row[key], columns[key][1]];
      const absent = row.unused && key === "direction" ? "not used" : "";
      const content = !known(value) ? absent : format ? format(value, row) : `${value}`;
      return make("td", { className: numeric.has(key) ? "n" : "" }, content);
    });
    const onclick = (event) => {
      if (onpick) onpick(row);
      else if (!event.target.closest("button")) find(".link", event.currentTarget)?.click();
    };
    return make("tr", { className: "opens", onclick }, ...cells);
  }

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
    const page = listed.slice(first, first + size);
    body.replaceChildren(...page.map(line));
    count.textContent = page.length
      ? `${whole(first + 1)}–${whole(first + page.length)} of ${whole(listed.length)}`
      : "";
    count.hidden = !search && listed.length <= size;
    previous.disabled = first === 0;
    next.disabled = first + size >= listed.length;
    previous.hidden = next.hidden = count.hidden;
  }

  function arrange() {
    const [query, all] = [input.value.trim(), rows()];
    const result = query ? search(searched(), query) : { found: [...all] };
    listed = result.found;
    note.textContent = result.note ?? "";
    const order = (a, b) => known(b) - known(a) || sign * ((a > b) - (a < b));
    if (sortKey) listed.sort((a, b) => order(a[sortKey], b[sortKey]));
    shownKeys = keys.filter((key) => all.some((row) => known(row[key])));
    numeric = new Set(shownKeys.filter((key) => all.some((row) => typeof row[key] === "number")));
    head.replaceChildren(make("tr", {}, ...shownKeys.map(heading)));
    const defined = shownKeys.map((key) => columns[key]).filter((column) => column[2]);
    meanings.replaceChildren(
      ...defined.flatMap(([term, , meaning]) => [make("dfn", {}, term), `: ${meaning}. `]),
    );
    if (shownKeys.includes("direction") && listed.some((row) => row.reversed))
      meanings.append(`${data.reversed}.`);
    show(0);
    onfound?.(listed);
  }

  function CSV() {
    const own = ["at", "squeezed", "unused"];
    const fields = Object.keys(rows()[0] ?? {}).filter(
      (key) => !own.includes(key) && !Array.isArray(rows()[0][key]),
    );
    saveRows(name, [fields, ...listed.map((row) => fields.map((key) => row[key]))]);
  }

  for (const control of [input, ...controls]) control.oninput = arrange;
  arrange();
  return make(
    "div",
    { className: "sortable" },
    make("div", { className: "tools" }, input, ...controls, count, previous, next),
    note,
    make("div", { className: "scroll" }, make("table", {}, head, body)),
    saveButtons(name, { CSV }),
    meanings,
  );
}

/** A ranking, with a choice of class where it is also ranked `byClass`. */
function rankingTable({ rows, searched = rows, byClass, controls = [], ...options }) {
  const choices = ["All classes", ...data.classes].map((name) => make("option", {}, name));
  const choice = make("select", { ariaLabel: `Class of ${options.name}` }, ...choices);
  const chosen = (otherwise) => () =>
    choice.selectedIndex
      ? byClass.filter((row) => row.class === data.classes[choice.selectedIndex - 1])
      : otherwise();
  if (byClass.some((row) => row.class)) controls.unshift(choice);
  find(`#${options.name}-table`)?.append(
    sortableTable({ ...options, controls, rows: chosen(rows), searched: chosen(searched) }),
  );
}

function rankingTables() {
  const grouped = make("input", { type: "checkbox", checked: true });
  const leaders = pathways.filter((row) => row.representative).sort((a, b) => a.group - b.group);
  rankingTable({
    name: "pathways",
    keys: [
      "class",
      "name",
      "leading_genes",
      ...(data.pathways?.test_direction && !byClass.pathways.length
        ? ["test_change", "test_direction"]
        : ["change", "direction"]),
      "fdr",
      "activity_fdr",
      "importance",
      "rank",
      "group",
      "size",
    ],
    hint: "Pathway, id or gene",
    rows: () => (grouped.checked && leaders.length ? leaders : pathways),
    searched: () => pathways,
    search: searchPathways,
    byClass: byClass.pathways,
    controls: leaders.length ? [make("label", {}, grouped, " One row for each group")] : [],
  });
  const used = genes.filter((row) => !row.unused);
  rankingTable({
    name: "genes",
    keys: [
      "class",
      "rank",
      "gene",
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
      "class",
      "locus",
      "change",
      "genes",
      "direction",
      "importance",
      "fdr",
      "frequency",
      "size",
    ],
    hint: "Arm, band or gene",
    rows: () => loci,
    search: searchLoci,
    byClass: loci,
  });
}
