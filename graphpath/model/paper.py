"""Training as Ma and Wang (2024) describe it."""

from typing import cast

import numpy as np
import torch
from torch.optim.sgd import sgd

from graphpath.data.matrices import picker
from graphpath.errors import InputError
from graphpath.features import Features
from graphpath.model.fitted import Blueprint, GraphPathModel
from graphpath.model.fitting import Trainer
from graphpath.model.input_map import InputMap
from graphpath.model.options import PaperOptions
from graphpath.model.tuning import Space, tuned
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule, seeded

_BINARY_CLASS_WEIGHTS = (0.85, 1.5)
_SEARCHED: Space = {
    "learning_rate": (0.005, 0.1),
    "weight_decay": (0.002, 0.1),
    "dropout": (0, 0.6),
}


def fit(training: Training) -> GraphPathModel:
    def attempt(options: PaperOptions) -> Trainer:
        with seeded(training.seed):
            trainer = paper_trainer(training, options)
            limits = options.max_epochs, options.min_epochs, options.patience, training.epochs
            trainer.run(
                PaperOptimiser(trainer.model, options), Schedule(options.batch_size, *limits)
            )
        return trainer

    model = tuned(attempt, training, _SEARCHED).model
    model.remember(training.train.cohort)
    return model


def paper_trainer(training: Training, options: PaperOptions) -> Trainer:
    """An untrained model with its data."""
    cohort, outcome, network = training.train.cohort, training.train.outcome, training.network
    features = Features.plain(cohort)
    inputs, membership = features.transform(cohort), features.membership(network)
    members = np.flatnonzero(membership.sum(axis=1))
    if not len(members):
        raise InputError("No gene of any pathway varies among the training samples.")
    input_map = InputMap(
        mixing=picker(members, membership.shape[0]),
        centre=np.zeros(np.sum(members < inputs.dense.shape[1]), np.float32),
        feeds=membership[members],
    )
    blueprint = Blueprint(
        features=features,
        objective=Objective.fit(outcome, _BINARY_CLASS_WEIGHTS if outcome.task == "binary" else ()),
        heads=options.heads,
        width=options.width,
        dropout=options.dropout,
        one_way=options.one_way,
    )
    model = GraphPathModel(blueprint, input_map, network, training.backend, training.device)
    return Trainer(model, training, inputs)


class PaperOptimiser:
    """torch's SGD without its class, which takes seconds to import torch's compiler."""

    def __init__(self, model: GraphPathModel, options: PaperOptions) -> None:
        self.parameters = list(model.module.parameters())
        self.momenta = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.options = options

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        moved = [k for k, parameter in enumerate(self.parameters) if parameter.grad is not None]
        sgd(
            [self.parameters[k] for k in moved],
            [cast(torch.Tensor, self.parameters[k].grad) for k in moved],
            [self.momenta[k] for k in moved],
            fused=True,
            lr=self.options.learning_rate,
            momentum=0.9,
            weight_decay=self.options.weight_decay,
            dampening=0.0,
            nesterov=False,
            maximize=False,
        )
