"""Any scikit-learn estimator as a model plugin."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Cohort, Outcome, Task
from graphpath.errors import InputError, examples
from graphpath.features import Features, Inputs
from graphpath.plugin.specs import Model
from graphpath.training import Saved, Training

Grid = Mapping[str, Sequence[Any]]
_ESTIMATOR = "estimator.skops"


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
    fit, load = partial(_fit, estimators, grid or {}), partial(_load, estimators, grid or {})
    return Model(name, summary, fit, tasks=tuple(estimators), load=load)


class _Description(BaseModel):
    features: Features
    task: Task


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

    def save(self, folder: Path) -> None:
        import skops.io

        described = _Description(features=self.features, task=self.task)
        (folder / "model.json").write_text(described.model_dump_json(), encoding="utf-8")
        skops.io.dump(self.estimator, folder / _ESTIMATOR)


def _load(estimators: Mapping[Task, Any], grid: Grid, saved: Saved) -> FittedEstimator:
    """The file may hold what the plugin itself declares, and other classes of those packages."""
    import skops.io

    described = _Description.model_validate_json((saved.folder / "model.json").read_bytes())
    declared = skops.io.dumps([_made(estimators[described.task]), dict(grid)])
    trusted = {*skops.io.get_untrusted_types(data=declared), "collections.OrderedDict"}
    packages = {
        "sklearn",
        "scipy",
        *(name.partition(".")[0] for name in trusted),
    } - sys.stdlib_module_names
    found = skops.io.get_untrusted_types(file=saved.folder / _ESTIMATOR)
    if foreign := [name for name in found if name not in trusted and not _is_class(name, packages)]:
        raise InputError(
            f"The estimator in {saved.folder} holds {examples(foreign)}, which its plugin does not "
            "declare, so it was not opened. Fit it again."
        )
    return FittedEstimator(skops.io.load(saved.folder / _ESTIMATOR, found), **dict(described))


def _is_class(name: str, packages: set[str]) -> bool:
    if name.partition(".")[0] not in packages:
        return False
    found = resolve_name(name)
    return isinstance(found, type) and found.__module__.partition(".")[0] in packages


def _made(given: Any) -> Any:
    return given() if callable(given) else given


def _fit(estimators: Mapping[Task, Any], grid: Grid, training: Training) -> FittedEstimator:
    from sklearn.base import clone
    from sklearn.model_selection import ParameterGrid
    from threadpoolctl import threadpool_limits

    train, validation = training.train, training.validation
    task = train.outcome.task
    base = _made(estimators[task])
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
