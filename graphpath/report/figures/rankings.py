"""The leading pathways and genes, by held-out contribution and by the paper's rule."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from graphpath.report.figures.style import GREY, INK, WIDE, colour, legend_below, name_rows, panels
from graphpath.report.results import Results

_SHOWN = 20


def draw_pathways(results: Results) -> Figure:
    top = results["pathways"].head(_SHOWN)
    own = top["importance"] * top["own_share"].fillna(0)
    parts = pd.DataFrame({"Own genes": own, "Neighbours": top["importance"] - own})
    return _ranking(top, top["name"], parts, "Mean absolute contribution to the logit")


def draw_genes(results: Results) -> Figure:
    top = results["genes"].head(_SHOWN)
    parts = top.filter(regex="^importance_").rename(columns=lambda name: name.split("_", 1)[1])
    return _ranking(top, top["gene"], parts, "Mean absolute attribution")


def draw_paper_pathways(results: Results) -> Figure:
    top = results["pathways"].nsmallest(_SHOWN, "paper_rank")
    return _bars(top["name"], top["paper_weight"], "Absolute output weight")


def draw_paper_genes(results: Results) -> Figure:
    top = results["genes"].nsmallest(_SHOWN, "paper_rank")
    return _bars(top["gene"], top["paper_score"], "Summed weight of its pathways in the top 20")


def _ranking(top: pd.DataFrame, names: pd.Series, parts: pd.DataFrame, unit: str) -> Figure:
    """Stacked bars of importance, beside each rank's interval over the repeats."""
    figure, (bars, ranks) = panels(2, 1.2 + 0.17 * len(top), width_ratios=(2.2, 1))
    heights, starts = np.arange(len(top)), parts.cumsum(axis=1) - parts
    entries = [
        (bars.barh(heights, parts[part], 0.72, starts[part], color=colour(3 * number)), part)
        for number, part in enumerate(parts)
    ]
    name_rows(bars, names)
    bars.set_xlabel(unit)
    ranks.hlines(heights, top["rank_low"], top["rank_high"], color=GREY)
    ranks.plot(top["rank"], heights, "o", color=INK, markersize=3.5)
    ranks.set(xscale="log", xlabel="Rank, and its range in 90% of repeats")
    ticks = [tick for tick in (1, 10, 100, 1000, 10000) if tick <= max(10, top["rank_high"].max())]
    ranks.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ranks.xaxis.set_minor_locator(NullLocator())
    ranks.set(yticks=[], ylim=bars.get_ylim())
    ranks.grid(axis="x")
    legend_below(figure, entries, columns=6)
    return figure


def _bars(names: pd.Series, values: pd.Series, unit: str) -> Figure:
    figure, (axes,) = panels(1, 0.7 + 0.17 * len(names), width=WIDE / 2)
    axes.barh(np.arange(len(names)), values, 0.72, color=GREY)
    name_rows(axes, names)
    axes.set_xlabel(unit)
    return figure
