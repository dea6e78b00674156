"""The leading groups of pathways, and the links between them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from graphpath.errors import InputError
from graphpath.report.plots.rankings import as_tested, first_genes, has_colours, ranking, shades
from graphpath.report.plots.style import (
    GREY,
    INK,
    LINE,
    SOFT,
    font_size,
    label,
    legend_below,
    prepared,
)
from graphpath.report.results import RunOrFolder, RunView, groups_of
from graphpath.report.words import counted, p_value

#: Inches across, the lines of text for each group, and the share of the width that arcs take.
_WIDTH, _LINES, _ARCS = 6.0, 2.8, 0.2
#: In units of the font's size.
_SMALL, _WIDE_LETTER = 0.85, 0.62


def network(run: RunOrFolder, ax: Axes | None = None, *, top: int = 12) -> Axes:
    """The leading groups of pathways in a column, joined where the network links their pathways.

    Parameters
    ----------
    run : Run or path
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    top : int
        How many groups to draw, from the top down.

    Returns
    -------
    Axes
    """
    results = RunView.of(run)
    table, classes = ranking(results, "pathways")
    if "importance" not in table:
        raise InputError("These pathways have no importance, since no GraphPath model was fitted.")
    table = table if "group" in table else table.assign(group=table.index)
    groups = as_tested(groups_of(table).head(top))
    abouts = [_about(group, not has_colours(classes)) for _, group in groups.iterrows()]
    ax = prepared(ax, _WIDTH, max(len(groups), 2) * _LINES * LINE * font_size() / 72)
    names, abouts, size = _fitted(ax, groups["name"].tolist(), abouts)
    heights = np.array([f"{a}\n{b}".count("\n") + 1.6 for a, b in zip(names, abouts, strict=True)])
    rows = heights.cumsum() - heights + [name.count("\n") + 1.3 for name in names]

    links = _links(results["edges"], table, groups)
    for (one, other), count in links.items():
        ends, reach = rows[[one, other]], -(0.2 + 1.1 * abs(one - other) / len(rows)) * _ARCS
        corners = np.column_stack([[0, reach, reach, 0], ends.repeat(2)])
        curve = Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3])
        width = min(0.7 + 0.5 * np.log2(count), 4)
        ax.add_artist(PathPatch(curve, fill=False, color=GREY, alpha=0.55, linewidth=width))
    colours, key = shades(groups, classes)
    rgba = np.array(colours)
    solid = 1 - rgba[:, 3:] * (1 - rgba[:, :3])  # as on white, so that no link shows through
    areas = (0.2 + 4 * groups["importance"] / (groups["importance"].max() or 1)) * size**2
    ax.scatter(np.zeros(len(rows)), rows, s=areas, c=solid, edgecolors="white", zorder=3)
    for row, name, about in zip(rows, names, abouts, strict=True):
        beside: dict[str, Any] = {"xy": (0, row), "textcoords": "offset points"}
        ax.annotate(name, xytext=(1.5 * size, 0), va="bottom", color=INK, size=size, **beside)
        ax.annotate(
            about,
            xytext=(1.5 * size, -0.2 * size),
            va="top",
            color=SOFT,
            size=_SMALL * size,
            **beside,
        )
    dot = Line2D([], [], ls="", marker="o", markersize=9, mfc="none", mec=GREY)
    key = [*key, (dot, "area: importance")]  # type: ignore[list-item]
    if len(links):
        key.append((Line2D([], [], color=GREY), "thicker: more links"))  # type: ignore[arg-type]
    legend_below(ax, key, columns=2, gap=0.5, size=min(size, _points(ax)[0] / 34))
    ax.set(xlim=(-_ARCS, 1 - _ARCS), ylim=(heights.sum(), 0))
    ax.set_axis_off()
    return ax


def _points(ax: Axes) -> np.ndarray:
    """The width and height of the axes."""
    return 72 * np.array(ax.bbox.size) / ax.figure.dpi


def _fitted(ax: Axes, names: list[str], abouts: list[str]) -> tuple[list[str], list[str], float]:
    """The texts in lines, and the largest size of font at which they fit the axes."""
    width, height = _points(ax)
    for size in np.linspace(font_size(), 3, 25):
        letters = max(int(((1 - _ARCS) * width / size - 1.5) / _WIDE_LETTER), 8)
        first = [label(name, letters) for name in names]
        second = [label(about, int(letters / _SMALL)) for about in abouts]
        lines = sum(text.count("\n") + 1.15 for text in first + second)
        if lines * LINE * size <= height:
            break
    return first, second, size


def _links(edges: pd.DataFrame, pathways: pd.DataFrame, groups: pd.DataFrame) -> pd.Series:
    """The number of edges between each pair of groups, by their positions."""
    positions = pd.Index(groups["group"]).get_indexer(pathways["group"])
    position = pd.Series(positions, pathways["pathway"])
    ends = np.sort([position[edges[end]].to_numpy() for end in ("source", "target")], axis=0)
    return pd.DataFrame(ends.T[(ends[0] >= 0) & (ends[0] != ends[1])]).value_counts()


def _about(group: pd.Series, with_direction: bool) -> str:
    parts = [
        counted(group["members"], "pathway") if group["members"] > 1 else "",
        first_genes(group.get("leading_genes")),
        group["direction"] if with_direction else "",
        f"FDR {p_value(group['fdr'])}" if "fdr" in group else "",
    ]
    return " · ".join(filter(None, parts))
