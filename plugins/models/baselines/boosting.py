"""LightGBM, with its shape and its number of trees chosen on the validation part."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from graphpath.data import Dataset, Matrix
from graphpath.plugin import Training
from graphpath.training import Loss
from graphpath_plugins.models.baselines.tabular import Table, TabularModel

_GRID = ({"num_leaves": 3}, {"num_leaves": 10})
#: On macOS torch and LightGBM each bring an OpenMP runtime, and a worker thread crashes on the two.
_ONE_THREAD_ONLY = sys.platform == "darwin"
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
        with _safe_threads():
            booster = lightgbm.Booster(model_str=self.arrays["trees"].tobytes().decode())
            return np.asarray(booster.predict(_for_lightgbm(matrix), raw_score=True, num_threads=1))


load = BoostedTrees.load


def fit(training: Training) -> BoostedTrees:
    with _safe_threads():
        grower = _Grower(training, training.train)
        fits = zip(grower.stopped_early(training.validation), _GRID, strict=True)
        best, shape = min(fits, key=lambda each: min(each[0].best_score["valid_0"].values()))
        if training.final:
            grower = _Grower(training, training.everything)
            rounds = best.best_iteration or best.current_iteration()
            best = lightgbm.train(grower.settings | shape, grower.binned, rounds)
        trees = np.frombuffer(best.model_to_string().encode(), np.uint8)
    return BoostedTrees(grower.table, {"trees": trees})


class _Grower:
    """Some samples, binned once for all shapes of tree."""

    def __init__(self, training: Training, dataset: Dataset) -> None:
        self.table, matrix = Table.fit(dataset, trees=True)
        self.binned, objective = self._binned(dataset, matrix), self.table.objective
        self.settings: dict[str, Any] = _SETTINGS | {
            "min_data_in_leaf": int(np.clip(len(dataset) // 15, 1, 10)),
            "seed": training.seed % 2**31,
            "num_threads": 1 if _ONE_THREAD_ONLY else training.threads,
        }
        if (events := dataset.outcome.events) is None:
            self.settings |= {"objective": objective.task, "num_class": objective.outputs}
        else:
            derivatives = partial(_cox_derivatives, Loss(objective, dataset.outcome), events)
            self.settings |= {"metric": "None", "boost_from_average": False}
            # With nothing to split on, LightGBM fits a constant, but only to its own objectives.
            if self._can_split():
                self.settings["objective"] = derivatives

    def _can_split(self) -> bool:
        self.binned.params = dict(self.settings)
        self.binned.construct()
        return any(self.binned.feature_num_bin(at) > 1 for at in range(self.binned.num_feature()))

    def stopped_early(self, validation: Dataset) -> list[lightgbm.Booster]:
        """A fit of each shape."""
        held_out = self._binned(validation, self.table(validation.cohort), self.binned)
        loss = Loss(self.table.objective, validation.outcome)
        return [
            lightgbm.train(
                self.settings | shape,
                self.binned,
                _MOST_ROUNDS,
                valid_sets=[held_out],
                feval=None if validation.outcome.events is None else partial(_cox_metric, loss),
                callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
            )
            for shape in _GRID
        ]

    def _binned(
        self, part: Dataset, rows: Matrix, bins: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        objective = self.table.objective
        labels = (part.outcome.values - objective.centre) / objective.scale
        weights = Loss(objective, part.outcome).weights if objective.class_weights else None
        return lightgbm.Dataset(_for_lightgbm(rows), labels, bins, weights)


def _cox_derivatives(
    loss: Loss, events: np.ndarray, risks: np.ndarray, _: lightgbm.Dataset
) -> tuple[np.ndarray, np.ndarray]:
    gradient = loss.with_gradient(risks[:, None])[1][:, 0] * events.sum()
    # The gradient is expected minus observed events, and the expected bound the curvature.
    return gradient, gradient + events


def _cox_metric(loss: Loss, risks: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
    return "cox", loss(risks[:, None]), False


def _safe_threads() -> AbstractContextManager:
    return threadpool_limits(1, "openmp") if _ONE_THREAD_ONLY else nullcontext()


def _for_lightgbm(matrix: Matrix) -> np.ndarray | sparse.csr_matrix:
    if not matrix.shape[1]:  # no training sample has a call, and LightGBM needs a column
        return np.zeros((matrix.shape[0], 1), np.float32)
    return matrix if isinstance(matrix, np.ndarray) else sparse.csr_matrix(matrix)
