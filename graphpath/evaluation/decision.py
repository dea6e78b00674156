"""How a fitted model's scores are read."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from graphpath.data import Dataset
from graphpath.evaluation.survival import Baseline
from graphpath.training import Capabilities, Fitted


class Decision(BaseModel):
    """A score is the model's own less ``offset``, and is positive or high from ``threshold`` up.

    ``baseline`` turns a survival score into probabilities.
    """

    threshold: float = 0.5
    offset: float = 0.0
    baseline: Baseline | None = None

    @classmethod
    def of(cls, fitted: Fitted, train: Dataset) -> Self:
        """A risk has no scale of its own, so the median training patient's is made 0."""
        if train.outcome.task == "survival":
            return cls(threshold=0.0, offset=float(np.median(fitted.predict(train.cohort))))
        threshold = Capabilities.of(fitted).threshold
        return cls() if threshold is None else cls(threshold=float(threshold))
