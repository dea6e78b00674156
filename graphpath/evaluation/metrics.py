"""From a model's scores to its predictions, in the user's labels, and to how good they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Outcome, Task
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.influence import Measured, concordance, ranking, ratio
from graphpath.evaluation.stratified import (
    area_within,
    balanced_accuracy_within,
    concordance_within,
    unexplained_within,
)
from graphpath.training.objective import Threshold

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


def chance_level(metric: str, outcome: Outcome) -> float:
    """What knowing nothing scores, where that is one number; otherwise NaN."""
    if metric == "balanced_accuracy":
        return 1 / len(np.unique(outcome.values))
    return {"auc": 0.5, "c_index": 0.5, "r2": 0.0}.get(metric, np.nan)


def metric_names(metrics: pd.DataFrame) -> list[str]:
    return [name for name in metrics if name not in ("model", "repeat", "threshold")]


def evaluate(
    outcome: Outcome,
    scores: np.ndarray,
    threshold: Threshold = 0.5,
    batches: np.ndarray | None = None,
) -> dict[str, float]:
    """The metrics of the outcome's task; NaN for one that these samples cannot define.

    AUPR is average precision. Multiclass metrics are means over the classes that are present,
    each against the rest, and its Brier score is summed over classes. With ``batches``, AUC,
    balanced accuracy, R² and the C-index compare samples only with those of the same batch.
    """
    calls = Decision(threshold=threshold).calls(scores)
    measured = measure(outcome, scores, calls, batches=batches)
    return {name: each.value for name, each in measured.items()}


def measure(
    outcome: Outcome,
    scores: np.ndarray,
    chosen: np.ndarray,
    fits: np.ndarray | None = None,
    batches: np.ndarray | None = None,
) -> dict[str, Measured]:
    """The metrics with each sample's influence. ``fits`` numbers the fits that gave the scores."""
    truth, ones = outcome.values, np.ones(len(outcome))
    if batches is not None and not np.ptp(batches):
        batches = None
    if outcome.events is not None:
        events = outcome.events.astype(bool)
        if batches is None:
            return {"c_index": concordance(truth, events, scores)}
        return {"c_index": concordance_within(truth, events, scores, batches)}
    if outcome.task == "regression":
        errors = np.square(truth - scores)
        missed = ratio(errors, np.square(truth - truth.mean()) * (np.ptp(truth) > 0))
        if batches is not None:
            missed = unexplained_within(truth, scores, batches)
        squared = ratio(errors, ones)
        rmse = squared.value**0.5
        return {
            "r2": Measured(1 - missed.value, -missed.influence),
            "rmse": Measured(rmse, squared.influence / (2 * rmse or 1)),
        }

    is_binary = outcome.task == "binary"
    columns = {1: scores} if is_binary else dict(enumerate(scores.T))
    by_class = []
    for each in (1,) if is_binary else np.unique(truth):
        is_case, is_called = truth == each, chosen == each
        hits = 1.0 * (is_case & is_called)
        weights = balancing_weights(is_case, fits)
        precision, area = ranking(is_case, columns[each], weights)
        by_class.append(
            (
                precision,
                area if batches is None else area_within(is_case, columns[each], weights, batches),
                ratio(2 * hits, 1.0 * is_case + is_called),
                ratio(hits, is_case),
                ratio(hits, is_called, if_empty=0.0),
            )
        )
    means = map(Measured.mean_of, zip(*by_class, strict=True))
    values = dict(zip(("aupr", "auc", "f1", "recall", "precision"), means, strict=True))
    values["accuracy"] = ratio(1.0 * (chosen == truth), ones)
    specificity = [ratio(1.0 * (truth + chosen == 0), truth == 0)] if is_binary else []
    values["balanced_accuracy"] = Measured.mean_of([values["recall"], *specificity])
    if batches is not None:
        values["balanced_accuracy"] = balanced_accuracy_within(truth, chosen, batches)
    errors = np.sum([np.square(column - (truth == c)) for c, column in columns.items()], axis=0)
    return values | {"brier": ratio(errors, ones)}


def balancing_weights(is_case: np.ndarray, fits: np.ndarray | None) -> np.ndarray:
    """Weights under which every fit tested the same share of cases; 1 if they already did.

    A fit that tests more cases has learned from fewer, and scores everyone lower. With these
    weights such offsets cancel in a pooled ranking, where otherwise they would pull it down.
    """
    if fits is None:
        return np.ones(len(is_case))
    shares = (np.bincount(fits, is_case) / np.maximum(np.bincount(fits), 1))[fits]
    weights = np.where(is_case, 1 - shares, shares)
    if not weights.any():  # no fit tested both, as when one patient is left out at a time
        return np.ones(len(is_case))
    return weights * np.where(is_case, is_case.sum(), (~is_case).sum()) / weights[is_case].sum()


def concordance_index(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> float:
    """The share of comparable pairs whose earlier event has the higher risk; NaN with no pair.

    Tied risks count a half. A sample censored at the time of an event outlived that event.
    """
    return concordance(np.asarray(times), np.asarray(events, bool), np.asarray(risks)).value


def label_columns(outcome: Outcome) -> pd.DataFrame:
    """``label``, which for survival is the time, with ``event`` beside it."""
    if outcome.classes:
        return pd.DataFrame({"label": np.array(outcome.classes)[outcome.values]})
    events = {} if outcome.events is None else {"event": outcome.events.astype(int)}
    return pd.DataFrame({"label": outcome.values, **events})


def outcome_of(labels: pd.DataFrame, like: Outcome) -> Outcome:
    """Undo `label_columns`."""
    if like.classes:
        return replace(like, values=pd.Index(like.classes).get_indexer(labels["label"]))
    events = None if like.events is None else labels["event"].to_numpy(bool)
    return replace(like, values=labels["label"].to_numpy(float), events=events)


def scores_of(predictions: pd.DataFrame, like: Outcome) -> np.ndarray:
    """Undo `score_columns`."""
    is_multiclass = like.task == "multiclass"
    columns = [f"score_{name}" for name in like.classes] if is_multiclass else "score"
    return predictions[columns].to_numpy(float)


def score_columns(
    task: Task, classes: Sequence[str], scores: np.ndarray, threshold: Threshold
) -> pd.DataFrame:
    """``prediction, score``; for multiclass, the chosen class's score and then every class's."""
    if task == "regression":
        return pd.DataFrame({"prediction": scores, "score": scores})
    names = np.array(["low", "high"] if task == "survival" else classes)
    chosen = Decision(threshold=threshold).calls(scores)
    table = pd.DataFrame({"prediction": names[chosen]})
    if task != "multiclass":
        return table.assign(score=scores)
    by_class = pd.DataFrame(scores, columns=[f"score_{name}" for name in classes])
    return table.assign(score=scores[np.arange(len(scores)), chosen]).join(by_class)
