"""From a model's scores to its predictions, in the user's labels, and to how good they are."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphpath.data import Outcome, Task

_EVENTS_AT_ONCE = 512
#: Higher is better in each.
HEADLINE_METRIC = {
    "binary": "auc",
    "multiclass": "balanced_accuracy",
    "regression": "r2",
    "survival": "c_index",
}

_NAMES = {"auc": "AUC", "aupr": "AUPR", "r2": "R²", "rmse": "RMSE", "c_index": "C-index"}


def metric_name(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " ").capitalize())


def metric_names(metrics: pd.DataFrame) -> list[str]:
    return [name for name in metrics if name not in ("model", "repeat", "threshold")]


def evaluate(outcome: Outcome, scores: np.ndarray, threshold: float = 0.5) -> dict[str, float]:
    """The metrics of the outcome's task; NaN for one that these samples cannot define.

    AUPR is average precision. Multiclass metrics are means over the classes that are present,
    each against the rest, and its Brier score is summed over classes.
    """
    # Imported here so that a mistake in the options is reported sooner.
    from sklearn import metrics

    truth = outcome.values
    if outcome.events is not None:
        return {"c_index": float(concordance_index(truth, outcome.events, scores))}
    if outcome.task == "regression":
        with warnings.catch_warnings(action="ignore"):  # one sample has no R², and gets NaN
            r2 = metrics.r2_score(truth, scores)
        return {"r2": float(r2), "rmse": float(metrics.root_mean_squared_error(truth, scores))}

    predicted = _classes_chosen(scores, threshold)
    if outcome.task == "binary":
        judged, columns = np.array([1]), {1: scores}
    else:
        judged, columns = np.unique(truth), dict(enumerate(scores.T))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, labels=judged, average="macro", zero_division=0
    )
    aupr = auc = np.nan
    if len(np.unique(truth)) > 1:
        aupr = np.mean([metrics.average_precision_score(truth == c, columns[c]) for c in judged])
        auc = np.mean([metrics.roc_auc_score(truth == c, columns[c]) for c in judged])
    values = {"aupr": aupr, "auc": auc, "f1": f1, "recall": recall, "precision": precision}
    values["accuracy"] = np.mean(predicted == truth)
    if outcome.task == "multiclass":
        values["balanced_accuracy"] = recall
    values["brier"] = sum(np.mean((column - (truth == c)) ** 2) for c, column in columns.items())
    return {name: float(value) for name, value in values.items()}


def concordance_index(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> float:
    """The share of comparable pairs whose earlier event has the higher risk; NaN with no pair.

    Tied risks count a half. A sample censored at the time of an event outlived that event.
    """
    times, events, risks = np.asarray(times), np.asarray(events, bool), np.asarray(risks)
    failed = np.flatnonzero(events)
    pairs, balance = 0, 0.0
    for start in range(0, len(failed), _EVENTS_AT_ONCE):
        rows = failed[start : start + _EVENTS_AT_ONCE, None]
        outlived = (times > times[rows]) | ((times == times[rows]) & ~events)
        pairs += int(outlived.sum())
        balance += float(np.sign(risks[rows] - risks)[outlived].sum())
    return 0.5 + balance / (2 * pairs) if pairs else float("nan")


def label_columns(outcome: Outcome) -> pd.DataFrame:
    """``label``, which for survival is the time, with ``event`` beside it."""
    if outcome.classes:
        return pd.DataFrame({"label": np.array(outcome.classes)[outcome.values]})
    events = {} if outcome.events is None else {"event": outcome.events.astype(int)}
    return pd.DataFrame({"label": outcome.values, **events})


def score_columns(
    task: Task, classes: Sequence[str], scores: np.ndarray, threshold: float
) -> pd.DataFrame:
    """``prediction, score``; for multiclass, the chosen class's score and then every class's."""
    if task == "regression":
        return pd.DataFrame({"prediction": scores, "score": scores})
    names = np.array(["low", "high"] if task == "survival" else classes)
    table = pd.DataFrame({"prediction": names[_classes_chosen(scores, threshold)]})
    if task != "multiclass":
        return table.assign(score=scores)
    by_class = pd.DataFrame(scores, columns=[f"score_{name}" for name in classes])
    return table.assign(score=scores.max(axis=1)).join(by_class)


def _classes_chosen(scores: np.ndarray, threshold: float) -> np.ndarray:
    return scores.argmax(axis=1) if scores.ndim == 2 else (scores >= threshold).astype(int)
