"""Random splits that keep strata in proportion and each patient's samples together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import SeedSequence

from graphpath.data import Dataset, Outcome
from graphpath.errors import InputError, examples

FRACTIONS = (0.8, 0.1, 0.1)


class Split(NamedTuple):
    """Row numbers of a dataset."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def make_splits(dataset: Dataset, repeats: int, seed: int, folds: int = 10) -> list[Split]:
    """Rounds of stratified folds, in each of which every patient is tested once.

    A tenth of the patients are for validation, so ten folds give 80/10/10. A patient's samples
    stay together, and there are never more folds than patients.
    """
    counts, group_of = _strata_by_group(dataset.outcome, dataset.groups, len(Split._fields))
    folds, splits = min(folds, len(counts)), []
    for repeat, rng in enumerate(split_generators(seed, repeats)):
        if repeat % folds == 0:
            fold_of = _deal(counts, folds, rng)
        is_test = fold_of[group_of] == repeat % folds
        rest, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        splits.append(with_validation(dataset, rest, test, rng))
    return splits


def draw_splits(dataset: Dataset, repeats: int, seed: int) -> list[Split]:
    """The paper's design: stratified 80/10/10 splits, each drawn with no regard to the others."""
    return [
        Split(*split_rows(dataset.outcome, dataset.groups, FRACTIONS, rng))
        for rng in split_generators(seed, repeats)
    ]


def with_validation(
    dataset: Dataset, rest: np.ndarray, test: np.ndarray, rng: np.random.Generator
) -> Split:
    """Set a tenth of the samples aside from ``rest``, but no more than a fifth of ``rest``."""
    share = min(FRACTIONS[1] * (1 + len(test) / len(rest)), 2 * FRACTIONS[1])
    parts = split_rows(dataset.outcome.take(rest), dataset.groups[rest], (1 - share, share), rng)
    return Split(rest[parts[0]], rest[parts[1]], test)


def what_is_lacking(outcome: Outcome, *, every_class: bool) -> str | None:
    """Why nothing can be learned or measured on these samples, if that is so."""
    if len(outcome) < 2:
        return "fewer than 2 samples"
    absent = [name for i, name in enumerate(outcome.classes) if i not in outcome.values]
    if absent and (every_class or len(absent) == len(outcome.classes) - 1):
        return f"no samples of class {examples(absent)}"
    if outcome.events is not None and not outcome.events.any():
        return "no samples with an event"
    return None


def splits_table(splits: Sequence[Split], samples: pd.Index) -> pd.DataFrame:
    """``repeat, sample, part``."""
    return pd.concat(
        pd.DataFrame({"repeat": repeat, "sample": samples[rows], "part": part})
        for repeat, split in enumerate(splits)
        for part, rows in split._asdict().items()
    )


def splits_in(table: pd.DataFrame, samples: pd.Index) -> list[Split]:
    """Undo `splits_table`."""
    return [
        Split(
            *(samples.get_indexer(rows["sample"][rows["part"] == part]) for part in Split._fields)
        )
        for _, rows in table.groupby("repeat")
    ]


class Seeds(NamedTuple):
    split: int
    fit: int
    control: int


def spawn_seeds(seed: int, repeats: int) -> list[Seeds]:
    """Neighbouring seeds share nothing, and more repeats only add to the end of the list."""
    # 31 bits, because LightGBM and others take a signed 32-bit seed.
    states = (child.generate_state(3) >> 1 for child in SeedSequence(seed).spawn(repeats))
    return [Seeds(*state.tolist()) for state in states]


def split_generators(seed: int, repeats: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng(seeds.split) for seeds in spawn_seeds(seed, repeats))


def split_rows(
    outcome: Outcome, groups: np.ndarray, fractions: Sequence[float], rng: np.random.Generator
) -> list[np.ndarray]:
    """Ascending row numbers for each part. The first part is the training part.

    Every part gets every stratum that has enough groups to go round; the first is served first.
    """
    counts, group_of = _strata_by_group(outcome, groups, len(fractions))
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
        if (room >= 0).any():
            assign(group, 1 + int(np.argmax(room >= 0)))
        elif (wanted - held)[1:].max(initial=0) < 0.5:
            break
    part_of[part_of < 0] = 0
    return [np.flatnonzero(part_of[group_of] == part) for part in range(len(fractions))]


def _strata_by_group(
    outcome: Outcome, groups: np.ndarray, parts: int
) -> tuple[np.ndarray, np.ndarray]:
    """A (groups, strata) table of sample counts, and each sample's row in it."""
    strata = np.unique(outcome.strata, return_inverse=True)[1]
    group_of = pd.factorize(groups, sort=True)[0]
    counts = np.zeros((group_of.max() + 1, strata.max() + 1))
    np.add.at(counts, (group_of, strata), 1)
    if len(counts) < parts:
        raise InputError(
            f"{len(counts)} sample groups (n_samples={len(outcome)}) cannot fill "
            f"{parts} parts of a split. Add samples or group by another column."
        )
    return counts, group_of


def _deal(counts: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each group's fold: the one with least of its rarest stratum, and of those the smallest."""
    sizes = counts.sum(axis=1)
    rarest = np.where(counts > 0, counts.sum(axis=0), np.inf).argmin(axis=1)
    order = np.lexsort((rng.random(len(counts)), -sizes, rarest, counts.sum(axis=0)[rarest]))
    # Counted in units of the whole cohort, so that a fold's size only breaks ties.
    load = np.zeros((folds, counts.shape[1]))
    added, fold_of = counts * sizes.sum() + sizes[:, None], np.empty(len(counts), int)
    for group in order:
        fold_of[group] = fold = load[:, rarest[group]].argmin()
        load[fold] += added[group]
    return rng.permutation(folds)[fold_of]
