"""The one test of whether a quantity follows the outcome, be it a gene or a pathway's activity."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from graphpath.data import Dataset, Layer, Matrix, as_dense, picker
from graphpath.features.activity import FURTHEST
from graphpath.features.encoding import robust_moments
from graphpath.findings.nuisance import basis, comparable, nuisance, without

_PATIENTS_FOR_DRAWS = 1_500
#: What is left of a quantity is rounding error if it is below this share of its variance.
_ROUNDING = 1e-4


class Tested(NamedTuple):
    """Which columns vary, and then a row for each that does.

    Attributes
    ----------
    z : (columns, outputs)
        The score statistic, positive where the column goes with a higher outcome.
    correlation, unadjusted : (columns, outputs)
        The partial correlation, and the sign that it would have if nothing were allowed for.
    variance
        Of what the nuisance leaves of the column, in its own units.
    prevalence
        The share of patients with a call, or the spread of continuous values.
    null : (columns, draws)
        ``z`` for random outcomes, so its rows correlate as the columns do.
    """

    varies: np.ndarray
    z: np.ndarray
    correlation: np.ndarray
    unadjusted: np.ndarray
    variance: np.ndarray
    prevalence: np.ndarray
    null: np.ndarray


class ScoreTest:
    """Correlates columns with the outcome's scores, once both are rid of the nuisance.

    It uses the patients who have ``layer`` and every covariate. One with samples
    in several classes is compared with herself.

    Attributes
    ----------
    freedom
        The residual degrees of freedom.
    deviation : (outputs,)
        Of what the nuisance leaves of the outcome; NaN if it leaves nothing.
    """

    def __init__(self, dataset: Dataset, layer: Layer, draws: int = 0) -> None:
        self.means, patients = _patient_means(dataset, comparable(dataset, layer))
        pairs = patients[:, None] == np.flatnonzero(np.bincount(patients) > 1)
        known = np.hstack([self.means @ nuisance(dataset, [layer]), pairs])
        scores, spanned = self.means @ dataset.outcome.scores(), basis(known)
        self.basis = (spanned - spanned.mean(axis=0)).astype(np.float32)
        self.freedom = len(scores) - spanned.shape[1] - 1
        self.scores = (scores - scores.mean(axis=0)).astype(np.float32)
        residuals = without(spanned, scores)
        is_left = (residuals**2).sum(axis=0) > _ROUNDING * (scores**2).sum(axis=0)
        deviation = np.sqrt((residuals**2).sum(axis=0) / max(self.freedom + 1, 1))
        self.deviation = np.where(is_left, deviation, np.nan)
        self.residuals = np.nan_to_num(residuals / self.deviation).astype(np.float32)
        # Draws are rid of the outcome too: genes that only share an effect are not correlated.
        self.drawn = patients % -(-len(scores) // _PATIENTS_FOR_DRAWS) == 0
        noise = np.random.default_rng(0).standard_normal((self.drawn.sum(), draws))
        if draws:
            noise = without(basis(np.hstack([known, scores])[self.drawn]), noise)
        self.draws = noise.astype(np.float32)

    @classmethod
    def of(cls, dataset: Dataset, layer: Layer, draws: int = 0) -> "ScoreTest | None":
        """None if too few patients are left."""
        test = cls(dataset, layer, draws) if comparable(dataset, layer).any() else None
        return test if test and test.freedom >= 2 else None

    def apply(self, values: Matrix, calls: bool = False) -> Tested:
        """Test (samples, columns) ``values``, where NaN is unmeasured."""
        values = self.means @ values
        unit = np.ones(values.shape[1])
        if not calls:
            values, unit = _standardised(as_dense(values))
        gaps = _take_gaps(values)
        measured = np.maximum(values.shape[0] - gaps.sum(axis=0), 1)
        prevalence = (values > 0).sum(axis=0) / measured if calls else unit
        weights = np.column_stack([np.ones(len(self.residuals)), self.residuals**2]).astype(
            np.float32
        )
        sums = (values.T @ weights).astype(np.float64)
        mean = sums[:, :1] / measured[:, None]

        def centred(weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
            """The weighted sums of measured values' deviations, for weights that sum to zero."""
            products = (values if rows is None else values[rows]).T @ weights
            if gaps.nnz:
                products += mean * ((gaps if rows is None else gaps[rows]).T @ weights)
            return products

        present = weights.sum(axis=0, dtype=np.float64) - gaps.T @ weights
        squares = (values * values).T @ weights - 2 * mean * sums + mean**2 * present
        total = squares[:, :1]
        left = total - (centred(self.basis) ** 2).sum(axis=1, keepdims=True)
        varies = ((left > _ROUNDING * total) & (total > _ROUNDING * (1 + mean**2))).ravel()
        usual = centred(self.residuals)[varies] / np.sqrt(left[varies])
        # The larger of the usual and the sandwich variance, so that a few patients of a rare
        # class, or with an early event, cannot make a large statistic.
        z = usual / np.sqrt(np.maximum(squares[varies, 1:] / total[varies], 1))
        null = centred(self.draws, None if self.drawn.all() else self.drawn)[varies]
        lengths = np.einsum("gd,gd->g", null, null) / max(null.shape[1], 1)
        null /= np.maximum(np.sqrt(lengths), _ROUNDING)[:, None]
        freedom = (self.freedom + 1) * measured / values.shape[0]
        return Tested(
            varies,
            z=z.astype(np.float32),
            correlation=usual / np.sqrt(freedom[varies, None]),
            unadjusted=np.sign(centred(self.scores)[varies]),
            variance=(left[:, 0] * unit**2 / freedom)[varies],
            prevalence=prevalence[varies],
            null=null,
        )

    def student(self, tested: Tested, moderated: bool = False) -> np.ndarray:
        """``z`` with the tail of Student's t, which a small cohort's continuous values need.

        With ``moderated``, each column's variance is drawn towards all the others' (Smyth, 2004).
        """
        if not tested.varies.any():
            return tested.z
        z, variance = tested.z.astype(float), tested.variance[:, None]
        residual = variance * np.maximum(self.freedom + 1 - z**2, _ROUNDING) / self.freedom
        weight, prior = _prior(residual, self.freedom) if moderated else (0, 0)
        posterior = (weight * prior + self.freedom * residual) / (weight + self.freedom)
        t = np.abs(z) * np.sqrt(variance / posterior)
        tail = special.stdtr(self.freedom + weight, -t).clip(1e-300)
        return (-np.sign(z) * special.ndtri(tail)).astype(np.float32)


def _prior(variances: np.ndarray, freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """The degrees of freedom and the scale of the variances' prior, from their logs' moments."""

    def bias(freedom: np.ndarray | int) -> np.ndarray:
        return special.digamma(freedom / 2) - np.log(freedom / 2)

    logs, grid = np.log(variances), np.geomspace(1e3, 1e-2, 500)
    excess = logs.var(axis=0) - special.polygamma(1, freedom / 2)
    weight = np.interp(excess, special.polygamma(1, grid / 2), grid)
    # The prior rests on the columns' own degrees of freedom, and cannot have more.
    weight = np.minimum(weight, (len(logs) - 1) * freedom + grid[-1])
    return weight, np.exp(logs.mean(axis=0) - bias(freedom) + bias(weight))


def spread_out(values: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """A row for every column that was offered, with NaN for those that do not vary."""
    rows = np.full((len(varies), *values.shape[1:]), np.nan, values.dtype)
    rows[varies] = values
    return rows


def two_sided(z: np.ndarray) -> np.ndarray:
    return 2 * stats.norm.sf(np.abs(z))


def _patient_means(dataset: Dataset, assayed: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix that averages a patient's samples of each class, and each row's patient."""
    keys = pd.DataFrame({"patient": dataset.groups, "class": 0})
    if dataset.outcome.classes:
        keys["class"] = dataset.outcome.values
    grouped = keys[assayed].groupby(list(keys), dropna=False)
    rows = grouped.ngroup().reindex(keys.index, fill_value=-1).to_numpy()
    members = picker(rows, grouped.ngroups)
    patients = grouped.size().index.get_level_values("patient")
    means = sparse.csr_array(members / members.sum(axis=1)[:, None])
    return means, pd.factorize(patients, use_na_sentinel=False)[0]


def _take_gaps(values: Matrix) -> sparse.csr_array:
    """Set NaN to zero, and return 1 where it was."""
    stored = values if isinstance(values, np.ndarray) else values.data
    if not (missing := np.isnan(stored)).any():
        return sparse.csr_array(values.shape, dtype=np.float32)
    gaps = sparse.csr_array(values != values, dtype=np.float32)
    stored[missing] = 0
    return gaps


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = np.nan_to_num(robust_moments(values))
    values -= centre.astype(np.float32)
    values /= np.where(spread > 1e-6 * np.abs(centre), spread, np.inf).astype(np.float32)
    return values.clip(-FURTHEST, FURTHEST, out=values), spread
