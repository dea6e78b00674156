"""Each gene's own association with the outcome, beyond burden and the covariates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from graphpath.data import Dataset, Layer, Matrix, as_dense, burden, picker
from graphpath.features.encoding import CovariateEncoding
from graphpath.findings.changes import CHANGES, Layers, extent

_DRAWS = 400
_PATIENTS_FOR_DRAWS = 1_500
_CELLS_AT_ONCE = 10_000_000
_DENSE_FROM = 0.05
_FEWEST_GENES_IN_BURDEN = 20
#: Continuous values are pulled in to this many standard deviations from their mean.
_FURTHEST = 4
#: What is left of a quantity is rounding error if it is below this share of its variance.
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Association:
    """One change in one layer, such as the losses of ``cna``, for the genes in which it varies.

    ``z`` is (genes, outputs), and positive where the change goes with a higher outcome. ``null``
    is (genes, draws): the same for random outcomes, so its rows correlate as the genes do.
    ``unadjusted`` is the sign that ``z`` would have if nothing were allowed for.
    ``prevalence`` is the share of patients with the change, or the spread of continuous values.
    """

    layer: str
    change: str
    genes: pd.Index
    degrees_of_freedom: int
    z: np.ndarray
    unadjusted: np.ndarray
    null: np.ndarray
    prevalence: np.ndarray


def associations(dataset: Dataset, layers: Layers) -> Iterator[Association]:
    """Score tests for every change in every layer, among the patients who have that layer."""
    covariates = [
        part.transform(dataset.cohort.covariates)
        for _, values in dataset.cohort.covariates.items()
        for part in CovariateEncoding.fit(values)
    ]
    for name, (sort, layer) in layers.items():
        if not layer.assayed.any():
            continue
        patients = _patient_means(dataset, layer.assayed)
        nuisance = patients @ np.column_stack([np.ones(len(dataset)), *covariates, *_burden(layer)])
        scores = patients @ dataset.outcome.scores()
        test = _ScoreTest(nuisance, scores)
        if test.degrees_of_freedom < 2:
            continue
        # Sorted, so that no result depends on the order of a file's columns.
        order = layer.genes.argsort()
        parts: dict[str, list[tuple[np.ndarray, ...]]] = {change: [] for change in CHANGES[sort]}
        for block in _column_blocks(layer.values, order):
            for change, sign in CHANGES[sort].items():
                values = block if sort == "continuous" else extent(block, sign)
                parts[change].append(test.apply(patients @ values, calls=sort != "continuous"))
        for change in CHANGES[sort]:
            varies, *found = map(np.concatenate, zip(*parts.pop(change), strict=True))
            if varies.any():
                genes = layer.genes[order[varies]]
                yield Association(name, change, genes, test.degrees_of_freedom, *found)


class _ScoreTest:
    """Correlates columns with the outcome's scores, once both are rid of ``nuisance``."""

    def __init__(self, nuisance: np.ndarray, scores: np.ndarray) -> None:
        basis = _basis(nuisance)
        self.basis = (basis - basis.mean(axis=0)).astype(np.float32)
        self.degrees_of_freedom = len(scores) - basis.shape[1] - scores.shape[1]
        self.scores = (scores - scores.mean(axis=0)).astype(np.float32)
        residuals = _without(basis, scores)
        is_left = (residuals**2).sum(axis=0) > _ROUNDING * (scores**2).sum(axis=0)
        deviation = np.sqrt((residuals**2).sum(axis=0) / max(len(scores) - self.basis.shape[1], 1))
        self.residuals = (residuals / np.where(is_left, deviation, np.inf)).astype(np.float32)
        # Draws are rid of the outcome too: genes that only share an effect are not correlated.
        self.drawn = slice(None, None, -(-len(scores) // _PATIENTS_FOR_DRAWS))
        known = np.hstack([nuisance, scores])[self.drawn]
        noise = np.random.default_rng(0).standard_normal((len(known), _DRAWS))
        self.draws = _without(_basis(known), noise).astype(np.float32)

    def apply(self, values: Matrix, calls: bool = False) -> tuple[np.ndarray, ...]:
        """Which columns vary, and for those the arrays of an `Association`."""
        values = values if calls else as_dense(values)
        gaps = _take_gaps(values)
        measured = np.maximum(values.shape[0] - gaps.sum(axis=0), 1)
        if calls:
            prevalence = (values > 0).sum(axis=0) / measured
        else:
            values, prevalence = _standardised(np.asarray(values), gaps, measured)
        weights = np.column_stack([np.ones(len(self.residuals)), self.residuals**2]).astype(
            np.float32
        )
        sums = (values.T @ weights).astype(np.float64)
        mean = sums[:, :1] / measured[:, None]

        def centred(weights: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
            """The weighted sums of measured values' deviations, for weights that sum to zero."""
            chosen = values if rows.step in (None, 1) else values[rows]
            products = chosen.T @ weights
            if gaps.nnz:
                products += mean * (gaps[rows].T @ weights)
            return products

        present = weights.sum(axis=0, dtype=np.float64) - gaps.T @ weights
        squares = (values * values).T @ weights - 2 * mean * sums + mean**2 * present
        total = squares[:, :1]
        left = total - (centred(self.basis) ** 2).sum(axis=1, keepdims=True)
        varies = ((left > _ROUNDING * total) & (total > _ROUNDING * (1 + mean**2))).ravel()
        # The larger of the usual and the sandwich variance, so that a few patients of a rare
        # class, or with an early event, cannot make a large statistic.
        variance = left[varies] * np.maximum(squares[varies, 1:] / total[varies], 1)
        z = centred(self.residuals)[varies] / np.sqrt(variance)
        null = centred(self.draws, self.drawn)[varies]
        null /= np.maximum(np.sqrt(np.einsum("gd,gd->g", null, null) / _DRAWS), _ROUNDING)[:, None]
        unadjusted = np.sign(centred(self.scores)[varies])
        return varies, z.astype(np.float32), unadjusted, null, prevalence[varies]


def _patient_means(dataset: Dataset, assayed: np.ndarray) -> sparse.csr_array:
    """The matrix that averages a patient's samples, or those of them that share a class."""
    keys = pd.DataFrame({"patient": dataset.groups, "class": 0})
    if dataset.outcome.classes:
        keys["class"] = dataset.outcome.values
    rows = keys[assayed].groupby(list(keys), dropna=False).ngroup()
    members = picker(rows.reindex(keys.index, fill_value=-1).to_numpy(), rows.max() + 1)
    return sparse.csr_array(members / members.sum(axis=1)[:, None])


def _burden(layer: Layer) -> list[np.ndarray]:
    """Counts of alterations, and their logarithms, since a few patients have very many."""
    if layer.kind != "calls":
        return []
    rates = [np.asarray(each.sum(axis=0), float) for each in (layer.values > 0, layer.values < 0)]
    # A count that a few genes make is those genes over again, and must not be taken from them.
    is_spread = [each.sum() ** 2 > _FEWEST_GENES_IN_BURDEN * (each**2).sum() for each in rates]
    counts = np.nan_to_num(burden(layer)[:, :2][:, is_spread])
    return [*counts.T, *np.log1p(counts).T]


def _column_blocks(values: Matrix, order: np.ndarray) -> Iterator[Matrix]:
    by_column = values if isinstance(values, np.ndarray) else values.tocsc()
    is_sparse = values.size <= _DENSE_FROM * np.prod(values.shape)
    cells = values.size / _DENSE_FROM / 4 if is_sparse else np.prod(values.shape)
    cells = max(cells, len(order) * _DRAWS)
    for columns in np.array_split(order, min(int(cells // _CELLS_AT_ONCE) + 1, len(order))):
        yield by_column[:, columns] if is_sparse else as_dense(by_column[:, columns])


def _take_gaps(values: Matrix) -> sparse.csr_array:
    """Set NaN to zero, and return 1 where it was."""
    stored = values if isinstance(values, np.ndarray) else values.data
    if not (missing := np.isnan(stored)).any():
        return sparse.csr_array(values.shape, dtype=np.float32)
    gaps = sparse.csr_array(values != values, dtype=np.float32)
    stored[missing] = 0
    return gaps


def _standardised(
    values: np.ndarray, gaps: sparse.csr_array, measured: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    mean = values.sum(axis=0, dtype=np.float64) / measured
    values = values - mean.astype(np.float32)
    values[gaps.nonzero()] = 0
    spread = np.sqrt((values**2).sum(axis=0) / measured)
    values /= np.where(spread > 1e-6 * np.abs(mean), spread, np.inf).astype(np.float32)
    return values.clip(-_FURTHEST, _FURTHEST), spread


def _basis(columns: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(columns, axis=0)
    return linalg.orth(columns[:, lengths > 0] / lengths[lengths > 0], rcond=1e-6)


def _without(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)
