"""Burden: how many of a sample's genes are altered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data.cohort import Layer
from graphpath.data.matrices import as_sparse

#: cBioPortal writes -1.5 for a partial deep deletion.
DEEP_CALL = 1.5
LEVELS = 4
#: Below this share of a layer's expected alterations, a sample's burden counts as unknown.
_LEAST_COVERAGE = 0.005


def call_levels(calls: sparse.csr_array) -> sparse.csr_array:
    """Four blocks of indicators: above zero, below it, deeply above and deeply below.

    ``calls`` stores no zero and no NaN.
    """
    samples, genes = calls.shape
    columns = calls.indices + (calls.data < 0) * np.int32(genes)
    deep = np.flatnonzero(np.abs(calls.data) >= DEEP_CALL)
    columns = np.insert(columns, deep, columns[deep] + 2 * genes)
    starts = calls.indptr + np.searchsorted(deep, calls.indptr).astype(calls.indptr.dtype)
    ones = np.ones(len(columns), bool)
    return sparse.csr_array((ones, columns, starts), (samples, LEVELS * genes))


def burden(layer: Layer, rates: pd.Series | None = None) -> np.ndarray:
    """Each sample's number of altered genes at each of the four levels; NaN where unknown.

    Parameters
    ----------
    layer
        A layer of calls.
    rates
        How many training samples have each gene altered; by default, the layer's own. Other genes
        do not count. Counts are scaled up for unmeasured genes by their share of these alterations.
    """
    return burdens(layer, layer.alterations() if rates is None else rates, [1])[:, 0]


def burdens(layer: Layer, rates: pd.Series, fewest: Sequence[int]) -> np.ndarray:
    """(samples, fewest, levels): `burden`, of the genes with at least each of those rates."""
    offered, total = layer.of_genes(rates), rates.to_numpy().sum()
    coverage = layer.measured(pd.Series(offered, layer.genes)) / total if total else layer.assayed
    calls = as_sparse(layer.values)

    def count(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        levels = values > 0, values < 0, values >= DEEP_CALL, values <= -DEEP_CALL
        return np.diff([np.searchsorted(np.flatnonzero(each), starts) for each in levels]).T

    counts = np.repeat(count(calls.data, calls.indptr)[:, None], len(fewest), axis=1)
    if (offered < max(fewest)).any():
        rare = np.flatnonzero((offered < max(fewest)).take(calls.indices))
        for position, least in enumerate(fewest):
            own = rare[offered[calls.indices[rare]] < least]
            counts[:, position] -= count(calls.data[own], np.searchsorted(own, calls.indptr))
    return counts / np.where(coverage < _LEAST_COVERAGE, np.nan, coverage)[:, None, None]
