"""Telling from a layer's values what they are."""

import numpy as np

from graphpath.data.cohort import Kind, Layer

_ROWS_INSPECTED = 128
_LARGEST_LOG_VALUE = 50
_FEWEST_GENES_FOR_LIBRARY_SIZE = 50


def kind_of(layer: Layer) -> Kind:
    """The declared kind, or else the one that evenly spaced assayed samples suggest."""
    if layer.kind:
        return layer.kind
    rows = np.flatnonzero(layer.assayed)
    values = layer.take(rows[:: max(1, len(rows) // _ROWS_INSPECTED)]).dense()
    values = values[~np.isnan(values)]
    present = values[values != 0]
    if not present.size:
        return "calls"
    if np.quantile(np.abs(present), 0.99) > _LARGEST_LOG_VALUE:
        is_library = present.min() > 0 and len(layer.genes) >= _FEWEST_GENES_FOR_LIBRARY_SIZE
        return "counts" if is_library else "continuous"
    # Halves count as calls because cBioPortal writes -1.5 for a partial deep deletion.
    discrete = bool(np.all(present * 2 == np.round(present * 2)))
    return "calls" if present.size / values.size < (0.8 if discrete else 0.1) else "continuous"
