"""A search of settings inside one split."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from graphpath.errors import InputError
from graphpath.plugin import Training

#: The range of each setting. One that starts above 0 is searched on a log scale.
Space = Mapping[str, tuple[float, float]]


class _Judged(Protocol):
    def validation_loss(self) -> Any: ...


Attempt = TypeVar("Attempt", bound=_Judged)


def tuned(attempt: Callable[[Any], Attempt], training: Training, space: Space) -> Attempt:
    """The best on validation of the given settings and ``training.trials`` others.

    A setting that the user gave is left alone.
    """
    best = attempt(training.options)
    if not training.trials:
        return best
    try:
        import optuna
    except ImportError:
        raise InputError("Tuning needs Optuna. In the checkout: pip install '.[tune]'") from None

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=training.seed % 2**32, n_startup_trials=5)
    study = optuna.create_study(sampler=sampler)
    least = float(best.validation_loss())
    for _ in range(training.trials):
        trial = study.ask()
        settings = {
            name: trial.suggest_float(name, low, high, log=low > 0)
            for name, (low, high) in space.items()
            if name not in training.options.model_fields_set
        }
        try:
            trainer = attempt(training.options.model_copy(update=settings))
        except InputError:  # these settings diverged
            study.tell(trial, math.inf)
            continue
        loss = float(trainer.validation_loss())
        study.tell(trial, loss)
        if loss < least:
            best, least = trainer, loss
    return best
