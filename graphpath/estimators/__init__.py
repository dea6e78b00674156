"""GraphPath as scikit-learn estimators."""

from graphpath.estimators.outcomes import GraphPathClassifier, GraphPathRegressor, GraphPathSurvival

__all__ = ["GraphPathClassifier", "GraphPathRegressor", "GraphPathSurvival"]
