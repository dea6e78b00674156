"""What is to be predicted."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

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

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Outcome":
        events = None if self.events is None else self.events[rows]
        return replace(self, values=self.values[rows], events=events)

    @property
    def strata(self) -> np.ndarray:
        """What a split keeps in proportion: the class, or the event, or nothing."""
        if self.classes:
            return self.values
        return np.zeros(len(self), int) if self.events is None else self.events.astype(int)
