"""An objective's loss and gradient on NumPy arrays."""

import numpy as np
import torch

from graphpath.data import Outcome
from graphpath.training.objective import Objective


class Loss:
    """The mean loss of (samples, outputs) logits on one part of a split."""

    def __init__(self, objective: Objective, outcome: Outcome) -> None:
        self.objective = objective
        self.targets = objective.targets(outcome)

    def __call__(self, logits: np.ndarray) -> float:
        return self.objective.loss(torch.from_numpy(logits), self.targets).item()

    def with_gradient(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        leaf = torch.from_numpy(logits).requires_grad_()
        loss = self.objective.loss(leaf, self.targets)
        return loss.item(), torch.autograd.grad(loss, leaf)[0].numpy()
