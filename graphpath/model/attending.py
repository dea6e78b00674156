"""Choosing edges, training attention on them, and letting left-out patients set its share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import optimize
from torch.optim.adam import adam

from graphpath.data import Outcome
from graphpath.findings.crosstalk import (
    FEWEST_PATIENTS,
    EdgeTests,
    has_edges_to_test,
    testable_rows,
)
from graphpath.findings.evidence import FDR
from graphpath.findings.nuisance import without
from graphpath.linear import AdditiveFit
from graphpath.model.attention import AttentionPart, Subgraph
from graphpath.model.options import DefaultOptions
from graphpath.model.tuning import Space, tuned
from graphpath.nn import GraphPath
from graphpath.training import Loss, Objective, Schedule, Training, train

_SEARCHED: Space = {"learning_rate": (0.01, 0.1), "dropout": (0, 0.3)}
#: The edges whose products are examined closely.
_SHORTLIST = 24
#: The z that left-out patients must give to the network's interactions. It is above the usual 2,
#: since the folds' edges are chosen on overlapping patients.
_SUPPORTED = 3.0
#: Each weight's normal prior has about this precision.
_PRECISION = 0.5
_LARGEST_SHARE = 2
#: How much of the paper's random start is kept.
_RANDOM_START = 0.1


class _Trained(NamedTuple):
    """``logits`` are those of all the patients, centred on the ones that it learned from."""

    subgraph: Subgraph
    module: GraphPath
    history: pd.DataFrame
    logits: np.ndarray
    is_promising: bool


@dataclass(frozen=True, eq=False)
class _Verdict:
    """What left-out patients say of one choice of settings."""

    options: DefaultOptions
    history: pd.DataFrame
    share: float = 0.0
    change_in_loss: float = 0.0

    def validation_loss(self) -> float:
        return self.change_in_loss


def fit_attention(
    training: Training, additive: AdditiveFit
) -> tuple[AttentionPart | None, pd.DataFrame | None]:
    """The network if it has earned a share, and the losses of its training if one was tried."""
    fold = np.full(len(training.everything), -1)
    for number, rows in enumerate(additive.left_out):
        fold[rows] = number
    rows = testable_rows(training.everything, training.seed, first=fold >= 0)
    if len(rows) < FEWEST_PATIENTS or not has_edges_to_test(training.network):
        return None, None
    trial = _Trial(training, additive, rows, fold[rows])
    if not trial.tests.has_edges:
        return None, None
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(training.seed)
        verdict = tuned(trial.cross_validate, training, _SEARCHED)
        if not verdict.share:
            return None, verdict.history
        everyone = np.arange(len(trial.dataset))
        final = trial.fit(verdict.options, everyone, everyone)
    subgraph = final.subgraph.model_copy(update={"share": verdict.share})
    features, cohort = additive.model.features, training.everything.cohort
    return AttentionPart.of(
        subgraph, final.module, cohort, features, training.network
    ), verdict.history


class _Trial:
    """Networks that learn what the additive part leaves, on the folds that it left out."""

    def __init__(
        self, training: Training, additive: AdditiveFit, rows: np.ndarray, fold: np.ndarray
    ) -> None:
        self.training, self.objective = training, additive.model.objective
        self.dataset, self.fold = training.everything.take(rows), fold
        self.offsets = additive.logits[rows]
        own = additive._replace(logits=self.offsets, burdens=additive.burdens[rows])
        self.tests = EdgeTests(self.dataset, training.network, own)

    def cross_validate(self, options: DefaultOptions) -> _Verdict:
        """Each fold is scored by a network whose edges and weights owe nothing to it.

        Support must grow with the folds, so a cohort with no crosstalk seldom needs more than one.
        One unlucky fold does not end the trial of an edge that passed its test.
        """
        folds, logits = self.fold.max() + 1, np.zeros_like(self.offsets)
        evidence = np.zeros(3)
        for number in range(folds):
            left_out = np.flatnonzero(self.fold == number)
            trained = self.fit(options, np.flatnonzero(self.fold != number), left_out)
            logits[left_out] = trained.logits[left_out]
            evidence += self._evidence(trained, left_out)
            score, *variances = evidence
            needed = _SUPPORTED * (number + 1) / folds * math.sqrt(max(variances))
            if score <= needed and not (trained.is_promising and number + 1 < folds):
                return _Verdict(options, trained.history)
        rows = np.flatnonzero(self.fold >= 0)
        loss = Loss(self.objective, self.dataset.outcome.take(rows))
        best = optimize.minimize_scalar(
            lambda share: loss(self.offsets[rows] + share * logits[rows]),
            bounds=(0, _LARGEST_SHARE),
        )
        verdict = _Verdict(options, trained.history)
        change = best.fun - loss(self.offsets[rows])
        return (
            replace(verdict, share=float(best.x), change_in_loss=change) if change < 0 else verdict
        )

    def fit(self, options: DefaultOptions, rows: np.ndarray, watched: np.ndarray) -> _Trained:
        chosen = self._choose_edges(rows)
        subgraph, activity = self._subgraph(options, chosen)
        module = subgraph.module(self.training.backend, self.training.device, options.dropout)
        information = len(rows) * Loss(self.objective, self.dataset.outcome).curvature
        _start_as_gates(module, subgraph, chosen, self.tests.layers, information)
        x = subgraph.encode(activity, self.training.device)
        epochs, outcome = self.training.epochs or options.epochs, self.dataset.outcome
        taught, checked = (
            Residuals(x[each], self.offsets[each], outcome.take(each)) for each in (rows, watched)
        )
        history = train_on_residuals(module, self.objective, taught, checked, options, epochs)
        with torch.no_grad():
            logits = module(x).cpu().numpy()
        passes = chosen["p_value"].min() * self.training.network.edge_index.shape[1] < FDR
        return _Trained(subgraph, module, history, logits - logits[rows].mean(axis=0), passes)

    def _choose_edges(self, rows: np.ndarray) -> pd.DataFrame:
        """The best edge, and others with a z that chance gives to under one edge of the graph."""
        found = self.tests.run(rows, _SHORTLIST)
        is_notable = found["p_value"] * self.training.network.edge_index.shape[1] < 1
        return found[(found["distinct"] & is_notable) | (found.index == 0)]

    def _subgraph(
        self, options: DefaultOptions, chosen: pd.DataFrame
    ) -> tuple[Subgraph, np.ndarray]:
        """With the (samples, inputs) activities of its inputs."""
        ends = self.training.network.edge_index[:, chosen["edge"]]
        layers = chosen[["source_layer", "target_layer"]].to_numpy()
        layers, pathways = np.unique([layers.T.ravel(), ends.ravel()], axis=1)
        activity = self.tests.activity[layers, pathways].T
        subgraph = Subgraph(
            edges=ends.T.tolist(),
            inputs=[
                (self.tests.layers[i], p) for i, p in zip(layers, pathways.tolist(), strict=True)
            ],
            centre=activity.mean(axis=0).tolist(),
            scale=(activity.std(axis=0) + 1e-6).tolist(),
            outputs=self.objective.outputs,
            **options.model_dump(include={"heads", "width", "residual"}),
        )
        return subgraph, activity

    def _evidence(self, trained: _Trained, left_out: np.ndarray) -> np.ndarray:
        """The score of the network's logits on these rows, and two estimates of its variance.

        What its pathways do by themselves is taken out, so that only interactions earn a share.
        """
        null = self.tests.main_effects(trained.subgraph.pathways)
        interactions = without(null.columns, trained.logits)[left_out].T
        scores = (interactions * null.residuals[:, left_out]).sum(axis=0)
        expected = np.sum(interactions**2 * null.variances[:, left_out])
        return np.array([scores.sum(), scores @ scores, expected])


class Residuals(NamedTuple):
    """Patients' inputs to the network, the additive part's logits, and their outcome."""

    x: torch.Tensor
    offsets: np.ndarray
    outcome: Outcome


def train_on_residuals(
    module: GraphPath,
    objective: Objective,
    taught: Residuals,
    watched: Residuals,
    options: DefaultOptions,
    epochs: int,
) -> pd.DataFrame:
    """The loss of the ``watched`` is only recorded."""
    device = taught.x.device

    def loss_of(part: Residuals) -> Callable[[torch.Tensor | slice], torch.Tensor]:
        offsets = torch.tensor(part.offsets, device=device)
        targets = objective.targets(part.outcome).to(device)
        return lambda rows: objective.loss(offsets[rows] + module(part.x[rows]), targets[rows])

    optimiser = _Adam(module, options.learning_rate, _PRECISION / len(taught.x), epochs)
    return train(
        module,
        optimiser,
        len(taught.x),
        loss_of(taught),
        partial(loss_of(watched), slice(None)),
        Schedule(options.batch_size, epochs, exact_epochs=epochs),
        optimiser.next_epoch,
        device,
    )


@torch.no_grad()
def _start_as_gates(
    module: GraphPath,
    subgraph: Subgraph,
    chosen: pd.DataFrame,
    layers: list[str],
    information: float,
) -> None:
    """Start where each edge's test points: one end's activity sets the attention paid to the other.

    One unit carries the value a, and another the key b. Heads take b with opposite signs, and their
    difference is ``a tanh(b)``, which is close to the product. From a random start, training takes
    five times the steps and ends no better.
    """
    layer, value, key = module.attention, 0, 1 % subgraph.width
    for parameter in module.parameters():
        parameter.mul_(_RANDOM_START)
    signs = layer.readout.new_tensor(np.resize([1, -1], subgraph.heads))
    layer.weight[len(subgraph.inputs) :] += 1  # the biases, into the straight parts of both ReLUs
    layer.att_src[:, key] += 1
    layer.readout[:, value] -= signs / (1 + subgraph.heads)
    for ends, edge in zip(subgraph.edges, chosen.itertuples(), strict=True):
        source, target = (
            subgraph.inputs.index((layers[position], pathway))
            for position, pathway in zip((edge.source_layer, edge.target_layer), ends, strict=True)
        )
        layer.weight[source, :, value] += 1
        layer.weight[target, :, key] += 2 * signs * np.sign(edge.z)
        coefficient = abs(edge.z) / information**0.5
        module.output_weight[0, subgraph.pathways.searchsorted(ends), edge.output] += (
            3 * coefficient
        )


class _Adam:
    """torch's Adam without its class, which takes seconds to import torch's compiler.

    The rate falls to 0 along a cosine.
    """

    def __init__(self, module: GraphPath, rate: float, decay: float, epochs: int) -> None:
        self.zero_grad, self.rate, self.decay = module.zero_grad, rate, decay
        self.epochs, self.epoch = epochs, 0
        self.parameters: list[torch.Tensor] = [each for each in module.parameters() if each.numel()]
        self.means, self.squares = (
            [torch.zeros_like(p) for p in self.parameters] for _ in range(2)
        )
        self.steps = [each.new_zeros(()) for each in self.parameters]

    def next_epoch(self) -> None:
        self.epoch += 1

    @torch.no_grad()
    def step(self) -> None:
        adam(
            self.parameters,
            [each.grad for each in self.parameters if each.grad is not None],
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            lr=self.rate * (1 + math.cos(math.pi * self.epoch / self.epochs)) / 2,
            weight_decay=self.decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
