"""What the neural baselines share: batches, seeding, the fit and the fitted model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from scipy import sparse
from torch import Tensor, nn

from graphpath.data import Cohort, Matrix
from graphpath.features import Features
from graphpath.files import read_arrays, write_arrays
from graphpath.plugin import Saved, Training
from graphpath.training import Objective, Schedule, Threshold, seeded, train

_PREDICTION_BATCH = 256


class Description(BaseModel):
    """``genes`` and ``blocks`` are P-NET's; ``columns`` are the inputs that a perceptron uses."""

    features: Features
    objective: Objective
    columns: list[int] = []
    genes: list[str] = []
    blocks: list[tuple[str, float | None]] = []


class Network(nn.Module):
    """``forward(features, covariates)`` gives logits of shape (heads, samples, outputs).

    It is built from ``description``, which is JSON, and from ``masks`` alone.
    """

    saved_as: ClassVar[str]
    head_weights: tuple[float, ...] = (1.0,)

    def __init__(self, description: Description, masks: list[sparse.csr_array]) -> None:
        super().__init__()
        self.description, self.masks = description, masks

    def encode(self, cohort: Cohort) -> tuple[Matrix, np.ndarray]:
        """A cohort's omics features, sparse where they can be, and its covariates."""
        raise NotImplementedError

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
    history: pd.DataFrame

    @property
    def saved_as(self) -> str:
        return self.network.saved_as

    @property
    def threshold(self) -> Threshold:
        """Two classes are cut at 0.5, as in the papers."""
        objective = self.network.description.objective
        return objective.threshold if objective.task == "multiclass" else 0.5

    def predict(self, cohort: Cohort) -> np.ndarray:
        heads = self.network.in_batches(*self.network.encode(cohort))
        objective = self.network.description.objective
        return np.mean([objective.scores(logits) for logits in heads], axis=0)

    def save(self, folder: Path) -> None:
        network = self.network
        state = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        write_arrays(folder / "weights.safetensors", state)
        write_arrays(folder / "masks.safetensors", {str(n): m for n, m in enumerate(network.masks)})
        (folder / "model.json").write_text(network.description.model_dump_json(), encoding="utf-8")


def load_network(kind: type[Network], saved: Saved) -> FittedNetwork:
    description = Description.model_validate_json((saved.folder / "model.json").read_bytes())
    masks = read_arrays(saved.folder / "masks.safetensors")
    with seeded(0):
        network = kind(description, [masks[str(n)] for n in range(len(masks))])
    state = read_arrays(saved.folder / "weights.safetensors")
    network.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    return FittedNetwork(network.to(saved.device).eval(), pd.DataFrame())


@contextmanager
def fitting(training: Training) -> Iterator[None]:
    """The seed and threads of one fit, with denormals flushed: decayed weights are slow."""
    torch.set_flush_denormal(True)
    try:
        with seeded(training.seed, training.threads):
            yield
    finally:
        torch.set_flush_denormal(False)


def fit_network(
    network: Network,
    optimiser: torch.optim.Optimizer,
    training: Training,
    schedule: Schedule,
    after_epoch: Callable[[], object] = lambda: None,
) -> FittedNetwork:
    encode, objective = network.encode, network.description.objective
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
    return FittedNetwork(network, history)
