"""An L1 path for any objective: warm starts, and L-BFGS-B on a working set of columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

from graphpath.data import Cohort
from graphpath.data.cohort import Matrix
from graphpath.plugin import Training
from graphpath.training import Objective
from graphpath_plugins.models.baselines.features import AlterationCounts, DistinctGenes
from graphpath_plugins.models.baselines.loss import Loss, fit_objective

#: Penalties, as shares of the least one that leaves every gene out.
_PATH = 0.75 ** np.arange(1, 25)
_PATIENCE = 3
_ENTRANTS = 100
#: How far a gradient may pass the penalty, as a share of it, at a solution.
_TOLERANCE = 0.02
#: Keeps the fit finite when the unpenalised covariates alone separate the classes.
_RIDGE = 1e-5


@dataclass(frozen=True)
class LinearModel:
    features: DistinctGenes | AlterationCounts
    objective: Objective
    weights: np.ndarray
    penalty: float

    def predict(self, cohort: Cohort) -> np.ndarray:
        logits = _with_intercept(self.features(cohort)) @ self.weights
        return self.objective.scores(torch.from_numpy(logits))


def fit_path(training: Training, features: DistinctGenes | AlterationCounts) -> LinearModel:
    """The point of the path with the least validation loss. Covariates are not penalised."""
    objective = fit_objective(training.train.outcome)
    design = _with_intercept(features(training.train.cohort))
    held_out = _with_intercept(features(training.validation.cohort))
    validation_loss = Loss(objective, training.validation.outcome)
    free = len(features.encoding.covariates) + 1
    models, losses = [], []
    # The products are too small to share out, and one thread makes the path exactly repeatable.
    with threadpool_limits(1):
        for penalty, weights in l1_path(design, Loss(objective, training.train.outcome), free):
            models.append(LinearModel(features, objective, weights, penalty))
            losses.append(validation_loss(held_out @ weights))
            if len(losses) - np.argmin(losses) > _PATIENCE:
                break
    return models[np.argmin(losses)]


def l1_path(design: Matrix, loss: Loss, free: int) -> Iterator[tuple[float, np.ndarray]]:
    """Each penalty with its (columns, outputs) weights. The last ``free`` columns are exempt."""
    weights = np.zeros((design.shape[1], loss.objective.outputs))
    penalised = np.arange(len(weights)) < len(weights) - free

    def refit(entrants: np.ndarray, penalty: float) -> np.ndarray:
        """Solve on the working set, and return how hard the loss pulls on each other column."""
        working = np.union1d(np.flatnonzero(weights.any(axis=1) | ~penalised), entrants)
        columns = design[:, working]
        columns = columns if isinstance(columns, np.ndarray) else columns.toarray()
        weights[working] = _solve(columns, loss, weights[working], penalty * penalised[working])
        pull = np.abs(design.T @ loss.with_gradient(columns @ weights[working])[1]).max(axis=1)
        pull[working] = 0
        return pull

    pull = refit(np.zeros(0, int), 0.0)
    for penalty in pull.max() * _PATH:
        for _ in range(len(weights)):
            strongest = np.argsort(-pull, kind="stable")[:_ENTRANTS]
            pull = refit(strongest[pull[strongest] > penalty], penalty)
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


def _with_intercept(matrix: Matrix) -> Matrix:
    ones = np.ones((matrix.shape[0], 1))
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix, ones])
    return sparse.hstack([matrix.tocsc(), sparse.csc_array(ones)], format="csc")
