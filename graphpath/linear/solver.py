"""Penalised linear fits of any objective, several at once, with folds as row weights."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from graphpath.data import Matrix
from graphpath.linear.products import product
from graphpath.training.array_loss import Loss

#: A fit's step grows by the first factor each time. If it overshoots, it retreats by the second,
#: beyond what would just have done.
_GROWTH, _RETREAT = 1.15, 2
_MOST_RETREATS = 30
#: One measurement changes a step's length at most this many times.
_FURTHEST = 20
_LEAST_REACH = 1e-4
_TINY = 1e-30
#: A solver keeps a sparse block by columns too, up to this many non-zeros.
_MOST_TRANSPOSED = 2**23

_libraries = cache(ThreadpoolController)  # looking for them takes longer than a small fit


def one_thread() -> AbstractContextManager:
    """Sums in one order, so that a fit is the same whatever the number of jobs."""
    return _libraries().limit(limits=1, user_api="blas")


@dataclass(frozen=True, eq=False)
class Regressors:
    """``hstack(blocks) @ basis``, centred, which is only ever multiplied and so never built.

    ``mean`` and ``variance`` are those of its columns. Without a ``basis`` it is the blocks.
    """

    blocks: tuple[Matrix, ...]
    basis: sparse.csc_array | None
    mean: np.ndarray
    variance: np.ndarray
    transposes: tuple[Matrix, ...] = ()

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        return cls((matrix,), None, *moments(matrix))

    def for_many_pulls(self) -> Self:
        """With ``transposes`` of the blocks, in the form that is quickest to multiply."""
        transposes = (
            each.T
            if isinstance(each, np.ndarray) or each.nnz > _MOST_TRANSPOSED
            else each.T.tocsr()
            for each in self.blocks
        )
        return replace(self, transposes=tuple(transposes))

    def times(self, weights: np.ndarray) -> np.ndarray:
        """From (fits, outputs, columns) to (fits, outputs, samples)."""
        flat = weights.reshape(np.prod(weights.shape[:-1]), weights.shape[-1])
        spread = flat.T if self.basis is None else self.basis @ flat.T
        total, start = -(flat @ self.mean), 0
        for block in self.blocks:
            total = total + product(block, spread[start : start + block.shape[1]])
            start += block.shape[1]
        return np.ascontiguousarray(total.T).reshape(*weights.shape[:-1], -1)

    def pull(self, gradient: np.ndarray) -> np.ndarray:
        """The transpose of `times`."""
        flat = gradient.reshape(-1, gradient.shape[-1])
        transposes = self.transposes or [block.T for block in self.blocks]
        sums = np.vstack([product(block, flat.T) for block in transposes])
        sums = sums if self.basis is None else product(self.basis.T, sums)
        centred = np.ascontiguousarray(sums.T) - flat.sum(axis=1, keepdims=True) * self.mean
        return centred.reshape(*gradient.shape[:-1], len(self.mean))


def moments(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance."""
    if isinstance(matrix, np.ndarray):
        squares = np.einsum("sc,sc->c", matrix, matrix) / len(matrix)
        mean = matrix.mean(axis=0)
    else:
        shares = np.full(matrix.shape[0], 1 / matrix.shape[0], matrix.dtype)
        squared = type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
        mean, squares = shares @ matrix, shares @ squared
    return mean, np.maximum(squares - mean**2, 0)


class Fits(NamedTuple):
    """``logits = intercept + regressors.times(weights)``. The first two axes are fit and output."""

    weights: np.ndarray
    intercept: np.ndarray
    logits: np.ndarray


def descend(
    regressors: Regressors,
    loss: Loss,
    rows: np.ndarray,
    l2: np.ndarray | float,
    l1: np.ndarray | float = 0.0,
    start: Fits | None = None,
    *,
    tolerance: float = 1e-4,
    steps: int = 100,
    progress: Callable[[float], None] | None = None,
) -> Fits:
    """Minimise the summed loss plus ``l1 |w| + l2 w² / 2`` by accelerated proximal gradients.

    Parameters
    ----------
    rows : (fits, samples)
        1 for the samples that each fit learns from. It gives logits for the others too.
    l2, l1
        Anything that broadcasts to (fits, outputs, columns).
    tolerance
        Stop when a step lowers the cost by less than this share of it.
    """
    regressors, kind = regressors.for_many_pulls(), regressors.mean.dtype
    l1, l2 = np.asarray(l1, kind), np.asarray(l2, kind)
    zeros, information, metric = _origin(regressors, loss, rows, l2)
    now = start or zeros
    stiffness = np.ones((len(rows), 1, 1), kind)
    ahead, run, last_cost = now, 0, np.inf
    for step in range(steps):
        value, slope = loss.summed(ahead.logits, rows)
        pull, shift = regressors.pull(slope), slope.sum(axis=2, keepdims=True)
        stiffness /= _GROWTH
        for _ in range(_MOST_RETREATS):
            curvature = metric * stiffness
            aim = curvature * ahead.weights - pull
            if l1.any():
                aim -= np.minimum(np.maximum(aim, -l1), l1)
            weights = aim / (curvature + l2)
            intercept = ahead.intercept - shift / (information * stiffness)
            trial = Fits(weights, intercept, intercept + regressors.times(weights))
            moved = weights - ahead.weights
            lifted = _dot(intercept - ahead.intercept, shift)
            allowed = (_dot(moved, curvature * moved) - lifted) / 2
            reached = loss.summed(trial.logits, rows)[0]
            bent = reached - value - _dot(moved, pull) - lifted
            overshot = ~(bent <= allowed + 100 * np.finfo(kind).eps * np.abs(value))
            if not overshot.any():
                break
            needed = np.fmin(bent / (allowed + _TINY), _FURTHEST)
            stiffness[overshot] *= _each(_RETREAT * needed, stiffness)[overshot]
        penalty = l2 / 2 * weights + np.copysign(l1, weights) if l1.any() else l2 / 2 * weights
        cost = (reached + _dot(weights, penalty)).sum()
        run = 0 if cost > last_cost else run + 1  # momentum that has gone too far starts again
        momentum = max(run - 1, 0) / (run + 2)
        ahead = Fits(*(new + momentum * (new - old) for new, old in zip(trial, now, strict=True)))
        now, gain, last_cost = trial, last_cost - cost, cost
        if run > 2 and gain <= tolerance * cost:
            break
        if progress:
            progress(step / steps)
    return now


def shrink(
    regressors: Regressors,
    loss: Loss,
    rows: np.ndarray,
    l2: np.ndarray | float,
    *,
    axes: int = 24,
    tolerance: float = 3e-4,
    steps: int = 100,
    progress: Callable[[float], None] | None = None,
) -> Fits:
    """As `descend` with no ``l1``, by conjugate gradients, which correlated genes slow far less.

    Logits are linear in the weights, so finding the length of a step needs no further product.
    Uncorrelated columns need no leading ``axes``.
    """
    regressors = regressors.for_many_pulls()
    now, information, metric = _origin(regressors, loss, rows, l2)
    l2, reach = np.asarray(l2, metric.dtype), np.ones((len(rows), 1, 1), metric.dtype)
    scaled = _preconditioner(regressors, rows.shape[1], loss.curvature, metric, axes)
    cost, slope = loss.summed(now.logits, rows)
    way, steepest, steepness, idle = now[:2], now[:2], np.inf, 0
    for step in range(steps):
        gradient = regressors.pull(slope) + l2 * now.weights, slope.sum(axis=2, keepdims=True)
        last, steepest = steepest, (-scaled(gradient[0]), -gradient[1] / information)
        before, steepness = steepness, -sum(map(_dot, gradient, steepest)) + _TINY
        # Polak and Ribière's share of the last direction.
        kept = _each(np.maximum(steepness + sum(map(_dot, gradient, last)), 0) / before, metric)
        way = tuple(new + kept * old for new, old in zip(steepest, way, strict=True))
        line = Fits(*way, way[1] + regressors.times(way[0]))
        # The secant of the cost's slope, between here and as far as the last step went.
        probed = loss.summed(now.logits + reach * line.logits, rows)[1]
        pulled, stiffness = (_dot(l2 * line.weights, each.weights) for each in (now, line))
        bend = _dot(probed - slope, line.logits) / reach.ravel() + stiffness
        length = -sum(map(_dot, gradient, way)) / np.maximum(bend, _TINY)
        length = np.clip(length, -_FURTHEST * reach.ravel(), _FURTHEST * reach.ravel())
        for _ in range(_MOST_RETREATS):
            value, slope = loss.summed(now.logits + _each(length, metric) * line.logits, rows)
            gain = cost - value - length * (pulled + length * stiffness / 2)
            overshot = ~(gain >= -100 * np.finfo(metric.dtype).eps * np.abs(cost))
            if not overshot.any():
                break
            length[overshot] /= _RETREAT
        now = Fits(*(at + _each(length, metric) * by for at, by in zip(now, line, strict=True)))
        cost, reach = value, np.maximum(np.abs(_each(length, metric)), _LEAST_REACH)
        idle = idle + 1 if gain.sum() <= tolerance * cost.sum() else 0
        if idle == 2:
            break
        if progress:
            progress(step / steps)
    return now


def _preconditioner(
    regressors: Regressors, samples: int, curvature: float, metric: np.ndarray, count: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Divides by the cost's curvature: along the data's leading axes, and then column by column.

    Without those axes, the steps that a fit needs would grow with the number of samples.
    """
    if not count or not metric.size:
        return lambda gradient: gradient / metric
    usual = metric.reshape(-1, metric.shape[-1]).mean(axis=0)
    mixes = np.random.default_rng(0).standard_normal((count, 1, samples), metric.dtype)
    scores = regressors.times(regressors.pull(mixes) / usual)[:, 0]
    scores = np.linalg.qr(scores.T)[0].T * curvature**0.5
    axes = regressors.pull(scores[:, None])[:, 0]
    rest = np.maximum(metric - np.einsum("ac,ac->c", axes, axes), 0.01 * metric)
    # Woodbury's identity.
    inner = np.eye(len(axes)) + (axes / rest) @ axes.T
    inverse = np.linalg.inv(inner).astype(metric.dtype)
    return lambda gradient: (gradient - (gradient / rest) @ axes.T @ inverse @ axes) / rest


def _origin(
    regressors: Regressors, loss: Loss, rows: np.ndarray, l2: np.ndarray | float
) -> tuple[Fits, float, np.ndarray]:
    """Fits of zeros, the loss's curvature along an intercept, and the cost's along each column.

    Steps are measured against each column's own curvature, so that rare calls keep pace.
    """
    kind, sizes = regressors.mean.dtype, (len(regressors.mean), 1, rows.shape[1])
    zeros = Fits(*(np.zeros((len(rows), loss.outputs, size), kind) for size in sizes))
    information = rows.shape[1] * loss.curvature
    return zeros, information, regressors.variance * information + np.asarray(l2, kind) + 1e-6


def _each(numbers: np.ndarray, like: np.ndarray) -> np.ndarray:
    """One number for each fit, shaped to multiply its weights."""
    return numbers.astype(like.dtype)[:, None, None]


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each fit."""
    return (left.reshape(len(left), 1, -1) @ right.reshape(len(right), -1, 1)).ravel().astype(float)
