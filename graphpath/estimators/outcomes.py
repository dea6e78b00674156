"""One estimator for each kind of outcome. `GraphPathEstimator` describes their parameters."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from graphpath.data import Outcome
from graphpath.errors import InputError
from graphpath.estimators.base import GraphPathEstimator
from graphpath.estimators.columns import Columns
from graphpath.evaluation.metrics import concordance_index
from graphpath.store.models import SavedModel
from graphpath.store.run import Run


class GraphPathClassifier(ClassifierMixin, GraphPathEstimator):
    """Two or more classes. Of two, the last in ``classes_`` is the positive one."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each sample's probability of each of ``classes_``."""
        scores = self._vouched(X)
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> np.ndarray:
        """The commands' call: the class whose probability most exceeds its share of training."""
        scores = self._vouched(X)
        return self.classes_[self._saved.decision.calls(scores)]

    def _outcome(self, y: Any) -> Outcome:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class only. A classifier needs at least two.")
        classes = tuple(map(str, self.classes_))
        return Outcome("binary" if len(classes) == 2 else "multiclass", codes, classes)


class GraphPathRegressor(RegressorMixin, GraphPathEstimator):
    """A continuous outcome."""

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's value."""
        return self._vouched(X)

    def _outcome(self, y: Any) -> Outcome:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return Outcome("regression", column_or_1d(y, warn=True))


class GraphPathSurvival(GraphPathEstimator):
    """Censored times, by Cox's partial likelihood.

    ``y`` has the columns ``time`` and ``event``, or is two unnamed columns in that order, or is a
    structured array of (event, time) as scikit-survival makes them.
    """

    def predict(self, X: Any) -> np.ndarray:
        """Log relative hazards: higher means an earlier event."""
        return self._scored(X).scores

    def score(self, X: Any, y: Any) -> float:
        """Harrell's concordance index."""
        return concordance_index(*_times_and_events(y), self.predict(X))

    def _outcome(self, y: Any) -> Outcome:
        times, events = _times_and_events(y)
        if not events.any():
            raise InputError("y has no event, so there is nothing to learn.")
        return Outcome("survival", times, events=events)


def estimator_of(run: Run, saved: SavedModel) -> GraphPathEstimator:
    """A stored model as a fitted estimator: the one that saved it, if one did."""
    described, assay = run.manifest.get("estimator", {}), saved.provenance.profile.assay
    kinds = {"regression": GraphPathRegressor, "survival": GraphPathSurvival}
    kind = kinds.get(saved.provenance.task, GraphPathClassifier)
    parameters = described.get("parameters", {"network": True, "model": saved.name})
    estimator = kind(**parameters | {"network": saved.network if parameters["network"] else None})
    if isinstance(estimator, GraphPathClassifier):
        estimator.classes_ = np.array(described.get("classes", saved.provenance.classes))
    names: list[Any] = [
        f"{name}:{gene}" for name, layer in assay.layers.items() for gene in layer.genes
    ]
    names = described.get("columns", [*names, *assay.covariates])
    names = [tuple(name) if isinstance(name, list) else name for name in names]
    return estimator._adopt(saved, Columns(names, list(assay.covariates), kind.__name__), run)


def _times_and_events(y: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(y, np.ndarray) and y.dtype.names:
        y = pd.DataFrame(y).iloc[:, ::-1]
    if isinstance(y, pd.DataFrame) and {"time", "event"} <= set(y.columns):
        y = y[["time", "event"]]
    y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    if y.shape[1:] != (2,) or not np.isin(y[:, 1], (0, 1)).all() or (y[:, 0] < 0).any():
        raise InputError(
            "y must be two columns: a time that is not negative, and an event, 0 or 1."
        )
    return y[:, 0], y[:, 1] == 1
