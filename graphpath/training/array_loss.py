"""An objective's loss and gradient on NumPy arrays, for several fits at once."""

import numpy as np

from graphpath.data import Outcome
from graphpath.training.objective import Objective

#: Keeps a risk set that a fit has no sample of from dividing by zero.
_TINY = 1e-300


class Loss:
    """The loss of some samples' logits.

    ``curvature`` is a sample's typical second derivative, where nothing is known about it.
    """

    def __init__(self, objective: Objective, outcome: Outcome) -> None:
        self.task, self.outputs = objective.task, objective.outputs
        self.weights = np.ones(len(outcome), np.float32)
        if objective.class_weights:
            self.weights = np.array(objective.class_weights, np.float32)[outcome.values]
        self.total = float(self.weights.sum())
        if outcome.events is not None:
            self._order = np.argsort(outcome.values, kind="stable")
            times = outcome.values[self._order]
            self._first_tied = np.searchsorted(times, outcome.values)
            self._last_tied = np.searchsorted(times, outcome.values, "right") - 1
            self.total = max(float(outcome.events.sum()), 1)
            targets, curvature = outcome.events, outcome.events.mean()
        elif self.task == "multiclass":
            targets = np.arange(self.outputs)[:, None] == outcome.values
            curvature = (1 - 1 / self.outputs) / self.outputs
        else:
            targets = (outcome.values - objective.centre) / objective.scale
            curvature = targets.var() if self.task == "binary" else 1
        self._targets = np.atleast_2d(targets).astype(np.float32)
        self.curvature = max(float(curvature), 1e-3)

    def __call__(self, logits: np.ndarray) -> float:
        """The weighted mean loss of (samples, outputs) logits; for survival, per event."""
        return self.with_gradient(logits)[0]

    def with_gradient(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.summed(logits.T[None], np.ones((1, len(logits)), np.float32))
        return float(value[0]) / self.total, gradient[0].T / self.total

    def summed(self, logits: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's loss over its own samples, and the gradient.

        ``logits`` is (fits, outputs, samples), and ``rows`` (fits, samples) is 1 for those used.
        """
        weights, targets = (rows * self.weights)[:, None], self._targets
        match self.task:
            case "binary":
                softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
                each, grad = softplus - targets * logits, np.exp(logits - softplus) - targets
            case "multiclass":
                logits = logits - logits.max(axis=1, keepdims=True)
                odds = np.exp(logits)
                total = odds.sum(axis=1, keepdims=True)
                each = np.log(total) - (targets * logits).sum(axis=1, keepdims=True)
                grad = odds / total - targets
            case "regression":
                grad = logits - targets
                each = grad * grad / 2
            case "survival":
                each, grad = self._cox(logits, weights)
        gradient = (weights * grad).astype(logits.dtype, copy=False)
        return (weights * each).sum(axis=(1, 2), dtype=float), gradient

    def variances(self, gradient: np.ndarray) -> np.ndarray:
        """What the model expects the square of each term of an unweighted gradient to be."""
        if self.task == "regression":
            return np.broadcast_to(np.mean(gradient**2, axis=-1, keepdims=True), gradient.shape)
        expected = np.maximum(gradient + self._targets, 0)
        return expected if self.task == "survival" else expected * np.maximum(1 - expected, 0)

    def _cox(self, logits: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Breslow's form: samples with tied times share one risk set."""
        logits = (logits - logits.max(axis=2, keepdims=True)).astype(float)
        hazards, events = np.exp(logits), self._targets
        latest_first = (weights * hazards).take(self._order[::-1], axis=2)
        at_risk = latest_first.cumsum(axis=2).take(-1 - self._first_tied, axis=2) + _TINY
        baseline = (weights * events / at_risk).take(self._order, axis=2).cumsum(axis=2)
        expected = np.minimum(hazards * baseline.take(self._last_tied, axis=2), len(self.weights))
        return events * (np.log(at_risk) - logits), expected - events
