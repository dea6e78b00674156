"""Burden: how many of a sample's genes are altered."""

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data.cohort import Layer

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
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, starts), (samples, LEVELS * genes))


def burden(layer: Layer, rates: pd.Series | None = None, *, fewest: int = 1) -> np.ndarray:
    """Each sample's number of altered genes at each of the four levels; NaN where unknown.

    Parameters
    ----------
    layer
        A layer of calls.
    rates
        How many training samples have each gene altered; by default, the layer's own. Counts are
        scaled up for unmeasured genes by their share of these alterations.
    fewest
        Only genes altered in this many of those samples count.
    """
    rates = layer.alterations() if rates is None else rates
    calls = layer.values if sparse.issparse(layer.values) else sparse.csr_array(layer.values)
    values = calls.data * (layer.of_genes(rates) >= fewest).take(calls.indices)
    levels = values > 0, values < 0, values >= DEEP_CALL, values <= -DEEP_CALL
    counts = np.diff([np.searchsorted(np.flatnonzero(each), calls.indptr) for each in levels]).T
    total = rates.to_numpy().sum()
    coverage = layer.measured(rates) / total if total else layer.assayed * 1.0
    return counts / np.where(coverage < _LEAST_COVERAGE, np.nan, coverage)[:, None]
