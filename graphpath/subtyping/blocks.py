"""Each layer as the dense block of genes on which patients are compared."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import ndtri

from graphpath.data import Cohort, Layer, burden
from graphpath.data.matrices import column_quantiles
from graphpath.errors import InputError
from graphpath.evaluation.rounding import leading_unit, rounded
from graphpath.features.activity import comparable_genes
from graphpath.features.encoding import robust_moments
from graphpath.findings.changes import readable

CONTINUOUS, COPY_NUMBER, MUTATION = "continuous", "copy number", "mutation"
MOST_GENES = 2000
#: Among fewer genes, a sample's overall level can be the signal itself.
_FEWEST_TO_EVEN = 500
#: The levels at which a gene's quantiles are kept.
_LEVELS = np.linspace(0.01, 0.99, 25)


class Block(NamedTuple):
    """``values`` are (samples, genes), 0 where unmeasured. Only mutations have a ``burden``."""

    sort: str
    values: np.ndarray
    assayed: np.ndarray
    burden: np.ndarray

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.sort, self.values[rows], self.assayed[rows], self.burden[rows])


@dataclass(frozen=True, eq=False)
class Reader:
    """How a layer becomes a `Block`.

    A continuous gene becomes its normal score times its ``spread``, by way of its ``quantiles``,
    so that neither skew nor a wild value makes a subtype. ``altered`` counts each gene's
    mutations, for the burden.
    """

    sort: str
    genes: pd.Index
    quantiles: np.ndarray
    spread: np.ndarray
    altered: pd.Series

    @classmethod
    def fit(cls, sort: str, layer: Layer) -> Self:
        """The most variable or most often mutated genes; of copy number, an even sample."""
        layer = comparable_genes(layer.take(np.flatnonzero(layer.assayed)))
        if sort == CONTINUOUS:
            centre, spread = robust_moments(layer.dense())
            sizes = pd.Series(spread, layer.genes)[spread > 1e-6 * np.abs(centre)].sort_index()
            genes = sizes.nlargest(MOST_GENES).index
            quantiles = column_quantiles(layer.with_genes(genes).dense(), _LEVELS.tolist())
            # So that a saved model holds no patient's own values.
            units = leading_unit(sizes[genes].to_numpy()) / 20
            quantiles = rounded(quantiles, units).astype(np.float32)
            return cls(sort, genes, quantiles, sizes[genes].to_numpy(np.float32), sizes[:0])
        altered, nothing = layer.alterations().sort_index(), np.zeros(0, np.float32)
        shared = altered[altered > 1]
        if sort == COPY_NUMBER:
            genes = shared.index[:: 1 + len(shared) // MOST_GENES]
            return cls(sort, genes, nothing, nothing, altered[:0])
        genes = shared[shared < len(layer.samples)].nlargest(MOST_GENES).index
        return cls(MUTATION, genes, nothing, nothing, altered[altered > 0])

    def read(self, layer: Layer | None, samples: int) -> Block:
        counts = np.zeros(samples, np.float32)
        if layer is None:
            values = np.zeros((samples, len(self.genes)), np.float32)
            return Block(self.sort, values, np.zeros(samples, bool), counts)
        values = layer.with_genes(self.genes).dense()
        known = ~np.isnan(values) & self.genes.isin(layer.genes) & layer.assayed[:, None]
        if self.sort == CONTINUOUS:
            values = self._evened(np.where(known, self._normal_scores(values) * self.spread, 0))
        elif self.sort == MUTATION:
            values = values != 0
            counts = np.nan_to_num(burden(layer, self.altered)[:, :2].sum(axis=1))
        values = np.where(known, values, 0).astype(np.float32)
        return Block(self.sort, values, known.any(axis=1), counts)

    def _evened(self, values: np.ndarray) -> np.ndarray:
        """Less each sample's level and its slope on the genes' medians, which tell of the assay."""
        if len(self.genes) < _FEWEST_TO_EVEN:
            return values
        medians = self.quantiles[len(_LEVELS) // 2]
        trends = linalg.orth(np.column_stack([np.ones_like(medians), medians]))
        return values - values @ trends @ trends.T

    def _normal_scores(self, values: np.ndarray) -> np.ndarray:
        """Interpolated from both ends, so that tied values get the middle of their scores."""
        scores, genes = ndtri(_LEVELS), np.ascontiguousarray(values.T)
        found = np.empty(genes.shape, np.float32)
        for row, (gene, knots) in enumerate(zip(genes, self.quantiles.T, strict=True)):
            found[row] = np.interp(gene, knots, scores) - np.interp(-gene, -knots[::-1], scores)
        return found.T / 2


def fit_readers(cohort: Cohort) -> dict[str, Reader]:
    """For the layers in which some gene varies."""
    layers = {name: each for name, each in readable(cohort).items() if each[1].assayed.sum() > 2}
    readers = {name: Reader.fit(sort, layer) for name, (sort, layer) in layers.items()}
    if not (readers := {name: each for name, each in readers.items() if len(each.genes)}):
        raise InputError("No gene varies among these samples. Check the omics values.")
    return readers


def read_blocks(readers: dict[str, Reader], cohort: Cohort) -> list[Block]:
    layers = {name: layer for name, (_, layer) in readable(cohort).items()}
    return [reader.read(layers.get(name), len(cohort)) for name, reader in readers.items()]
