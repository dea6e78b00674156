"""Training the paper's network by SGD with momentum."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.optim.sgd import sgd

from graphpath.features import Inputs
from graphpath.model.fitted import GraphPathModel
from graphpath.model.input_map import Patients
from graphpath.nn.attention import NEGATIVE_SLOPE
from graphpath.ops import Draw
from graphpath.ops.bags import bagged
from graphpath.ops.launch import Descent
from graphpath.ops.native_pathway import Problem, Scored, is_one_cpu_pass
from graphpath.ops.settings import Settings, dropout_seed
from graphpath.ops.structure import Reach, reach_of
from graphpath.plugin import Training
from graphpath.training import Loss, Schedule
from graphpath.training.loop import run_epochs


class Trainer:
    """A model with its training and validation parts encoded. It learns through autograd."""

    def __init__(
        self, model: GraphPathModel, training: Training, inputs: Inputs, descent: Descent
    ) -> None:
        self.model, self.descent, self.outcome = model, descent, training.train.outcome
        self.patients = model.input_map.patients(inputs, model.device)
        self.held_out = model.patients(training.validation.cohort)
        self.targets, self.held_out_targets = (
            model.objective.targets(part.outcome).to(model.device)
            for part in (training.train, training.validation)
        )

    def run(self, schedule: Schedule) -> None:
        module, samples = self.model.module, len(self.targets)
        self.model.history = run_epochs(
            module, self.step, samples, self.validation_loss, schedule, device=self.model.device
        )

    def step(self, rows: Tensor) -> Tensor | float:
        loss = self.model.objective.loss(self._logits(self.patients, rows), self.targets[rows])
        parameters = list(self._velocities)
        gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():  # torch's SGD without its class, which imports torch's compiler
            sgd(
                parameters,
                [gradient.contiguous() for gradient in gradients],
                list(self._velocities.values()),
                fused=True,
                lr=self.descent.learning_rate,
                momentum=self.descent.momentum,
                weight_decay=self.descent.weight_decay,
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
        return loss.detach()

    @torch.no_grad()
    def validation_loss(self) -> Tensor:
        logits = torch.cat([self._logits(self.held_out, rows) for rows in self.held_out.chunks()])
        return self.model.objective.loss(logits, self.held_out_targets)

    @cached_property
    def _velocities(self) -> dict[Tensor, Tensor]:
        return {p: torch.zeros_like(p) for p in self.model.module.parameters() if p.numel()}

    def _logits(self, patients: Patients, rows: Tensor) -> Tensor:
        return self.model.module(Draw(patients.samples, rows), patients.covariates[rows])


class FusedTrainer(Trainer):
    """The same steps for one output on the CPU, where the kernel is so quick that autograd and a
    separate optimiser would take a tenth of the time.
    """

    @staticmethod
    def suits(model: GraphPathModel, patients: int) -> bool:
        """For batches of at most so many patients."""
        if (model.backend, model.objective.outputs) != ("native", 1):
            return False
        return is_one_cpu_pass(_reach(model).graph, patients, model.module.attention.weight)

    @np.errstate(all="ignore")  # the loop reports a loss that is not finite
    def step(self, rows: Tensor) -> float:
        scored, covariates, logits = self._score(self.patients, rows, learning=True)
        loss = Loss(self.model.objective, self.outcome.take(rows.numpy()))
        value, grad = loss.with_gradient(logits)
        if self.model.objective.class_weights:  # the paper's mean is over patients, not weights
            value, grad = value * loss.total / len(rows), grad * (loss.total / len(rows))
        velocities = self._velocity_arrays
        gradients = scored.descend(grad, torch.from_numpy(velocities[0]), self.descent)
        gradients += [grad.sum(0), covariates.T @ grad]
        rate, decay, momentum = self.descent
        for own, velocity, gradient in zip(
            self._arrays[1:], velocities[1:], gradients, strict=True
        ):
            velocity += gradient + decay * own
            own -= rate * velocity
            velocity *= momentum
        return value

    def _logits(self, patients: Patients, rows: Tensor) -> Tensor:
        return torch.from_numpy(self._score(patients, rows, learning=False)[2])

    def _score(
        self, patients: Patients, rows: Tensor, learning: bool
    ) -> tuple[Scored, np.ndarray, np.ndarray]:
        """The kernel's pass, the covariates and the logits."""
        (graph, members, row), blueprint = self._reach, self.model.blueprint
        rate = blueprint.dropout * learning
        seed = dropout_seed(None, rate)
        settings = Settings(NEGATIVE_SLOPE, blueprint.residual, 1.0, rate, rate, seed)
        x, bags = bagged(Draw(patients.samples, rows), members)
        problem = Problem(graph, members, settings, bags)
        scored = Scored(problem, row.numpy(), learning, *x, *self._parameters[:-2])
        covariates, (bias, weight) = patients.covariates.numpy()[rows.numpy()], self._arrays[-2:]
        return scored, covariates, scored.scores + bias + covariates @ weight

    @cached_property
    def _reach(self) -> Reach:
        return _reach(self.model)

    @cached_property
    def _parameters(self) -> list[Tensor]:
        """In the kernel's order, and then the two that it leaves to us."""
        module, layer = self.model.module, self.model.module.attention
        listed = [layer.weight, layer.att_src, layer.att_dst, layer.readout, module.readout_bias]
        listed += [module.output_weight, module.output_bias, module.covariate_weight]
        return [parameter.detach() for parameter in listed]

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return [parameter.numpy() for parameter in self._parameters]

    @cached_property
    def _velocity_arrays(self) -> list[np.ndarray]:
        return [np.zeros_like(array) for array in self._arrays]


def _reach(model: GraphPathModel) -> Reach:
    layer = model.module.attention
    return reach_of(layer.membership, layer.edge_index, len(layer.weight), layer.nodes)
