"""The usual way to a signature: the lasso, at the least penalty that keeps 20 genes.

It gets the inputs that ``signature`` scores with, and is harmonised in the same way.
"""

import numpy as np

from graphpath.data import as_dense
from graphpath.data.narrowing import narrowed
from graphpath.features import Features
from graphpath.linear import AdditiveModel, l1_path
from graphpath.linear.solver import Regressors, fista
from graphpath.model.signature import Signature
from graphpath.plugin import Model, hookimpl
from graphpath.training import Loss, Objective

GENES = 20


def fit(training):
    dataset = training.everything
    features, objective = Features.plain(dataset.cohort), Objective.balanced(dataset.outcome)
    matrix, loss = features.transform(dataset.cohort).matrix(), Loss(objective, dataset.outcome)
    entered = np.zeros(matrix.shape[1], bool)
    for low, weights in l1_path(matrix, loss):  # noqa: B007
        entered |= weights[:-1].any(axis=1)
        if weights[:-1].any(axis=1).sum() > GENES:
            break
    # The path's steps are coarse, so the last is halved until the count is right.
    regressors = Regressors.of(as_dense(matrix[:, entered]).astype(float))
    high, rows = 2 * low, np.ones((1, len(dataset)))
    for _ in range(12):
        middle = (low + high) / 2
        tried = fista(regressors, loss, rows, 1e-4, middle * loss.total, tolerance=1e-7)
        if tried.weights[0].any(axis=0).sum() > GENES:
            low = middle
        else:
            high, best = middle, tried
    slopes = best.weights[0].T
    chosen = features.genes[entered].assign(row=range(len(slopes)))[slopes.any(axis=1)]
    cohort = narrowed(dataset.cohort, chosen.groupby("layer")["gene"].agg(list).to_dict())
    own = Features.plain(cohort)
    intercept = best.intercept[0, :, 0] - regressors.mean @ slopes
    slopes = slopes[own.genes.merge(chosen)["row"]]
    additive = AdditiveModel.of(own, objective, slopes, intercept, own.transform(cohort))
    return Signature(additive, training.network)


@hookimpl
def register_models(register):
    register(Model("short-lasso", "The lasso with 20 genes", fit, load=Signature.load))
