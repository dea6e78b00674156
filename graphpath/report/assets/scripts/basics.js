// Users' names reach the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector, within = document) => within.querySelector(selector);
const known = (value) => value !== null && value !== undefined && value !== "";

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

const button = (text, onclick, className = "") => make("button", { onclick, className }, text);

/** The rows of a table that came as columns. */
function rowsOf(table = {}) {
  const rows = [];
  for (const [key, column] of Object.entries(table)) {
    const values = column.codes?.map((code) => column.levels[code]) ?? column;
    values.forEach((value, at) => ((rows[at] ??= { at })[key] = value));
  }
  return rows;
}

const minus = (text) => text.replaceAll("-", "−");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const listed = (texts) => new Intl.ListFormat("en-GB").format(texts);
const whole = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const significant = (count) => (value) =>
  minus(
    value && Math.abs(value) < 1e-3
      ? value.toExponential(count - 2)
      : `${+value.toPrecision(count)}`,
  );
const pValue = (value) => (value ? significant(2)(value) : "< 0.001");
const digits = (value) =>
  Math.abs(value) < 1e-3 || value >= 1e3 ? significant(3)(value) : minus(value.toPrecision(3));
const signed = (value) =>
  (Math.abs(value) < 5e-4 ? "" : value > 0 ? "+" : "−") + Math.abs(value).toFixed(3);
const percent = (value) => `${Math.round(100 * value)}%`;
const chance = (value) =>
  value < 0.001 ? "< 0.1%" : value > 0.999 ? "> 99.9%" : `${(100 * value).toFixed(1)}%`;

const pathways = rowsOf(data.pathways);
const genes = [
  ...rowsOf(data.genes),
  ...rowsOf(data.unused).map((row) => ({ ...row, unused: true })),
];
const loci = rowsOf(data.loci);
const byClass = { pathways: rowsOf(data.pathways_by_class), genes: rowsOf(data.genes_by_class) };
const pathwayOf = new Map(pathways.map((row) => [row.pathway, row]));
const geneOf = new Map(genes.map((row) => [row.gene, row]));

/** Of a table that did not fit in the page, a sentence that says so. */
const cutShort = (name) =>
  data.cut?.[name] ? `This page lists only ${data.cut[name]}; ${name}.csv has them all.` : "";

for (const gene of genes) gene.holders = [];
for (const pathway of pathways) {
  pathway.members = (data.members?.[pathway.at] ?? []).map((at) => genes[at]);
  pathway.neighbours = [];
  for (const gene of pathway.members) gene.holders.push(pathway);
}
for (const [one, other] of data.edges ?? []) {
  pathways[one].neighbours.push(pathways[other]);
  pathways[other].neighbours.push(pathways[one]);
}
