"""scikit-learn's random forest, kept as plain arrays so that saving it needs no pickle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from graphpath.data import Cohort, Dataset, Matrix, as_dense
from graphpath.plugin import Training
from graphpath.training import Threshold
from graphpath_plugins.models.baselines.tabular import Table, TabularModel

_LEAF = 4
_GRID = ("sqrt", 0.08)


class Forest(TabularModel):
    """The nodes of all trees, one after another. A node's children come after it."""

    saved_as = "random-forest"

    @property
    def threshold(self) -> Threshold:
        """Before format 3, the scores of two classes took them to be equally common."""
        objective = self.table.objective
        return objective.threshold if objective.outputs > 1 or "log_odds" in self.arrays else 0.5

    def predict(self, cohort: Cohort) -> np.ndarray:
        means = self.leaf_means(self.table(cohort))
        if self.table.objective.task == "multiclass":
            return self.table.objective.scores(np.log(means + 1e-12))
        if "log_odds" in self.arrays:  # restores the shares of the two classes
            return expit(logit(means[:, -1].clip(0, 1)) + self.arrays["log_odds"])
        return means[:, -1]

    def leaf_means(self, matrix: Matrix) -> np.ndarray:
        arrays = self.arrays
        used, column = np.unique(arrays["column"].clip(0), return_inverse=True)
        values, rows = as_dense(matrix[:, used]), np.arange(matrix.shape[0])[:, None]
        at = np.tile(arrays["roots"], (len(rows), 1))
        while True:
            goes_left = values[rows, column[at]] <= arrays["cut"][at]
            following = np.maximum(at, np.where(goes_left, arrays["left"][at], arrays["right"][at]))
            if (following == at).all():
                return arrays["value"][at].mean(axis=1)
            at = following


load = Forest.load


def fit(training: Training) -> Forest:
    """The setting with the least squared error on the validation part."""
    forests = _grown(training, training.train, _GRID)
    held_out, outcome = forests[0].table(training.validation.cohort), training.validation.outcome
    truth = (
        np.eye(len(outcome.classes))[outcome.values] if outcome.classes else outcome.values[:, None]
    )
    best = int(np.argmin([np.mean((each.leaf_means(held_out) - truth) ** 2) for each in forests]))
    return (
        _grown(training, training.everything, [_GRID[best]])[0] if training.final else forests[best]
    )


def _grown(training: Training, dataset: Dataset, tried: Sequence[Any]) -> list[Forest]:
    """A forest for each number of columns tried at a split."""
    # A column that is non-zero in fewer samples than a leaf holds can never be split on.
    table, matrix = Table.fit(dataset, fewest=_LEAF, trees=True)
    matrix = np.asfortranarray(as_dense(matrix))  # trees read a column at a time
    outcome = dataset.outcome
    trees = (
        RandomForestClassifier(class_weight="balanced")
        if outcome.classes
        else RandomForestRegressor()
    )
    trees.set_params(
        min_samples_leaf=_LEAF, random_state=training.seed % 2**32, n_jobs=training.threads
    )
    fits = (trees.set_params(max_features=each).fit(matrix, outcome.values) for each in tried)
    prior = {"log_odds": logit([table.objective.threshold])} if outcome.task == "binary" else {}
    return [Forest(table, as_arrays(fitted) | prior) for fitted in fits]


def as_arrays(forest: Any) -> dict[str, np.ndarray]:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    return {
        "roots": roots,
        "left": joined("children_left") + roots.repeat(sizes),
        "right": joined("children_right") + roots.repeat(sizes),
        "column": joined("feature"),
        "cut": joined("threshold"),
        "value": joined("value")[:, 0],
    }
