"""How a fitted model's scores are read."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from graphpath.data import Dataset
from graphpath.evaluation.conformal import Conformal
from graphpath.evaluation.survival import Baseline
from graphpath.training import Capabilities, Fitted
from graphpath.training.objective import Threshold


class Decision(BaseModel):
    """A score is the model's own less ``offset``, and `calls` is the one rule for calling it.

    ``baseline`` turns a survival score into probabilities, and ``conformal`` says how far to trust
    any other. Both are learned from held-out scores.
    """

    threshold: Threshold = 0.5
    offset: float = 0.0
    baseline: Baseline | None = None
    conformal: Conformal | None = None

    @classmethod
    def of(cls, fitted: Fitted, train: Dataset) -> Self:
        """A risk has no scale of its own, so the median training patient's is made 0."""
        if train.outcome.task == "survival":
            return cls(threshold=0.0, offset=float(np.median(fitted.predict(train.cohort))))
        threshold = Capabilities.of(fitted).threshold
        return cls() if threshold is None else cls(threshold=np.asarray(threshold).tolist())

    def calls(self, scores: np.ndarray) -> np.ndarray:
        """Each sample's class, by its number. A score is positive, or high, from the threshold up.

        Of several classes, it is the one whose score is the greatest multiple of its threshold.
        """
        if scores.ndim == 2:
            return (scores / np.asarray(self.threshold)).argmax(axis=1)
        return (scores >= self.threshold).astype(int)
