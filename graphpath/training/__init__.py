"""The loss, the training loop and the sparse solver that models share."""

from graphpath.training.array_loss import Loss
from graphpath.training.lasso import l1_path, with_intercept
from graphpath.training.loop import Schedule, train
from graphpath.training.objective import Objective

__all__ = ["Loss", "Objective", "Schedule", "l1_path", "train", "with_intercept"]
