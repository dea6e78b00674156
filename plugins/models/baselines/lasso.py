"""A sparse linear model whose penalty is chosen on the validation part."""

from collections.abc import Iterator

import numpy as np

from graphpath.data import Dataset, Matrix
from graphpath.linear import l1_path, one_thread
from graphpath.plugin import Training
from graphpath.training import Loss
from graphpath_plugins.models.baselines.tabular import Part, Table, TabularModel

_PATIENCE = 3


class LinearModel(TabularModel):
    """The last row of ``arrays["weights"]`` is the intercept."""

    saved_as = "lasso"

    def logits(self, matrix: Matrix) -> np.ndarray:
        return matrix @ self.arrays["weights"][:-1].astype(float) + self.arrays["weights"][-1]


load = LinearModel.load


def fit(training: Training, part: Part = "all") -> LinearModel:
    """The point of the path with the least validation loss. Covariates are not penalised."""
    with one_thread():
        chosen, model = _best(_path(training.train, part), training.validation)
        if training.final:
            for penalty, model in _path(training.everything, part):  # noqa: B007
                if penalty < chosen * 1.15:  # the nearest step
                    break
    return model


def _path(dataset: Dataset, part: Part) -> Iterator[tuple[float, LinearModel]]:
    table, matrix = Table.fit(dataset, part)
    loss = Loss(table.objective, dataset.outcome)
    for penalty, weights in l1_path(matrix, loss, free=len(table.features.covariates)):
        yield penalty, LinearModel(table, {"weights": weights})


def _best(
    path: Iterator[tuple[float, LinearModel]], validation: Dataset
) -> tuple[float, LinearModel]:
    steps = [next(path)]
    table = steps[0][1].table
    held_out, loss = table(validation.cohort), Loss(table.objective, validation.outcome)
    losses = [loss(steps[0][1].logits(held_out))]
    while len(losses) - np.argmin(losses) <= _PATIENCE and (step := next(path, None)):
        steps.append(step)
        losses.append(loss(step[1].logits(held_out)))
    return steps[np.argmin(losses)]
