"""The default model: gated inputs, residual attention, calibrated scores."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from graphpath.data import PathwayNetwork
from graphpath.features import Features
from graphpath.model.calibration import calibrate
from graphpath.model.candidates import Candidates
from graphpath.model.design import Design
from graphpath.model.explaining import training_means
from graphpath.model.fitted import Blueprint, GraphPathModel
from graphpath.model.fitting import Trainer
from graphpath.model.gates import fit_gates
from graphpath.model.options import DefaultOptions
from graphpath.model.tuning import Space, tuned
from graphpath.nn import GraphPath
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule, seeded

_SEARCHED: Space = {"penalty": (0.25, 4), "residual": (0.5, 16), "dropout": (0, 0.4)}
_FEWEST_BATCHES = 5
#: A node's first output weight, which bounds its contribution, and the scale of changes to it.
_OUTPUT_WEIGHT, _OUTPUT_FREEDOM = 4.0, 1.2


def fit(training: Training) -> GraphPathModel:
    train, network, given = training.train, training.network, training.options
    features = Features.fit(
        train.cohort, levels=given.levels, squash=given.squash, burden=given.burden
    )
    inputs = features.transform(train.cohort, training=True)
    objective = Objective.balanced(train.outcome)
    candidates = Candidates.fit(features, inputs, network, given)
    rng = np.random.default_rng(training.seed)
    merged, decay = fit_gates(
        candidates.matrix, inputs.covariates, train, objective, rng, given.gates
    )
    gates = np.sqrt(candidates.merge @ merged**2)
    strongest = gates.max(axis=1)
    design = candidates.gated(strongest)
    by_output = gates[strongest > 0] / strongest[strongest > 0, None]

    def attempt(options: DefaultOptions) -> Trainer:
        blueprint = Blueprint(
            features=features,
            objective=objective,
            heads=options.heads * objective.outputs,
            width=options.width,
            dropout=options.dropout,
            residual=options.residual,
            separate_heads=True,
        )
        with seeded(training.seed):
            model = GraphPathModel(blueprint, design, network, training.backend, training.device)
            trainer = Trainer(model, training, inputs)
            scales = by_output / _reach(design, network, options.residual)[:, None]
            _train(trainer, scales, decay, options, training.epochs or options.epochs)
        return trainer

    trainer = tuned(attempt, training, _SEARCHED)
    calibrate(trainer, training.validation.outcome)
    trainer.model.means = training_means(trainer.model, train.cohort)
    return trainer.model


class _Affine(nn.Module):
    def __init__(self, scale: Tensor | float, offset: Tensor | float = 0.0) -> None:
        super().__init__()
        self.scale, self.offset = scale, offset

    def forward(self, free: Tensor) -> Tensor:
        return free * self.scale + self.offset


def _reach(design: Design, network: PathwayNetwork, residual: float) -> np.ndarray:
    """How many times over each input reaches the nodes when attention is uniform."""
    nodes = design.feeds.shape[1]
    source, target = network.both_directions
    share = 1 / (1 + np.bincount(target, minlength=nodes))
    return design.feeds @ (residual + share + np.bincount(source, share[target], nodes))


def _train(
    trainer: Trainer, scales: np.ndarray, decay: float, options: DefaultOptions, epochs: int
) -> None:
    module = trainer.model.module
    attention = module.attention
    weight, output_weight = _start(module, scales, options)
    groups: list[dict[str, Any]] = [
        {"params": [weight], "weight_decay": decay * options.penalty / options.heads},
        {"params": [output_weight], "weight_decay": decay},
        {"params": [attention.att_src, attention.att_dst]},
        {"params": [module.output_bias, module.covariate_weight]},
    ]
    optimiser = torch.optim.Adam(groups, options.learning_rate, fused=True)
    cooling = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    batch_size = max(1, min(options.batch_size, len(trainer.targets) // _FEWEST_BATCHES))
    trainer.run(optimiser, Schedule(batch_size, epochs, exact_epochs=epochs), cooling.step)
    parametrize.remove_parametrizations(attention, "weight")
    parametrize.remove_parametrizations(module, "output_weight")


@torch.no_grad()
def _start(module: GraphPath, scales: np.ndarray, options: DefaultOptions) -> tuple[Tensor, Tensor]:
    """Start nearly linear, each head serving one output, and return the two free weights."""
    attention = module.attention
    weight, output_weight = attention.weight, module.output_weight
    weight.copy_(0.05 * torch.randn(weight.shape))
    output_weight.zero_()
    # Opposite signs let pairs of ELUs represent a straight line.
    attention.readout.copy_((-1.0) ** torch.arange(options.width) / options.width**0.5)
    by_head = weight.new_tensor(scales).repeat_interleave(options.heads, 1) / _OUTPUT_WEIGHT
    own_output = weight.new_tensor(np.eye(scales.shape[1])).repeat_interleave(options.heads, 0)
    start = own_output[:, None] * _OUTPUT_WEIGHT / options.heads
    parametrize.register_parametrization(attention, "weight", _Affine(by_head[..., None]))
    parametrize.register_parametrization(module, "output_weight", _Affine(_OUTPUT_FREEDOM, start))
    return weight, output_weight
