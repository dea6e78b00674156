// The list of patients, and one patient's panel, which is also a page of her own.
const OWN_PAGE = "#patient=";
const withUnit = (time) => `${time} ${data.timeUnit}`;

function patientColumns() {
  const { task, classes } = data;
  const ending = (row) => (row.event ? "event at " : "censored at ");
  const observed = (label, row) => {
    const number = significant(5)(+label);
    return classes.length ? label : known(row.event) ? ending(row) + withUnit(number) : number;
  };
  const columns = {
    sample: ["Sample", (sample) => button(sample, null, "link")],
    label: ["Observed", observed],
    prediction: [
      task === "survival" ? "Risk group" : "Call",
      (call, row) => (row.prediction_set ? `cannot call: ${row.prediction_set}` : call),
    ],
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
    prediction_low: [
      "90% interval",
      (low, row) => [low, row.prediction_high].map(significant(4)).join(" to "),
    ],
  };
  if (task === "regression") delete columns.prediction;
  for (const key of Object.keys(data.patients)) {
    if (/^rank(_|$)/.test(key))
      columns[key] = [key.replace("rank", "Rank").replace("_", " for "), whole, "1 is the highest"];
    if (key.startsWith("survival_"))
      columns[key] = [`No event by ${withUnit(key.slice("survival_".length))}`, chance];
  }
  return { ...columns, withheld: ["Call withheld"], doubt: ["Uncertain"] };
}

function patientFacts(row, columns) {
  const isJudged = data.classes.length && known(row.label) && !row.prediction_set;
  const judged = (key) =>
    key !== "prediction" || !isJudged ? "" : row.label === row.prediction ? " (right)" : " (wrong)";
  const entries = Object.entries(columns)
    .filter(([key]) => key !== "sample" && known(row[key]))
    .map(([key, [heading, format = String]]) => [heading, format(row[key], row) + judged(key)]);
  if (known(row.threshold))
    entries.push([`Threshold for ${data.classes[1]}`, chance(row.threshold)]);
  if (row.splits > 1) {
    const range = [row.lowest, row.highest].map((score) => columns.score[1](score)).join(" to ");
    entries.push([`In the ${row.splits} splits that held this patient out`, range]);
    if (row.agreeing < row.splits)
      entries.push(["Splits that make this call", `${row.agreeing} of ${row.splits}`]);
  }
  if (row.measured < 1) entries.push(["Of the model's inputs, measured", percent(row.measured)]);
  if (row.harmonised) entries.push(["Mapped to the training scale", row.harmonised]);
  if (row.seen_in_training) entries.push(["The score is optimistic", "seen in training"]);
  return entries.map(([term, value]) =>
    make("div", {}, make("dt", {}, term), make("dd", {}, value)),
  );
}

function patientSentence(row, reasons) {
  const { task, classes } = data;
  if (row.withheld)
    return `The call is withheld (${row.withheld}), so do not rely on what follows.`;
  const above = Math.sign(sumOf(reasons));
  const isLower = row.prediction === (task === "binary" ? classes[0] : "low");
  let verdict,
    side = task === "multiclass" || !isLower ? 1 : -1;
  if (task === "regression") {
    side = above;
    verdict = `The prediction is ${significant(4)(row.score)}`;
    if (above) verdict += `, ${above > 0 ? "above" : "below"} the average patient's`;
  } else if (task === "survival") {
    const hazard = significant(2)(Math.exp(row.score));
    verdict = `The risk is ${row.prediction}, at ${hazard} times the median patient's hazard`;
  } else {
    const of = task === "binary" && isLower ? ` of ${classes[1]}` : "";
    const start = row.prediction_set
      ? `No call can be made (${row.prediction_set}); the model leans to`
      : "The call is";
    const surprises = known(row.threshold) && isLower === row.score > 0.5;
    const cut = surprises
      ? `, ${isLower ? "under" : "over"} the threshold of ${chance(row.threshold)}`
      : "";
    verdict = `${start} ${row.prediction} (probability${of} ${chance(row.score)}${cut})`;
  }
  return reasons.length ? inASentence(verdict, reasons, side) : `${verdict}.`;
}

function classTable(row) {
  const rows = data.classes
    .map((label) => ({ label, size: row[`score_${label}`] }))
    .sort((a, b) => b.size - a.size);
  const table = barTable(`${row.sample}-classes`, ["Class", "", "Probability"], rows, chance);
  if (!row.prediction || rows[0].size === row.score) return [table];
  const why = `${rows[0].label} is likelier, but also commoner. So that rare classes are found, the call is the class whose probability most exceeds its usual share.`;
  return [make("p", { className: "note" }, why), table];
}

/** The panel alone, as a file with no script and nothing of any other patient. */
function savePatient(sample) {
  const panel = find("#patient-panel").cloneNode(true);
  for (const part of panel.querySelectorAll(".save, .on-screen")) part.remove();
  for (const each of panel.querySelectorAll("button")) each.replaceWith(each.textContent);
  const body = make(
    "body",
    { className: "own-page" },
    make("nav"),
    make("main", {}, make("section", { id: "patient" }, panel)),
  );
  const head = document.head.cloneNode(true);
  find("title", head).textContent = sample;
  const page = `<!doctype html>${make("html", { lang: "en" }, head, body).outerHTML}`;
  download(`${sample}.html`, new Blob([page], { type: "text/html" }));
}

function patientPanel() {
  const [patients, terms, alterations] = [data.patients, data.patientTerms, data.patientGenes].map(
    (table) => rowsOf(table),
  );
  const [columns, panel, title] = [patientColumns(), find("#patient-panel"), document.title];
  const cut = () => data.patientsCut ?? "";
  let open;

  function show(row) {
    open = row;
    panel.hidden = !row;
    find("#patient-name").textContent = row?.sample ?? "";
    if (!row) return;
    const hers = (rows) => rows.filter((each) => each.patient === row.at);
    const reasons = known(row.logit) ? showReasons(row, hers(terms), hers(alterations)) : [];
    find("#patient-reasons").hidden = !known(row.logit);
    find("#patient-summary").textContent = patientSentence(row, reasons);
    find("#patient-facts").replaceChildren(...patientFacts(row, columns));
    const hasClasses = data.task === "multiclass" && known(row.score);
    find("#patient-classes").replaceChildren(...(hasClasses ? classTable(row) : []));
    find("#patient-link").href = OWN_PAGE + encodeURIComponent(row.sample);
  }

  // Whoever is working on one patient prints her alone.
  const attend = (isOn) => document.body.classList.toggle("one-patient", Boolean(isOn && open));
  document.addEventListener("focusin", ({ target }) => {
    if (!target.closest("#patient, dialog")) attend(false);
  });

  function search(rows, query) {
    const found = named(rows, "sample", query);
    const reason =
      cut() || doubtful.checked
        ? ""
        : " It may lack data or an outcome, or never have been among those scored.";
    return { found, note: found.length ? "" : `No sample here has “${query}” in its id.${reason}` };
  }

  const uncertain = patients.filter((row) => row.doubt || row.withheld || row.prediction_set);
  const doubtful = make("input", { type: "checkbox" });
  const table = sortableTable({
    name: "patients",
    hint: "Sample id",
    keys: Object.keys(columns),
    columns,
    size: 6,
    rows: () => (doubtful.checked ? uncertain : patients),
    controls: uncertain.length
      ? [make("label", {}, doubtful, ` Only the ${whole(uncertain.length)} uncertain`)]
      : [],
    scope: () => [doubtful.checked && "uncertain"],
    search,
    cut,
    isOpen: (row) => row === open,
    onfound(rows, query) {
      show(query || !rows.includes(open) ? rows[0] : open);
      attend(query);
    },
    onpick(row) {
      show(row);
      attend(true);
      find("#patient-name").focus({ preventScroll: true });
      panel.scrollIntoView({ block: "nearest" });
    },
  });
  find("#patients-table").append(table);
  find("#patient-save").onclick = () => savePatient(open.sample);
  find("#patient-print").onclick = () => {
    attend(true);
    print();
  };

  function followLink() {
    const wasOwn = document.body.classList.contains("own-page");
    const sample = new URLSearchParams(location.hash.slice(1)).get("patient");
    const row = patients.find((each) => each.sample === sample);
    document.body.classList.toggle("own-page", Boolean(row));
    document.title = row ? `${sample}: ${title}` : title;
    if (sample === null) return wasOwn && find("#patient").scrollIntoView();
    // The search marks her row, or says why she is not here.
    doubtful.checked = false;
    Object.assign(find("[type=search]", table), { value: sample }).oninput();
    find(row ? "main" : "#patient").scrollIntoView();
  }
  addEventListener("hashchange", followLink);
  followLink();
}
