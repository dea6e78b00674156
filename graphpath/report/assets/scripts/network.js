/** The map of every pathway. Returns a function that shows one with its neighbours. */
function networkMap({ size, discs, edgesDrawn }) {
  const [side, input, svg] = [find("#network-side"), find("#network-search"), d3.select("#map")];
  // A unit is a pixel on a narrow screen too, so that names stay legible.
  const width = Math.min(size[0], svg.node().clientWidth || size[0]);
  const [height, fit] = [size[1] * Math.max(width / size[0], 0.75), width / size[0]];
  const [RED, MOST_NAMES, MOST_LISTED, LETTER] = ["#d55e00", 45, 200, 5.9];
  let [view, chosen, found] = [d3.zoomIdentity, null, null];

  svg
    .attr("viewBox", [0, 0, width, height])
    .attr("font-family", "Arial, 'Liberation Sans', sans-serif")
    .attr("font-size", 11);
  svg.append("rect").attr("width", width).attr("height", height).attr("fill", "#fff");
  const layer = svg.append("g").attr("class", "layer");
  const [edges, spokes] = ["#c9d1db", RED].map((colour) =>
    layer.append("path").attr("stroke", colour).attr("stroke-width", 0.7),
  );
  const byImportance = [...pathways].sort((a, b) => a.rank - b.rank);
  const strength = (row) => (row.importance / (byImportance[0].importance || 1)) ** 0.6;
  const nodes = layer
    .append("g")
    .selectAll()
    .data([...byImportance].reverse())
    .join("circle");
  nodes
    .attr("fill", (row) => `hsl(204, 75%, ${Math.round(90 - 68 * strength(row))}%)`)
    .on("click", (_, row) => choose(row));
  nodes.append("title").text((row) => row.name);
  const names = layer
    .append("g")
    .attr("fill", "#1d2733")
    .attr("stroke", "#fff")
    .attr("stroke-width", 3)
    .attr("paint-order", "stroke")
    .attr("pointer-events", "none");

  const home = (row) => [discs[row.at][0] * fit, (discs[row.at][1] * height) / size[1]];
  const point = (row) => view.apply(home(row));
  const radius = (row) => discs[row.at][2] * Math.sqrt(view.k * fit);
  const segment = (one, other) => `M${point(one).map(Math.round)}L${point(other).map(Math.round)}`;
  const marked = () => (chosen ? [chosen, ...chosen.neighbours] : found);

  /** Names for as many of the rows as have room, in their order. */
  function placeNames(rows, most) {
    const placed = [];
    const isFree = (box) =>
      box.x > 0 &&
      box.x + box.width < width &&
      box.y > 12 &&
      box.y < height - 4 &&
      placed.every(
        (other) =>
          Math.abs(other.y - box.y) > 13 ||
          other.x > box.x + box.width ||
          box.x > other.x + other.width,
      );
    for (const row of rows) {
      const [[x, y], gap, length] = [point(row), radius(row) + 3, row.name.length * LETTER];
      if (x < 0 || x > width) continue;
      const middle = Math.max(2, Math.min(x - length / 2, width - length - 2));
      const places = [
        [x + gap, y + 4, 0],
        [x - gap - length, y + 4, 1],
        [middle, y - gap, 0.5],
        [middle, y + gap + 9, 0.5],
      ];
      const box = places
        .map(([x, y, anchor]) => ({ row, x, y, anchor, width: length }))
        .find(isFree);
      if (box && placed.push(box) >= most) break;
    }
    return placed;
  }

  function draw() {
    const lit = marked() && new Set(marked());
    edges.attr(
      "d",
      data.edges
        .slice(0, edgesDrawn)
        .map(([a, b]) => segment(pathways[a], pathways[b]))
        .join(""),
    );
    edges.attr("opacity", lit ? 0.4 : 1);
    spokes.attr("d", chosen?.neighbours.map((row) => segment(chosen, row)).join("") ?? "");
    nodes
      .attr("cx", (row) => point(row)[0].toFixed(1))
      .attr("cy", (row) => point(row)[1].toFixed(1))
      .attr("r", (row) => Math.max(radius(row), lit?.has(row) ? 5 : 0).toFixed(1))
      .attr("opacity", (row) => (!lit || lit.has(row) ? 1 : 0.25))
      .attr("stroke", (row) => (lit?.has(row) ? RED : "#5c7892"))
      .attr("stroke-width", (row) => (row === chosen ? 3 : lit?.has(row) ? 1.3 : 0.4));
    names
      .selectAll("text")
      .data(placeNames(marked() ?? pathways, lit ? MOST_NAMES : Math.min(10 * view.k, MOST_NAMES)))
      .join("text")
      .attr("x", (box) => box.x + box.anchor * box.width)
      .attr("y", (box) => box.y)
      .attr("text-anchor", (box) => ["start", "middle", "end"][2 * box.anchor])
      .attr("font-weight", (box) => (box.row === chosen ? "bold" : null))
      .text((box) => box.row.name.replace(/\p{C}/gu, " "));
  }

  // The wheel alone, and one finger on the whole map, still scroll the page.
  const zooms = (event) =>
    event.type === "wheel"
      ? event.ctrlKey || event.metaKey
      : event.touches
        ? event.touches.length > 1 || view.k > 1
        : !event.button;
  const zoom = d3
    .zoom()
    .extent([
      [0, 0],
      [width, height],
    ])
    .scaleExtent([1, 24])
    .filter(zooms);
  svg.call(
    // During a gesture the drawing only moves, since thousands of pathways are slow to draw.
    zoom
      .on("zoom", ({ transform: { x, y, k } }) => {
        const scale = k / view.k;
        const shift = `translate(${x - scale * view.x}px, ${y - scale * view.y}px)`;
        layer.style("transform", `${shift} scale(${scale})`);
      })
      .on("end", ({ transform }) => {
        view = transform;
        layer.style("transform", null);
        draw();
      }),
  );

  function frame(rows) {
    if (!rows?.length) return svg.call(zoom.transform, d3.zoomIdentity);
    const [x, y] = [0, 1]
      .map((axis) => rows.map((row) => home(row)[axis]))
      .map((all) => [Math.min(...all), Math.max(...all)]);
    const scale = Math.max(
      1,
      Math.min(6, (0.6 * width) / (x[1] - x[0]), (0.85 * height) / (y[1] - y[0])),
    );
    const centred = d3.zoomIdentity.translate(width / 2, height / 2).scale(scale);
    svg.call(zoom.transform, centred.translate(-(x[0] + x[1]) / 2, -(y[0] + y[1]) / 2));
  }

  function list(heading, rows, ...before) {
    const item = (row) =>
      make(
        "li",
        {},
        button(row.name, () => choose(row), "link"),
        " ",
        make("small", {}, `rank\u00a0${whole(row.rank)}`),
      );
    side.replaceChildren(
      make("h3", {}, heading),
      ...before,
      make("ul", { className: "links" }, ...rows.map(item)),
    );
    side.scrollTop = 0;
    frame(marked());
  }

  function choose(row) {
    chosen = row;
    row.neighbours.sort((a, b) => a.rank - b.rank);
    const about = make(
      "p",
      {},
      `In the model: rank ${whole(row.rank)}, importance ${digits(row.importance)}. `,
      link("pathway", row.pathway, "Its genes"),
    );
    list(
      row.name,
      row.neighbours,
      about,
      make("p", {}, make("b", {}, row.degree ? counted(row.degree, "neighbour") : "No neighbours")),
    );
    side.focus({ preventScroll: true });
  }

  input.oninput = () => {
    const result = input.value.trim() ? searchPathways(pathways, input.value) : null;
    [chosen, found] = [null, result?.found];
    if (!result) return list("The strongest evidence", pathways.slice(0, 12));
    list(
      `${whole(found.length)} found${found.length > MOST_LISTED ? `; the first ${MOST_LISTED}` : ""}`,
      found.slice(0, MOST_LISTED),
      make("p", { className: "note" }, result.note),
    );
  };
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && found?.length) choose(found[0]);
  });

  const scale = (factor) => () => svg.call(zoom.scaleBy, factor);
  const move = (x, y) => () => svg.call(zoom.translateBy, (60 * x) / view.k, (60 * y) / view.k);
  const reset = () => {
    input.value = "";
    input.oninput();
  };
  const keys = {
    "+": scale(1.6),
    "=": scale(1.6),
    "-": scale(1 / 1.6),
    0: reset,
    ArrowLeft: move(1, 0),
    ArrowRight: move(-1, 0),
    ArrowUp: move(0, 1),
    ArrowDown: move(0, -1),
  };
  svg.on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });
  find("#zoom-in").onclick = keys["+"];
  find("#zoom-out").onclick = keys["-"];
  find("#zoom-reset").onclick = reset;
  reset();
  return (row) => {
    choose(row);
    svg.node().scrollIntoView({ block: "center" });
  };
}
