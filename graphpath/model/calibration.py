"""The scale of the scores and the threshold, both from the validation part."""

import numpy as np
import torch
from scipy import optimize, special

from graphpath.data import Outcome
from graphpath.model.fitting import Trainer
from graphpath.training import Loss

#: A validation part is small, so the log slope and the shift have a normal prior of this deviation.
_PRIOR_DEVIATION = 0.3
_THRESHOLD_LOGITS = np.linspace(-3, 3, 61)


@torch.no_grad()
def calibrate(trainer: Trainer, validation: Outcome) -> None:
    """Fold a slope and a shift into the output layer, and set a binary model's threshold."""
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
    if validation.task == "binary":
        calibrated = logits[:, 0] * np.exp(log_slope) + shift
        model.blueprint.threshold = _best_threshold(calibrated, validation.values)


def _best_threshold(logits: np.ndarray, labels: np.ndarray) -> float:
    """The best F1 of soft decisions, which no single borderline sample can swing."""
    called = special.expit(2 * (logits - _THRESHOLD_LOGITS[:, None]))
    f1 = 2 * called @ labels / (called.sum(axis=1) + labels.sum())
    return float(special.expit(_THRESHOLD_LOGITS[np.argmax(f1)]))
