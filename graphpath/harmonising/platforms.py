"""Telling another platform from another mix of patients, and mapping values between platforms.

Patients differ along a few shared axes, and otherwise each in her own way. So any group of them,
even of one class, has little in common once those axes are removed. A platform moves every sample
in the same way, gene by gene, which has nothing to do with the axes.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

#: A platform's means and deviations are not estimated from fewer samples.
FEWEST_IN_REFERENCE = 10

_GENES_WATCHED = 1000
_SAMPLES_INSPECTED = 2000
_MOST_AXES = 24
_ONE_SAMPLES_SHARE = 0.8
#: There are at least this many samples, and genes, for each axis.
_PER_AXIS = 5
_FEWEST_GENES_FOR_AXES = 20
#: In training deviations. It keeps a few nearly constant genes from deciding.
_CLIP = 6
#: Of a usual sample's distance. Classes and tissues share up to 0.4, and platforms 1 or more.
_MOST_SHARED_BY_PATIENTS = 0.5
#: In training deviations. Under this, a shift is the training platform's own drift, whose part
#: along the axes is too small to matter. Two laboratories' RNA-seq differ by more.
_SLIGHT_SHIFT = 0.62
#: A gene's variance is drawn towards the platform's usual ratio with the weight of these samples.
_PRIOR_SAMPLES = 5
#: Among fewer genes, a sample's overall level can be the signal itself.
_FEWEST_GENES_FOR_LEVEL = 1000


class Limits(BaseModel):
    """Bounds on a distance from the training mean: a mean of squares, in training deviations.

    The training samples lie between ``least`` and ``most``, and none of their kind lies beyond
    ``far``. A group of them has at most ``shared`` of its distance in common. Runs before format
    3 did not store the ``usual`` distance.
    """

    least: float
    most: float
    far: float
    shared: float
    usual: float | None = None

    @classmethod
    def of(cls, distances: np.ndarray, shared: float | None = None) -> Self:
        usual, high, most = np.maximum(np.quantile(distances, [0.5, 0.95, 1]), 1e-6)
        # The fewer the samples, the less their largest distance says about the next one.
        margin = 1.4 + 10 / len(distances)
        far = min(max(usual * (high / usual) ** 2.5, margin * most), _CLIP**2 / 2)
        shared = most if shared is None else max(shared, _MOST_SHARED_BY_PATIENTS * usual)
        far = max(far, 1.1 * most)
        return cls(least=distances.min(), most=most, far=far, shared=shared, usual=usual)


#: For a model that stored only means and deviations, or whose watched genes are not measured.
_LOOSE = Limits(least=0.1, most=4, far=12, shared=2)


class Verdict(NamedTuple):
    """Where samples lie. A group that ``differs`` from training is from another platform.

    Attributes
    ----------
    distance, unlike
        Each sample's distance, in training deviations, and whether none in training is as far.
    excess
        The shift, in the same unit, that would take a usual sample as far off the axes as each is.
    shares_a_shift
        The group has more in common than a training sample has of its own.
    is_slight
        It has training's spread, and a small shift at most.
    """

    distance: np.ndarray
    unlike: np.ndarray
    excess: np.ndarray
    differs: bool
    shares_a_shift: bool
    is_slight: bool


class Variation(BaseModel):
    """How training samples differ from each other, on some of the genes.

    ``axes`` are the leading principal axes, as float16. ``whole`` bounds a sample's distance, and
    ``rest`` what is left of it without them. ``levels`` is the range of the samples' own means.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    genes: list[str] = []
    axes: bytes = b""
    whole: Limits = _LOOSE
    rest: Limits = _LOOSE
    levels: tuple[float, float] = (-_CLIP, _CLIP)

    @classmethod
    def of(cls, deviations: pd.DataFrame) -> Self:
        """From training samples' values, standardised, with NaN where unmeasured."""
        watched = deviations.iloc[inspected(len(deviations))].dropna(how="all")
        if len(watched) < FEWEST_IN_REFERENCE:
            return cls()
        values = _filled(watched.to_numpy())
        # A new sample lies further from a mean and deviation that it had no part in.
        outside = (len(values) + 1) / (len(values) - 3)
        whole = Limits.of(outside * np.mean(values**2, axis=1))
        if values.shape[1] < _FEWEST_GENES_FOR_AXES:
            whole.least, whole.far = 0, max(whole.far, _LOOSE.far)
            return cls(genes=watched.columns.tolist(), whole=whole, rest=whole)
        count = min(_MOST_AXES, min(values.shape) // _PER_AXIS)
        axes = _axes(values, count)
        unexplained = np.empty(len(values))
        folds = np.random.default_rng(0).permutation(len(values)) % 3
        for held in (folds == fold for fold in range(3)):
            rest = _without(values[held] - values[~held].mean(axis=0), _axes(values[~held], count))
            unexplained[held] = np.mean(rest**2, axis=1)
        return cls(
            genes=watched.columns.tolist(),
            axes=axes.astype("<f2").tobytes(),
            whole=whole,
            levels=(values.mean(axis=1).min(), values.mean(axis=1).max()),
            rest=Limits.of(unexplained, 1.25 * _most_shared(_without(values, axes))),
        )

    def judge(self, deviations: pd.DataFrame) -> Verdict:
        """``deviations`` are new samples' values, standardised as the training samples' were."""
        measured = deviations.columns[deviations.notna().any().to_numpy()]
        watched = pd.Index(self.genes).isin(measured)
        if not self.genes or watched.sum() < min(len(watched), _FEWEST_GENES_FOR_AXES):
            values = _filled(deviations[measured].to_numpy())
            return _verdict([(values, _LOOSE)], 1)
        values = _filled(deviations[pd.Index(self.genes)[watched]].to_numpy())
        axes = np.frombuffer(self.axes, "<f2").reshape(-1, len(watched)).astype(np.float32)
        axes = np.linalg.qr(axes[: watched.sum() // _PER_AXIS, watched].T)[0].T
        # A distance over fewer genes varies more.
        slack = 1 + 6 * (watched.sum() ** -0.5 - len(watched) ** -0.5)
        verdict = _verdict([(values, self.whole), (_without(values, axes), self.rest)], slack)
        # A constant added to every gene can lie along an axis, as a sample's quality does.
        low, high = np.array(self.levels) + np.array([-0.25, 0.25]) * slack
        is_raised = not low <= np.median(values.mean(axis=1)) <= high
        if is_raised and len(values) >= FEWEST_IN_REFERENCE:
            return verdict._replace(differs=True)
        return verdict

    def loadings(self, deviations: pd.DataFrame) -> np.ndarray:
        """(axes, genes): how far each gene moves in training for one deviation along an axis."""
        axes = np.frombuffer(self.axes, "<f2").reshape(-1, len(self.genes)).astype(np.float32)
        values = _drawn_in(np.nan_to_num(deviations.to_numpy().clip(-_CLIP, _CLIP), copy=False))
        positions = values[:, deviations.columns.get_indexer(self.genes)] @ axes.T
        return np.linalg.qr(positions)[0].T @ values / np.float32(np.sqrt(len(values)))


def shift_off_axes(means: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, float]:
    """The part of a group's mean deviations that no mix of patients explains, and its level."""
    known = ~np.isnan(means)
    terms = np.vstack([np.ones(len(means)), loadings[: known.sum() // _PER_AXIS]]).T
    level, *positions = np.linalg.lstsq(terms[known], means[known], rcond=None)[0]
    return np.where(known, means - terms[:, 1:] @ positions, 0), level


def inspected(count: int) -> np.ndarray:
    """The rows that stand for a large cohort."""
    return _spaced(count, _SAMPLES_INSPECTED)


def watched_genes(scale: pd.Series) -> pd.Index:
    """Up to a thousand genes, without the least variable quarter where there are enough."""
    order = scale.sort_values(ascending=False, kind="stable").index
    order = order[: max(_GENES_WATCHED, 3 * len(order) // 4)]
    return order[_spaced(len(order), _GENES_WATCHED)]


def _verdict(measures: list[tuple[np.ndarray, Limits]], slack: float) -> Verdict:
    count = len(measures[0][0])
    unlike, shared = np.zeros(count, bool), 0.0
    moved = alike = False
    for values, limits in measures:
        distances = np.mean(values**2, axis=1)
        unlike |= distances > slack * limits.far
        if count > 2:
            shared = _shared(values[inspected(count)])
            moved |= shared > slack * limits.most
            alike |= shared > slack * limits.shared
    # The last measure is the one without the axes.
    usual = slack * (limits.usual or limits.most)
    excess = np.sqrt(np.maximum(distances - usual, 0))
    whole, limits = np.mean(measures[0][0] ** 2, axis=1), measures[0][1]
    squeezed = np.median(whole) * slack < 0.6 * limits.least
    stretched = np.median(whole) > 1.5 * slack * limits.most
    # A few samples can be alike because they are one patient's.
    is_group = count >= FEWEST_IN_REFERENCE
    differs = unlike.mean() > 0.5 or moved or (is_group and (alike or squeezed or stretched))
    shift = max(shared, np.median(measures[0][0].mean(axis=1)) ** 2)
    own = (np.median(distances) - shared) / usual
    is_slight = shift < _SLIGHT_SHIFT**2 and 0.5 < own < 2 and not (squeezed or stretched)
    return Verdict(np.sqrt(whole), unlike, excess, bool(differs), bool(moved), bool(is_slight))


@dataclass(frozen=True, eq=False)
class Platform:
    """Each gene's mean and deviation among a platform's reference samples.

    With ``outline``, the reference's mean before any change, each sample is first brought to its
    overall level and, if ``stretches``, to its overall spread.
    """

    centre: np.ndarray
    scale: np.ndarray
    outline: np.ndarray | None
    stretches: bool

    @classmethod
    def of(cls, reference: np.ndarray, trained_scale: np.ndarray, *, levels: bool) -> Self:
        """A gene that under half of ``FEWEST_IN_REFERENCE`` samples measure cannot be mapped."""
        counts = np.sum(~np.isnan(reference), axis=0)
        usable = counts >= FEWEST_IN_REFERENCE / 2
        outline, stretches = None, False
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN genes
            if levels and usable.sum() >= _FEWEST_GENES_FOR_LEVEL:
                outline = np.where(usable, np.nanmean(reference, axis=0, dtype=float), np.nan)
                # In log ratios genes have no level of their own, and spread is biology.
                stretches = bool(np.nanvar(outline) > np.nanmean(np.nanvar(reference, axis=0)))
                reference = _levelled(reference, outline, stretches)
            centre = np.where(usable, np.nanmean(reference, axis=0, dtype=float), np.nan)
            variance = np.nanvar(reference, axis=0, dtype=float)
            ratios = (variance / trained_scale**2)[usable & (variance > 0)]
        expected = trained_scale**2 * (np.median(ratios) if len(ratios) else 1)
        variance = (counts * variance + _PRIOR_SAMPLES * expected) / (counts + _PRIOR_SAMPLES)
        return cls(centre, np.sqrt(variance), outline, stretches)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Each row depends on that sample and the reference alone."""
        if self.outline is not None:
            values = _levelled(values, self.outline, self.stretches)
        return (values - self.centre.astype(np.float32)) / self.scale.astype(np.float32)


def _levelled(values: np.ndarray, outline: np.ndarray, stretches: bool) -> np.ndarray:
    """Undo each sample's line against the outline: loading, depth and scanner gain."""
    levelled = np.empty_like(values)
    for row, sample in enumerate(values):
        known = ~np.isnan(sample + outline)
        if not known.any():
            levelled[row] = np.nan
            continue
        ours, usual = sample[known].astype(float), outline[known]
        centred = usual - usual.mean()
        slope = ours @ centred / max(centred @ centred, 1e-12) if stretches else 1
        levelled[row] = (sample - ours.mean()) / np.clip(slope, 0.5, 2) + usual.mean()
    return levelled


def _spaced(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _filled(deviations: np.ndarray) -> np.ndarray:
    """Zero for NaN, with each row scaled so that its mean square stays that of its values."""
    known = ~np.isnan(deviations)
    gain = np.sqrt(known.shape[1] / np.maximum(known.sum(axis=1, keepdims=True), 1))
    return (np.where(known, deviations.clip(-_CLIP, _CLIP), 0) * gain).astype(np.float32)


def _axes(values: np.ndarray, count: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd  # slow to import, and only a fit needs it

    centred = _drawn_in(values - values.mean(axis=0))
    return randomized_svd(centred, count, n_iter=2, random_state=0)[2]


def _drawn_in(values: np.ndarray) -> np.ndarray:
    """Centred values from which axes can be stored, as they give away no patient's profile.

    An outlier would be an axis by herself, so none is left further out than the median sample. A
    gene that varies in one sample alone would mark her place on the axes, so it is left out.
    The total variance is then restored.
    """
    squares = values**2
    values = values * (squares.max(axis=0) < _ONE_SAMPLES_SHARE * squares.sum(axis=0))
    lengths = np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-6)
    kept = np.minimum(lengths, np.median(lengths))
    return values * (kept / lengths * np.linalg.norm(lengths) / np.linalg.norm(kept))


def _without(values: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return values - values @ axes.T @ axes


def _shared(values: np.ndarray) -> float:
    """What two of the samples typically have in common."""
    products = values @ values.T / values.shape[1]
    return float(np.median(products[np.triu_indices(len(values), 1)]))


def _most_shared(values: np.ndarray) -> float:
    """The most that a sample has in common with several others, as in a rare tissue."""
    products = values @ values.T / values.shape[1]
    np.fill_diagonal(products, -np.inf)
    nearest = FEWEST_IN_REFERENCE // 2
    return float(np.partition(products, -nearest, axis=1)[:, -nearest].max())
