/** Rows of a name, the patient's own value, a bar and a number. */
function barTable(name, headings, rows, format) {
  const isSigned = format === signed;
  const reach = isSigned
    ? Math.max(1e-12, ...rows.filter((row) => !row.noBar).map((row) => Math.abs(row.size)))
    : 1;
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

function patientPanel() {
  const [patients, terms, alterations] = [data.patients, data.patientTerms, data.patientGenes].map(
    (table) => rowsOf(table),
  );
  const { task, classes } = data;
  if (!classes.length) for (const row of patients) if (known(row.label)) row.label = +row.label;
  const ending = (row) => (known(row.event) ? (row.event ? "event at " : "censored at ") : "");
  const precise = significant(5);
  const columns = {
    sample: ["Sample", (sample) => button(sample, null, "link")],
    label: ["Observed", (label, row) => (classes.length ? label : ending(row) + precise(label))],
    prediction: task === "survival" ? ["Risk group"] : ["Call"],
    score: {
      binary: [`Probability of ${classes[1]}`, chance],
      multiclass: ["Probability of the call", chance],
      regression: ["Predicted", significant(4)],
      survival: [
        "Risk score",
        signed,
        "the log of the hazard, relative to the median training patient",
      ],
    }[task],
  };
  if (task === "regression") delete columns.prediction;
  for (const key of Object.keys(data.patients).filter((key) => /^rank(_|$)/.test(key))) {
    columns[key] = [key.replace("rank", "Rank").replace("_", " for "), whole, "1 is the highest"];
  }
  if (patients.some((row) => row.withheld)) columns.withheld = ["Call withheld"];
  for (const key of Object.keys(data.patients).filter((key) => key.startsWith("survival_"))) {
    columns[key] = [`No event by ${key.slice("survival_".length)}`, chance];
  }

  function factsOf(row) {
    const shown = Object.entries(columns).filter(([key]) => key !== "sample" && known(row[key]));
    const entries = shown.map(([key, [heading, format = String]]) => [
      heading,
      format(row[key], row),
    ]);
    if (classes.length && known(row.label) && known(row.prediction))
      entries[1][1] += row.label === row.prediction ? " (right)" : " (wrong)";
    if (known(row.threshold)) {
      entries.push([
        `Threshold for ${classes[1]}${row.splits > 1 ? ", on average" : ""}`,
        chance(row.threshold),
      ]);
    }
    if (row.agreeing < row.splits)
      entries.push(["Splits that make this call", `${row.agreeing} of ${row.splits}`]);
    if (row.measured < 1) entries.push(["Of the model's inputs, measured", percent(row.measured)]);
    if (row.harmonised) entries.push(["Mapped to the training scale", row.harmonised]);
    if (row.seen_in_training) entries.push(["The score is optimistic", "seen in training"]);
    return entries.map(([term, value]) =>
      make("div", {}, make("dt", {}, term), make("dd", {}, value)),
    );
  }

  function explain(row) {
    const rising = {
      binary: classes[1],
      multiclass: row.class,
      regression: "higher values",
      survival: "higher risk",
    }[task];
    const linked = (kind, id, text, among) => (among.has(id) ? link(kind, id, text) : text);
    const parts = terms
      .filter((term) => term.patient === row.at)
      .map((term) => ({
        label: linked("pathway", term.pathway, term.name, pathwayOf),
        value: term.value,
        size: term.contribution,
        noBar: term.kind === "constant",
      }));
    parts.push({
      label: "All other pathways",
      size: parts.reduce((left, part) => left - part.size, row.logit),
    });
    parts.push({ label: make("b", {}, "Logit"), size: row.logit, noBar: true });
    const own = alterations
      .filter((each) => each.patient === row.at)
      .map((each) => ({
        label: linked("gene", each.gene, each.gene, geneOf),
        value: `${each.value ?? ""} (${each.layer}${each.measurement ? `: ${significant(3)(each.measurement)}` : ""})`,
        size: each.attribution,
      }));
    const headings = (first) => [
      `${first}, with this patient's values`,
      `Towards ${rising}\u00a0→`,
      "Contribution",
    ];
    find("#patient-terms").replaceChildren(
      barTable(`${row.sample}-pathways`, headings("Pathways"), parts, signed),
    );
    find("#patient-genes").replaceChildren(
      barTable(`${row.sample}-genes`, headings("Genes"), own, signed),
    );
  }

  function show(row) {
    find("#patient-panel").hidden = !row;
    find("#patient-name").textContent = row?.sample ?? "";
    if (!row) return;
    find("#patient-facts").replaceChildren(...factsOf(row));
    find("#patient-classes").replaceChildren();
    if (task === "multiclass" && known(row.score)) {
      const rows = classes
        .map((label) => ({ label, size: row[`score_${label}`] }))
        .sort((a, b) => b.size - a.size);
      find("#patient-classes").replaceChildren(
        barTable(`${row.sample}-classes`, ["Class", "", "Probability"], rows, chance),
      );
    }
    if (data.patientTerms) explain(row);
  }

  const listing =
    patients.length < data.patientCount
      ? `This page lists the first ${whole(patients.length)} of ${whole(data.patientCount)} samples; the CSV files have them all.`
      : "";
  function search(rows, query) {
    const found = named(rows, "sample", query);
    const reason =
      listing || "It may lack data or an outcome, or never have been among those scored.";
    return {
      found,
      note: found.length ? "" : `No sample here has “${query}” in its id. ${reason}`,
    };
  }

  const table = sortableTable({
    name: "patients",
    hint: "Sample id",
    keys: Object.keys(columns),
    columns,
    size: 6,
    rows: () => patients,
    search,
    onfound: (rows) => show(rows[0]),
    onpick: show,
  });
  find("#patients-table").append(table, make("p", { className: "aside" }, listing));
}
