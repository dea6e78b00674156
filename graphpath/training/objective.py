"""The loss of each kind of outcome, and the scores that its logits stand for."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, softmax

from graphpath.data import Outcome, Task

if TYPE_CHECKING:  # torch takes seconds to import, and scoring an additive model needs none
    import torch
    from torch import Tensor

#: One for two classes, or one for each of several.
Threshold = float | tuple[float, ...]


class Objective(BaseModel):
    """Cross-entropy, squared error of the standardised target, or Cox's partial likelihood."""

    task: Task
    classes: tuple[str, ...] = ()
    class_weights: tuple[float, ...] = ()
    centre: float = 0.0
    scale: float = 1.0
    #: The share of positives in training, or of each of several classes. Calling probabilities
    #: against it weighs the classes alike, and needs no tuning, which a small cohort cannot afford.
    threshold: Threshold = 0.5

    @classmethod
    def fit(cls, outcome: Outcome, class_weights: tuple[float, ...] = ()) -> Self:
        if outcome.task == "regression":
            centre, scale = float(outcome.values.mean()), float(outcome.values.std()) or 1.0
            return cls(task="regression", centre=centre, scale=scale)
        return cls(task=outcome.task, classes=outcome.classes, class_weights=class_weights)

    @classmethod
    def balanced(cls, outcome: Outcome) -> Self:
        """Classes count equally in the calls, and several do in the loss too."""
        if outcome.task == "binary":
            return cls(task="binary", classes=outcome.classes, threshold=outcome.values.mean())
        if outcome.task != "multiclass":
            return cls.fit(outcome)
        sizes = np.maximum(np.bincount(outcome.values, minlength=len(outcome.classes)), 1)
        weighted = cls.fit(outcome, tuple((sizes.mean() / sizes).tolist()))
        return weighted.model_copy(update={"threshold": tuple((sizes / sizes.sum()).tolist())})

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.task == "multiclass" else 1

    def targets(self, outcome: Outcome) -> Tensor:
        """A tensor with a row for each sample, as ``loss`` takes it."""
        import torch

        if self.classes:
            return torch.tensor(outcome.values, dtype=torch.long)
        if outcome.events is not None:
            # Ranks keep the order and the ties of times that float32 could not tell apart.
            ranks = np.unique(outcome.values, return_inverse=True)[1]
            return torch.tensor(np.column_stack([ranks, outcome.events]), dtype=torch.long)
        return torch.tensor((outcome.values - self.centre) / self.scale, dtype=torch.float32)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The mean loss of (samples, outputs) logits."""
        from torch.nn import functional

        weights = _kept_on(logits.device, logits.dtype, self.class_weights)
        match self.task:
            case "binary":
                each = None if weights is None else weights[targets]
                labels = targets.to(logits.dtype)
                return functional.binary_cross_entropy_with_logits(logits[:, 0], labels, each)
            case "multiclass":
                return functional.cross_entropy(logits, targets, weights)
            case "regression":
                return functional.mse_loss(logits[:, 0], targets.to(logits.dtype)) / 2
            case "survival":
                return _cox_loss(logits[:, 0], targets[:, 0], targets[:, 1])

    def scores(self, logits: np.ndarray | Tensor) -> np.ndarray:
        """(samples, outputs) logits as a model's ``predict`` returns them."""
        if not isinstance(logits, np.ndarray):
            logits = logits.detach().cpu().double().numpy()
        values = np.asarray(logits, float)
        if self.task == "multiclass":
            # The weighted loss took the classes to be equally common. This restores their shares.
            return softmax(values + np.log(self.threshold), axis=1)
        if self.task == "binary":
            return expit(values[:, 0])
        return values[:, 0] * self.scale + self.centre


@lru_cache(maxsize=8)
def _kept_on(device: torch.device, kind: torch.dtype, weights: tuple[float, ...]) -> Tensor | None:
    """Sent once, since a GPU would stall for them in every step."""
    import torch

    with torch.inference_mode(False):
        return torch.tensor(weights, dtype=kind, device=device) if weights else None


def _cox_loss(risks: Tensor, times: Tensor, events: Tensor) -> Tensor:
    """Breslow's form: samples with tied times share one risk set."""
    import torch

    negated, order = (-times).sort(stable=True)
    risks, events = risks[order], events[order]
    last_at_risk = torch.searchsorted(negated, negated, right=True) - 1
    log_likelihood = (risks - risks.logcumsumexp(0)[last_at_risk]) * events
    return -log_likelihood.sum() / events.sum().clamp(min=1)
