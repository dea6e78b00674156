"""The loss and the training loop that every neural model shares."""

from graphpath.training.loop import Schedule, train
from graphpath.training.objective import Objective

__all__ = ["Objective", "Schedule", "train"]
