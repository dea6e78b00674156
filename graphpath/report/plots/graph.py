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

_NAME_WIDTH = 40


def network(run: RunOrFolder, ax: Axes | None = None, *, top: int = 12) -> Axes:
    """The leading groups of pathways in a ring, joined where the network links their pathways.

    Parameters
    ----------
    run : Run or path
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    top : int
        How many groups to draw, clockwise from the top.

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
    names = [label(name, _NAME_WIDTH) for name in groups["name"]]
    rows = -(-len(groups) // 2)
    lines = max(name.count("\n") for name in names) + 3.2
    ax = prepared(ax, 8.6, max(rows, 2) * lines * LINE * font_size() / 72)
    points = _ring(len(groups), rows)

    links = _links(results["edges"], table, groups)
    for (one, other), count in links.items():
        bend = 0.25 * (points[one] + points[other])
        curve = Path([points[one], bend, points[other]], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        width = min(0.7 + 0.5 * np.log2(count), 4)
        ax.add_artist(PathPatch(curve, fill=False, color=GREY, alpha=0.55, linewidth=width))
    colours, key = shades(groups, classes)
    rgba = np.array(colours)
    solid = 1 - rgba[:, 3:] * (1 - rgba[:, :3])  # as on white, so that no link shows through
    areas = 25 + 600 * groups["importance"] / (groups["importance"].max() or 1)
    ax.scatter(points[:, 0], points[:, 1], s=areas, c=solid, edgecolors="white", zorder=3)
    for (x, y), name, (_, group) in zip(points, names, groups.iterrows(), strict=True):
        side: dict[str, Any] = {"ha": "left" if x > 0 else "right", "textcoords": "offset points"}
        ax.annotate(name, (x, y), (np.sign(x) * 17, 0), va="bottom", color=INK, **side)
        about = label(_about(group, not has_colours(classes)), 60)
        ax.annotate(
            about, (x, y), (np.sign(x) * 17, -2), va="top", color=SOFT, size="small", **side
        )
    dot = Line2D([], [], ls="", marker="o", markersize=9, mfc="none", mec=GREY)
    key = [*key, (dot, "area: importance")]  # type: ignore[list-item]
    if len(links):
        key.append((Line2D([], [], color=GREY), "thicker: more links"))  # type: ignore[arg-type]
    legend_below(ax, key, columns=5, gap=0.5)
    ax.set(xlim=(-3.3, 3.3), ylim=(-1, 1))
    ax.set_axis_off()
    return ax


def _ring(count: int, rows: int) -> np.ndarray:
    """Points down the right of a circle and up its left, evenly in height so that names fit."""
    heights = 1 - (2 * np.arange(rows) + 1) / rows
    right = np.column_stack([np.sqrt(1 - heights**2), heights])
    return np.vstack([right, -right])[:count]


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
