"""A few genes of a cohort, with values that owe nothing to its other genes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data.cohort import Cohort, Layer

#: Some genes of each layer, by the layer's name.
Genes = Mapping[str, Sequence[str]]


def narrowed(cohort: Cohort, genes: Genes) -> Cohort:
    return Cohort(narrowed_layers(cohort.layers, genes), cohort.covariates)


def narrowed_layers(layers: Mapping[str, Layer], genes: Genes) -> dict[str, Layer]:
    """Those that have any of the genes, with those alone."""
    kept = {}
    for name, layer in layers.items():
        wanted = pd.Index(genes.get(name, ()), dtype=layer.genes.dtype)
        if len(found := wanted[layer.genes.get_indexer(wanted) >= 0]):
            kept[name] = _without_library_size(layer.with_genes(found))
    return kept


def _without_library_size(layer: Layer) -> Layer:
    """A few genes cannot tell it, so counts become log2(value + 1)."""
    if layer.kind != "counts":
        return layer
    values = np.log2(1 + np.maximum(layer.dense(), 0))
    return replace(layer, values=values, kind="continuous", origin="counts")
