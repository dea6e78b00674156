"""What every test allows for: the covariates, the batch and burden."""

from collections.abc import Iterable

import numpy as np
from scipy import linalg

from graphpath.data import Dataset, Layer, burden
from graphpath.features.covariates import covariate_design

_FEWEST_GENES_IN_BURDEN = 20


def nuisance(dataset: Dataset, layers: Iterable[Layer]) -> np.ndarray:
    """(samples, columns), spanning a constant too. Columns may depend on each other.

    Each of ``layers`` that holds calls adds its burden. Only `comparable` rows may be tested.
    """
    covariates = covariate_design(dataset.cohort.covariates).columns
    batches = dataset.batches
    burdens = [column for layer in layers for column in _burden(layer)]
    return np.column_stack([batches[:, None] == np.unique(batches), covariates, *burdens]).astype(
        float
    )


def comparable(dataset: Dataset, layer: Layer) -> np.ndarray:
    """Which samples have the layer and every covariate."""
    return layer.assayed & covariate_design(dataset.cohort.covariates).complete


def basis(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the same space."""
    lengths = np.linalg.norm(columns, axis=0)
    return linalg.orth(columns[:, lengths > 0] / lengths[lengths > 0], rcond=1e-6)


def without(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The residuals of ``values``, once regressed on a `basis`."""
    return values - basis @ (basis.T @ values)


def _burden(layer: Layer) -> list[np.ndarray]:
    """Counts of alterations, and their logarithms, since a few patients have very many."""
    if layer.kind != "calls":
        return []
    rates = [np.asarray(each.sum(axis=0), float) for each in (layer.values > 0, layer.values < 0)]
    # A count that a few genes make is those genes over again, and must not be taken from them.
    is_spread = [each.sum() ** 2 > _FEWEST_GENES_IN_BURDEN * (each**2).sum() for each in rates]
    counts = np.nan_to_num(burden(layer)[:, :2][:, is_spread])
    return [*counts.T, *np.log1p(counts).T]
