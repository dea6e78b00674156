"""Whether predictions are as large as what then happened, in a cohort that a model never saw."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import binomtest, linregress, sem, t
from sklearn.linear_model import LogisticRegression

from graphpath.data import Outcome
from graphpath.evaluation.survival import Baseline, cox, kaplan_meier

_MOST_BINS, _FEWEST_IN_A_BIN = 10, 20
_SUREST = 1e-6
Z_95 = 1.96
_COLUMNS = ["class", "bin", "samples", "predicted", "observed", "low", "high"]


def calibration(outcome: Outcome, scores: np.ndarray) -> tuple[pd.DataFrame, dict[str, float]]:
    """Observed against predicted in bins of the scores, and the slope and intercept.

    A slope of 1 and an intercept of 0 are ideal. The intercept is that of a line of slope 1. For
    classes both are on the logit scale, and with several they are means, each against the rest.
    The slope has Wald's 95% interval; that of a mean takes the classes' mean error, to be safe.
    """
    if outcome.task == "regression":
        truth = outcome.values
        rows = [("", *each, *_mean(truth[among])) for among, each in _bins(scores)]
        line = linregress(scores, truth) if np.ptp(scores) else None
        slope, error = (line.slope, line.stderr) if line else (np.nan, np.nan)
        return pd.DataFrame(rows, columns=_COLUMNS), _line(slope, error, np.mean(truth - scores))
    is_binary = outcome.task == "binary"
    columns = {1: scores} if is_binary else dict(enumerate(scores.T))
    tables, lines = [], []
    for code, column in columns.items():
        name, truth = "" if is_binary else outcome.classes[code], outcome.values == code
        tables.append(observed_shares(truth, column, name))
        if 0 < truth.sum() < len(truth):
            lines.append(_logistic_line(truth, column))
    return pd.concat(tables), _line(*(np.mean(lines, axis=0) if lines else [np.nan] * 3))


def observed_shares(is_case: np.ndarray, scores: np.ndarray, name: str = "") -> pd.DataFrame:
    """The share of cases in each bin of the scores, as rows of calibration.csv."""
    rows = [(name, *each, *share(is_case[among])) for among, each in _bins(scores)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def survival_calibration(
    outcome: Outcome, risks: np.ndarray, baseline: Baseline
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The same for the chance of an event by the median follow-up, observed by Kaplan and Meier.

    The slope is Cox's coefficient for the predicted log hazard.
    """
    times, events = outcome.values, outcome.events
    assert events is not None
    time = min(float(np.median(times)), baseline.last_time)
    predicted, rows = 1 - baseline.survival(risks, [time])[:, 0], []
    for among, each in _bins(predicted):
        curve = kaplan_meier(times[among], events[among])
        then = 1 - curve[curve["time"] <= time].iloc[-1]
        rows.append(("", *each, then["survival"], then["high"], then["low"]))
    hazards = np.interp(risks, baseline.risks, baseline.log_hazards)
    fit = cox(times, events, hazards[:, None]) if np.ptp(hazards) else None
    slope = (fit.coefficients[0], fit.covariance[0, 0] ** 0.5) if fit else (np.nan, np.nan)
    return pd.DataFrame(rows, columns=_COLUMNS).assign(time=time), _slope(*slope)


def share(hits: np.ndarray, patients: int | None = None) -> tuple[float, float, float]:
    """A proportion and Wilson's 95% interval, which counts ``patients`` and not their samples."""
    if not (count := patients or len(hits)):
        return np.nan, np.nan, np.nan
    low, high = binomtest(round(hits.mean() * count), count).proportion_ci(method="wilson")
    return hits.mean(), low, high


def _bins(scores: np.ndarray) -> list[tuple[np.ndarray, tuple[int, int, float]]]:
    """Each bin's rows, then its number, size and mean score. Equal scores share a bin."""
    count = np.clip(len(scores) // _FEWEST_IN_A_BIN, 2, _MOST_BINS)
    places = np.searchsorted(np.quantile(scores, np.arange(1, count) / count), scores)
    bins = (np.flatnonzero(places == place) for place in np.unique(places))
    return [(rows, (n, len(rows), scores[rows].mean())) for n, rows in enumerate(bins, 1)]


def _mean(values: np.ndarray) -> tuple[float, float, float]:
    reach = t.ppf(0.975, len(values) - 1) * sem(values) if len(values) > 1 else np.nan
    return values.mean(), values.mean() - reach, values.mean() + reach


def _logistic_line(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float, float]:
    """The slope, its standard error, and the intercept."""
    logits = logit(scores.clip(_SUREST, 1 - _SUREST))
    intercept = brentq(lambda shift: expit(logits + shift).mean() - truth.mean(), -50, 50)
    if not np.ptp(logits):
        return np.nan, np.nan, intercept
    # Hardly penalised, so that a slope stays finite where the scores separate the classes.
    column = logits[:, None] / logits.std()
    fit = LogisticRegression(C=1e4, tol=1e-8, max_iter=500).fit(column, truth)
    weights = fit.predict_proba(column).prod(axis=1)
    information = weights @ (logits - np.average(logits, weights=weights)) ** 2
    return fit.coef_[0, 0] / logits.std(), information**-0.5, intercept


def _slope(slope: float, error: float) -> dict[str, float]:
    ends = {"": 0, "_low": -Z_95, "_high": Z_95}
    return {f"calibration_slope{end}": float(slope + z * error) for end, z in ends.items()}


def _line(slope: float, error: float, intercept: float) -> dict[str, float]:
    return _slope(slope, error) | {"calibration_intercept": float(intercept)}
