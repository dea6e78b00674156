"""A sparse linear model whose penalty is chosen on the validation part."""

from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from graphpath.data import Cohort
from graphpath.plugin import Training
from graphpath.training import Loss, Objective, l1_path, with_intercept
from graphpath_plugins.models.baselines.features import AlterationCounts, DistinctGenes

_PATIENCE = 3


@dataclass(frozen=True)
class LinearModel:
    features: DistinctGenes | AlterationCounts
    objective: Objective
    weights: np.ndarray
    penalty: float

    def predict(self, cohort: Cohort) -> np.ndarray:
        logits = with_intercept(self.features(cohort)) @ self.weights
        return self.objective.scores(torch.from_numpy(logits))


def fit_path(training: Training, features: DistinctGenes | AlterationCounts) -> LinearModel:
    """The point of the path with the least validation loss. Covariates are not penalised."""
    objective = Objective.balanced(training.train.outcome)
    design = with_intercept(features(training.train.cohort))
    held_out = with_intercept(features(training.validation.cohort))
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
