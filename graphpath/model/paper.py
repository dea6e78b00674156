"""Training as Ma and Wang (2024) describe it."""

import numpy as np
import torch

from graphpath.data import Encoding
from graphpath.errors import InputError
from graphpath.model.channels import Channels
from graphpath.model.design import Design, picker
from graphpath.model.explaining import training_means
from graphpath.model.fitted import Blueprint, GraphPathModel
from graphpath.model.fitting import Trainer, seeded
from graphpath.model.options import PaperOptions
from graphpath.model.tuning import Space, tuned
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule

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
                paper_optimiser(trainer.model, options), Schedule(options.batch_size, *limits)
            )
        return trainer

    model = tuned(attempt, training, _SEARCHED).model
    model.means = training_means(model, training.train.cohort)
    return model


def paper_trainer(training: Training, options: PaperOptions) -> Trainer:
    """An untrained model with its data."""
    cohort, outcome, network = training.train.cohort, training.train.outcome, training.network
    channels = Channels(encoding=Encoding.fit(cohort))
    signals, genes = channels.signals(cohort), channels.table()["gene"]
    members = np.flatnonzero(genes.isin(network.genes))
    if not len(members):
        raise InputError("No gene of any pathway varies among the training samples.")
    design = Design(
        mixing=picker(members, len(genes)),
        centre=np.zeros(np.sum(members < signals.scaled.shape[1]), np.float32),
        steps=np.zeros((3, 0), np.float32),
        feeds=network.incidence(genes.iloc[members]),
    )
    blueprint = Blueprint(
        channels=channels,
        objective=Objective.fit(outcome, _BINARY_CLASS_WEIGHTS if outcome.task == "binary" else ()),
        heads=options.heads,
        width=options.width,
        dropout=options.dropout,
    )
    model = GraphPathModel(blueprint, design, network, training.backend, training.device)
    return Trainer(model, training, signals)


def paper_optimiser(model: GraphPathModel, options: PaperOptions) -> torch.optim.SGD:
    return torch.optim.SGD(
        model.module.parameters(),
        options.learning_rate,
        momentum=0.9,
        weight_decay=options.weight_decay,
        fused=True,
    )
