"""Comparing models when only each split's metrics are at hand."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from graphpath.evaluation.metrics import metric_names

COLUMNS = ["model", "reference", "metric", "difference", "low", "high", "p_ttest", "p_corrected"]


def plain_p_value(ours: pd.Series, theirs: pd.Series) -> float:
    """The paper's test: Student's two-sample t-test, as if repeats were independent."""
    ours, theirs = ours.dropna(), theirs.dropna()
    if max(ours.nunique(), theirs.nunique()) < 2:
        return np.nan
    summaries = [(each.mean(), each.std(), len(each)) for each in (ours, theirs)]
    with warnings.catch_warnings(action="ignore"):  # a single repeat on one side gives NaN
        return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1]).pvalue)


def compare_models(
    metrics: pd.DataFrame, test_over_train: float, reference: str | None = None
) -> pd.DataFrame:
    """Each model minus the reference, by Nadeau and Bengio's corrected resampled t-test.

    It suits only splits that test different patients. A run's own ``comparison.csv`` comes from
    the predictions and holds in every design, so prefer it.

    Parameters
    ----------
    metrics
        As in metrics.csv.
    test_over_train
        The ratio of the two parts' sizes.
    reference
        By default, the first model.
    """
    by_model = {
        model: rows.set_index("repeat") for model, rows in metrics.groupby("model", sort=False)
    }
    reference = reference or next(iter(by_model))
    theirs = by_model.pop(reference)
    rows = []
    for model, ours in by_model.items():
        for metric in metric_names(metrics):
            gaps = (ours[metric] - theirs[metric]).dropna()
            mean, error = gaps.mean(), np.nan
            if gaps.nunique() > 1:
                error = np.sqrt((1 / len(gaps) + test_over_train) * gaps.var())
            margin = stats.t.ppf(0.975, len(gaps) - 1) * error
            tests = (
                plain_p_value(ours[metric], theirs[metric]),
                2 * stats.t.sf(abs(mean) / error, len(gaps) - 1),
            )
            rows.append((model, reference, metric, mean, mean - margin, mean + margin, *tests))
    return pd.DataFrame(rows, columns=COLUMNS)
