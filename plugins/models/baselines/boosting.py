"""LightGBM, with its shape and its number of trees chosen on the validation part."""

from typing import Any

import lightgbm
import numpy as np
from scipy import sparse

from graphpath.data import Dataset, Matrix
from graphpath.plugin import Training
from graphpath.training import Loss, Objective
from graphpath_plugins.models.baselines.tabular import Table, TabularModel

_GRID = ({"num_leaves": 3}, {"num_leaves": 10})
_MOST_ROUNDS = 1000
_PATIENCE = 30
_SETTINGS = {
    "learning_rate": 0.08,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1.0,
    "max_bin": 31,
    "enable_bundle": False,
    "force_col_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


class BoostedTrees(TabularModel):
    """``arrays["trees"]`` holds LightGBM's own text form."""

    saved_as = "boosting"

    def logits(self, matrix: Matrix) -> np.ndarray:
        booster = lightgbm.Booster(model_str=self.arrays["trees"].tobytes().decode())
        return np.asarray(booster.predict(_for_lightgbm(matrix), raw_score=True, num_threads=1))


load = BoostedTrees.load


def fit(training: Training) -> BoostedTrees:
    inputs, matrix = Table.fit(training.train)
    objective = inputs.objective
    settings = _SETTINGS | {
        "min_data_in_leaf": int(np.clip(len(training.train) // 15, 1, 10)),
        "seed": training.seed % 2**31,
        "num_threads": training.threads,
    }

    def table(
        part: Dataset, rows: Matrix, bins: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        labels = (part.outcome.values - objective.centre) / objective.scale
        weights = np.take(objective.class_weights, labels.astype(int)) if weighted else None
        return lightgbm.Dataset(_for_lightgbm(rows), labels, bins, weights)

    weighted = bool(objective.class_weights)
    train = table(training.train, matrix)
    validation = table(training.validation, inputs(training.validation.cohort), train)
    task_settings, evaluate = _task_settings(training, objective)
    boosters = [
        lightgbm.train(
            settings | task_settings | shape,
            train,
            _MOST_ROUNDS,
            valid_sets=[validation],
            feval=evaluate,
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        )
        for shape in _GRID
    ]
    best = min(boosters, key=lambda booster: min(booster.best_score["valid_0"].values()))
    return BoostedTrees(inputs, {"trees": np.frombuffer(best.model_to_string().encode(), np.uint8)})


def _task_settings(training: Training, objective: Objective) -> tuple[dict[str, Any], Any]:
    """LightGBM's own objectives, and for survival Cox's, with its validation loss."""
    events = training.train.outcome.events
    if events is None:
        return {"objective": objective.task, "num_class": objective.outputs}, None
    train_loss = Loss(objective, training.train.outcome)
    validation_loss = Loss(objective, training.validation.outcome)

    def derivatives(risks: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        gradient = train_loss.with_gradient(risks[:, None])[1][:, 0] * events.sum()
        # The gradient is expected minus observed events, and the expected bound the curvature.
        return gradient, gradient + events

    def evaluate(risks: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        return "cox", validation_loss(risks[:, None]), False

    return {"objective": derivatives, "metric": "None"}, evaluate


def _for_lightgbm(matrix: Matrix) -> np.ndarray | sparse.csr_matrix:
    return matrix if isinstance(matrix, np.ndarray) else sparse.csr_matrix(matrix)
