"""Batches: declaring them, and a warning where they differ in outcome."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betainc

from graphpath.data import Dataset
from graphpath.errors import InputError, suggestion

_NOTABLE_SHARE = 0.05
_SIGNIFICANT = 0.01


def batch_column(dataset: Dataset, column: str, option: str) -> pd.Series:
    """The column of the labels table that ``option`` names as holding batches."""
    spelled = {str(name).casefold(): name for name in dataset.clinical}
    name = column if column in dataset.clinical else spelled.get(column.casefold())
    if name is None:
        known = suggestion(column, map(str, dataset.clinical.columns))
        raise InputError(f"{option}: the labels table has no column {column!r}. {known}")
    if dataset.clinical[name].nunique(dropna=False) == len(dataset):
        raise InputError(
            f"{option}: column {column!r} differs in every sample. "
            "Name a column of sites, studies or sequencing runs."
        )
    return dataset.clinical[name]


def with_declared_batch(dataset: Dataset, column: object) -> Dataset:
    """The dataset, with the column that the setting ``batch`` names among its batches."""
    if not column:
        return dataset
    name = str(batch_column(dataset, str(column), "The batch").name)
    return replace(dataset, batch_columns=(*dict.fromkeys([*dataset.batch_columns, name]),))


def batch_warning(dataset: Dataset, column: str) -> str | None:
    """A warning if ``column`` of the labels table predicts the outcome, by analysis of variance."""
    given = batch_column(dataset, column, "The batch")
    batches, names = pd.factorize(given, use_na_sentinel=False)
    scores = pd.DataFrame(dataset.outcome.scores())
    residuals = scores - scores.groupby(batches).transform("mean")
    unexplained = np.square(residuals).sum().sum() / np.square(scores).sum().sum()
    within, between = len(dataset) - len(names), len(names) - 1
    share = 1 - unexplained * (within + between) / within
    if share < _NOTABLE_SHARE or betainc(within / 2, between / 2, unexplained) > _SIGNIFICANT:
        return None
    return (
        f"Batch predicts the label: {column!r} ({len(names)} batches) alone explains {share:.0%} "
        "of the outcome's variance. Results and findings therefore compare patients within a "
        "batch. The scores themselves may still reflect how the batches were measured."
    )
