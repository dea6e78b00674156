"""Which plots a report shows, each drawn once: for the page, and for figures/."""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG

from graphpath.report import plots
from graphpath.report.plots.style import INK, page_axes
from graphpath.report.results import RunView

Plot = Callable[[RunView, Axes], Axes]

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9,
    "figure.dpi": 72,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "axes.titley": 1.0,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_MOST_GENOMES = 6
#: Bars that are all above this share of the longest tell nothing apart.
_FLAT = 0.95


class Panel(NamedTuple):
    """The content of an svg element, and its size in points."""

    content: str
    width: float
    height: float


def write_figures(
    results: RunView, wanted: dict[str, list[Plot]] | None = None
) -> dict[str, list[Panel]]:
    """Save figures/NAME.svg, by default a run's, and return the panels of each."""
    folder = results.folder / "figures"
    folder.mkdir(exist_ok=True)
    figures = {}
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text is saved as text, so the viewer's fonts supply what ours lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        for name, chosen in (wanted or _choose(results)).items():
            (folder / f"{name}.svg").unlink(missing_ok=True)  # that of an earlier validation
            if chosen:
                figures[name] = [
                    _draw(plot, results, f"{name}{n}") for n, plot in enumerate(chosen)
                ]
                svg = _file(figures[name], across=name != "genome")
                (folder / f"{name}.svg").write_text(svg, encoding="utf-8")
    return figures


def _choose(results: RunView) -> dict[str, list[Plot]]:
    def given(table: str, *wanted: Plot) -> list[Plot]:
        return [] if results[table].empty else list(wanted)

    curves: list[Plot] = [plots.roc, plots.precision_recall, plots.calibration]
    if results.task == "regression":
        curves = [plots.predicted, plots.residuals]
    elif results.task == "survival":
        curves = given("survival_curves", plots.kaplan_meier) + given("time_auc", plots.time_auc)
        curves += given("calibration", plots.calibration)
    genomes: list[Plot] = [plots.genome]
    if 2 < len(results.classes) <= _MOST_GENOMES:
        genomes = [partial(plots.genome, of_class=name, top=6) for name in results.classes]
    history = results["history"].reindex(columns=["model", "epoch"])
    trained = history.loc[history["epoch"] > 1, "model"].unique()
    views = results["tsne"].get("view", pd.Series()).unique()
    weights = results["pathways"].get("paper_weight", pd.Series(dtype=float)).nlargest(20)
    weights_differ = weights.min() < _FLAT * weights.max()
    retested = results["replication"].reindex(columns=["kind", "p_value"]).dropna()["kind"].unique()
    return {
        "curves": curves,
        "confusion": [plots.confusion] if results.classes else [],
        "comparison": [plots.comparison],
        "sizes": given("sizes", plots.signature_sizes),
        "controls": given("controls", plots.controls),
        "network": given("genes", plots.network),
        "pathways": given("pathways", plots.pathways),
        "activity": [plots.activity] if results["activity"].shape[1] > 1 else [],
        "replication": [partial(plots.replication, kind=kind) for kind in retested],
        "genes": given("genes", plots.genes),
        "genome": given("loci", *genomes),
        "classes": given("genes_by_class", plots.heatmap),
        "paper-pathways": [plots.paper_pathways] if weights_differ else [],
        "paper-genes": given("genes", plots.paper_genes) if weights_differ else [],
        "tsne": [partial(plots.tsne, view=view) for view in views],
        "training": [partial(plots.training, model=model) for model in trained],
    }


def _draw(plot: Plot, results: RunView, salt: str) -> Panel:
    """The picture grows to hold its labels, which is far quicker than a layout engine."""
    ax = page_axes()
    canvas = FigureCanvasSVG(ax.figure)  # type: ignore[arg-type]
    plot(results, ax)
    box, text = canvas.figure.get_tightbbox().padded(0.06), io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        canvas.print_figure(text, format="svg", bbox_inches=box, metadata=_NO_METADATA)
    svg = text.getvalue()
    content = svg[svg.index("<defs>") : svg.rindex("</svg>")]
    # Every panel numbers its groups from 1, and a page may hold each id only once.
    content = re.sub(r'(?<=<g) id="[^"]*"|(?<=\n) +', "", content)
    return Panel(content, round(72 * box.width, 1), round(72 * box.height, 1))


def _file(panels: list[Panel], across: bool) -> str:
    """The panels in one document, side by side or one above the other."""
    parts, width, height = [], 0.0, 0.0
    for panel in panels:
        x, y = (width, 0) if across else (0, height)
        parts.append(f'<g transform="translate({x:g} {y:g})">\n{panel.content}</g>\n')
        width, height = max(width, x + panel.width), max(height, y + panel.height)
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}">\n'
        f"{''.join(parts)}</svg>\n"
    )
