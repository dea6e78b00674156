"""A dense linear model, tuned by marginal likelihood and cross-validation."""

import numpy as np
from scipy import sparse

from graphpath.features import Features
from graphpath.linear import Candidates, blend_ridges, one_thread
from graphpath.plugin import Training
from graphpath.training import Objective
from graphpath_plugins.models.baselines.lasso import LinearModel
from graphpath_plugins.models.baselines.tabular import Table

load = LinearModel.load


def fit(training: Training) -> LinearModel:
    """Its folds do the validation part's job, so it learns from that part too."""
    dataset = training.everything
    features, objective = Features.fit(dataset.cohort), Objective.balanced(dataset.outcome)
    inputs = features.transform(dataset.cohort, training=True)
    with one_thread():
        candidates = Candidates.of(features, inputs, members=None)
        blend = blend_ridges(candidates, dataset, objective, training.seed)
    weights = blend.weights.mean(axis=0)
    intercept = blend.intercept - weights @ candidates.regressors.mean
    every_call = sparse.eye_array(inputs.calls.shape[1], dtype=np.float32, format="csr")
    table = Table(features, objective, "all", every_call)
    return LinearModel(table, {"weights": np.vstack([candidates.basis @ weights.T, intercept])})
