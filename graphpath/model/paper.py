"""Training as Ma and Wang (2024) describe it."""

import numpy as np

from graphpath.data.matrices import picker
from graphpath.errors import InputError
from graphpath.features import Features
from graphpath.model.fitted import Blueprint, GraphPathModel
from graphpath.model.fitting import FusedTrainer, Trainer
from graphpath.model.input_map import PATIENTS_AT_ONCE, InputMap
from graphpath.model.options import PaperOptions
from graphpath.model.tuning import Space, tuned
from graphpath.ops.launch import Descent
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule, seeded

_BINARY_CLASS_WEIGHTS = (0.85, 1.5)
_MOMENTUM = 0.9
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
            trainer.run(Schedule(options.batch_size, *limits))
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
    descent = Descent(options.learning_rate, options.weight_decay, _MOMENTUM)
    # A batch is less than half as large again as was asked.
    fused = FusedTrainer.suits(model, max(options.batch_size * 3 // 2, PATIENTS_AT_ONCE))
    return (FusedTrainer if fused else Trainer)(model, training, inputs, descent)
