"""A sparse linear model whose penalty is chosen on the validation part."""

import numpy as np
from threadpoolctl import threadpool_limits

from graphpath.data import Matrix
from graphpath.plugin import Training
from graphpath.training import Loss, l1_path, with_intercept
from graphpath_plugins.models.baselines.tabular import Part, Table, TabularModel

_PATIENCE = 3


class LinearModel(TabularModel):
    saved_as = "lasso"

    def logits(self, matrix: Matrix) -> np.ndarray:
        return with_intercept(matrix) @ self.arrays["weights"]


load = LinearModel.load


def fit(training: Training, part: Part = "all") -> LinearModel:
    """The point of the path with the least validation loss. Covariates are not penalised."""
    table, matrix = Table.fit(training.train, part)
    design, held_out = with_intercept(matrix), with_intercept(table(training.validation.cohort))
    objective = table.objective
    validation_loss = Loss(objective, training.validation.outcome)
    free = len(table.features.covariates) + 1
    models, losses = [], []
    # The products are too small to share out, and one thread makes the path exactly repeatable.
    with threadpool_limits(1):
        for _, weights in l1_path(design, Loss(objective, training.train.outcome), free):
            models.append(LinearModel(table, {"weights": weights}))
            losses.append(validation_loss(held_out @ weights))
            if len(losses) - np.argmin(losses) > _PATIENCE:
                break
    return models[np.argmin(losses)]
