"""Leaving out one site, study or period at a time."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, examples
from graphpath.evaluation.batches import batch_column
from graphpath.evaluation.splits import Split, split_generators, what_is_lacking, with_validation

_MOST_VALUES = 1000


def holdout_splits(
    dataset: Dataset, column: str, repeats: int | None, seed: int, warn: Callable[[str], None]
) -> tuple[list[Split], list[str]]:
    """A split for each value of a column of the labels table, and the value that each holds out.

    ``repeats`` goes round the values, with a new validation part each time.
    """
    given = batch_column(dataset, column, "The holdout").astype("string").fillna("").str.strip()
    codes, keys = pd.factorize(given.map(label_key).mask(given == ""), sort=True)
    names = [given[codes == code].min() for code in range(min(len(keys), _MOST_VALUES))]
    if not 2 <= len(keys) <= _MOST_VALUES:
        raise InputError(
            f"A holdout needs a column with 2 to {_MOST_VALUES:,} values, and {column!r} has "
            f"{len(keys):,} ({examples(names)}). Name a column of sites, studies or periods."
        )
    if len(blank := dataset.cohort.samples[codes < 0]):
        warn(
            f"{len(blank)} samples ({examples(blank)}) have no {column!r}. They could be from any, "
            "so no split uses them."
        )
    patients = pd.factorize(dataset.groups)[0]
    values_held = pd.Series(codes).where(codes >= 0).groupby(patients).nunique()
    if straddling := int((values_held > 1).sum()):
        warn(
            f"{straddling} patients have samples under several values of {column!r}. "
            "While one of their samples is tested, the others are not learned from."
        )
    if repeats and repeats < len(names):
        warn(f"With {repeats} repeats, {examples(names[repeats:])} will not be held out.")
    splits, held_out = [], []
    for repeat, rng in enumerate(split_generators(seed, repeats or len(names))):
        code = repeat % len(names)
        test = np.flatnonzero(codes == code)
        rest = np.flatnonzero((codes >= 0) & ~np.isin(patients, patients[test]))
        if lacking := what_is_lacking(dataset.outcome.take(rest), every_class=True):
            raise InputError(
                f"Without {names[code]!r} of {column!r} there are {lacking} to learn from. "
                "Hold out by another column, or give splits of your own."
            )
        splits.append(with_validation(dataset, rest, test, rng))
        held_out.append(names[code])
    return splits, held_out
