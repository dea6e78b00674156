"""What the neural baselines share: batches, seeding, the fit and the fitted model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from graphpath.data import Cohort
from graphpath.data.cohort import Matrix
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule, train

#: A cohort's omics features, sparse where they can be, and its covariates.
Encode = Callable[[Cohort], tuple[Matrix, np.ndarray]]
_PREDICTION_BATCH = 256


class Network(nn.Module):
    """``forward(features, covariates)`` gives logits of shape (heads, samples, outputs)."""

    head_weights: tuple[float, ...] = (1.0,)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def in_batches(self, features: Matrix, covariates: np.ndarray) -> Tensor:
        starts = range(0, len(covariates), _PREDICTION_BATCH)
        batches = (slice(start, start + _PREDICTION_BATCH) for start in starts)
        with torch.no_grad():
            return torch.cat([self(features[rows], covariates[rows]) for rows in batches], dim=1)


@dataclass(frozen=True)
class FittedNetwork:
    network: Network
    encode: Encode
    objective: Objective
    history: pd.DataFrame

    def predict(self, cohort: Cohort) -> np.ndarray:
        heads = self.network.in_batches(*self.encode(cohort))
        return np.mean([self.objective.scores(logits) for logits in heads], axis=0)


@contextmanager
def seeded(training: Training) -> Iterator[None]:
    """Torch's seed and threads for one fit, with denormals flushed: decayed weights are slow."""
    threads = torch.get_num_threads()
    torch.set_num_threads(training.threads)
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(training.seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def fit_network(
    network: Network,
    optimiser: torch.optim.Optimizer,
    encode: Encode,
    objective: Objective,
    training: Training,
    schedule: Schedule,
    after_epoch: Callable[[], object] = lambda: None,
) -> FittedNetwork:
    features, covariates = encode(training.train.cohort)
    held_out = encode(training.validation.cohort)
    targets = objective.targets(training.train.outcome).to(network.device)
    held_out_targets = objective.targets(training.validation.outcome).to(network.device)

    def loss(heads: Tensor, truth: Tensor) -> Tensor:
        losses = torch.stack([objective.loss(logits, truth) for logits in heads])
        return losses @ losses.new_tensor(network.head_weights)

    def batch_loss(rows: Tensor) -> Tensor:
        return loss(network(features[rows.numpy()], covariates[rows.numpy()]), targets[rows])

    def validation_loss() -> Tensor:
        return loss(network.in_batches(*held_out), held_out_targets)

    history = train(
        network, optimiser, len(targets), batch_loss, validation_loss, schedule, after_epoch
    )
    return FittedNetwork(network, encode, objective, history)
