"""t-SNE of the inputs beside that of the embedding."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphpath.report.figures.style import INK, PALETTE, WIDE, colour, legend_below, panels
from graphpath.report.results import Results

_TITLES = {"inputs": "Input features", "embedding": "Pathway embedding"}
_MARKERS = "o^sDv"


def draw(results: Results) -> Figure:
    table = results["tsne"]
    views = table.groupby("view", sort=False)
    figure, row = panels(len(views), 4.3, width=WIDE / 2 * len(views))
    names = results.classes or (["censored", "event"] if results.task == "survival" else [])
    for axes, (view, points) in zip(row, views, strict=True):
        axes.set(title=_TITLES[view], xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
        for unseen, part in points.groupby("held_out"):
            dots = {"s": 20 if unseen else 15, "edgecolors": INK, "linewidths": 0.8 * unseen}
            if not names:
                limits = pd.to_numeric(table["label"]).agg(["min", "max"])
                shades = axes.scatter(part["x"], part["y"], c=pd.to_numeric(part["label"]), **dots)
                shades.set(cmap="viridis", clim=tuple(limits))
            for number, name in enumerate(names):
                members = part[part["label"] == name]
                axes.scatter(members["x"], members["y"], alpha=0.85, **_look(number), **dots)
    if not names:
        figure.colorbar(shades, ax=row, label="Outcome", shrink=0.6, aspect=30)
    entries = [(Line2D([], [], ls="", **_look(n)), name) for n, name in enumerate(names)]
    if table["held_out"].any():
        entries.append((Line2D([], [], ls="", marker="o", mfc="none", mec=INK), "held out"))
    legend_below(figure, entries, columns=3 * len(views))
    return figure


def _look(number: int) -> dict[str, Any]:
    return {"color": colour(number), "marker": _MARKERS[number // len(PALETTE) % len(_MARKERS)]}
