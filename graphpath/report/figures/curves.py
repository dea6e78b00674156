"""How held-out predictions meet the truth, in the form that suits each task."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import precision_recall_curve, roc_curve

from graphpath.report.figures.style import GREY, colour, label, legend_below, line_style, panels
from graphpath.report.results import Results

_GRID = np.linspace(0, 1, 201)
_MOST_POINTS = 2000


def draw(results: Results) -> Figure:
    if results.classes:
        return _classification(results)
    return _survival(results) if results.task == "survival" else _regression(results)


def mean_curves(rows: pd.DataFrame) -> np.ndarray:
    """Over repeats, the mean recall at each false positive rate and precision at each recall."""
    curves = []
    for _, repeat in rows.groupby("repeat"):
        truth, score = repeat["truth"].to_numpy(), repeat["score"].to_numpy()
        if truth.any() and not truth.all():
            false_rate, true_rate, _ = roc_curve(truth, score)
            precision, recall, _ = (part[-2::-1] for part in precision_recall_curve(truth, score))
            reached = np.searchsorted(recall, _GRID)
            curves.append((np.interp(_GRID, false_rate, true_rate), precision[reached]))
    return np.mean(curves, axis=0) if curves else np.full((2, len(_GRID)), np.nan)


def _classification(results: Results) -> Figure:
    """A line for each model; with several classes, for each class of the leading model."""
    if results.task == "binary":
        rows = results["predictions"]
        rows = rows.assign(truth=rows["label"] == results.classes[-1])
        series = {model: rows[rows["model"] == model] for model in results.models}
    else:
        rows = results.of_lead("predictions")
        series = {
            name: rows.assign(truth=rows["label"] == name, score=rows[f"score_{name}"])
            for name in results.classes
        }
    figure, (roc, precise, calibration) = panels(3, 3.3 + 0.2 * (len(series) // 6))
    entries = []
    for number, (name, rows) in enumerate(series.items()):
        style = {**line_style(number), "zorder": 3 if name == results.lead else 2}
        true_rate, precision = mean_curves(rows)
        entries.append((roc.plot([0, *_GRID], [0, *true_rate], **style)[0], name))
        precise.plot(_GRID, precision, **style)
        bins = pd.qcut(rows["score"].rank(), np.clip(len(rows) // 25, 3, 10), duplicates="drop")
        observed = rows.groupby(bins, observed=True, dropna=False)[["score", "truth"]].mean()
        calibration.plot(observed["score"], observed["truth"], marker="o", markersize=3, **style)
    roc.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    precise.set(title="Precision-recall", xlabel="Recall", ylabel="Precision")
    calibration.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed share")
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":", zorder=1)
    for axes in figure.axes:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    legend_below(figure, entries, columns=6)
    return figure


def _survival(results: Results) -> Figure:
    rows = results.of_lead("predictions")
    rows = rows.assign(time=pd.to_numeric(rows["label"]), high=rows["prediction"] == "high")
    patients = rows.groupby("sample")[["time", "event", "high"]].mean()
    figure, (axes,) = panels(1, 3.6, width=6.5)
    entries = []
    for high, group in patients.groupby(patients["high"] >= 0.5):
        censored = stats.CensoredData.right_censored(group["time"], group["event"] == 0)
        curve = stats.ecdf(censored).sf
        times = np.r_[0, curve.quantiles]
        shade = colour(int(high))
        (line,) = axes.step(times, np.r_[1, curve.probabilities], where="post", color=shade)
        ends = group.loc[group["event"] == 0, "time"].drop_duplicates()[:_MOST_POINTS]
        axes.plot(ends, curve.evaluate(ends), "|", color=shade, markersize=4, markeredgewidth=0.6)
        entries.append((line, f"{'High' if high else 'Low'} risk (n = {len(group):,})"))
    title = f"Kaplan-Meier: {label(results.lead)}"
    axes.set(title=title, xlabel="Time", ylabel="Share without the event", ylim=(0, 1.03))
    legend_below(figure, entries, columns=2)
    return figure


def _regression(results: Results) -> Figure:
    rows = results.of_lead("predictions")
    rows = rows.assign(observed=pd.to_numeric(rows["label"]))
    patients = rows.groupby("sample")[["observed", "score"]].mean()
    patients = patients.sample(min(len(patients), _MOST_POINTS), random_state=0)
    observed, predicted = patients["observed"], patients["score"]
    figure, (fit, residuals) = panels(2, 3.6)
    dots = {"s": 12, "color": colour(0), "alpha": 0.6, "linewidths": 0}
    guide = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}
    fit.scatter(predicted, observed, **dots)
    fit.axline((observed.mean(), observed.mean()), slope=1, **guide)
    fit.set(title=f"Calibration: {label(results.lead)}", xlabel="Predicted", ylabel="Observed")
    residuals.scatter(predicted, observed - predicted, **dots)
    residuals.axhline(0, **guide)
    residuals.set(title="Residuals", xlabel="Predicted", ylabel="Observed less predicted")
    return figure
