for (const part of document.querySelectorAll("[data-menu]")) {
  find("nav").append(make("a", { href: `#${part.id}` }, part.dataset.menu));
}
document.querySelectorAll(".panel").forEach(offerFigure);
document.querySelectorAll(".table").forEach((holder) => offerTable(holder));
find("#methods-save")?.addEventListener("click", () =>
  download("methods.txt", new Blob([find("#methods-text").innerText])),
);

rankingTables();
const showOnMap = data.map && networkMap(data.map);
patientPanel();

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)));
