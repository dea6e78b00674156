"use strict";
// Users' names reach the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector, within = document) => within.querySelector(selector);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const whole = (value) => value.toLocaleString("en");
const percent = (value) => `${Math.round(100 * value)}%`;
const digits = (value) => (value && value < 1e-3 ? value.toExponential(1) : value.toPrecision(3));
const signed = (value) => (value < 0 ? "−" : "+") + digits(Math.abs(value));

/** A function from a query to the rows in which one of the columns contains it. */
function searcher(...columns) {
  const texts = columns[0].map((_, row) => columns.map((c) => c[row]).join("\n").toLowerCase());
  return (query) => {
    const wanted = query.trim().toLowerCase();
    return [...texts.keys()].filter((row) => texts[row].includes(wanted));
  };
}

// Each column of the tables: its heading, and how a number is shown (text needs no rule).
const COLUMNS = {
  rank: ["#", whole],
  name: ["Pathway"],
  pathway: ["Id"],
  gene: ["Gene"],
  importance: ["Importance", digits],
  direction: ["Direction"],
  rank_low: ["Rank range", (low, table, row) => `${whole(low)}–${whole(table.rank_high[row])}`],
  top_ten_frequency: ["Top ten", percent],
  own_share: ["Own", percent],
  size: ["Size", (size) => (size ? whole(size) : "no measured gene")],
  degree: ["Degree", whole],
  pathways: ["Pathways", whole],
  paper_rank: ["Paper's #", whole],
  fdr: ["FDR", digits],
};

/** Only one page of rows is ever in the document, so a long table stays quick. */
function sortableTable(root, table, search) {
  const PAGE = 12;
  const keys = Object.keys(COLUMNS).filter((key) => key in table);
  const input = find("input", root);
  let [rows, first, sortKey, sign] = [[], 0, "rank", 1];
  const align = (key) => (COLUMNS[key][1] ? "n" : "");

  function cell(key, row) {
    const [value, format] = [table[key][row], COLUMNS[key][1]];
    const text = value === null ? "" : format ? format(value, table, row) : value;
    return make("td", { className: align(key), title: text }, text);
  }

  function show(start) {
    first = start;
    const page = rows.slice(first, first + PAGE);
    const lines = page.map((row) => make("tr", {}, ...keys.map((key) => cell(key, row))));
    find("tbody", root).replaceChildren(...lines);
    const range = `${whole(first + 1)}–${whole(first + page.length)} of ${whole(rows.length)}`;
    find(".count", root).textContent = rows.length ? range : "Nothing matches";
    find(".previous", root).disabled = first === 0;
    find(".next", root).disabled = first + PAGE >= rows.length;
  }

  function arrange() {
    const column = table[sortKey];
    rows = search(input.value);
    rows.sort((a, b) => sign * ((column[a] > column[b]) - (column[a] < column[b])));
    headings.forEach((heading, at) => {
      heading.ariaSort = keys[at] !== sortKey ? null : sign > 0 ? "ascending" : "descending";
    });
    show(0);
  }

  const headings = keys.map((key) => {
    const onclick = () => {
      [sortKey, sign] = [key, key === sortKey ? -sign : 1];
      arrange();
    };
    return make("th", { className: align(key), onclick }, make("button", {}, COLUMNS[key][0]));
  });
  find("thead", root).append(make("tr", {}, ...headings));
  input.oninput = arrange;
  find(".previous", root).onclick = () => show(first - PAGE);
  find(".next", root).onclick = () => show(first + PAGE);
  arrange();
}

function network(table, search) {
  const [svg, tip, input] = ["#figure-network svg", "#tip", "#network-search"].map((s) => find(s));
  const links = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
  links.id = "links";
  const nodes = [];
  const neighbours = table.name.map(() => []);
  for (const node of svg.querySelectorAll("a")) nodes[node.href.baseVal.split("-")[1]] = node;
  for (const [a, b] of data.edges) neighbours[a].push(b), neighbours[b].push(a);

  function centre(row) {
    const box = nodes[row].getBBox();
    return `${box.x + box.width / 2} ${box.y + box.height / 2}`;
  }

  nodes.forEach((node, row) => {
    node.tabIndex = -1;
    node.onmouseenter = (event) => {
      links.setAttribute("d", neighbours[row].map((n) => `M${centre(row)}L${centre(n)}`).join(""));
      tip.replaceChildren(
        make("b", {}, table.name[row]),
        make("div", {}, `${table.pathway[row]}, rank ${table.rank[row]}`),
        make("div", {}, `Importance ${digits(table.importance[row])} ${table.direction[row]}`),
        make("div", {}, `${table.size[row]} measured genes, ${table.degree[row]} neighbours`),
      );
      tip.hidden = false;
      tip.style.left = `${Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 24)}px`;
      tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
    };
    node.onmouseleave = () => {
      links.removeAttribute("d");
      tip.hidden = true;
    };
    node.onclick = (event) => {
      event.preventDefault();
      const filter = find("#pathways-table input");
      filter.value = table.pathway[row];
      filter.oninput();
      filter.scrollIntoView({ block: "center" });
    };
  });

  input.oninput = () => {
    const searching = input.value.trim() !== "";
    const found = new Set(search(input.value));
    nodes.forEach((node, row) => {
      node.setAttribute("class", !searching ? "" : found.has(row) ? "found" : "dim");
    });
    const names = [...found].slice(0, 3).map((row) => table.name[row]).join("; ");
    find("#network-found").textContent = searching ? `${found.size} found. ${names}` : "";
  };
}

function patientPanel({ patients, patientTerms, patientGenes }) {
  const input = find("#patient-search");
  const search = searcher(patients.sample);
  let current = 0;

  function rowsOf(packed, patient) {
    const start = packed.starts[patient];
    const codes = packed.codes.slice(start, packed.starts[patient + 1]);
    return codes.map((code, offset) => [...packed.names[code], start + offset]);
  }

  function drawBars(list, bars) {
    const drawn = bars.filter((bar) => bar.kind !== "constant");
    const reach = Math.max(1e-12, ...drawn.flatMap((b) => [b.value, b.own ?? 0].map(Math.abs)));
    const span = (className, value) => {
      const width = 50 * Math.min(1, Math.abs(value) / reach);
      return make("i", { className, style: `left:${value < 0 ? 50 - width : 50}%;width:${width}%` });
    };
    const items = bars.map(({ kind, name, value, own }) => {
      const track = make("span", { className: "track" }, span(value < 0 ? "down" : "up", value));
      if (kind === "pathway") track.append(span("own", own));
      const [text, number] = [make("span", { title: name }, name), make("b", {}, signed(value))];
      return make("li", { className: kind }, text, track, number);
    });
    list.replaceChildren(...items);
  }

  function show(patient) {
    current = (patient + patients.sample.length) % patients.sample.length;
    const terms = rowsOf(patientTerms, current).map(([kind, name, at]) => ({
      kind,
      name: kind === "auxiliary" || kind === "covariate" ? `${name} (${kind})` : name,
      value: patientTerms.contribution[at],
      own: patientTerms.own[at],
    }));
    const logit = patients.logit[current];
    const rest = terms.reduce((left, term) => left - term.value, logit);
    terms.push({ kind: "other", name: "All other pathways", value: rest });
    drawBars(find("#patient-terms"), terms);
    const genes = rowsOf(patientGenes, current).map(([layer, gene, at]) => ({
      kind: "gene",
      name: `${gene} (${layer})`,
      value: patientGenes.attribution[at],
    }));
    drawBars(find("#patient-genes"), genes);
    const ending = patients.event ? (patients.event[current] ? " (event)" : " (censored)") : "";
    const output = patients.class ? ` for ${patients.class[current]}, the leading class` : "";
    find("#patient-facts").replaceChildren(
      make("b", {}, patients.sample[current]),
      ` Observed: ${patients.label[current]}${ending}. Logit ${signed(logit)}${output}.`,
    );
    const place = `${whole(current + 1)} of ${whole(patients.sample.length)}`;
    find("#patient-count").textContent = `${place} held-out patients`;
  }

  input.oninput = input.onfocus = () => {
    const found = search(input.value);
    const options = found.slice(0, 50).map((row) => make("option", { value: patients.sample[row] }));
    find("#patient-ids").replaceChildren(...options);
    const exact = patients.sample.indexOf(input.value);
    if (!found.length) find("#patient-count").textContent = "No held-out patient has that id";
    else if (input.value) show(exact < 0 ? found[0] : exact);
  };
  find("#patient-previous").onclick = () => show(current - 1);
  find("#patient-next").onclick = () => show(current + 1);
  show(0);
}

const searchPathways = searcher(data.pathways.name, data.pathways.pathway);
sortableTable(find("#pathways-table"), data.pathways, searchPathways);
sortableTable(find("#genes-table"), data.genes, searcher(data.genes.gene));
network(data.pathways, searchPathways);
patientPanel(data);
