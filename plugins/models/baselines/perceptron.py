"""A perceptron whose first layer is dense, or joins each gene to its own pathways only."""

from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from graphpath.data import Cohort, Matrix
from graphpath.errors import InputError
from graphpath.features import Features
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule
from graphpath_plugins.models.baselines.masked import MaskedLinear
from graphpath_plugins.models.baselines.neural import (
    Description,
    FittedNetwork,
    Network,
    fit_network,
    fitting,
    load_network,
)

_WIDTH = 32
_DROPOUT = 0.2
_BATCH = 64
_RATE = 0.004
#: How far each step pulls the first layer's weights to zero, as a share of the learning rate.
_GRID = (0.2, 0.5)
_PATIENCE = 8


class Perceptron(Network):
    saved_as = "mlp"

    def __init__(self, description: Description, masks: list[sparse.csr_array]) -> None:
        super().__init__(description, masks)
        features, mask = len(description.columns), masks[0] if masks else None
        covariates, outputs = len(description.features.covariates), description.objective.outputs
        self.first: nn.Linear | MaskedLinear
        if mask is None:
            self.first = nn.Linear(features, _WIDTH)
        else:
            self.first = MaskedLinear(mask, 0.1 / np.sqrt(np.maximum(mask.sum(axis=0), 1)))
        self.activation = nn.Sequential(nn.Tanh(), nn.Dropout(_DROPOUT))
        self.rest = nn.Sequential(
            nn.Linear(len(self.first.bias) + covariates, _WIDTH),
            nn.ELU(),
            nn.Linear(_WIDTH, outputs),
        )

    def encode(self, cohort: Cohort) -> tuple[Matrix, np.ndarray]:
        inputs = self.description.features.transform(cohort)
        return inputs.matrix()[:, self.description.columns], inputs.covariates

    def forward(self, features: Matrix, covariates: np.ndarray) -> Tensor:
        if isinstance(self.first, MaskedLinear):
            units = self.first(self.tensor(_dense(features.T))).T
        else:
            units = self.first(self.tensor(_dense(features)))
        return self.rest(torch.cat([self.activation(units), self.tensor(covariates)], dim=1))[None]

    def shrink(self, amount: float) -> None:
        """The proximal step of an L1 penalty on the first layer."""
        weight = self.first.weight.detach()
        weight.sub_(weight.clamp(-amount, amount))


load = partial(load_network, Perceptron)


def fit(training: Training, *, masked: bool = False) -> FittedNetwork:
    features = Features.plain(training.train.cohort)
    mask = features.membership(training.network)
    columns = np.flatnonzero(mask.sum(axis=1)) if masked else np.arange(mask.shape[0])
    if not len(columns):
        raise InputError("No gene that the model can use varies among the training samples.")

    objective = Objective.balanced(training.train.outcome)
    description = Description(features=features, objective=objective, columns=columns.tolist())

    def fit_with(penalty: float) -> FittedNetwork:
        network = Perceptron(description, [mask[columns]] if masked else [])
        network.to(training.device)
        optimiser = torch.optim.Adam(network.parameters(), _RATE, fused=True)
        optimiser.register_step_post_hook(lambda *_: network.shrink(_RATE * penalty))
        schedule = Schedule(_BATCH, 100, patience=_PATIENCE, exact_epochs=training.epochs)
        return fit_network(network, optimiser, training, schedule)

    with fitting(training):
        fits = [fit_with(penalty) for penalty in _GRID]
    losses = [fitted.history["validation_loss"] for fitted in fits]
    return fits[np.argmin([loss.iloc[-1] if training.epochs else loss.min() for loss in losses])]


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray(order="C")
