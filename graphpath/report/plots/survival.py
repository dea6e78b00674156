"""Survival as clinicians read it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from graphpath.report.plots.style import (
    BLUE,
    GUIDE,
    RED,
    SOFT,
    font_size,
    label,
    legend_below,
    line_style,
    prepared,
    title,
)
from graphpath.report.results import RunOrFolder, RunView
from graphpath.report.words import counted, interval, number, p_equals

#: With fewer at risk, one patient moves a curve by a fifth or more.
FEWEST_AT_RISK = 5
_MOST_STEPS, _MOST_MARKS, _MOST_BANDS = 1000, 300, 3
_GROUPS = {"low": BLUE, "high": RED}


def kaplan_meier(run: RunOrFolder, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """Survival of the risk groups, with 95% bands, numbers at risk, the test and the hazard ratio.

    A curve ends where fewer than five of its patients remain.

    Parameters
    ----------
    run : Run or path
        A run or a validation with a survival outcome.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    model : str, optional
        By default, the one that the report leads with.

    Returns
    -------
    Axes
    """
    results = RunView.of(run)
    curves = results.of_model("survival_curves", model)
    ax = prepared(ax, 4.9, 2.8)
    groups = {name: curves[curves["group"] == name] for name in _GROUPS}
    groups = {name: steps for name, steps in groups.items() if len(steps)}
    unit = f"Time, in {results.time_unit}"
    draw_curves(ax, {f"{n.title()} risk": (each, _GROUPS[n]) for n, each in groups.items()}, unit)
    test = next(results.of_model("risk_groups", model).itertuples())
    heading = (
        f"Hazard ratio {number(test.hazard_ratio, '.2f')} "
        f"(95% interval {interval(test.low, test.high, '.2f')}); log-rank {p_equals(test.p_value)}"
    )
    ax.set_title(heading, loc="left", fontweight="bold", fontsize="medium", y=1)
    ax.legend(loc="best", frameon=False)
    return ax


def draw_curves(ax: Axes, groups: dict[str, tuple[pd.DataFrame, str]], unit: str) -> None:
    """Each named group's Kaplan-Meier steps in its colour, over the numbers at risk."""
    end = 0.0
    for name, (steps, shade) in groups.items():
        shown = steps[steps["at_risk"] >= min(FEWEST_AT_RISK, steps["at_risk"].max() / 2)]
        shown = shown.iloc[
            np.unique(np.linspace(0, len(shown) - 1, _MOST_STEPS).round()).astype(int)
        ]
        time = shown["time"]
        patients, events = steps["at_risk"].max(), steps["events"].sum()
        size = f"{counted(int(patients), 'patient')}, {counted(int(events), 'event')}"
        ax.step(time, shown["survival"], where="post", color=shade, label=f"{name}: {size}")
        if len(groups) <= _MOST_BANDS:
            ax.fill_between(
                time, shown["low"], shown["high"], step="post", color=shade, alpha=0.14, lw=0
            )
        marks = shown[shown["censored"] > 0].iloc[:: 1 + len(shown) // _MOST_MARKS]
        ax.plot(marks["time"], marks["survival"], "|", color=shade, markersize=4, mew=0.6)
        end = max(end, time.max())
    ticks = np.array([t for t in MaxNLocator(6).tick_values(0, end or 1) if t <= (end or 1)])
    ax.set(xticks=ticks, ylim=(0, 1.02), ylabel="Share without an event", xlabel=label(unit))
    ax.set_xlim(-0.035 * (end or 1), 1.02 * (end or 1))

    for line, (name, (steps, shade)) in enumerate(groups.items()):
        at_risk = np.r_[steps["at_risk"], 0][np.searchsorted(steps["time"], ticks)]
        _row_below(ax, line + 1, name, dict(zip(ticks, at_risk, strict=True)), shade)
    _row_below(ax, 0, "At risk", {}, SOFT)


def time_auc(run: RunOrFolder, ax: Axes | None = None) -> Axes:
    """Each model's AUC for an event by each time, with the leading model's 95% intervals.

    The parameters are those of `kaplan_meier`.
    """
    results = RunView.of(run)
    table, ax = results.require("time_auc"), prepared(ax, 2.5, 2.8)
    entries = []
    for position, model in enumerate(results.models):
        rows, style = table[table["model"] == model], line_style(position)
        entries.append((ax.plot(rows["time"], rows["auc"], marker="o", ms=4, **style)[0], model))
        if model == results.lead:
            ax.vlines(rows["time"], rows["low"], rows["high"], color=style["color"], linewidth=0.8)
    ax.axhline(0.5, **GUIDE)
    ax.set(ylabel="AUC", ylim=(min(0.3, ax.get_ylim()[0]), 1.02))
    ax.set_xlabel(label(f"Time, in {results.time_unit}"))
    ax.locator_params("x", nbins=4)
    legend_below(ax, entries, columns=2)
    title(ax, "Time-dependent AUC")
    return ax


def _row_below(ax: Axes, line: int, name: str, counts: dict[float, int], shade: str) -> None:
    drop = -(4.2 + 1.4 * line) * font_size()
    start = offset_copy(ax.transAxes, ax.figure, x=-10, y=drop, units="points")  # type: ignore[arg-type]
    place = offset_copy(ax.get_xaxis_transform(), ax.figure, y=drop, units="points")  # type: ignore[arg-type]
    ax.text(0, 0, name, transform=start, ha="right", color=shade, fontweight="bold")
    for time, count in counts.items():
        ax.text(time, 0, f"{count:,.0f}", transform=place, ha="center", color=shade)
