"""A sparse linear model whose penalty is chosen on the validation part."""

from collections.abc import Iterator

import numpy as np

from graphpath.data import Dataset
from graphpath.linear import AdditiveModel, l1_path, one_thread
from graphpath.plugin import Saved, Training
from graphpath.training import Loss
from graphpath_plugins.models.baselines.tabular import Part, Table, TabularModel

_PATIENCE = 3
#: A penalty, and its weights for a table's columns and then the intercept.
Step = tuple[float, np.ndarray]


def fit(training: Training, part: Part = "all") -> AdditiveModel:
    """The point of the path with the least validation loss. Covariates are not penalised."""
    dataset = training.train
    with one_thread():
        table, path = _path(dataset, part)
        chosen, weights = _best(table, path, training.validation)
        if training.final:
            table, path = _path(dataset := training.everything, part)
            for penalty, weights in path:  # noqa: B007
                if penalty < chosen * 1.15:  # the nearest step
                    break
    inputs = table.features.transform(dataset.cohort)
    slopes = table.of_inputs(weights[:-1])
    return AdditiveModel.of(table.features, table.objective, slopes, weights[-1], inputs)


def load(saved: Saved) -> AdditiveModel:
    if AdditiveModel.is_in(saved):
        return AdditiveModel.load(saved)
    # Format 2 kept the weights of a table's columns, and nothing of the training samples.
    stored = TabularModel.load(saved)
    table, weights = stored.table, stored.arrays["weights"]
    slopes, features = table.of_inputs(weights[:-1]), table.features
    means, shares = np.zeros(len(slopes)), np.zeros(len(features.genes))
    return AdditiveModel(features, table.objective, slopes, weights[-1], means, shares)


def _path(dataset: Dataset, part: Part) -> tuple[Table, Iterator[Step]]:
    table, matrix = Table.fit(dataset, part)
    loss = Loss(table.objective, dataset.outcome)
    return table, l1_path(matrix, loss, free=len(table.features.covariates))


def _best(table: Table, path: Iterator[Step], validation: Dataset) -> Step:
    held_out, loss = table(validation.cohort), Loss(table.objective, validation.outcome)
    steps, losses = [], []
    for penalty, weights in path:
        steps.append((penalty, weights))
        losses.append(loss(held_out @ weights[:-1].astype(float) + weights[-1]))
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return steps[np.argmin(losses)]
