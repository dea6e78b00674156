"""An L1 path for any objective: warm starts, and L-BFGS-B on a working set of columns."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from graphpath.data import Matrix, as_dense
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


def l1_path(design: Matrix, loss: Loss, free: int) -> Iterator[tuple[float, np.ndarray]]:
    """Each penalty with its (columns, outputs) weights. The last ``free`` columns are exempt."""
    weights = np.zeros((design.shape[1], loss.objective.outputs))
    penalised = np.arange(len(weights)) < len(weights) - free

    def refit(entrants: np.ndarray, penalty: float) -> np.ndarray:
        """Solve on the working set, and return how hard the loss pulls on each other column."""
        working = np.union1d(np.flatnonzero(weights.any(axis=1) | ~penalised), entrants)
        columns = design[:, working]
        columns = as_dense(columns)
        weights[working] = _solve(columns, loss, weights[working], penalty * penalised[working])
        pull = np.abs(design.T @ loss.with_gradient(columns @ weights[working])[1]).max(axis=1)
        pull[working] = 0
        return pull

    pull = refit(np.zeros(0, int), 0.0)
    for penalty in pull.max() * _PATH:
        for _ in range(_MOST_ROUNDS):
            pressing = np.flatnonzero(pull > penalty)
            pull = refit(pressing[np.argsort(-pull[pressing], kind="stable")[:_ENTRANTS]], penalty)
            if pull.max() <= penalty * (1 + _TOLERANCE):
                break
        yield float(penalty), weights.copy()


def _solve(columns: np.ndarray, loss: Loss, start: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Each weight is a difference of two non-negative parts, which makes the penalty smooth."""
    # The solver works on centred columns of like spread, on which it needs far fewer steps.
    centre = np.append(columns[:, :-1].mean(axis=0), 0)
    spread = columns.std(axis=0)
    spread[spread < 1e-6] = 1
    standard = (columns - centre) / spread
    cost = (penalty / spread)[:, None]

    def cost_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        up, down = flat.reshape(2, *start.shape)
        value, gradient = loss.with_gradient(standard @ (up - down))
        gradient = standard.T @ gradient + _RIDGE * (up - down)
        value += np.sum(cost * (up + down) + _RIDGE / 2 * (up - down) ** 2)
        return value, np.concatenate([cost + gradient, cost - gradient], axis=None)

    scaled = start * spread[:, None]
    scaled[-1] += centre @ start
    parts = optimize.minimize(
        cost_and_gradient,
        np.maximum([scaled, -scaled], 0).ravel(),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, np.inf),
        options={"gtol": max(_TOLERANCE * penalty.max(), 1e-6), "maxiter": 500},
    ).x.reshape(2, *start.shape)
    weights = (parts[0] - parts[1]) / spread[:, None]
    weights[-1] -= centre @ weights
    return weights


def with_intercept(matrix: Matrix) -> Matrix:
    ones = np.ones((matrix.shape[0], 1))
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix, ones])
    return sparse.hstack([matrix.tocsc(), sparse.csc_array(ones)], format="csc")
