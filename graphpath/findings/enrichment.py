"""The pathway test: are a set's genes more associated with the outcome than comparable genes?

docs/method.md describes it, and names the null that each guard is for.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse, stats

from graphpath.findings.association import Association

#: The ways in which a set can stand out: its genes' z is high, low, or far from zero.
SIDES = ("up", "down", "either")
#: Weights in Bonferroni's correction, with a mean of 1. Most real pathways have a direction.
_SIDE_WEIGHTS = np.array([1.2, 1.2, 0.6])

#: With this many genes in pathways, they alone are the comparison: well-studied genes differ.
_ENOUGH_ANNOTATED = 2_000
_STRATA_ENDS = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95)
_SMALLEST_STRATUM = 300
_ROTATIONS = 400
#: In a continuous layer, a set's best gene counts as if it were at the 99th centile at most.
_BEST_GENE = 2.33
_SETS_AT_ONCE = 4_096


def set_p_values(
    association: Association, weights: sparse.csr_array, places: pd.DataFrame
) -> np.ndarray:
    """Weighted one-sided p-values, (sets, outputs, sides); NaN for a set with under two genes.

    ``weights`` (genes, sets) and ``places`` have a row for each of the association's genes.
    In a continuous layer, a gene with a negative weight is up when it falls.
    """
    annotated = np.diff(weights.indptr) > 0
    compared = np.flatnonzero(annotated | (annotated.sum() < _ENOUGH_ANNOTATED))
    compared = compared[places["order"].to_numpy()[compared].argsort()]
    places, signs = places.iloc[compared], sparse.csr_array(weights[compared].T).sign()
    tested, is_continuous = association.tested, association.change == "high"
    unit = {"gain": "arm", "loss": "arm", "high": "symbol"}.get(association.change, "band")
    regions = pd.factorize(places[unit].fillna(places["symbol"]))[0]
    z, null = tested.z[compared], tested.null[compared]
    strata = _strata(tested.prevalence[compared])
    signed = _Scale(z, null, strata, signed=True)
    absolute = _Scale(z, null, strata, signed=False)
    p_values = np.full((signs.shape[0], z.shape[1], len(SIDES)), np.nan)
    testable = np.flatnonzero(np.diff(signs.indptr) > 1)
    for start in range(0, len(testable), _SETS_AT_ONCE):
        rows = testable[start : start + _SETS_AT_ONCE]
        members = directed = _Sets(abs(signs[rows]), regions)
        if is_continuous and signs.min() < 0:
            directed = _Sets(signs[rows], regions)
        sides = [
            *signed.test(directed, association.freedom, is_continuous),
            *absolute.test(members, association.freedom, is_continuous),
        ]
        p_values[rows] = np.minimum(np.stack(sides, axis=-1) / _SIDE_WEIGHTS, 1)
    return p_values


class _Sets:
    """Sums over each set's genes that no one gene, band or arm can carry."""

    def __init__(self, members: sparse.csr_array, regions: np.ndarray) -> None:
        self.members, self.sizes = members, np.diff(members.indptr)[:, None]
        owners, genes = np.arange(members.shape[0]).repeat(self.sizes[:, 0]), members.indices
        keys, pairs = np.unique(
            owners * np.int64(len(regions)) + regions[genes], return_inverse=True
        )
        self._parts = sparse.csr_array((members.data, (pairs, genes)), (len(keys), len(regions)))
        self._starts = np.searchsorted(keys // len(regions), np.arange(members.shape[0]))
        self.in_one_region = np.diff(self._starts, append=len(keys)) == 1

    def sum(self, values: np.ndarray, most: float) -> np.ndarray:
        """The region that adds most adds no more than ``most``."""
        parts = self._parts @ values
        surplus = np.maximum(np.maximum.reduceat(parts, self._starts) - most, 0)
        return np.add.reduceat(parts, self._starts) - surplus


class _Scale:
    """Genes' statistics, signed or absolute, measured against those of their stratum."""

    def __init__(self, z: np.ndarray, null: np.ndarray, strata: np.ndarray, signed: bool) -> None:
        self.z, self.signed = z, signed
        self.excess, self.ranks = np.empty_like(z), np.empty_like(z)
        self.null = null.copy() if signed else np.abs(null)
        for stratum in np.unique(strata):
            rows = strata == stratum
            values = z[rows] if signed else np.abs(z[rows])
            self.excess[rows] = values - values.mean(axis=0)
            self.ranks[rows] = stats.norm.ppf((stats.rankdata(values, axis=0) - 0.5) / len(values))
            self.null[rows] -= self.null[rows].mean(axis=0)
        shifts = np.linspace(0, len(z), _ROTATIONS + 2, dtype=int)[1:-1]
        self.rotated = np.column_stack(
            [np.roll(self.ranks[:, n % z.shape[1]], shift) for n, shift in enumerate(shifts)]
        )

    def test(self, sets: _Sets, freedom: int, is_continuous: bool) -> Iterator[np.ndarray]:
        """For each side, the larger p-value of two: against other genes, and other outcomes."""
        totals = sets.members.sum(axis=1)[:, None]
        of_random_genes = sets.sizes - (totals**2 - sets.sizes) / len(self.z)
        of_rotations = np.mean((sets.members @ self.rotated) ** 2, axis=1, keepdims=True)
        draws = (sets.members @ self.null).astype(np.float64)
        variance = np.maximum(np.mean(draws**2, axis=1, keepdims=True), 1e-12)
        skew = np.mean(draws**2 * draws, axis=1, keepdims=True) / variance**1.5
        # Calls lose their best region altogether, and so at least one gene's variance.
        most_rank, most_size = (_BEST_GENE, np.inf) if is_continuous else (0, 0)
        kept = 1 if is_continuous else 1 - 1 / sets.sizes
        among_genes = np.sqrt(kept * np.maximum(of_rotations, of_random_genes))
        for sign in (1, -1) if self.signed else (1,):
            by_rank = sets.sum(sign * self.ranks, most_rank) / among_genes
            by_size = sets.sum(sign * self.excess, most_size) / np.sqrt(kept * variance)
            if not self.signed:
                by_size = _without_skew(by_size, skew)
            tail = stats.t.sf(by_size, 1 / (1 / freedom + 1 / draws.shape[1]))
            p = np.maximum(stats.norm.sf(by_rank), tail)
            if self.signed:  # where most genes go one way, a set that does not is no finding
                p[sign * (sets.members @ self.z) <= 0] = 1
            p[sets.in_one_region] = 1
            yield p


def _strata(prevalence: np.ndarray) -> np.ndarray:
    """Genes that are about as often altered, or as variable, with finer steps at the top."""
    ends: list[float] = []
    for end in np.quantile(prevalence, _STRATA_ENDS[::-1]):
        below = prevalence <= end
        above = ~below & (prevalence <= (ends[0] if ends else np.inf))
        if min(below.sum(), above.sum()) >= _SMALLEST_STRATUM:
            ends.insert(0, end)
    return np.searchsorted(ends, prevalence)


def _without_skew(standardised: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's normal deviate for a gamma variable of that skew."""
    skew = np.maximum(skew, 0.01)
    return 6 / skew * (np.cbrt(1 + skew * standardised / 2) - 1) + skew / 6
