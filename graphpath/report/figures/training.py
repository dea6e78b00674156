"""Each neural model's losses, epoch by epoch."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphpath.report.figures.style import WIDE, colour, label, legend_below, panels
from graphpath.report.results import Results

_LOSSES = {"train_loss": "Training", "validation_loss": "Validation"}
_MOST_REPEATS = 30


def draw(results: Results) -> Figure:
    history = results["history"]
    models = history[history["repeat"] < _MOST_REPEATS].groupby("model", sort=False)
    figure, row = panels(len(models), 2.9, width=min(WIDE, 6.5 * len(models)))
    entries = {}
    for axes, (model, rows) in zip(row, models, strict=True):
        for number, (loss, name) in enumerate(_LOSSES.items()):
            curves = rows.pivot_table(loss, "epoch", "repeat", dropna=False)
            opacity = max(0.35, 1 / np.sqrt(curves.shape[1]))
            style = {"color": colour(number), "linewidth": 0.9, "alpha": opacity}
            lines = axes.plot(curves, marker="o" if len(curves) == 1 else "", **style)
            entries[name] = lines[0]
        axes.set(title=label(model), xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    row[0].set_ylabel("Loss")
    legend_below(figure, [(line, name) for name, line in entries.items()], columns=2)
    return figure
