"""Training a model's whole network by gradient descent."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphpath.features import Inputs
from graphpath.model.fitted import GraphPathModel
from graphpath.model.input_map import Patients
from graphpath.ops import Draw
from graphpath.plugin import Training
from graphpath.training import Schedule, train
from graphpath.training.loop import Optimiser


class Trainer:
    """A model with its training and validation parts encoded."""

    def __init__(self, model: GraphPathModel, training: Training, inputs: Inputs) -> None:
        self.model = model
        self.patients = model.input_map.patients(inputs, model.device)
        self.held_out = model.patients(training.validation.cohort)
        self.targets, self.held_out_targets = (
            model.objective.targets(part.outcome).to(model.device)
            for part in (training.train, training.validation)
        )

    def run(
        self,
        optimiser: Optimiser,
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
        return self.model.objective.loss(self._logits(self.patients, rows), self.targets[rows])

    @torch.no_grad()
    def validation_loss(self) -> Tensor:
        logits = torch.cat([self._logits(self.held_out, rows) for rows in self.held_out.chunks()])
        return self.model.objective.loss(logits, self.held_out_targets)

    def _logits(self, patients: Patients, rows: Tensor) -> Tensor:
        return self.model.module(Draw(patients.samples, rows), patients.covariates[rows])
