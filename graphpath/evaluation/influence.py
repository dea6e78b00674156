"""The statistics behind the metrics, each with every sample's influence on it.

An influence is the change in the statistic for a unit of the sample's weight. Influences sum to
zero, and the sum of their squares is the statistic's variance over independent samples.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Measured(NamedTuple):
    value: float
    influence: np.ndarray

    @classmethod
    def undefined(cls, samples: int) -> Self:
        return cls(np.nan, np.zeros(samples))

    @classmethod
    def mean_of(cls, parts: Sequence["Measured"]) -> Self:
        total = np.sum([part.influence for part in parts], axis=0)
        return cls(float(np.mean([part.value for part in parts])), total / len(parts))


def ratio(above: np.ndarray, below: np.ndarray, if_empty: float = np.nan) -> Measured:
    """One sum over the samples divided by another."""
    if not (total := below.sum()):
        return Measured(if_empty, np.zeros(len(below)))
    value = above.sum() / total
    return Measured(float(value), (above - value * below) / total)


def ranking(
    is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[Measured, Measured]:
    """Average precision and the area under the ROC curve, of weighted samples."""
    cases, controls = weights * is_case, weights * ~is_case
    all_cases, all_controls = cases.sum(), controls.sum()
    if not (all_cases and all_controls):
        return Measured.undefined(len(scores)), Measured.undefined(len(scores))
    place = np.unique(-scores, return_inverse=True)[1]
    hits, misses = np.bincount(place, cases), np.bincount(place, controls)
    hits_so_far, misses_so_far = hits.cumsum(), misses.cumsum()

    beats = 1 - (misses_so_far - misses / 2) / all_controls
    beaten = (hits_so_far - hits / 2) / all_cases
    area = float(hits @ beats / all_cases)
    on_area = cases * (beats[place] - area) / all_cases
    on_area += controls * (beaten[place] - area) / all_controls

    called = np.maximum(hits_so_far + misses_so_far, np.finfo(float).tiny)
    precision = hits_so_far / called
    average = float(hits @ precision / all_cases)
    # A sample also moves the precision at every case that scores no higher.
    gained = (hits / called)[::-1].cumsum()[::-1]
    diluted = (hits * precision / called)[::-1].cumsum()[::-1]
    on_average = cases * (precision + gained - average)[place] - weights * diluted[place]
    return Measured(average, on_average / all_cases), Measured(area, on_area)


def concordance(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> Measured:
    """Harrell's C. A sample censored at the time of an event outlived that event."""
    order = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks = np.unique(risks, return_inverse=True)[1]
    as_first = _among_later(order, ranks, events, np.ones_like(events))
    as_second = _among_later(order.max() - order, ranks.max() - ranks, np.ones_like(events), events)
    value, influence = ratio(*(as_first + as_second))
    # Each pair is in the sums twice, once for each of its samples.
    return Measured(value, 2 * influence)


def _among_later(
    order: np.ndarray, ranks: np.ndarray, asking: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """For each asking row: the later counted rows that rank lower, ties as halves, and all those.

    Two rows meet once, at the highest bit in which their orders differ, so this takes n log² n.
    """
    found, span = np.zeros((2, len(order))), ranks.max() + 1
    for bit in range(int(order.max()).bit_length()):
        is_late, start = (order >> bit) & 1 == 1, (order >> bit + 1) * span
        later, rows = np.sort((start + ranks)[is_late & counted]), np.flatnonzero(~is_late & asking)
        steps = (0, ranks[rows], ranks[rows] + 1, span)
        first, below, through, last = (later.searchsorted(start[rows] + step) for step in steps)
        found[:, rows] += (below + through) / 2 - first, last - first
    return found
