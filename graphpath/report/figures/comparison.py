"""The models against each other, and the explained one against its controls."""

import numpy as np
from matplotlib.figure import Figure

from graphpath.evaluation.metrics import metric_name
from graphpath.report.figures.style import GREY, INK, colour, name_rows, panels
from graphpath.report.results import Results


def draw_models(results: Results) -> Figure:
    metrics = results.metrics[:3]
    figure, row = panels(len(metrics), 0.9 + 0.32 * len(results.models))
    by_model = results["metrics"].groupby("model")
    for axes, metric in zip(row, metrics, strict=True):
        for number, model in enumerate(results.models):
            values = by_model.get_group(model)[metric]
            heights = number + np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
            axes.plot(values, heights, "o", color=colour(number), alpha=0.55, markersize=4, mew=0)
            axes.plot([values.mean()] * 2, [number - 0.33, number + 0.33], color=INK)
        name_rows(axes, results.models if axes is row[0] else [""] * len(results.models))
        axes.locator_params("x", nbins=4)
        axes.set_title(metric_name(metric))
    return figure


def draw_controls(results: Results) -> Figure:
    rows = results["controls"]
    figure, (axes,) = panels(1, 2.1)
    heights = np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(heights, rows["low"], rows["high"], color=colour(0))
    axes.plot(rows["difference"], heights, "o", color=colour(0))
    name_rows(axes, rows["control"])
    axes.set_xlabel(f"{metric_name(results.metric)} of the real model less that of the control")
    return figure
