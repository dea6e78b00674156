"""The pathway test: are a set's genes more associated with the outcome than comparable genes?

docs/pathway-test.md derives it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse, stats

from graphpath.findings.association import Association

#: The ways in which a set can stand out: its genes' z is high, low, or far from zero.
SIDES = ("up", "down", "either")

#: With this many genes in pathways, they alone are the comparison: well-studied genes differ.
_ENOUGH_ANNOTATED = 2_000
_STRATA_ENDS = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95)
_SMALLEST_STRATUM = 300
_ROTATIONS = 100
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6745
_SETS_AT_ONCE = 4_096


def set_p_values(
    association: Association, membership: sparse.csr_array, places: pd.DataFrame
) -> np.ndarray:
    """One-sided p-values, (sets, outputs, sides); NaN for a set with under two genes.

    ``membership`` (genes, sets) and ``places`` have a row for each of the association's genes.
    """
    annotated = membership.sum(axis=1) > 0
    compared = np.flatnonzero(annotated | (annotated.sum() < _ENOUGH_ANNOTATED))
    compared = compared[places["order"].to_numpy()[compared].argsort()]
    places, sets = places.iloc[compared], sparse.csr_array(membership[compared].T)
    region = places["arm" if association.change in ("gain", "loss") else "band"]
    regions = pd.factorize(region.fillna(places["symbol"]))[0]
    strata = _strata(association.prevalence[compared])
    z, null = association.z[compared], association.null[compared]
    scales = [_Scale(z, null, strata, signed) for signed in (True, False)]
    p_values = np.full((sets.shape[0], z.shape[1], len(SIDES)), np.nan)
    tested = np.flatnonzero(np.diff(sets.indptr) > 1)
    for start in range(0, len(tested), _SETS_AT_ONCE):
        rows = tested[start : start + _SETS_AT_ONCE]
        block = _Sets(sets[rows], regions)
        sides = [p for scale in scales for p in scale.test(block, association.degrees_of_freedom)]
        p_values[rows] = np.stack(sides, axis=-1)
    return p_values


class _Sets:
    """Sums over each set's genes, without the one region that adds most."""

    def __init__(self, members: sparse.csr_array, regions: np.ndarray) -> None:
        self.members, self.sizes = members, np.diff(members.indptr)[:, None]
        owners, genes = members.nonzero()
        keys, pairs = np.unique(
            owners * np.int64(len(regions)) + regions[genes], return_inverse=True
        )
        self._parts = sparse.csr_array(
            (np.ones(len(genes), np.float32), (pairs, genes)), (len(keys), len(regions))
        )
        self._starts = np.searchsorted(keys // len(regions), np.arange(members.shape[0]))
        self.in_one_region = np.diff(self._starts, append=len(keys)) == 1

    def sum_without_best(self, values: np.ndarray) -> np.ndarray:
        parts = self._parts @ values
        return np.add.reduceat(parts, self._starts) - np.maximum.reduceat(parts, self._starts)


class _Scale:
    """Genes' statistics, signed or absolute, measured against those of their stratum."""

    def __init__(self, z: np.ndarray, null: np.ndarray, strata: np.ndarray, signed: bool) -> None:
        self.z, self.signed = z, signed
        self.excess, self.ranks = np.empty_like(z), np.empty_like(z)
        self.null = null.copy() if signed else np.abs(null)
        for stratum in np.unique(strata):
            rows = strata == stratum
            values = z[rows] if signed else np.abs(z[rows])
            spread = np.median(np.abs(z[rows]), axis=0) / _MEDIAN_OF_ABSOLUTE_NORMAL
            self.excess[rows] = (values - values.mean(axis=0)) / np.maximum(spread, 1)
            self.ranks[rows] = stats.norm.ppf((stats.rankdata(values, axis=0) - 0.5) / len(values))
            self.null[rows] -= self.null[rows].mean(axis=0)
        shifts = np.linspace(0, len(z), _ROTATIONS + 2, dtype=int)[1:-1]
        self.rotated = np.column_stack(
            [np.roll(self.ranks[:, n % z.shape[1]], shift) for n, shift in enumerate(shifts)]
        )

    def test(self, sets: _Sets, degrees_of_freedom: int) -> Iterator[np.ndarray]:
        """For each side, the larger p-value of two: against other genes, and other outcomes."""
        # The variances are those of whole sets, which have at least one gene more than the sums.
        fewer = 1 - 1 / sets.sizes
        of_random_genes = sets.sizes * (1 - (sets.sizes - 1) / len(self.z))
        of_rotations = np.mean((sets.members @ self.rotated) ** 2, axis=1, keepdims=True)
        among_genes = np.sqrt(fewer * np.maximum(of_rotations, of_random_genes))
        draws = (sets.members @ self.null).astype(np.float64)
        variance = np.maximum(np.mean(draws**2, axis=1, keepdims=True), 1e-12)
        skew = np.mean(draws**2 * draws, axis=1, keepdims=True) / variance**1.5
        if_independent = of_random_genes * (1 if self.signed else 1 - 2 / np.pi)
        among_outcomes = np.sqrt(fewer * np.maximum(variance, if_independent))
        freedom = 1 / (1 / degrees_of_freedom + 1 / draws.shape[1])
        for sign in (1, -1) if self.signed else (1,):
            by_rank = sets.sum_without_best(sign * self.ranks) / among_genes
            by_size = sets.sum_without_best(sign * self.excess) / among_outcomes
            if not self.signed:
                by_size = _without_skew(by_size, skew)
            p = np.maximum(stats.norm.sf(by_rank), stats.t.sf(by_size, freedom))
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
