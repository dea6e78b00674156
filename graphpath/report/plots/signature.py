"""What a signature gives up by being short."""

from matplotlib.axes import Axes

from graphpath.evaluation.metrics import metric_name
from graphpath.report.plots.style import BLUE, GREY, GUIDE, legend_below, prepared, title
from graphpath.report.results import RunOrFolder, RunView


def signature_sizes(run: RunOrFolder, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """Held-out performance against the number of genes, beside that of the full model.

    Parameters
    ----------
    run : Run or path
        A run with the model ``signature``.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    model : str, optional
        By default, the first in ``sizes.csv``.

    Returns
    -------
    Axes
    """
    results = RunView.of(run)
    model = model or results.require("sizes")["model"].iloc[0]
    table = results.of_model("sizes", model)
    table = table[table["metric"] == results.metric]
    short, ax = table.dropna(subset="size"), prepared(ax, 3.6, 2.1)
    ax.vlines(short["size"], short["low"], short["high"], color=BLUE, linewidth=1)
    key = [(ax.plot(short["size"], short["estimate"], "o-", color=BLUE, ms=4.5)[0], model)]
    for full in table[table["size"].isna()].to_dict("records"):
        ax.axhspan(full["low"], full["high"], color=GREY, alpha=0.15, linewidth=0)
        key.append((ax.axhline(full["estimate"], color=GREY, linestyle="--"), "all genes"))
    if (chance := table["chance"].iloc[0]) >= short["low"].min() - 0.05:
        key.append((ax.axhline(chance, **GUIDE), "chance"))
    ax.set(xscale="log", xlabel="Genes", ylabel=metric_name(results.metric))
    ax.set_xticks(short["size"], [f"{count:,.0f}" for count in short["size"]])
    ax.minorticks_off()
    title(ax, "Performance by size")
    legend_below(ax, key, columns=3)
    return ax
