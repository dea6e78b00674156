"""A dense linear model, tuned by marginal likelihood and cross-validation."""

from graphpath.features import Features
from graphpath.linear import AdditiveModel, fit_additive
from graphpath.plugin import Training
from graphpath_plugins.models.baselines import lasso

load = lasso.load


def fit(training: Training) -> AdditiveModel:
    """Its folds do the validation part's job, so it learns from that part too."""
    dataset = training.everything
    return fit_additive(Features.fit(dataset.cohort), dataset, None, training.seed).model
