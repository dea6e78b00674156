"""How closely each pathway's signal follows the outcome, on a scale that all fits share."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, stats

from graphpath.data import Cohort, Outcome

_ROUNDING = 1e-5


def outcome_scores(outcome: Outcome) -> np.ndarray:
    """The outcome as centred (samples, outputs) numbers that rise with the model's logits."""
    match outcome.task:
        case "binary":
            scores = outcome.values[:, None].astype(float)
        case "multiclass":
            scores = np.eye(len(outcome.classes))[outcome.values]
        case "regression":
            scores = stats.rankdata(outcome.values)[:, None]
        case "survival":
            scores = _log_rank_scores(outcome.values, outcome.strata)[:, None]
    return scores - scores.mean(axis=0)


def association(signal: np.ndarray, cohort: Cohort, outcomes: Sequence[Outcome]) -> np.ndarray:
    """``sqrt(n)`` times the partial correlation of each node with each outcome, given burden.

    ``signal`` is (samples, nodes, outputs) and the result (outcomes, nodes). It is NaN where
    either side does not vary.
    """
    burdens = [layer.burden() for layer in cohort.layers.values()]
    basis = linalg.orth(np.column_stack([np.ones(len(cohort)), *burdens]))
    scores = np.stack([outcome_scores(outcome) for outcome in outcomes], axis=1)
    correlation = _unit_residuals(scores, basis) @ _unit_residuals(signal, basis).T
    return np.sqrt(len(cohort)) * correlation


def _unit_residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What ``basis`` leaves of each (samples, :, outputs) slice, as a row of length 1."""
    residuals = values - np.tensordot(basis, np.tensordot(basis.T, values, 1), 1)
    length, before = (np.linalg.norm(part, axis=(0, 2)) for part in (residuals, values))
    rows = residuals.swapaxes(0, 1).reshape(len(length), -1)
    return rows / np.where(length > _ROUNDING * before, length, np.nan)[:, None]


def _log_rank_scores(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each sample's event less the events expected by its time (Nelson and Aalen)."""
    _, position, leaving = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    return events - (np.bincount(position, events) / at_risk).cumsum()[position]
