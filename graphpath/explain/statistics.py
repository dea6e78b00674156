"""Comparing two models that were scored on the same, overlapping splits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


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
