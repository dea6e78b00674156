"""Estimates from held-out predictions, with intervals over the patients who were sampled.

A patient's influences are summed over her samples and repeats, so testing her again narrows
nothing. That alone would do for a fixed model. Where patients are tested by fits that learned from
each other, their errors are correlated, and the variance is widened for it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from graphpath.data import Dataset, Outcome
from graphpath.evaluation.influence import Measured
from graphpath.evaluation.metrics import chance_level
from graphpath.evaluation.splits import Split

_TAIL = 0.025
#: A test part with fewer patients, or fewer of some class or of events, is not scored by itself.
_FEWEST_PATIENTS, _FEWEST_OF_A_KIND = 30, 3
#: With fewer patients of some class, or events, their own spread may be small by luck.
_FEW = 20
#: Overlaps between splits are averages over pairs of samples, for which this many are plenty.
_SAMPLES_FOR_OVERLAP = 1000
#: Fits that share more of their training samples than this say nothing of a model's stability.
_MOST_SHARED = 0.98


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float


class Difference(NamedTuple):
    """A difference, its 95% interval and its two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


class HeldOut:
    """The test parts of some splits, end to end. With no splits, a cohort that no fit has seen.

    ``among`` marks the samples whose predictions count, if not all do.

    Attributes
    ----------
    rows, fits, batches : ndarray
        For each prediction, its row of the dataset and the numbers of its split and its batch.
    parts : list of ndarray
        The positions of each split's predictions.
    pooled : bool
        Whether metrics come from all predictions together. If not, they are means over splits.
    reciprocity : float
        From 0, if no tested sample is ever learned from, to 1, if of every two samples each is
        learned from as often as the other is tested.
    """

    def __init__(
        self, dataset: Dataset, splits: Sequence[Split] = (), among: np.ndarray | None = None
    ) -> None:
        tests = [split.test for split in splits] or [np.arange(len(dataset))]
        tests = tests if among is None else [test[among[test]] for test in tests]
        self.dataset, self.rows = dataset, np.concatenate(tests)
        self.fits = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        self.outcome, self.batches = dataset.outcome.take(self.rows), dataset.batches[self.rows]
        self._patients = pd.factorize(pd.factorize(dataset.groups)[0][self.rows])[0]
        self._strata = np.unique(self.outcome.strata, return_inverse=True)[1]
        self.patients = int(self._patients.max()) + 1
        self.parts = np.split(np.arange(len(self.rows)), np.flatnonzero(np.diff(self.fits)) + 1)
        is_repeated = all(np.array_equal(test, tests[0]) for test in tests)
        self.pooled = not is_repeated and not all(map(self._is_large, self.parts))
        self._blocks = [np.arange(len(self.rows))] if self.pooled else self.parts
        self.reciprocity, self._shared = _overlaps(splits, len(dataset))

    def interval(self, measured: Measured, metric: str, outcome: Outcome | None = None) -> Interval:
        """Symmetric on a scale on which the metric has no bound, unless the cases are few.

        ``outcome`` has a row for each patient, where the metric is of another outcome than theirs.
        """
        value = measured.value
        error, freedom = self._error(measured)
        margin = float(stdtrit(freedom, 1 - _TAIL)) * error
        ends = np.array([-margin, margin])
        if metric == "r2":
            ends = 1 - (1 - value) * np.exp(-ends / (1 - value or 1))
        elif metric in ("rmse", "brier"):
            ends = value * np.exp(ends / (value or 1))
        elif min(value, 1 - value) < 1e-9:
            # With no mistake there is no spread; the bound is that of as many coin tosses.
            bound = _TAIL ** (1 / self._fewest)
            ends = np.array([bound, 1] if value > 0.5 else [0, 1 - bound])
        else:
            ends = expit(logit(value) + ends / (value * (1 - value)))
        outcome = self._by_patient if outcome is None else outcome
        if variance := _variance_by_chance(outcome, metric):
            low, high = _wilson(value, chance_level(metric, outcome), variance)
            ends = np.array([np.minimum(ends[0], low), np.maximum(ends[1], high)])
        return Interval(value, *ends.tolist())

    def difference(self, ours: Measured, theirs: Measured) -> Difference:
        """Paired, patient by patient."""
        gap = Measured(ours.value - theirs.value, ours.influence - theirs.influence)
        error, freedom = self._error(gap)
        if self._fewest < _FEW:  # so few may agree by luck, which would pass for evenness
            freedom = min(freedom, max(self._fewest - 1, 1))
        if error < 1e-12:
            if abs(gap.value) < 1e-12:
                return Difference(0.0, 0.0, 0.0, 1.0)
            # Every patient shows the same gap. The next one might show none.
            error, freedom = abs(gap.value) / self._fewest, self._fewest - 1
        margin = float(stdtrit(freedom, 1 - _TAIL)) * error
        p_value = 2 * float(stdtr(freedom, -abs(gap.value) / error))
        return Difference(gap.value, gap.value - margin, gap.value + margin, p_value)

    def _widening(self, influence: np.ndarray) -> float:
        """What the variance over patients is multiplied by, for fits that learn from each other.

        Only the part of a sample's result that depends on the training samples can be correlated
        with theirs, and that at most doubles it. The part is judged by how much the result changes
        from one of her fits to another. Nor does that change average out over rounds, since each
        round reuses the same patients.
        """
        total = influence @ influence
        if self._shared > _MOST_SHARED or not total:
            return 1 + self.reciprocity
        changing = 1 - np.sum(np.bincount(self.rows, influence) ** 2 / self._times_tested) / total
        unstable = min(1, changing / (1 - self._shared))
        return (1 + self.reciprocity * unstable) / max(1 - self.reciprocity * changing, 1e-9)

    def _error(self, measured: Measured) -> tuple[float, float]:
        """The standard error, and its degrees of freedom: fewer if it rests on a few patients."""
        if np.isnan(measured.value) or self.patients < 2:
            return np.nan, np.nan
        squares = np.bincount(self._patients, measured.influence * self._unshrinking) ** 2
        variance = squares.sum()
        unevenness = self.patients * squares.var()
        freedom = min(self.patients - 1, 2 * variance**2 / unevenness if unevenness else np.inf)
        return float(np.sqrt(variance * self._widening(measured.influence))), freedom

    def _patients_by_stratum(self, block: np.ndarray) -> np.ndarray:
        kinds = self._strata.max() + 1
        distinct = np.unique(self._patients[block] * kinds + self._strata[block])
        return np.bincount(distinct % kinds, minlength=kinds)

    def _is_large(self, block: np.ndarray) -> bool:
        counts = self._patients_by_stratum(block)
        needed = counts if self.outcome.events is None else counts[-1]
        if np.ptp(self.batches[block]):  # each of its batches may be small
            return False
        return bool(counts.sum() >= _FEWEST_PATIENTS and needed.min() >= _FEWEST_OF_A_KIND)

    @cached_property
    def _unshrinking(self) -> np.ndarray:
        """Bessel's correction, since influences are measured from their own class's mean."""
        counts = [self._patients_by_stratum(block)[self._strata[block]] for block in self._blocks]
        return np.sqrt(1 + 1 / np.maximum(np.concatenate(counts) - 1, 1))

    @cached_property
    def _by_patient(self) -> Outcome:
        """A patient counts once for each class that she has a sample of."""
        keys = self._patients * (self._strata.max() + 1) + self._strata
        return self.outcome.take(np.unique(keys, return_index=True)[1])

    @cached_property
    def _times_tested(self) -> np.ndarray:
        return np.maximum(np.bincount(self.rows), 1)

    @cached_property
    def _fewest(self) -> int:
        """The patients outside the commonest class; or those with an event; or all."""
        counts = self._patients_by_stratum(np.arange(len(self.rows)))
        if self.outcome.classes:
            return int(counts.sum() - counts.max() or counts.max())
        return int(counts[-1])


def _variance_by_chance(outcome: Outcome, metric: str) -> float:
    """The metric's variance under random scores, if some class or the events are few. Else 0."""
    if outcome.events is not None:
        died = outcome.events.astype(bool)
        if metric != "c_index" or not 0 < died.sum() < _FEW:
            return 0
        order = 2 * np.unique(outcome.values, return_inverse=True)[1] + ~died
        later = died * (len(order) - np.sort(order).searchsorted(order, "right"))
        # Gehan's scores: the patients who outlived each one, less those whom she outlived.
        scores, pairs = later - np.sort(order[died]).searchsorted(order), later.sum()
        return float((np.square(scores, dtype=float).sum() + pairs) / 12 / max(pairs, 1) ** 2)
    if metric not in ("auc", "balanced_accuracy"):
        return 0
    sizes = np.unique(outcome.values, return_counts=True)[1]
    if (kinds := len(sizes)) < 2 or sizes.min() >= _FEW:
        return 0
    if metric == "balanced_accuracy":
        # One patient fewer in each class allows for the coarse steps of a recall.
        return float((kinds - 1) * np.sum(1 / np.maximum(sizes - 1, 0.5)) / kinds**4)
    each = (len(outcome) + 1) / (12 * sizes * (len(outcome) - sizes))
    return float(each[0] if kinds == 2 else each.sum() / kinds**2)


def _wilson(value: float, chance: float, variance: float) -> tuple[float, float]:
    """Wilson's interval, for as many coin tosses as have that variance at ``chance``."""
    squared = ndtri(_TAIL) ** 2 * variance / (chance * (1 - chance))
    reach = np.sqrt(squared * value * (1 - value) + squared**2 / 4)
    return (value + squared / 2 - reach) / (1 + squared), (value + squared / 2 + reach) / (
        1 + squared
    )


def _overlaps(splits: Sequence[Split], samples: int) -> tuple[float, float]:
    """The reciprocity, and the share of their training that a sample's fits have in common."""
    if len(splits) < 2:
        return 0.0, 1.0
    few = np.random.default_rng(0).permutation(samples)[:_SAMPLES_FOR_OVERLAP]
    tests, learns = np.zeros((2, len(splits), len(few)))
    for number, (train, validation, test) in enumerate(splits):
        tests[number], learned = np.isin(few, test), np.r_[train, validation]
        learns[number] = np.isin(few, learned) / len(learned)
    # How much of the weight behind each sample's predictions lies on each other sample.
    weights = tests.T @ learns
    if not (squares := np.square(weights).sum(axis=1)).any():
        return 0.0, 1.0
    shared = np.sum(squares / np.maximum(tests.sum(axis=0), 1)) / np.sum(tests.T @ learns**2)
    return float(np.sum(weights * weights.T) / squares.sum()), float(shared)
