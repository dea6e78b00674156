"""Choosing a few inputs, one at a time, whose ridge regression reproduces given scores."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from graphpath.data import as_dense
from graphpath.features import Features, Inputs
from graphpath.linear.solver import moments

#: On a standardised gene of usual spread. It is so strong that correlated genes get like weights,
#: and average out each other's noise.
_L2 = 2.0
#: A gene is favoured by its spread, up to this many times the usual one.
_MOST_FAVOUR = 2
#: A call is shrunk as if this many more samples had it and showed no effect.
_PRIOR_CARRIERS = 30
#: The deviation of log2 sequencing depth that a score of counts should withstand.
_DEPTH_DEVIATION = 1.0


class Prior(NamedTuple):
    """What is believed of each input before the scores are seen.

    Attributes
    ----------
    l2
        Its ridge penalty, on the mean squared error.
    favour
        Multiplies its gain. Genes that vary widely are the likeliest to show on another platform.
    depths : (layers of counts, inputs)
        How it moves with sequencing depth. Weights are penalised unless those moves cancel.
    """

    l2: np.ndarray
    favour: np.ndarray
    depths: np.ndarray

    @classmethod
    def of(cls, features: Features, samples: int, of_counts: list[str]) -> Self:
        genes, count = len(features.genes), len(features.genes) + len(features.covariates)
        l2 = np.where(np.arange(count) < genes, _PRIOR_CARRIERS, 1) / samples
        favour, depths = np.ones(count), np.zeros((len(of_counts), count))
        for (name, _), own in features.blocks.items():
            if scale := features.layers[name].scale:
                favour[own] = np.minimum(scale / np.median(scale), _MOST_FAVOUR)
                l2[own] = _L2 / favour[own]
                if name in of_counts:
                    depths[of_counts.index(name), own] = np.divide(_DEPTH_DEVIATION, scale)
        return cls(l2, favour, depths)

    def take(self, columns: np.ndarray) -> "Prior":
        return Prior(self.l2[columns], self.favour[columns], self.depths[:, columns])


class Covariance:
    """That of the inputs, of which only a few rows are ever worked out."""

    def __init__(self, inputs: Inputs) -> None:
        self._blocks = inputs.dense, inputs.calls.tocsc(), inputs.covariates
        self.variance = np.hstack([moments(block)[1] for block in self._blocks]).astype(float)

    def with_values(self, values: np.ndarray) -> np.ndarray:
        """(columns of ``values``, inputs)."""
        centred = ((values - values.mean(axis=0)) / len(values)).astype(np.float32)
        return np.vstack([block.T @ centred for block in self._blocks]).T.astype(float)

    def row(self, column: int) -> np.ndarray:
        for block in self._blocks:
            if column < block.shape[1]:
                break
            column -= block.shape[1]
        return self.with_values(as_dense(block[:, column : column + 1]))[0]


def forward_selection(
    covariance: Covariance, targets: np.ndarray, prior: Prior, genes: int
) -> Iterator[int]:
    """Of the first ``genes`` inputs, each that most lowers the penalised error of the targets.

    The other inputs are in the model from the start. Each step adds a row to a Cholesky factor,
    and so costs one pass over the inputs.
    """
    unexplained = covariance.with_values(targets)
    diagonal = covariance.variance + prior.l2 + np.square(prior.depths).sum(axis=0)
    factor, free = np.empty((0, len(diagonal))), np.ones(len(diagonal), bool)
    kept = list(range(genes, len(diagonal)))
    while free.any():
        if kept:
            column = kept.pop()
        else:
            gains = np.square(unexplained).sum(axis=0) * prior.favour / diagonal
            yield (column := int(np.where(free, gains, -1).argmax()))
        row = covariance.row(column) + prior.depths[:, column] @ prior.depths
        row = (row - factor[:, column] @ factor) / np.sqrt(diagonal[column])
        unexplained -= np.outer(unexplained[:, column] / np.sqrt(diagonal[column]), row)
        free[column], row[column] = False, 0
        diagonal -= free * row**2
        factor = np.vstack([factor, row])


def ridge_weights(values: np.ndarray, targets: np.ndarray, prior: Prior) -> np.ndarray:
    """(inputs, outputs), for a few inputs written out."""
    centred = values - values.mean(axis=0)
    gram = centred.T @ centred / len(values) + np.diag(prior.l2) + prior.depths.T @ prior.depths
    return np.linalg.solve(gram, centred.T @ targets / len(values))
