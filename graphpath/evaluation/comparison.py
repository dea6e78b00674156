"""Whether one model's lead over another is more than the luck of the splits."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from graphpath.evaluation.metrics import metric_names

_COLUMNS = ["model", "reference", "metric", "difference", "low", "high", "p_ttest", "p_corrected"]


class Difference(NamedTuple):
    """A mean difference, its 95% interval and its two-sided p-value; NaN from a single split."""

    mean: float
    low: float
    high: float
    p_value: float


def corrected_test(differences: ArrayLike, test_over_train: float) -> Difference:
    """Nadeau and Bengio's corrected resampled t-test on one difference for each split.

    Splits reuse patients, so the variance of the mean is ``(1 / n + test_over_train) * s ** 2``,
    where ``test_over_train`` is the ratio of the two parts' sizes. With 0 it is the paired t-test.
    """
    values = np.asarray(differences, dtype=float)
    values = values[~np.isnan(values)]
    mean = float(values.mean()) if len(values) else np.nan
    if len(values) < 2:
        return Difference(mean, np.nan, np.nan, np.nan)
    error = float(np.sqrt((1 / len(values) + test_over_train) * values.var(ddof=1)))
    if not error:
        return Difference(mean, mean, mean, float(mean == 0))
    student = stats.t(len(values) - 1)
    margin = float(student.ppf(0.975)) * error
    return Difference(mean, mean - margin, mean + margin, 2 * float(student.sf(abs(mean) / error)))


def compare_models(
    metrics: pd.DataFrame, test_over_train: float, reference: str | None = None
) -> pd.DataFrame:
    """Each model minus the reference, which by default is the first, for every metric.

    ``p_ttest`` is Student's two-sample test, which takes repeats to be independent. They share
    patients, so ``p_corrected`` and the 95% interval ``low, high`` are the ones to trust.
    """
    by_model = {
        model: rows.set_index("repeat") for model, rows in metrics.groupby("model", sort=False)
    }
    reference = reference or next(iter(by_model))
    theirs = by_model.pop(reference)
    rows = []
    for model, ours in by_model.items():
        for metric in metric_names(metrics):
            with warnings.catch_warnings(action="ignore"):  # no spread, or one repeat: NaN
                plain = stats.ttest_ind(ours[metric], theirs[metric], nan_policy="omit").pvalue
            *interval, corrected = corrected_test(ours[metric] - theirs[metric], test_over_train)
            rows.append((model, reference, metric, *interval, float(plain), corrected))
    return pd.DataFrame(rows, columns=_COLUMNS)
