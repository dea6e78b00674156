"""Burden: how many of a sample's genes are altered."""

import numpy as np
import pandas as pd

from graphpath.data.cohort import Layer
from graphpath.data.matrices import Matrix

#: cBioPortal writes -1.5 for a partial deep deletion.
DEEP_CALL = 1.5
LEVELS = 4
#: Below this share of a layer's expected alterations, a sample's burden counts as unknown.
_LEAST_COVERAGE = 0.005


def call_levels(calls: Matrix) -> list[Matrix]:
    """Whether each call is above zero, below it, deeply above and deeply below."""
    return [calls > 0, calls < 0, calls >= DEEP_CALL, calls <= -DEEP_CALL]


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
    counted = (rates.reindex(layer.genes, fill_value=0) >= fewest).to_numpy(np.float32)
    counts = np.column_stack([level @ counted for level in call_levels(layer.values)])
    coverage = layer.measured(rates) / rates.sum() if rates.any() else layer.assayed * 1.0
    return counts / np.where(coverage < _LEAST_COVERAGE, np.nan, coverage)[:, None]
