"""Each neural model's losses, epoch by epoch."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphpath.report.figures.style import WIDE, colour, label, legend_below, panels
from graphpath.report.results import Results

_LOSSES = {"train_loss": "Training", "validation_loss": "Validation"}
_MOST_REPEATS = 30


def draw(results: Results) -> Figure:
    history = results["history"].reindex(columns=["model", "repeat", "epoch", *_LOSSES])
    models = history[history["repeat"] < _MOST_REPEATS].groupby("model", sort=False)
    figure, row = panels(len(models), 2.9, width=min(WIDE, 6.5 * len(models)))
    entries = {}
    for axes, (model, rows) in zip(row, models, strict=True):
        repeats = rows.groupby("repeat")
        style = {"linewidth": 0.9, "alpha": max(0.4, 1 / np.sqrt(len(repeats)))}
        for number, (loss, name) in enumerate(_LOSSES.items()):
            for _, fit in repeats:
                marker = "o" if len(fit) == 1 else ""
                (entries[name],) = axes.plot(
                    fit["epoch"], fit[loss], marker=marker, color=colour(number), **style
                )
        axes.set(title=label(model), xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    row[0].set_ylabel("Loss")
    legend_below(figure, [(line, name) for name, line in entries.items()], columns=2)
    return figure
