"""The space in which patients are clustered: each layer's principal axes, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from graphpath.subtyping.blocks import CONTINUOUS, COPY_NUMBER, MUTATION, Block

AXES = 15
#: How far from the centre the usual patient lies in each sort of layer.
WEIGHTS = {CONTINUOUS: 1.0, COPY_NUMBER: 0.6, MUTATION: 0.35}
#: The same for log burden, if all of it is borne out by the other layers.
BURDEN_WEIGHT = 0.5
_RECURRENCE = 0.25
_RATE_STEPS = 5
_RIDGE = 1e-3


def expected_calls(burdens: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(samples, genes): the chance of a mutation, if genes are hit independently."""
    return -np.expm1(-np.outer(burdens.astype(np.float32), rates))


def mutation_rates(calls: np.ndarray, burdens: np.ndarray) -> np.ndarray:
    """The rates at which `expected_calls` gives each gene its frequency."""
    hits = calls.sum(axis=0)
    rates = hits / np.float32(max(burdens.sum(), 1))
    for _ in range(_RATE_STEPS):
        rates *= hits / np.maximum(expected_calls(burdens, rates).sum(axis=0), 1e-9)
    return rates


@dataclass(frozen=True, eq=False)
class Axes:
    """One layer's place is ``columns @ loadings - centre``. Mutations have ``rates``."""

    loadings: np.ndarray
    centre: np.ndarray
    rates: np.ndarray

    @classmethod
    def fit(cls, block: Block) -> Self:
        from sklearn.utils.extmath import randomized_svd

        block = block.take(np.flatnonzero(block.assayed))
        if block.sort != MUTATION:
            rates, weights = np.zeros(0, np.float32), np.ones(1, np.float32)
        else:  # a recurrent gene is likelier a driver
            rates = mutation_rates(block.values, block.burden)
            weights = block.values.mean(axis=0) ** _RECURRENCE
        columns = _columns(block, rates)
        mean = columns.mean(axis=0)
        count = min(AXES, *columns.shape)
        _, sizes, axes = randomized_svd((columns - mean) * weights, count, n_iter=3, random_state=0)
        sizes = np.maximum(sizes, 1e-3 * sizes[0] + 1e-9)
        # Expression's first axes, such as purity, would otherwise drown the rest.
        scales = sizes**-0.5 if block.sort == CONTINUOUS else np.ones_like(sizes)
        scales *= WEIGHTS[block.sort] * len(columns) ** 0.5 / np.linalg.norm(sizes * scales)
        loadings = (axes * weights).T * scales
        return cls(loadings, mean @ loadings, rates)

    def place(self, block: Block) -> np.ndarray:
        return _columns(block, self.rates) @ self.loadings - self.centre


def _columns(block: Block, rates: np.ndarray) -> np.ndarray:
    """Gains apart from losses, and mutations less what burden predicts."""
    if block.sort == COPY_NUMBER:
        return np.hstack([block.values.clip(min=0), -block.values.clip(max=0)])
    if block.sort == MUTATION:
        return block.values - expected_calls(block.burden, rates)
    return block.values


@dataclass(frozen=True, eq=False)
class Space:
    """The layers' axes and log burdens, less their ``mean`` and times their ``scales``.

    A layer that a patient lacks is predicted from her others, through the ``covariance``.
    """

    axes: list[Axes]
    mean: np.ndarray
    scales: np.ndarray
    covariance: np.ndarray

    @classmethod
    def fit(cls, blocks: Sequence[Block]) -> Self:
        axes = [Axes.fit(block) for block in blocks]
        values = _side_by_side(axes, blocks)
        mean = np.nanmean(values, axis=0)
        known, centred = ~np.isnan(values), np.nan_to_num(values - mean)
        # As if gaps were at the mean, which keeps it positive definite, but for the variances.
        shares = np.sqrt(known.mean(axis=0))
        covariance = (centred / shares).T @ (centred / shares) / len(values)
        owners = np.repeat(np.arange(len(axes)), [len(each.centre) for each in axes])
        scales = np.ones(len(mean))
        mutated = [at for at, block in enumerate(blocks) if block.sort == MUTATION]
        for column, owner in enumerate(mutated, len(owners)):
            share = _borne_out(centred[:, column], centred[:, np.flatnonzero(owners != owner)])
            scales[column] = BURDEN_WEIGHT * share / (np.sqrt(covariance[column, column]) + 1e-6)
        return cls(axes, mean, scales, covariance)

    def place(self, blocks: Sequence[Block]) -> np.ndarray:
        """(samples, axes), each sample at length 1: what counts is how she differs, not how far."""
        values = _side_by_side(self.axes, blocks) - self.mean
        gaps = np.isnan(values)
        for lacks in np.unique(gaps[gaps.any(axis=1)], axis=0):
            rows = (gaps == lacks).all(axis=1)
            known = self.covariance[np.ix_(~lacks, ~lacks)] + _RIDGE * np.eye((~lacks).sum())
            slopes = np.linalg.solve(known, self.covariance[np.ix_(~lacks, lacks)])
            values[np.ix_(rows, lacks)] = values[np.ix_(rows, ~lacks)] @ slopes
        values *= self.scales
        return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-9)


def _side_by_side(axes: Sequence[Axes], blocks: Sequence[Block]) -> np.ndarray:
    """NaN where a sample lacks the layer."""
    parts = [(own.place(block), block) for own, block in zip(axes, blocks, strict=True)]
    parts += [(np.log1p(each.burden)[:, None], each) for each in blocks if each.sort == MUTATION]
    return np.hstack(
        [np.where(each.assayed[:, None], part, np.nan) for part, each in parts], dtype=float
    )


def _borne_out(column: np.ndarray, others: np.ndarray) -> float:
    """The adjusted multiple correlation. A burden that goes with nothing else may be depth."""
    basis = np.linalg.qr(others)[0]
    share, chance = (
        np.sum((column @ basis) ** 2) / (column @ column + 1e-9),
        basis.shape[1] / len(basis),
    )
    return float(np.sqrt(max(share - chance, 0) / (1 - chance))) if chance < 1 else 0.0
