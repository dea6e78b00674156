"""An L1 path for any objective: warm starts, on a working set of columns."""

from collections.abc import Iterator

import numpy as np

from graphpath.data import Matrix, as_dense
from graphpath.linear.solver import Fits, Regressors, fista
from graphpath.training.array_loss import Loss

#: Penalties, as shares of the least one that leaves every gene out.
_PATH = 0.75 ** np.arange(1, 25)
_ENTRANTS = 100
#: Near the tolerance, two sets of columns can displace each other for thousands of rounds.
_MOST_ROUNDS = 20
#: How far a gradient may pass the penalty, as a share of it, at a solution.
_TOLERANCE = 0.02
#: Keeps the fit finite when the unpenalised covariates alone separate the classes.
_RIDGE = 1e-5
#: Above this share of non-zeros, the working set is quicker dense.
_DENSE_ABOVE = 0.1


def l1_path(matrix: Matrix, loss: Loss, free: int = 0) -> Iterator[tuple[float, np.ndarray]]:
    """Each penalty on the mean loss, with its (columns + 1, outputs) weights.

    The last ``free`` columns are exempt, and the last row of weights is the intercept.
    """
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.tocsc()
    whole, (samples, columns) = Regressors.of(matrix), matrix.shape
    rows, penalised = np.ones((1, samples), matrix.dtype), np.arange(columns) < columns - free
    weights = np.zeros((1, loss.outputs, columns), matrix.dtype)
    fits = Fits(*(np.zeros((1, loss.outputs, size), matrix.dtype) for size in (0, 1, samples)))

    def refit(entrants: np.ndarray, penalty: float) -> np.ndarray:
        """Solve on the working set, and return the size of the gradient of each other column."""
        nonlocal fits
        working = np.union1d(np.flatnonzero(weights[0].any(axis=0) | ~penalised), entrants)
        part = matrix[:, working]
        part = as_dense(part) if part.size >= _DENSE_ABOVE * np.prod(part.shape) else part
        regressors = Regressors((part,), None, whole.mean[working], whole.variance[working])
        l2, l1 = _RIDGE * regressors.variance, penalty * penalised[working]
        start = fits._replace(weights=weights[..., working])
        fits = fista(
            regressors,
            loss,
            rows,
            l2 * loss.total,
            l1 * loss.total,
            start,
            tolerance=2e-6,
        )
        weights[..., working] = fits.weights
        grad = np.abs(whole.rmatvec(loss.summed(fits.logits, rows)[1])[0]).max(axis=0) / loss.total
        grad[working] = 0
        return grad

    grad = refit(np.zeros(0, int), 0.0)
    for penalty in grad.max(initial=0) * _PATH:
        for _ in range(_MOST_ROUNDS):
            violating = np.flatnonzero(grad > penalty)
            grad = refit(
                violating[np.argsort(-grad[violating], kind="stable")[:_ENTRANTS]], penalty
            )
            if grad.max(initial=0) <= penalty * (1 + _TOLERANCE):
                break
        intercept = fits.intercept[0, :, 0] - weights[0] @ whole.mean
        yield float(penalty), np.vstack([weights[0].T, intercept])
