"""What is to be predicted."""

import re
from dataclasses import dataclass, replace
from typing import Literal, get_args
from unicodedata import normalize

import numpy as np
import pandas as pd

Task = Literal["binary", "multiclass", "regression", "survival"]
TASKS: tuple[Task, ...] = get_args(Task)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One outcome for each sample.

    ``values`` holds positions in ``classes`` (the user's own labels; for a binary task the
    positive one is last), or the regression target, or the survival time. ``events`` is True
    where a survival time is an event rather than a censoring.
    """

    task: Task
    values: np.ndarray
    classes: tuple[str, ...] = ()
    events: np.ndarray | None = None

    @classmethod
    def none(cls, samples: int) -> "Outcome":
        """That of samples with no labels, which are all of one class."""
        return cls("multiclass", np.zeros(samples, int), ("all",))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Outcome":
        events = None if self.events is None else self.events[rows]
        return replace(self, values=self.values[rows], events=events)

    def followed_by(self, other: "Outcome") -> "Outcome":
        events = None if self.events is None else np.r_[self.events, other.events]
        return replace(self, values=np.r_[self.values, other.values], events=events)

    @property
    def strata(self) -> np.ndarray:
        """What a split keeps in proportion: the class, or the event, or nothing."""
        if self.classes:
            return self.values
        return np.zeros(len(self), int) if self.events is None else self.events.astype(int)

    def scores(self) -> np.ndarray:
        """The outcome as centred (samples, outputs) numbers that rise with a model's logits."""
        match self.task:
            case "binary":
                scores = self.values[:, None].astype(float)
            case "multiclass":
                scores = np.eye(len(self.classes))[self.values]
            case "regression":
                scores = pd.DataFrame(self.values).rank().to_numpy()
            case "survival":
                scores = _log_rank_scores(self.values, self.strata)[:, None]
        return scores - scores.mean(axis=0)


def label_key(label: str) -> str:
    """What two spellings of one label share: ``1`` and ``1.0``, ``Primary`` and ``primary``."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", normalize("NFC", label).casefold())


def _log_rank_scores(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each sample's event less the events expected by its time (Nelson and Aalen)."""
    _, position, leaving = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    return events - (np.bincount(position, events) / at_risk).cumsum()[position]
