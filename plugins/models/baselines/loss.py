"""The shared objective, for the baselines that work on NumPy arrays."""

import numpy as np
import torch

from graphpath.data import Outcome
from graphpath.training import Objective


def fit_objective(outcome: Outcome) -> Objective:
    """Several classes count equally, as they do in the macro averages that judge them."""
    if outcome.task != "multiclass":
        return Objective.fit(outcome)
    sizes = np.bincount(outcome.values, minlength=len(outcome.classes))
    return Objective.fit(outcome, tuple((sizes.mean() / np.maximum(sizes, 1)).tolist()))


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
