"""Any scikit-learn estimator as a model plugin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from graphpath.data import Cohort, Outcome, Task
from graphpath.features import Features, Inputs
from graphpath.plugin.specs import Model
from graphpath.training import Training

Grid = Mapping[str, Sequence[Any]]


def scikit_model(
    name: str,
    summary: str,
    *,
    classifier: Any = None,
    regressor: Any = None,
    grid: Grid | None = None,
) -> Model:
    """A model that fits an estimator to the inputs that every model gets.

    Parameters
    ----------
    classifier, regressor
        An estimator or pipeline, or a function that returns one, which keeps its imports out of
        start-up. ``random_state`` and ``n_jobs`` are set from the run's seed and threads.
    grid
        Settings to try, as for ``GridSearchCV``. The fit whose scores have the least squared error
        on the validation part is kept.
    """
    by_task: dict[Task, Any] = {
        "binary": classifier,
        "multiclass": classifier,
        "regression": regressor,
    }
    estimators = {task: given for task, given in by_task.items() if given is not None}
    if not estimators:
        raise TypeError(f"The model {name!r} needs a classifier, a regressor or both.")
    return Model(name, summary, partial(_fit, estimators, grid or {}), tasks=tuple(estimators))


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Any
    features: Features
    task: Task

    def predict(self, cohort: Cohort) -> np.ndarray:
        from scipy.special import expit, softmax

        matrix = _matrix(self.estimator, self.features.transform(cohort))
        if self.task == "regression":
            return self.estimator.predict(matrix).ravel()
        if hasattr(self.estimator, "predict_proba"):
            scores = self.estimator.predict_proba(matrix)
            return scores[:, 1] if self.task == "binary" else scores
        margins = self.estimator.decision_function(matrix)
        return expit(margins) if self.task == "binary" else softmax(margins, axis=1)


def _fit(estimators: Mapping[Task, Any], grid: Grid, training: Training) -> FittedEstimator:
    from sklearn.base import clone
    from sklearn.model_selection import ParameterGrid
    from threadpoolctl import threadpool_limits

    train, validation = training.train, training.validation
    task = train.outcome.task
    base = estimators[task]() if callable(estimators[task]) else estimators[task]
    imposed = {"random_state": training.seed % 2**32, "n_jobs": training.threads}
    fixed = {
        key: imposed[leaf]
        for key in base.get_params()
        if (leaf := key.rpartition("__")[2]) in imposed
    }
    features = Features.fit(train.cohort)
    matrix = _matrix(base, features.transform(train.cohort, training=True))
    candidates = (clone(base).set_params(**fixed | settings) for settings in ParameterGrid(grid))
    with threadpool_limits(training.threads):
        return min(
            (
                FittedEstimator(estimator.fit(matrix, train.outcome.values), features, task)
                for estimator in candidates
            ),
            key=lambda fitted: _error(fitted.predict(validation.cohort), validation.outcome),
        )


def _matrix(estimator: Any, inputs: Inputs) -> Any:
    from sklearn.utils import get_tags

    matrix = inputs.matrix()
    if isinstance(matrix, np.ndarray):
        return matrix
    if not get_tags(estimator).input_tags.sparse:
        return matrix.toarray()
    # Trees and libsvm take 32-bit indices only.
    indices, offsets = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sparse.csr_array((matrix.data, indices, offsets), matrix.shape)


def _error(scores: np.ndarray, outcome: Outcome) -> float:
    truth = outcome.values if scores.ndim == 1 else np.eye(len(outcome.classes))[outcome.values]
    return float(np.mean((scores - truth) ** 2))
