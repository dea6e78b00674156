"""A look inside the fitted models: their embedding, and their losses."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from graphpath.errors import InputError
from graphpath.report.plots.style import INK, PALETTE, colour, legend_below, prepared, title
from graphpath.report.results import RunOrFolder, RunView

_VIEWS = {"inputs": "Input features", "embedding": "Pathway embedding"}
_MARKERS = "o^sDv"
_LOSSES = {"train_loss": "Training", "validation_loss": "Validation"}
_MOST_REPEATS = 30


def tsne(
    run: RunOrFolder, ax: Axes | None = None, *, view: Literal["embedding", "inputs"] = "embedding"
) -> Axes:
    """t-SNE of up to 400 samples, coloured by outcome. Held-out samples are ringed.

    Parameters
    ----------
    run : Run or path
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    view : {"embedding", "inputs"}
        The first split's embedding in pathways, or the input features.

    Returns
    -------
    Axes
    """
    results = RunView.of(run)
    points = _rows_with(results.require("tsne"), "view", view)
    ax = prepared(ax, 3.9, 3.3)
    names = results.classes or (["censored", "event"] if results.task == "survival" else [])
    held_out = points["held_out"]
    for unseen, part in points.groupby(held_out):
        dots = {"s": 20 if unseen else 15, "edgecolors": INK, "linewidths": 0.8 * unseen}
        if not names:
            shades = ax.scatter(part["x"], part["y"], c=pd.to_numeric(part["label"]), **dots)
            shades.set(
                cmap="viridis", clim=tuple(pd.to_numeric(points["label"]).agg(["min", "max"]))
            )
        for number, name in enumerate(names):
            members = part[part["label"] == name]
            ax.scatter(members["x"], members["y"], alpha=0.85, **_look(number), **dots)
    if not names:
        ax.figure.colorbar(shades, ax.inset_axes((1.02, 0.2, 0.03, 0.6)), label="Outcome")
    entries = [(Line2D([], [], ls="", **_look(n)), name) for n, name in enumerate(names)]
    if held_out.any():
        entries.append((Line2D([], [], ls="", marker="o", mfc="none", mec=INK), "held out"))
    legend_below(ax, entries, columns=3, gap=2)
    ax.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    title(ax, _VIEWS[view])
    return ax


def training(run: RunOrFolder, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """A model's losses by epoch, with a line for each of the first 30 splits.

    Parameters
    ----------
    run, ax
        As for `tsne`.
    model : str, optional
        By default, the first in ``history.csv``.

    Returns
    -------
    Axes
    """
    history = RunView.of(run).require("history")
    model = model or history["model"].iloc[0]
    rows = _rows_with(history, "model", model).reindex(columns=["repeat", "epoch", *_LOSSES])
    repeats = rows[rows["repeat"] < _MOST_REPEATS].groupby("repeat")
    ax = prepared(ax, 3.6, 1.9)
    style = {"linewidth": 0.9, "alpha": max(0.4, 1 / np.sqrt(len(repeats)))}
    entries = {}
    for number, (loss, name) in enumerate(_LOSSES.items()):
        for _, fit in repeats:
            if fit[loss].notna().any():
                look = {"marker": "o" if len(fit) == 1 else "", "color": colour(number), **style}
                (entries[name],) = ax.plot(fit["epoch"], fit[loss], **look)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="Epoch", ylabel="Loss")
    legend_below(ax, [(line, name) for name, line in entries.items()], columns=2)
    title(ax, model)
    return ax


def _rows_with(table: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    if value not in (known := table[column].unique().tolist()):
        raise InputError(f"This run has no {column} {value!r} to draw, only {', '.join(known)}.")
    return table[table[column] == value]


def _look(number: int) -> dict[str, Any]:
    return {"color": colour(number), "marker": _MARKERS[number // len(PALETTE) % len(_MARKERS)]}
