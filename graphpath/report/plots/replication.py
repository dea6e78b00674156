"""The findings of training, against their effects in the external cohort."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from graphpath.errors import InputError
from graphpath.findings.wording import KINDS
from graphpath.report.plots.style import BLUE, GREY, GUIDE, legend_below, prepared, title
from graphpath.report.results import RunOrFolder, RunView

_MOST_POINTS = 600


def replication(
    run: RunOrFolder | pd.DataFrame, ax: Axes | None = None, *, kind: str | None = None
) -> Axes:
    """Each finding's partial correlation with the outcome, in training and in the other cohort.

    Parameters
    ----------
    run : Run, path or DataFrame
        A validation, or a table like its ``replication.csv``.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    kind : str, optional
        ``pathway``, ``activity``, ``locus``, ``gene`` or ``crosstalk``. By default, all.

    Returns
    -------
    Axes
    """
    table = run if isinstance(run, pd.DataFrame) else RunView.of(run).require("replication")
    table = table[table["p_value"].notna() & (table["kind"] == kind if kind else True)]
    if table.empty:
        raise InputError(f"The external cohort could test no {kind or 'finding'} of training.")
    ax, drawn = prepared(ax, 2.3, 2.3), table.iloc[:: -(-len(table) // _MOST_POINTS)]
    reach = 1.1 * table[["training_effect", "effect"]].abs().max(axis=None)
    ax.axline((0, 0), slope=1, **GUIDE)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.axvline(0, color=GREY, linewidth=0.6)
    key: list[tuple[Line2D, str]] = []
    for held, shade, face, name in ((False, GREY, "none", "did not"), (True, BLUE, BLUE, "held")):
        rows = drawn[drawn["held"].eq(True) == held]
        size = 4.5 if len(drawn) < 100 else 2.5
        dots = ax.plot(
            rows["training_effect"], rows["effect"], "o", mec=shade, mfc=face, ms=size, mew=0.7
        )
        key.insert(0, (dots[0], name))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
    ax.set(xlabel="Effect in training", ylabel="Effect in the external cohort")
    ax.locator_params(nbins=5)
    name = KINDS[kind][1].capitalize() if kind else "Findings"
    title(ax, f"{name}: {table['held'].eq(True).sum():,} of {len(table):,} held")
    legend_below(ax, key, columns=2)
    return ax
