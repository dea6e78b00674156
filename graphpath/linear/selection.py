"""Choosing a few inputs, one at a time, whose ridge regression reproduces given scores."""

from typing import NamedTuple, Self

import numpy as np

from graphpath.data.matrices import row_span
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
            if len(scale := np.array(features.layers[name].scale)):
                favour[own] = np.minimum(scale / np.median(scale), _MOST_FAVOUR)
                l2[own] = _L2 / favour[own]
                if name in of_counts:
                    depths[of_counts.index(name), own] = _DEPTH_DEVIATION / scale
        return cls(l2, favour, depths)

    def take(self, columns: np.ndarray) -> "Prior":
        return Prior(self.l2[columns], self.favour[columns], self.depths[:, columns])


class Covariance:
    """That of the inputs, of which only a few rows are ever worked out."""

    def __init__(self, inputs: Inputs) -> None:
        self._dense, self._covariates = inputs.dense, inputs.covariates
        self._calls = inputs.calls.T.tocsr()
        blocks = inputs.dense, inputs.calls, inputs.covariates
        self.variance = np.hstack([moments(block)[1] for block in blocks])
        self._rows: dict[int, np.ndarray] = {}

    def with_values(self, values: np.ndarray) -> np.ndarray:
        """(columns of ``values``, inputs)."""
        centred = ((values - values.mean(axis=0)) / len(values)).astype(np.float32)
        parts = centred.T @ self._dense, (self._calls @ centred).T, centred.T @ self._covariates
        return np.hstack(parts)

    def row(self, column: int) -> np.ndarray:
        if column not in self._rows:
            self._rows[column] = self.with_values(self._values(column)[:, None])[0]
        return self._rows[column]

    def _values(self, column: int) -> np.ndarray:
        call = column - self._dense.shape[1]
        if call < 0:
            return self._dense[:, column]
        if call < self._calls.shape[0]:
            return row_span(self._calls, call, call + 1).toarray()[0]
        return self._covariates[:, call - self._calls.shape[0]]


def forward_selection(
    covariance: Covariance, targets: np.ndarray, prior: Prior, genes: int, count: int
) -> np.ndarray:
    """``count`` of the first ``genes`` inputs: in turn, that which most lowers the penalised error.

    The other inputs are in the model from the start. Each step adds a row to a Cholesky factor,
    and so costs one pass over the inputs.
    """
    l2, favour, depths = (each.astype(np.float32) for each in prior)
    unexplained = covariance.with_values(targets)
    diagonal = covariance.variance + l2 + np.square(depths).sum(axis=0)
    chosen = list(range(genes, len(diagonal)))
    factor = np.empty((len(chosen) + min(count, genes), len(diagonal)), np.float32)
    for step, row in enumerate(factor):
        if step == len(chosen):
            gains = np.square(unexplained).sum(axis=0) * favour / diagonal
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
        column, pivot = chosen[step], np.sqrt(diagonal[chosen[step]])
        row[:] = covariance.row(column) - factor[:step, column] @ factor[:step]
        for depth in depths:
            row += depth[column] * depth
        row /= pivot
        row[chosen[: step + 1]] = 0
        unexplained -= unexplained[:, column, None] / pivot * row
        diagonal -= row**2
    return np.array(chosen[len(diagonal) - genes :], int)


def ridge_weights(values: np.ndarray, targets: np.ndarray, prior: Prior) -> np.ndarray:
    """(inputs, outputs), for a few inputs written out."""
    centred = values - values.mean(axis=0)
    gram = centred.T @ centred / len(values) + np.diag(prior.l2) + prior.depths.T @ prior.depths
    return np.linalg.solve(gram, centred.T @ targets / len(values))


def columns_among(few: Features, every: Features) -> np.ndarray:
    """Where the genes of some features are among those of others, with one column for each."""
    found = (
        every.blocks[name, -1][every.layers[name].index.get_indexer(few.layers[name].index)]
        for name, _ in few.blocks
    )
    return np.concatenate([np.zeros(0, int), *found])
