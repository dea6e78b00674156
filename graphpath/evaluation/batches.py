"""A warning for cohorts whose batches differ in outcome."""

import numpy as np
import pandas as pd
from scipy import stats

from graphpath.data import Dataset
from graphpath.errors import InputError, suggestion

_NOTABLE_SHARE = 0.05
_SIGNIFICANT = 0.01


def batch_warning(dataset: Dataset, column: str) -> str | None:
    """A warning if ``column`` of the labels table predicts the outcome, by analysis of variance."""
    if column not in dataset.clinical:
        known = suggestion(column, map(str, dataset.clinical.columns))
        raise InputError(f"--set batch: the labels table has no column {column!r}. {known}")
    batches, names = pd.factorize(dataset.clinical[column], use_na_sentinel=False)
    if len(names) == len(dataset):
        raise InputError(
            f"--set batch: column {column!r} differs in every sample. "
            "Name a column of sites, studies or sequencing runs."
        )
    scores = pd.DataFrame(dataset.outcome.scores())
    residuals = scores - scores.groupby(batches).transform("mean")
    unexplained = np.square(residuals).sum().sum() / np.square(scores).sum().sum()
    within, between = len(dataset) - len(names), len(names) - 1
    share = 1 - unexplained * (within + between) / within
    if (
        share < _NOTABLE_SHARE
        or stats.beta.cdf(unexplained, within / 2, between / 2) > _SIGNIFICANT
    ):
        return None
    return (
        f"Batch predicts the label: {column!r} ({len(names)} batches) alone explains {share:.0%} "
        "of the outcome's variance. Scores and rankings may reflect how the batches were measured. "
        "Check them within one batch, or hold batches out with --splits."
    )
