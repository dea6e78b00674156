"""How held-out predictions meet the truth, in the form that suits each outcome."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from sklearn.metrics import precision_recall_curve, roc_curve

from graphpath.errors import InputError
from graphpath.evaluation.calibration import observed_shares
from graphpath.evaluation.metrics import balancing_weights, metric_name
from graphpath.report.plots.style import (
    BLUE,
    GUIDE,
    INK,
    colour,
    label,
    legend_below,
    line_style,
    named_rows,
    prepared,
    title,
)
from graphpath.report.results import RunOrFolder, RunView
from graphpath.report.words import interval, number

_GRID = np.linspace(0, 1, 201)
_MOST_POINTS = 2000
_SQUARE = (2.35, 2.35)
_DOTS: dict[str, Any] = {"s": 12, "color": BLUE, "alpha": 0.6, "linewidths": 0}
_MOST_CLASSES_COUNTED = 8


def roc(run: RunOrFolder, ax: Axes | None = None) -> Axes:
    """ROC curves: one for each model or, with several classes, for each against the rest.

    Parameters
    ----------
    run : Run or path
        A run or a validation with a binary or multiclass outcome.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    Axes
    """
    series, ax = list(_series(run)), prepared(ax, *_SQUARE)
    for _, rows, style in series:
        ax.plot([0, *_GRID], [0, *_mean_curve(rows, _true_rates)], **style)
    return _unit_square(ax, series, "ROC", "False positive rate", "True positive rate")


def precision_recall(run: RunOrFolder, ax: Axes | None = None) -> Axes:
    """Precision against recall. The parameters are those of `roc`."""
    series, ax = list(_series(run)), prepared(ax, *_SQUARE)
    for _, rows, style in series:
        ax.plot(_GRID, _mean_curve(rows, _precisions), **style)
    return _unit_square(ax, series, "Precision-recall", "Recall", "Precision", diagonal=False)


def calibration(run: RunOrFolder, ax: Axes | None = None) -> Axes:
    """The observed share against the predicted probability, in bins of equal size.

    A validation's bins are those of its ``calibration.csv``, which covers survival too. The
    parameters are those of `roc`.
    """
    results = RunView.of(run)
    if results["calibration"].empty:
        series = [(name, _binned(rows), style) for name, rows, style in _series(results)]
    else:
        series = list(_split(results, results["calibration"]))
    ax = prepared(ax, *_SQUARE)
    for _, bins, style in series:
        ax.plot(bins["predicted"], bins["observed"], marker="o", markersize=3, **style)
    what = "Observed share"
    if "time" in series[0][1]:
        what = label(
            f"Observed events by {series[0][1]['time'].max():,.4g} {results.time_unit}", 34
        )
    if "low" in (bins := series[0][1]) and results.task != "multiclass":
        ax.vlines(bins["predicted"], bins["low"], bins["high"], color=BLUE, linewidth=0.7)
    return _unit_square(ax, series, "Calibration", "Predicted probability", what)


def confusion(run: RunOrFolder, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """For each observed class, how its held-out predictions fall among the classes.

    Parameters
    ----------
    run, ax
        As for `roc`.
    model : str, optional
        By default, the one that the report leads with.

    Returns
    -------
    Axes
    """
    results = _with_classes(run)
    rows, classes = results.scores_of(model), results.classes
    counts = pd.crosstab(rows["label"], rows["prediction"])
    counts = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    is_small = len(classes) <= _MOST_CLASSES_COUNTED
    side = max(1.7, len(classes) * (0.52 if is_small else 0.25))
    ax = prepared(ax, side, side)
    shades = LinearSegmentedColormap.from_list("share", ["#f7fafc", "#56B4E9", "#06477a"])
    ax.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for row, column in np.argwhere(is_small | (shares >= 0.005)):
        share = shares[row, column]
        text = f"{share:.0%}\n({counts[row, column]:,})" if is_small else f"{100 * share:.0f}"
        ink = "white" if share > 0.66 else INK
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size="small")
    places, names = np.arange(len(classes)) + 0.5, [label(name, 24) for name in classes]
    fits = max(map(len, names)) <= 14 * side / len(classes)
    slant: dict[str, Any] = (
        {} if fits else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    )
    ax.set_xticks(places, names, **slant)
    ax.set_yticks(places, names)
    ax.set(ylim=(len(classes), 0), xlabel="Predicted", ylabel="Observed")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    title(ax, "Confusion matrix" if is_small else "Confusion matrix, in % of each row")
    return ax


def predicted(run: RunOrFolder, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """A regression's observed values against its predictions, for up to 2,000 samples.

    The parameters are those of `confusion`.
    """
    observed, scores = _values(run, model)
    ax = prepared(ax, 3.4, 2.6)
    ax.scatter(scores, observed, **_DOTS)
    ax.axline((observed.mean(), observed.mean()), slope=1, **GUIDE)
    ax.set(xlabel="Predicted", ylabel="Observed")
    title(ax, "Observed against predicted")
    return ax


def residuals(run: RunOrFolder, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """A regression's errors against its predictions. The parameters are those of `confusion`."""
    observed, scores = _values(run, model)
    ax = prepared(ax, 3.4, 2.6)
    ax.scatter(scores, observed - scores, **_DOTS)
    ax.axhline(0, **GUIDE)
    ax.set(xlabel="Predicted", ylabel="Observed less predicted")
    title(ax, "Residuals")
    return ax


def comparison(run: RunOrFolder, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
    """Each model's estimate and 95% interval, over the scores of its single splits.

    Parameters
    ----------
    run, ax
        As for `roc`, with any outcome.
    metric : str, optional
        A column of ``metrics.csv``. By default, the outcome's headline metric.

    Returns
    -------
    Axes
    """
    results = RunView.of(run)
    metric = metric or results.metric
    if metric not in results.metric_names:
        raise InputError(f"There is no metric {metric!r}, only {', '.join(results.metric_names)}.")
    estimates = results.estimates[results.estimates["metric"] == metric]
    ax, rows = _intervals(ax, estimates["model"], estimates["estimate"], estimates, ".3f")
    if metric in (splits := results["metrics"]):
        for row, model in zip(rows, estimates["model"], strict=True):
            values = splits.loc[splits["model"] == model, metric]
            heights = row + np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
            shade = colour(results.models.index(model))
            ax.plot(values, heights, "o", color=shade, alpha=0.4, markersize=3.5, mew=0, zorder=1)
    ax.set_xlabel(metric_name(metric))
    return ax


def controls(run: RunOrFolder, ax: Axes | None = None) -> Axes:
    """The real model's lead over each control, with its 95% interval.

    The parameters are those of `roc`, for a run with controls.
    """
    results = RunView.of(run)
    table = results.require("controls")
    ax, _ = _intervals(ax, table["control"], table["difference"], table, "+.3f")
    ax.axvline(0, **GUIDE)
    ax.set_xlabel(f"{metric_name(results.metric)} of the real model less that of the control")
    return ax


def _intervals(
    ax: Axes | None, names: pd.Series, values: pd.Series, ends: pd.DataFrame, form: str
) -> tuple[Axes, np.ndarray]:
    columns = {"Estimate": [number(value, form) for value in values]}
    if ends["low"].notna().any():
        columns["95% interval"] = [interval(row.low, row.high, form) for row in ends.itertuples()]
    ax, rows = named_rows(ax, names, 4.2, columns)
    ax.hlines(rows, ends["low"], ends["high"], color=INK, linewidth=1.4)
    ax.plot(values, rows, "D", color=INK, markersize=4.5)
    return ax, rows


def _with_classes(run: RunOrFolder) -> RunView:
    results = RunView.of(run)
    if not results.classes:
        raise InputError(f"This plot is for classes, and the outcome here is {results.task}.")
    return results


def _values(run: RunOrFolder, model: str | None) -> tuple[pd.Series, pd.Series]:
    results = RunView.of(run)
    if results.task != "regression":
        raise InputError(f"This plot is for regression, and the outcome here is {results.task}.")
    patients = results.patients(model)
    patients = patients.sample(min(len(patients), _MOST_POINTS), random_state=0)
    return pd.to_numeric(patients["label"]), patients["score"]


Series = tuple[str, pd.DataFrame, dict[str, Any]]


def _series(run: RunOrFolder) -> Iterator[Series]:
    """Each line's name, its rows of ``part, truth, score, weight``, and its style."""
    results = _with_classes(run)
    is_binary = results.task == "binary"
    of_lead = results.scores_of()
    for position, name in enumerate(results.models if is_binary else results.classes):
        rows = results.scores_of(name) if is_binary else of_lead
        truth = rows["label"] == (results.classes[-1] if is_binary else name)
        scores = rows["score" if is_binary else f"score_{name}"]
        style = line_style(position) | {"zorder": 3 if name == results.lead else 2}
        table = pd.DataFrame({"part": rows["repeat"], "truth": truth, "score": scores, "weight": 1})
        if results.manifest.get("design", {}).get("pooled"):  # as the headline figure is
            weights = balancing_weights(truth.to_numpy(), rows["repeat"].to_numpy())
            table = table.assign(part=0, weight=weights)
        yield name, table, style


def _split(results: RunView, bins: pd.DataFrame) -> Iterator[Series]:
    key, names = "model", results.models
    if results.task == "multiclass":
        key, names, bins = "class", results.classes, bins[bins["model"] == results.lead]
    for position, name in enumerate(names):
        yield name, bins[bins[key] == name], line_style(position)


def _binned(rows: pd.DataFrame) -> pd.DataFrame:
    bins = observed_shares(rows["truth"].to_numpy(bool), rows["score"].to_numpy())
    return bins[["predicted", "observed"]]


def _mean_curve(rows: pd.DataFrame, curve: Callable[..., np.ndarray]) -> np.ndarray:
    curves = [
        curve(part["truth"].to_numpy(), part["score"].to_numpy(), part["weight"].to_numpy())
        for _, part in rows[rows["weight"] > 0].groupby("part")
        if part["truth"].nunique() == 2
    ]
    return np.mean(curves, axis=0) if curves else np.full(len(_GRID), np.nan)


def _true_rates(truth: np.ndarray, score: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.interp(_GRID, *roc_curve(truth, score, sample_weight=weight)[:2])


def _precisions(truth: np.ndarray, score: np.ndarray, weight: np.ndarray) -> np.ndarray:
    precision, recall, _ = precision_recall_curve(truth, score, sample_weight=weight)
    return precision[-2::-1][np.searchsorted(recall[-2::-1], _GRID - 1e-9)]


def _unit_square(
    ax: Axes, series: list[Series], heading: str, x: str, y: str, diagonal: bool = True
) -> Axes:
    lines = ax.lines[-len(series) :]
    is_short = max(len(name) for name, *_ in series) < 10
    legend_below(
        ax, zip(lines, (name for name, *_ in series), strict=True), columns=3 if is_short else 2
    )
    if diagonal:
        ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y)
    ax.set(xticks=(0, 0.25, 0.5, 0.75, 1), yticks=(0, 0.25, 0.5, 0.75, 1))
    title(ax, heading)
    return ax
