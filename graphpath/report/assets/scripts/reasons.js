// Why one patient scored as she did: in a sentence, and in two tables on one scale.

/** Rows of a name, the patient's own value, a bar and a number. A bar of `reach` fills its side. */
function barTable(name, headings, rows, format, reach = 1) {
  const isSigned = format === signed;
  const lines = rows.map(({ label, value, size, noBar }) => {
    const width = ((isSigned ? 50 : 100) * Math.abs(size)) / reach;
    const left = !isSigned ? 0 : size < 0 ? 50 - width : 50;
    const bar = make("i", {
      className: isSigned && size > 0 ? "up" : "",
      style: `left:${left}%;width:${width}%`,
    });
    const track = !noBar && make("span", { className: isSigned ? "track signed" : "track" }, bar);
    return make(
      "tr",
      {},
      make("td", {}, label, " ", value && small(value)),
      make("td", {}, track),
      make("td", { className: "n" }, format(size)),
    );
  });
  const head = make(
    "tr",
    {},
    ...headings.map((text, at) => make("th", { className: at === 2 ? "n" : "" }, text)),
  );
  return offerTable(
    make(
      "div",
      { className: "table" },
      make("div", { className: "scroll" }, make("table", {}, head, ...lines)),
    ),
    name,
  );
}

const OF_A_GENE = {
  gain: "gain of",
  loss: "loss of",
  "no change": "normal copy number of",
  mutated: "a mutation in",
  "not mutated": "no mutation in",
  "not altered": "unaltered",
};
const ONE_COUNT = /genes (gained|lost|amplified|deeply deleted)$/;
const sumOf = (parts) => parts.reduce((sum, part) => sum + part.size, 0);
/** Sums of many genes come last, since they are no single reason. */
const largestFirst = (parts) =>
  parts.sort((a, b) => !!a.isRest - !!b.isRest || Math.abs(b.size) - Math.abs(a.size));

/** Burden and covariates, which belong to no gene or pathway. The levels of a column are one reason. */
function otherReasons(terms) {
  const reasons = new Map();
  for (const { kind, pathway, name, value, measurement, typical, contribution } of terms) {
    let label = value || name;
    let phrase = label;
    if (kind === "covariate") {
      const own = (column) => name === column || name.startsWith(`${column}=`);
      const column = data.covariates.filter(own).sort((a, b) => b.length - a.length)[0] ?? name;
      [label, phrase] = [`${column}: ${value}`, `${column} (${value})`];
    } else if (kind !== "auxiliary" || pathway === data.otherGenes) continue;
    else if (known(measurement)) {
      const count = `${whole(measurement)}, against a typical ${whole(typical)}`;
      [label, phrase] = [`${capital(value)}: ${count}`, `${value} (${count})`];
    }
    reasons.set(label, { label, phrase, size: (reasons.get(label)?.size ?? 0) + contribution });
  }
  return [...reasons.values()];
}

const linked = (kind, id, text, among, ofClass) =>
  among.has(id) ? link(kind, id, text, ofClass) : text;

const ledBy = (names, where) => ({
  label: names || "Small effects of many genes",
  value: names ? `and other genes, ${where}` : where,
  isRest: true,
});

function pathwayReasons(terms, ofClass) {
  return terms.flatMap(({ kind, pathway, name, value, contribution: size }) => {
    if (kind === "pathway")
      return { label: linked("pathway", pathway, name, pathwayOf, ofClass), value, size };
    if (kind !== "other" && pathway !== data.otherGenes) return [];
    const where = kind === "other" ? "spread over the pathways not listed" : "in no pathway";
    return { ...ledBy(value, where), size };
  });
}

function geneReasons(alterations, ofClass) {
  return alterations.map(({ gene, layer, value, measurement, attribution: size }) => {
    if (gene === data.otherGenes) return { ...ledBy(value, `in ${layer}`), size };
    return {
      label: linked("gene", gene, gene, geneOf, ofClass),
      value: `${value ?? ""} (${layer}${measurement ? `: ${significant(3)(measurement)}` : ""})`,
      phrase: `${OF_A_GENE[value] ?? value ?? ""} ${gene}`,
      size,
    };
  });
}

/** The largest reasons on the `side` (+1 or -1) of the `verdict`, and the largest against it. */
function inASentence(verdict, reasons, side) {
  const named = reasons.filter((each) => each.phrase);
  const rest = sumOf(reasons.filter((each) => each.isRest));
  const least = Math.abs(named[0]?.size ?? 0) / 4;
  const on = (way) => named.filter((each) => each.size * way > least).map((each) => each.phrase);
  const [pro, con] = [on(side).slice(0, 3), on(-side).slice(0, 1)];
  if (Math.abs(rest) > 2 * least)
    (rest * side > 0 ? pro : con).push("the small effects of many other genes");
  const because = pro.length
    ? `mainly because of ${listed(pro)}`
    : "as for the average training patient";
  return `${verdict}, ${because}${con.length ? `, despite ${listed(con)}` : ""}.`;
}

/** Fill in both tables, and return the reasons by gene. */
function showReasons(row, terms, alterations) {
  const { task, classes } = data;
  const [rising, total] = {
    binary: [classes[1], `Log odds of ${classes[1]}`],
    multiclass: [row.class, `Logit of ${row.class}`],
    regression: ["higher values", "Prediction, in standard deviations from the mean"],
    survival: ["higher risk", "Risk score"],
  }[task];
  const shared = otherReasons(terms);
  find("#patient-counts").hidden = !terms.some(({ value }) => ONE_COUNT.test(value));
  const byPathway = largestFirst([...shared, ...pathwayReasons(terms, row.class)]);
  const byGene = largestFirst([...shared, ...geneReasons(alterations, row.class)]);
  const difference = sumOf(byPathway);
  const unassigned = difference - sumOf(byGene);
  if (Math.abs(unassigned) >= 5e-4)
    byGene.push({ label: "Assigned to no single gene", size: unassigned });
  const reach = Math.max(1e-12, ...[...byPathway, ...byGene].map((part) => Math.abs(part.size)));
  // Where only a rank can be trusted, so can no total.
  const framed = (parts) =>
    known(row.score)
      ? [
          { label: "Starting from the average patient", size: row.logit - difference, noBar: true },
          ...parts,
          { label: make("b", {}, total), size: row.logit, noBar: true },
        ]
      : parts;
  for (const [id, name, parts] of [
    ["genes", "gene", byGene],
    ["terms", "pathway", byPathway],
  ]) {
    const headings = [`By ${name}`, `Towards ${rising}\u00a0→`, "Contribution"];
    find(`#patient-${id}`).replaceChildren(
      barTable(`${row.sample}-${name}s`, headings, framed(parts), signed, reach),
    );
  }
  return byGene;
}
