// Each figure and table can be saved from the page alone.

function download(name, blob) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** As in the run's own files, text that a spreadsheet would run gets an apostrophe. */
function saveRows(name, rows) {
  const runs = (cell) =>
    typeof cell === "string" && /^'*([\t\r]|\s*[=+\-@])/.test(cell) && isNaN(cell);
  const text = d3.csvFormatRows(
    rows.map((row) => row.map((cell) => (runs(cell) ? `'${cell}` : cell))),
  );
  download(`${name}.csv`, new Blob(["\ufeff", text, "\n"], { type: "text/csv" }));
}

function svgText(svg, scale) {
  const [copy, { width, height }] = [svg.cloneNode(true), svg.viewBox.baseVal];
  copy.setAttribute("width", Math.round(width * scale));
  copy.setAttribute("height", Math.round(height * scale));
  return new XMLSerializer().serializeToString(copy);
}

/** A PNG's pHYs chunk for 11,811 pixels a metre, with its checksum. It follows the header. */
const DPI_300 = "00000009 70485973 00002e23 00002e23 01 78a53f76";
const PNG_HEADER_BYTES = 33;

async function savePng(name, svg) {
  const image = make("img", {
    src: `data:image/svg+xml,${encodeURIComponent(svgText(svg, 300 / 72))}`,
  });
  await image.decode();
  const canvas = make("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").drawImage(image, 0, 0);
  const png = await new Promise((resolve) => canvas.toBlob(resolve));
  const density = Uint8Array.from(DPI_300.match(/\w\w/g), (byte) => parseInt(byte, 16));
  const parts = [png.slice(0, PNG_HEADER_BYTES), density, png.slice(PNG_HEADER_BYTES)];
  download(`${name}.png`, new Blob(parts, { type: png.type }));
}

function saveButtons(name, actions) {
  const buttons = Object.entries(actions).map(([kind, onclick]) =>
    make("button", { onclick, ariaLabel: `Save ${kind} of ${name}` }, `Save ${kind}`),
  );
  return make("div", { className: "save" }, ...buttons);
}

function offerFigure(panel) {
  const [name, svg] = [panel.dataset.name, find("svg", panel)];
  const SVG = () =>
    download(`${name}.svg`, new Blob([svgText(svg, 4 / 3)], { type: "image/svg+xml" }));
  const buttons = saveButtons(name, { SVG, PNG: () => savePng(name, svg) });
  const enlarge = button("Enlarge", null, "on-phones");
  enlarge.onclick = () =>
    (enlarge.textContent = panel.classList.toggle("enlarged") ? "Fit" : "Enlarge");
  if (find(".scroll", panel)) buttons.prepend(enlarge);
  panel.append(buttons);
}

function offerTable(holder, name = holder.dataset.name) {
  const text = (cell) => cell.textContent.replace(/\s+/g, " ").trim().replaceAll("−", "-");
  const CSV = () =>
    saveRows(
      name,
      [...find("table", holder).rows].map((row) => [...row.cells].map(text)),
    );
  holder.append(saveButtons(name, { CSV }));
  return holder;
}
