"""Copy number along the genome."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from sklearn.isotonic import isotonic_regression

from graphpath.genes.positions import gene_positions
from graphpath.report.plots.rankings import (
    first_genes,
    has_colours,
    marked,
    ranking,
    shades,
    strength,
)
from graphpath.report.plots.style import GREY, INK, label, legend_below, prepared, title
from graphpath.report.results import RunOrFolder

_MOST_LOCI = 300
#: In shares of the genome's length.
_NARROWEST, _LETTER = 0.0035, 0.0085


def genome(
    run: RunOrFolder | pd.DataFrame,
    ax: Axes | None = None,
    *,
    top: int = 10,
    of_class: str | None = None,
) -> Axes:
    """Each locus's importance along the genome (GRCh38), gains up and losses down.

    An arm is a wide bar, and a focal peak a narrow one. With no model, heights are -log10 p.

    Parameters
    ----------
    run : Run, path or DataFrame
        A run with copy number, or a table like its ``loci.csv``.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    top : int
        How many loci to label.
    of_class : str, optional
        With several classes, draw this one's loci. By default, those that favour any class.

    Returns
    -------
    Axes
    """
    loci, classes = ranking(run, "loci", of_class)
    unit = "Importance" if "importance" in loci else "Evidence"
    if unit == "Evidence":
        loci = loci.assign(importance=strength(loci))
    if of_class is None and loci["class"].nunique() > 1:
        loci = loci[loci["direction"].str.startswith("towards")]
    lengths = gene_positions().groupby("chromosome", sort=False)["end_grch38"].max()
    lengths = lengths.drop("MT", errors="ignore")
    total = lengths.sum()
    starts = (lengths.cumsum() - lengths) / total
    loci = loci.assign(
        x=loci["chromosome"].astype(str).map(starts) + (loci["start"] + loci["end"]) / 2 / total,
        locus=marked(loci, "locus"),
        width=np.maximum((loci["end"] - loci["start"]) / total, _NARROWEST),
        height=loci["importance"].where(loci["change"] == "gain", -loci["importance"]),
    )
    loci = loci.dropna(subset="x").nlargest(_MOST_LOCI, "importance")

    ax = prepared(ax, 8.4, 2.7 if of_class is None else 1.9)
    bands = list(zip(starts[::2], lengths[::2] / total, strict=True))
    ax.broken_barh(bands, (0, 1), color="#f1f4f8", transform=ax.get_xaxis_transform(), lw=0)
    drawn = loci.sort_values("width", ascending=False)  # peaks in front of their arms
    colours, key = shades(drawn, classes)
    corners = [
        [(x - half, 0), (x - half, y), (x + half, y), (x + half, 0)]
        for x, half, y in zip(drawn["x"], drawn["width"] / 2, drawn["height"], strict=True)
    ]
    ax.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0))
    ax.axhline(0, color=INK, linewidth=0.6)
    reach = (loci["importance"].max() if len(loci) else 0) or 1
    for sign, side in loci.head(top).groupby(np.sign(loci["height"].head(top))):
        _label(ax, side.sort_values("x"), sign * reach * 1.1, not has_colours(classes))
    room = reach * (1.6 if of_class is None and has_colours(classes) else 1.8)
    ax.set(xlim=(0, 1), ylim=(-room, room), ylabel=f"Loss  ←  {unit}  →  Gain")
    ax.set_xticks([])
    below: dict[str, Any] = {
        "transform": ax.get_xaxis_transform(),
        "ha": "center",
        "va": "top",
        "size": "small",
    }
    for name, middle in (starts + lengths / total / 2).drop("21").items():  # it has no room
        ax.text(middle, -0.025, name, **below)
    ax.locator_params("y", nbins=5)
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):.3g}")
    legend_below(ax, key, columns=6, gap=1.8)
    if of_class is not None:
        title(ax, of_class)
    return ax


def _label(ax: Axes, loci: pd.DataFrame, height: float, with_class: bool) -> None:
    """Names in a row, each as near to its locus as the others allow."""
    names = [
        [locus.locus, first_genes(locus.genes, 1)] if locus.scale == "focal" else [locus.locus]
        for locus in loci.itertuples()
    ]
    if with_class:
        names = [[*lines, way] for lines, way in zip(names, loci["direction"], strict=True)]
    widths = _LETTER * np.array([max(map(len, lines)) + 1.5 for lines in names])
    widths /= max(widths.sum(), 1)
    steps = widths.cumsum() - widths / 2
    slack = max(1 - widths.sum(), 0)
    places = steps + isotonic_regression(loci["x"].to_numpy(float) - steps, y_min=0, y_max=slack)
    for place, lines, locus in zip(places, names, loci.itertuples(), strict=True):
        ax.plot([locus.x, place], [locus.height, height], color=GREY, linewidth=0.5)
        text = "\n".join(label(line) for line in lines)
        ax.text(
            place, height, text, ha="center", va="bottom" if height > 0 else "top", size="small"
        )
