"""Mini-batch training with early stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import pandas as pd
import torch
from torch import Tensor

from graphpath.errors import InputError


@dataclass(frozen=True)
class Schedule:
    """How long to train. ``exact_epochs`` switches off early stopping and keeps the last state."""

    batch_size: int
    max_epochs: int
    min_epochs: int = 0
    patience: int = 25
    exact_epochs: int | None = None


class Optimiser(Protocol):
    """What `train` asks of one, which any ``torch.optim.Optimizer`` has."""

    def zero_grad(self) -> None: ...

    def step(self) -> object: ...


def train(
    module: torch.nn.Module,
    optimiser: Optimiser,
    samples: int,
    batch_loss: Callable[[Tensor], Tensor],
    validation_loss: Callable[[], Tensor],
    schedule: Schedule,
    after_epoch: Callable[[], object] = lambda: None,
    device: str | torch.device = "cpu",
) -> pd.DataFrame:
    """Train on shuffled batches of row numbers, and leave ``module`` at its best, in eval mode.

    The row numbers come on ``device``, and nothing is sent there or read back within an epoch.
    Randomness comes from torch's CPU generator. Returns ``epoch, train_loss, validation_loss``.
    """

    def step(rows: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss = batch_loss(rows)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return run_epochs(module, step, samples, validation_loss, schedule, after_epoch, device)


def run_epochs(
    module: torch.nn.Module,
    step: Callable[[Tensor], Tensor | float],
    samples: int,
    validation_loss: Callable[[], Tensor | float],
    schedule: Schedule,
    after_epoch: Callable[[], object] = lambda: None,
    device: str | torch.device = "cpu",
) -> pd.DataFrame:
    """`train`, given a ``step`` that learns from a batch and returns its loss."""
    history = []
    # Equal batches near the asked size: a last batch of one patient would be a step of pure noise.
    batches = max(1, round(samples / schedule.batch_size))
    best_loss, best_epoch = math.inf, 0
    state = module.state_dict()
    best_state: dict[str, Tensor] = {}
    for epoch in range(1, (schedule.exact_epochs or schedule.max_epochs) + 1):
        module.train()
        shuffled = torch.randperm(samples).to(device).tensor_split(batches)
        summed = sum(step(rows) * len(rows) for rows in shuffled)
        after_epoch()
        module.eval()
        with torch.no_grad():
            held_out = float(validation_loss())
        total = float(summed)
        if not math.isfinite(total):
            raise InputError(f"Training diverged in epoch {epoch}. Lower the learning rate.")
        history.append((epoch, total / samples, held_out))
        if schedule.exact_epochs:
            continue
        if held_out < best_loss:
            best_loss, best_epoch = held_out, epoch
            best_state = {name: value.clone() for name, value in state.items()}
        elif epoch >= schedule.min_epochs and epoch - best_epoch >= schedule.patience:
            break
    if 0 < best_epoch < len(history):
        module.load_state_dict(best_state)
    return pd.DataFrame(history, columns=["epoch", "train_loss", "validation_loss"])
