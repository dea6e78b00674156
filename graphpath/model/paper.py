"""Training as Ma and Wang (2024) describe it."""

import torch

from graphpath.model.design import Design
from graphpath.model.fitted import Blueprint, GraphPathModel
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule, train

_BINARY_CLASS_WEIGHTS = (0.85, 1.5)


def fit_paper(training: Training) -> GraphPathModel:
    options, outcome = training.options, training.train.outcome
    torch.manual_seed(training.seed)
    design = Design.of_members(training.train.cohort, training.network)
    objective = Objective.fit(outcome, _BINARY_CLASS_WEIGHTS if outcome.task == "binary" else ())
    blueprint = Blueprint(
        design=design,
        objective=objective,
        heads=options.heads,
        width=options.width,
        dropout=options.dropout,
    )
    model = GraphPathModel(blueprint, training.network, training.backend, training.device)
    inputs, held = (
        design.inputs(part.cohort, training.device)
        for part in (training.train, training.validation)
    )
    targets, held_targets = (
        objective.targets(part.outcome).to(training.device)
        for part in (training.train, training.validation)
    )
    optimiser = torch.optim.SGD(
        model.module.parameters(),
        options.learning_rate,
        momentum=0.9,
        weight_decay=options.weight_decay,
        fused=True,
    )
    model.history = train(
        model.module,
        optimiser,
        len(targets),
        lambda rows: objective.loss(model.module(*inputs.batch(rows)), targets[rows]),
        lambda: objective.loss(model.logits(held), held_targets),
        Schedule(
            options.batch_size,
            options.max_epochs,
            options.min_epochs,
            options.patience,
            training.epochs,
        ),
    )
    model.centre_on(inputs)
    return model
