"""The pathway network, coloured by importance."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure

from graphpath.report.figures.layout import place
from graphpath.report.figures.style import WIDE
from graphpath.report.results import Results

MOST_EDGES = 8000
_NUMBERED = 10
# One hue from light to dark, which reads the same without colour.
_SHADES = LinearSegmentedColormap.from_list(
    "importance", ["#dce9f3", "#56B4E9", "#0072B2", "#06284a"]
)


def drawn_edges(results: Results) -> np.ndarray:
    """(edges, 2) rows of pathways.csv. A dense graph keeps those between its best pathways."""
    ids = pd.Index(results["pathways"]["pathway"])
    ends = np.column_stack([ids.get_indexer(results["edges"][end]) for end in ("source", "target")])
    return ends[np.argsort(np.log1p(ends).sum(axis=1), kind="stable")[:MOST_EDGES]]


def draw(results: Results) -> Figure:
    importance = results["pathways"]["importance"].to_numpy()
    edges = drawn_edges(results)
    largest = importance.max() or 1
    areas = np.clip(9000 / len(importance), 7, 60) + 200 * importance / max(
        largest, importance.sum() / 100
    )
    areas[:_NUMBERED] = np.maximum(areas[:_NUMBERED], 110)
    figure = Figure((WIDE, 5.8))
    axes = figure.add_axes((0, 0, 0.91, 1))
    size = np.array(axes.bbox.size) * 72 / figure.dpi  # in points, as the markers are
    axes.set(xlim=(0, size[0]), ylim=(0, size[1]))
    axes.set_axis_off()
    points = place(edges, np.sqrt(areas) / 2, size)
    strokes = np.concatenate([points[edges], np.full((len(edges), 1, 2), np.nan)], axis=1)
    faintness = np.clip(22 / np.sqrt(len(edges) + 1), 0.2, 0.7)
    axes.plot(*strokes.reshape(-1, 2).T, color="#9aa6b4", linewidth=0.4, alpha=faintness, zorder=1)
    nodes = axes.scatter(
        points[::-1, 0],  # the most important is drawn last, on top
        points[::-1, 1],
        s=areas[::-1],
        c=importance[::-1],
        cmap=_SHADES,
        norm=PowerNorm(0.6, 0, largest),
        edgecolors="#5c7892",
        linewidths=0.35,
    )
    # Each node becomes a link that names its row, which is how the page's script finds it.
    nodes.set_urls([f"#pathway-{row}" for row in reversed(range(len(importance)))])
    for row, (x, y) in enumerate(points[:_NUMBERED]):
        ink = "white" if importance[row] > largest / 4 else "black"
        axes.text(x, y, str(row + 1), color=ink, size=7.5, ha="center", va="center_baseline")
    bar = figure.colorbar(nodes, figure.add_axes((0.92, 0.3, 0.012, 0.4)), label="Importance")
    bar.ax.set_frame_on(False)
    bar.ax.locator_params(nbins=4)
    return figure
