for (const part of document.querySelectorAll("[data-menu]")) {
  find("nav").append(make("a", { href: `#${part.id}` }, part.dataset.menu));
}
document.querySelectorAll(".panel").forEach(offerFigure);
document.querySelectorAll(".table").forEach((holder) => offerTable(holder));
find("#methods-save")?.addEventListener("click", () =>
  download("methods.txt", new Blob([find("#methods-text").innerText])),
);

find("#more-findings")?.addEventListener("click", ({ target }) => {
  for (const row of document.querySelectorAll("#findings tr")) row.hidden = false;
  target.parentNode.hidden = true;
});

rankingTables();
const showOnMap = data.map && networkMap(data.map);
if (data.patients) patientPanel();

const fitTables = (within) => within.querySelectorAll(".scroll > table").forEach(fitTable);
fitTables(document);
for (const type of ["resize", "toggle", "hashchange"])
  addEventListener(type, () => fitTables(document), true);
new MutationObserver((changes) => {
  const holders = changes.map(({ target }) => target.closest(".sortable, #patient-panel, dialog"));
  new Set(holders.filter(Boolean)).forEach(fitTables);
}).observe(document.body, { childList: true, subtree: true });

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)));
