"""Learning how the pathways attend to each other, from scores of patients left out of the start.

A patient's own fit flatters her pathway scores, and attention trained on those would learn to
trust them too much.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from graphpath.data import Outcome
from graphpath.model.options import DefaultOptions
from graphpath.nn import GraphPath
from graphpath.nn.attention import NEGATIVE_SLOPE
from graphpath.ops import pathway_logits
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule, train

#: One patient in this many checks the training instead of taking part in it.
_CHECKED = 5
#: The units bend a score more readily than attention moves it, so they learn more slowly.
_UNIT_PACE = 0.2
#: A node's output weight, which bounds its contribution, in deviations of the widest score.
_HEADROOM = 6


class LeftOut(NamedTuple):
    """(patients, outputs, nodes) centred scores, and the logits that they are part of."""

    scores: np.ndarray
    logits: np.ndarray
    outcome: Outcome


class SharedHeads(nn.Module):
    """Heads that every output uses, each on its own scores. They start by adding the scores up."""

    def __init__(
        self, left_out: LeftOut, objective: Objective, training: Training, options: DefaultOptions
    ) -> None:
        super().__init__()
        self.objective, self.options, self.backend = objective, options, training.backend
        nodes, edges = left_out.scores.shape[2], training.network.both_directions
        spreads = left_out.scores.std(axis=0).max(axis=0)
        self.output_weight = _HEADROOM * max(float(spreads.max()), 0.5)
        #: From a node's score to its input.
        self.gains = 1 / (self.output_weight * _reach(edges, nodes, options.residual))
        # Attention weights of about 1 then tell the strongest connected node from the others.
        self.sharpness = 1 / float((spreads * self.gains)[edges[0]].max(initial=1e-5))

        shape = options.heads, options.width
        # Opposite signs let pairs of ELUs represent a straight line.
        units = (-1.0) ** torch.arange(options.width) * (1 + 0.1 * torch.randn(shape))
        self.units = nn.Parameter(units)
        self.readout = nn.Parameter(units / units.square().mean(1, keepdim=True))
        self.attention = nn.Parameter(0.1 * torch.randn(2, *shape))
        self.to(training.device)

        def tensor(array: np.ndarray, kind: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(array, dtype=kind, device=training.device)

        fed = np.flatnonzero(spreads)  # the kernel skips the other nodes
        self.edges, self.own = tensor(edges, torch.long), tensor(np.stack([fed, fed]), torch.long)
        self.inputs = tensor(left_out.scores * self.gains)
        self.sums, self.logits = tensor(left_out.scores.sum(axis=2)), tensor(left_out.logits)
        self.targets = objective.targets(left_out.outcome).to(training.device)
        rows = torch.randperm(len(self.sums)).to(training.device)
        cut = max(1, len(rows) // _CHECKED)
        self.checked, self.taught = rows[:cut], rows[min(cut, len(rows) - 1) :]

    def fit(self, epochs: int) -> None:
        optimiser = _Adam(self, epochs)
        self.history = train(
            self,
            optimiser,
            len(self.taught),
            lambda rows: self._loss(self.taught[rows]),
            self.validation_loss,
            Schedule(self.options.batch_size, epochs, exact_epochs=epochs),
            optimiser.cool,
            self.edges.device,
        )

    def validation_loss(self) -> Tensor:
        with torch.no_grad():
            return self._loss(self.checked)

    @torch.no_grad()
    def install(self, module: GraphPath) -> None:
        layer, outputs, heads = module.attention, self.objective.outputs, self.options.heads
        learned = self.units, *self._vectors()
        targets = layer.weight, layer.att_src, layer.att_dst, layer.readout
        for parameter, value in zip(targets, learned, strict=True):
            parameter.copy_(value)
        own_output = torch.eye(outputs).repeat_interleave(heads, 0)
        module.output_weight.copy_(own_output[:, None] * self.output_weight / heads)

    def _vectors(self) -> tuple[Tensor, Tensor, Tensor]:
        source, target = self.attention * (self.sharpness / self.options.width)
        return source, target, self.readout / self.options.width

    def _loss(self, rows: Tensor) -> Tensor:
        nodes, heads = self.inputs.shape[2], self.options.heads
        dropout = self.options.dropout * self.training
        total = pathway_logits(
            self.inputs[rows].flatten(0, 1),
            self.units.expand(nodes, -1, -1).contiguous(),
            self.own,
            self.edges,
            nodes,
            *self._vectors(),
            self.sums.new_zeros(()),
            self.sums.new_full((heads, nodes, 1), self.output_weight / heads),
            negative_slope=NEGATIVE_SLOPE,
            residual=self.options.residual,
            edge_dropout=dropout,
            unit_dropout=dropout,
            backend=self.backend,
        )
        change = total.view(len(rows), -1) - self.sums[rows]
        # The output's bias will undo any shift that all patients share.
        return self.objective.loss(self.logits[rows] + change - change.mean(0), self.targets[rows])


class _Adam:
    """torch's Adam without its class, which takes seconds to import torch's compiler."""

    def __init__(self, heads: SharedHeads, epochs: int) -> None:
        self.zero_grad, self.epochs, self.done = heads.zero_grad, epochs, 0
        rate = heads.options.learning_rate
        self.groups = [
            (
                parameter,
                pace * rate,
                decay,
                parameter.new_zeros((2, *parameter.shape)),
                parameter.new_zeros(()),
            )
            for parameter, pace, decay in (
                (heads.attention, 1, 4 / len(heads.taught)),
                (heads.units, _UNIT_PACE, 0),
                (heads.readout, _UNIT_PACE, 0),
            )
        ]

    def cool(self) -> None:
        self.done += 1

    @torch.no_grad()
    def step(self) -> None:
        cooled = (1 + math.cos(math.pi * self.done / self.epochs)) / 2
        for parameter, rate, decay, (mean, square), steps in self.groups:
            assert parameter.grad is not None
            adam(
                [parameter],
                [parameter.grad],
                [mean],
                [square],
                [],
                [steps],
                fused=True,
                lr=rate * cooled,
                weight_decay=decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )


def _reach(edges: np.ndarray, nodes: int, residual: float) -> np.ndarray:
    """How many times over each node's input is counted when attention is uniform."""
    source, target = edges
    share = 1 / (1 + np.bincount(target, minlength=nodes))
    return (residual + share + np.bincount(source, share[target], nodes)).astype(np.float32)
