"""Penalised linear fits of any objective, several at once, with folds as row weights."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from graphpath.data import Matrix
from graphpath.data.matrices import column_sums
from graphpath.linear.products import product
from graphpath.training.array_loss import Loss
from graphpath.training.contract import unreported

#: A step is tried this much longer each time, and shortened by the second factor if it fails.
_GROWTH, _BACKTRACK = 1.15, 2
_MOST_BACKTRACKS = 30
#: One estimate of the curvature changes a step's length at most this many times.
_LARGEST_CHANGE = 20
_TINY = 1e-30
#: A solver keeps a sparse block by columns too, up to this many non-zeros.
_MOST_TRANSPOSED = 2**23

_libraries = cache(ThreadpoolController)  # looking for them takes longer than a small fit


class ConvergenceWarning(RuntimeWarning):
    """A solver reached its cap on steps."""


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

    def with_transposes(self) -> Self:
        """With ``transposes`` of the blocks, in the form that is quickest to multiply."""
        transposes = (
            each.T
            if isinstance(each, np.ndarray) or each.nnz > _MOST_TRANSPOSED
            else each.T.tocsr()
            for each in self.blocks
        )
        return replace(self, transposes=tuple(transposes))

    def matvec(self, weights: np.ndarray) -> np.ndarray:
        """From (fits, outputs, columns) to (fits, outputs, samples)."""
        flat = weights.reshape(np.prod(weights.shape[:-1]), weights.shape[-1])
        spread = flat.T if self.basis is None else self.basis @ flat.T
        total, start = -(flat @ self.mean), 0
        for block in self.blocks:
            total = total + product(block, spread[start : start + block.shape[1]])
            start += block.shape[1]
        return np.ascontiguousarray(total.T).reshape(*weights.shape[:-1], -1)

    def rmatvec(self, gradient: np.ndarray) -> np.ndarray:
        """The transpose of `matvec`."""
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
        mean = shares @ matrix
        squares = (column_sums(matrix, np.square) / matrix.shape[0]).astype(matrix.dtype)
    return mean, np.maximum(squares - mean**2, 0)


class Fits(NamedTuple):
    """``logits = intercept + regressors.matvec(weights)``. Axes start with fit and output."""

    weights: np.ndarray
    intercept: np.ndarray
    logits: np.ndarray


def fista(
    regressors: Regressors,
    loss: Loss,
    rows: np.ndarray,
    l2: np.ndarray | float,
    l1: np.ndarray | float = 0.0,
    start: Fits | None = None,
    *,
    tolerance: float = 1e-4,
    max_steps: int = 1000,
    progress: Callable[[float], None] = unreported,
) -> Fits:
    """Minimise the summed loss plus ``l1 |w| + l2 w² / 2``.

    This is FISTA with backtracking (Beck and Teboulle 2009), scaled by each column's curvature.
    Its momentum restarts when the objective rises (O'Donoghue and Candès 2015).

    Parameters
    ----------
    rows : (fits, samples)
        1 for the samples that each fit learns from. It gives logits for the others too.
    l2, l1
        Anything that broadcasts to (fits, outputs, columns).
    tolerance
        Stop when a step lowers the objective by less than this share of it.
    """
    regressors, dtype = regressors.with_transposes(), regressors.mean.dtype
    l1, l2 = np.asarray(l1, dtype), np.asarray(l2, dtype)
    zeros, intercept_curvature, diagonal = _origin(regressors, loss, rows, l2)
    current = extrapolated = start or zeros
    lipschitz = np.ones((len(rows), 1, 1), dtype)
    since_restart, last_objective = 0, np.inf
    for step in range(max_steps):
        value, grad_logits = loss.summed(extrapolated.logits, rows)
        grad = regressors.rmatvec(grad_logits)
        grad_intercept = grad_logits.sum(axis=2, keepdims=True)
        lipschitz /= _GROWTH
        for _ in range(_MOST_BACKTRACKS):
            curvature = diagonal * lipschitz
            weights = curvature * extrapolated.weights - grad
            if l1.any():  # soft thresholding
                weights -= np.minimum(np.maximum(weights, -l1), l1)
            weights /= curvature + l2
            intercept = extrapolated.intercept - grad_intercept / (intercept_curvature * lipschitz)
            trial = Fits(weights, intercept, intercept + regressors.matvec(weights))
            # The step stands if the loss curves no more than the quadratic bound allows.
            change = weights - extrapolated.weights
            of_intercept = _dot(intercept - extrapolated.intercept, grad_intercept)
            bound = (_dot(change, curvature * change) - of_intercept) / 2
            new_value = loss.summed(trial.logits, rows)[0]
            curved = new_value - value - _dot(change, grad) - of_intercept
            failed = ~(curved <= bound + _rounding(value, dtype))
            if not failed.any():
                break
            excess = np.fmin(curved / (bound + _TINY), _LARGEST_CHANGE)
            lipschitz[failed] *= _each(_BACKTRACK * excess, lipschitz)[failed]
        penalty = l2 / 2 * weights + np.copysign(l1, weights) if l1.any() else l2 / 2 * weights
        objective = (new_value + _dot(weights, penalty)).sum()
        since_restart = 0 if objective > last_objective else since_restart + 1
        momentum = max(since_restart - 1, 0) / (since_restart + 2)
        pairs = zip(trial, current, strict=True)
        extrapolated = Fits(*(new + momentum * (new - old) for new, old in pairs))
        current, decrease, last_objective = trial, last_objective - objective, objective
        if since_restart > 2 and decrease <= tolerance * objective:
            return current
        progress(_share_done(step))
    _warn_of_cap(max_steps)
    return current


def conjugate_gradient(
    regressors: Regressors,
    loss: Loss,
    rows: np.ndarray,
    l2: np.ndarray | float,
    *,
    axes: int = 24,
    tolerance: float = 3e-4,
    max_steps: int = 1000,
    progress: Callable[[float], None] = unreported,
) -> Fits:
    """As `fista` with no ``l1``, by Polak and Ribière's method, which correlated genes slow less.

    Logits are linear in the weights, so the line search needs no further product. Uncorrelated
    columns need no leading ``axes`` in the preconditioner.
    """
    regressors = regressors.with_transposes()
    current, intercept_curvature, diagonal = _origin(regressors, loss, rows, l2)
    l2, probe = np.asarray(l2, diagonal.dtype), np.ones((len(rows), 1, 1), diagonal.dtype)
    precondition = _preconditioner(regressors, rows.shape[1], loss.curvature, diagonal, axes)
    value, grad_logits = loss.summed(current.logits, rows)
    direction, descent, grad_norm, small_steps = current[:2], current[:2], np.inf, 0
    for step in range(max_steps):
        grad = (
            regressors.rmatvec(grad_logits) + l2 * current.weights,
            grad_logits.sum(axis=2, keepdims=True),
        )
        last_descent, descent = descent, (-precondition(grad[0]), -grad[1] / intercept_curvature)
        last_norm, grad_norm = grad_norm, -sum(map(_dot, grad, descent)) + _TINY
        beta = np.maximum(grad_norm + sum(map(_dot, grad, last_descent)), 0) / last_norm
        pairs = zip(descent, direction, strict=True)
        direction = tuple(new + _each(beta, diagonal) * old for new, old in pairs)
        line = Fits(*direction, direction[1] + regressors.matvec(direction[0]))
        # A secant step, from the gradient here and as far along the line as the last step went.
        probed = loss.summed(current.logits + probe * line.logits, rows)[1]
        l2_slope, l2_curvature = (_dot(l2 * line.weights, each.weights) for each in (current, line))
        curvature = _dot(probed - grad_logits, line.logits) / probe.ravel() + l2_curvature
        length = -sum(map(_dot, grad, direction)) / np.maximum(curvature, _TINY)
        length = np.clip(length, -_LARGEST_CHANGE * probe.ravel(), _LARGEST_CHANGE * probe.ravel())
        for _ in range(_MOST_BACKTRACKS):
            logits = current.logits + _each(length, diagonal) * line.logits
            new_value, grad_logits = loss.summed(logits, rows)
            decrease = value - new_value - length * (l2_slope + length * l2_curvature / 2)
            failed = ~(decrease >= -_rounding(value, diagonal.dtype))
            if not failed.any():
                break
            length[failed] /= _BACKTRACK
        lengths = _each(length, diagonal)
        current = Fits(*(at + lengths * by for at, by in zip(current, line, strict=True)))
        value, probe = new_value, np.maximum(np.abs(lengths), 1e-4)
        small_steps = small_steps + 1 if decrease.sum() <= tolerance * value.sum() else 0
        if small_steps == 2:
            return current
        progress(_share_done(step))
    _warn_of_cap(max_steps)
    return current


def _share_done(step: int) -> float:
    """A guess, since most fits take some tens of steps."""
    return step / (step + 20)


def _warn_of_cap(steps: int) -> None:
    text = f"A linear fit stopped after {steps} steps without converging. Its weights are rough."
    warnings.warn(text, ConvergenceWarning, stacklevel=3)


def _rounding(value: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return 100 * np.finfo(dtype).eps * np.abs(value)


def _preconditioner(
    regressors: Regressors, samples: int, curvature: float, diagonal: np.ndarray, count: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Divides by the curvature: along the data's leading axes, and then column by column.

    Without those axes, the steps that a fit needs would grow with the number of samples.
    """
    if not count or not diagonal.size:
        return lambda gradient: gradient / diagonal
    usual = diagonal.reshape(-1, diagonal.shape[-1]).mean(axis=0)
    mixes = np.random.default_rng(0).standard_normal((count, 1, samples), diagonal.dtype)
    scores = regressors.matvec(regressors.rmatvec(mixes) / usual)[:, 0]
    scores = np.linalg.qr(scores.T)[0].T * curvature**0.5
    axes = regressors.rmatvec(scores[:, None])[:, 0]
    rest = np.maximum(diagonal - np.einsum("ac,ac->c", axes, axes), 0.01 * diagonal)
    # Woodbury's identity.
    inner = np.eye(len(axes)) + (axes / rest) @ axes.T
    inverse = np.linalg.inv(inner).astype(diagonal.dtype)
    return lambda gradient: (gradient - (gradient / rest) @ axes.T @ inverse @ axes) / rest


def _origin(
    regressors: Regressors, loss: Loss, rows: np.ndarray, l2: np.ndarray | float
) -> tuple[Fits, float, np.ndarray]:
    """Fits of zeros, and the objective's curvature along an intercept and along each column.

    Steps are measured against each column's own curvature, so that rare calls keep pace.
    """
    dtype, sizes = regressors.mean.dtype, (len(regressors.mean), 1, rows.shape[1])
    zeros = Fits(*(np.zeros((len(rows), loss.outputs, size), dtype) for size in sizes))
    information = rows.shape[1] * loss.curvature
    return zeros, information, regressors.variance * information + np.asarray(l2, dtype) + 1e-6


def _each(numbers: np.ndarray, like: np.ndarray) -> np.ndarray:
    """One number for each fit, shaped to multiply its weights."""
    return numbers.astype(like.dtype)[:, None, None]


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each fit."""
    return (left.reshape(len(left), 1, -1) @ right.reshape(len(right), -1, 1)).ravel().astype(float)
