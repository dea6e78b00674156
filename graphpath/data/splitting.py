"""Random splits that keep strata in proportion and each patient's samples together."""

from collections.abc import Sequence

import numpy as np

from graphpath.data.outcome import Outcome
from graphpath.errors import InputError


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
