"""The scale of the scores, from the validation part."""

import numpy as np
import torch
from scipy import optimize

from graphpath.data import Outcome
from graphpath.model.fitting import Trainer
from graphpath.training import Loss

#: A validation part is small, so the log slope and the shift have a normal prior of this deviation.
_PRIOR_DEVIATION = 0.3


@torch.no_grad()
def calibrate(trainer: Trainer, validation: Outcome) -> None:
    """Fold a slope and a shift into the output layer."""
    model, module = trainer.model, trainer.model.module
    logits = model.logits(trainer.held_out).cpu().double().numpy()
    loss = Loss(model.objective, validation)

    def cost(change: np.ndarray) -> float:
        misfit = len(logits) * loss(logits * np.exp(change[0]) + change[1])
        return misfit + change @ change / (2 * _PRIOR_DEVIATION**2)

    log_slope, shift = optimize.minimize(cost, np.zeros(2), method="BFGS", jac="3-point").x
    for parameter in (module.output_weight, module.covariate_weight, module.output_bias):
        parameter.mul_(np.exp(log_slope))
    module.output_bias.add_(shift)
