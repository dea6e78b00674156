"""Random splits that keep strata in proportion and each patient's samples together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import SeedSequence

from graphpath.data import Dataset, Outcome
from graphpath.errors import InputError

FRACTIONS = (0.8, 0.1, 0.1)


class Split(NamedTuple):
    """Row numbers of a dataset."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def make_splits(dataset: Dataset, repeats: int, seed: int) -> list[Split]:
    """Stratified 80/10/10 splits that keep each patient's samples together."""
    generators = (np.random.default_rng(seeds.split) for seeds in spawn_seeds(seed, repeats))
    return [
        Split(*split_rows(dataset.outcome, dataset.groups, FRACTIONS, generator))
        for generator in generators
    ]


def splits_table(splits: Sequence[Split], samples: pd.Index) -> pd.DataFrame:
    """``repeat, sample, part``."""
    return pd.concat(
        pd.DataFrame({"repeat": repeat, "sample": samples[rows], "part": part})
        for repeat, split in enumerate(splits)
        for part, rows in split._asdict().items()
    )


class Seeds(NamedTuple):
    split: int
    fit: int
    control: int


def spawn_seeds(seed: int, repeats: int) -> list[Seeds]:
    """Neighbouring seeds share nothing, and more repeats only add to the end of the list."""
    # 31 bits, because LightGBM and others take a signed 32-bit seed.
    states = (child.generate_state(3) >> 1 for child in SeedSequence(seed).spawn(repeats))
    return [Seeds(*state.tolist()) for state in states]


def split_rows(
    outcome: Outcome, groups: np.ndarray, fractions: Sequence[float], rng: np.random.Generator
) -> list[np.ndarray]:
    """Ascending row numbers for each part. The first part is the training part.

    Every part gets every stratum that has enough groups to go round; the first is served first.
    """
    strata = np.unique(outcome.strata, return_inverse=True)[1]
    group_of = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((group_of.max() + 1, strata.max() + 1))
    np.add.at(counts, (group_of, strata), 1)
    if len(counts) < len(fractions):
        raise InputError(
            f"{len(counts)} sample groups (n_samples={len(outcome)}) cannot fill "
            f"{len(fractions)} parts of a split. Add samples or group by another column."
        )
    wanted = np.outer(fractions, counts.sum(axis=0)) / sum(fractions)
    held = np.zeros_like(wanted)
    part_of = np.full(len(counts), -1)
    order = rng.permutation(len(counts))

    def assign(group: int, part: int | np.integer) -> None:
        part_of[group] = part
        held[part] += counts[group]

    rarest_first = np.argsort((counts > 0).sum(axis=0), kind="stable")
    for stratum in rarest_first:
        free = order[(counts[order, stratum] > 0) & (part_of[order] < 0)]
        lacking = np.flatnonzero(held[:, stratum] == 0)
        if len(free) < len(lacking):  # the training part first, then the emptiest
            lacking = lacking[np.argsort(held[lacking].sum(axis=1) * (lacking > 0), kind="stable")]
        for group, part in zip(free, lacking, strict=False):
            assign(group, part)
    for part in np.flatnonzero(held.sum(axis=1) == 0):
        spare = order[part_of[order] < 0]
        if not len(spare):
            raise InputError("There are too few samples of each class to fill a split. Add more.")
        assign(spare[0], part)
    # Held-out parts fill from the random order, so a large group is as likely in any part.
    for group in order[part_of[order] < 0]:
        room = (wanted - held - counts[group] / 2)[1:] @ counts[group]
        assign(group, 1 + int(np.argmax(room >= 0)) if (room >= 0).any() else 0)
    return [np.flatnonzero(part_of[group_of] == part) for part in range(len(fractions))]
