"""What the two models' fits share."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphpath.features import Inputs
from graphpath.model.fitted import GraphPathModel
from graphpath.plugin import Training
from graphpath.training import Schedule, train


class Trainer:
    """A model with its training and validation parts encoded."""

    def __init__(self, model: GraphPathModel, training: Training, inputs: Inputs) -> None:
        self.model = model
        self.patients = model.design.patients(inputs, model.device)
        self.held_out = model.patients(training.validation.cohort)
        self.targets, self.held_out_targets = (
            model.objective.targets(part.outcome).to(model.device)
            for part in (training.train, training.validation)
        )

    def run(
        self,
        optimiser: torch.optim.Optimizer,
        schedule: Schedule,
        after_epoch: Callable[[], object] = lambda: None,
    ) -> None:
        self.model.history = train(
            self.model.module,
            optimiser,
            len(self.targets),
            self.batch_loss,
            self.validation_loss,
            schedule,
            after_epoch,
            self.model.device,
        )

    def batch_loss(self, rows: Tensor) -> Tensor:
        logits = self.model.module(*self.patients.batch(rows))
        return self.model.objective.loss(logits, self.targets[rows])

    def validation_loss(self) -> Tensor:
        return self.model.objective.loss(self.model.logits(self.held_out), self.held_out_targets)
