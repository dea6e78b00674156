"""Whether one model's lead over another is more than the luck of the splits."""

import warnings

import pandas as pd
from scipy import stats

from graphpath.explain.statistics import corrected_test

_COLUMNS = ["model", "reference", "metric", "difference", "low", "high", "p_ttest", "p_corrected"]


def metric_names(metrics: pd.DataFrame) -> list[str]:
    return [name for name in metrics if name not in ("model", "repeat", "threshold")]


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
