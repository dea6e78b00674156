"""How strongly each candidate input is let in, from sparse fits to parts of the training set."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from graphpath.data import Dataset
from graphpath.data.cohort import Matrix
from graphpath.data.splitting import split_rows
from graphpath.training import Loss, Objective, l1_path, with_intercept

_FOLDS = 5
_PATIENCE = 2


class Strengths(NamedTuple):
    """The mean absolute (columns, outputs) weight over the folds, and the L1 penalty behind it."""

    weights: np.ndarray
    penalty: float


@threadpool_limits.wrap(limits=1)  # the products are small, and one thread is exactly repeatable
def sparse_strengths(
    matrix: Matrix,
    covariates: np.ndarray,
    train: Dataset,
    objective: Objective,
    rng: np.random.Generator,
) -> Strengths:
    """Leave out each fold in turn, and take the penalty with the least loss on those left out."""
    stack = np.hstack if isinstance(matrix, np.ndarray) else sparse.hstack
    design = with_intercept(stack([matrix, covariates]))
    count = min(_FOLDS, len(np.unique(train.groups)))
    rows = np.arange(len(train))
    folds = split_rows(train.outcome, train.groups, [1] * count, rng) if count > 2 else [rows]
    paths, checks = [], []
    for fold in folds:
        rest = np.setdiff1d(rows, fold) if len(folds) > 1 else rows
        loss = Loss(objective, train.outcome.take(rest))
        paths.append(l1_path(design[rest], loss, covariates.shape[1] + 1))
        checks.append((fold, Loss(objective, train.outcome.take(fold))))

    found, losses = [], []
    for step in zip(*paths, strict=True):
        penalties, weights = zip(*step, strict=True)
        strength = np.abs(weights).mean(axis=0)[: matrix.shape[1]]
        found.append(Strengths(strength, float(np.mean(penalties))))
        losses.append(
            sum(loss((design @ w)[fold]) for w, (fold, loss) in zip(weights, checks, strict=True))
        )
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return found[np.argmin(losses)]
