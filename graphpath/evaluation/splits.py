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
    _require_groups(patients := len(pd.unique(dataset.groups)), len(dataset), len(Split._fields))
    folds, splits = min(folds, patients), []
    for repeat, rng in enumerate(split_generators(seed, repeats)):
        if repeat % folds == 0:
            fold_of = deal_folds(dataset.outcome, dataset.groups, folds, rng)
        is_test = fold_of == repeat % folds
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


def deal_folds(
    outcome: Outcome, groups: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each sample's fold, from 0. With fewer groups than ``folds``, each group is a fold."""
    counts, group_of = _strata_by_group(outcome, groups)
    folds = min(folds, len(counts))
    fold_of = _deal(counts, np.ones(folds), rng)
    return rng.permutation(folds)[fold_of[group_of]]


def split_rows(
    outcome: Outcome, groups: np.ndarray, fractions: Sequence[float], rng: np.random.Generator
) -> list[np.ndarray]:
    """Ascending row numbers for each part. The first part is the training part.

    Every part gets every stratum that has enough groups to go round; the first is served first.
    """
    counts, group_of = _strata_by_group(outcome, groups)
    parts = len(fractions)
    _require_groups(len(counts), len(outcome), parts)
    part_of = _deal(counts, np.array(fractions), rng)
    has = counts > 0
    for wanted in (*has.T, has.any(axis=1)):
        for part in np.setdiff1d(range(parts), part_of[wanted]):
            held = np.array([has[part_of == each].sum(axis=0) for each in range(parts)])
            is_spare = ((held[part_of] > 1) | ~has).all(axis=1) | (part == 0)
            if len(spare := np.flatnonzero(wanted & is_spare)):
                part_of[rng.choice(spare)] = part
    rows = [np.flatnonzero(part_of[group_of] == part) for part in range(parts)]
    if not all(map(len, rows)):
        raise InputError("There are too few samples of each class to fill a split. Add more.")
    return rows


def _require_groups(groups: int, samples: int, parts: int) -> None:
    if groups < parts:
        raise InputError(
            f"{groups} sample groups (n_samples={samples}) cannot fill "
            f"{parts} parts of a split. Add samples or group by another column."
        )


def _strata_by_group(outcome: Outcome, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A (groups, strata) table of sample counts, and each sample's row in it."""
    strata = np.unique(outcome.strata, return_inverse=True)[1]
    group_of = pd.factorize(groups, sort=True)[0]
    counts = np.zeros((group_of.max() + 1, strata.max() + 1))
    np.add.at(counts, (group_of, strata), 1)
    return counts, group_of


def _deal(counts: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each group's part: the one that most lacks its rarest stratum, and of those the smallest."""
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    rarest = np.where(counts > 0, totals, np.inf).argmin(axis=1)
    # Equal parts fill most evenly from the largest group down. Of unequal parts, that order would
    # always give the largest group to the same one.
    by_size = -sizes * (np.ptp(shares) == 0)
    order = np.lexsort((rng.random(len(counts)), by_size, rarest, totals[rarest]))
    part_of = np.empty(len(counts), int)
    if sizes.max() == 1:  # the parts simply take turns
        seats = np.ceil(len(counts) * shares / shares.sum()).astype(int)
        turns = [(np.arange(n) + 0.5) / share for n, share in zip(seats, shares, strict=True)]
        taking = np.arange(len(shares)).repeat(seats)[np.concatenate(turns).argsort(kind="stable")]
        part_of[order] = taking[: len(order)]
        return part_of
    # Counted in units of the whole cohort, so that a part's size only breaks ties.
    load, added = np.zeros((len(shares), len(totals))), counts * sizes.sum() + sizes[:, None]
    for group, stratum in zip(order.tolist(), rarest[order].tolist(), strict=True):
        part_of[group] = part = ((load[:, stratum] + added[group, stratum] / 2) / shares).argmin()
        load[part] += added[group]
    return part_of
