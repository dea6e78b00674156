"""The paper's external validation: two balanced models, with their scores averaged."""

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.errors import InputError
from graphpath.experiment.preparing import Loaded
from graphpath.experiment.scoring import score
from graphpath.store.models import load_model
from graphpath.studies.folder import StudyFolder

_FEWEST_OF_A_CLASS = 3


def balanced_rates(
    folder: StudyFolder, name: str, inputs: Loaded, external: Dataset
) -> dict[str, float]:
    """The ``tpr`` and ``tnr`` of the configuration's first model on the external samples."""
    config = inputs.config.replace(splits=None, controls=False)
    config = config.replace(settings={**config.settings, "predict.sets": False})
    # The paper scores its cohort whatever it lacks, with the missing genes as unaltered.
    context = folder.context.given(settings={"predict.min_measured": 0, **config.settings})
    model, margins = config.models[0], []
    for number, rows in enumerate(balanced_halves(inputs.dataset, config.seed), 1):
        half = Loaded(config, inputs.network, inputs.dataset.take(rows))
        description = f"External validation: balanced fit {number} of {model}."
        run = folder.run(f"{name}-{number}", description, half, splits=())
        fit = load_model(run, context.registry, model, config.backend, config.device)
        margins.append(score(fit, external.cohort, context).scores - fit.decision.threshold)
    positive, called = external.outcome.values == 1, pd.Series(np.mean(margins, axis=0) >= 0)
    return {"tpr": called[positive].mean(), "tnr": (~called[~positive]).mean()}


def balanced_halves(dataset: Dataset, seed: int) -> list[np.ndarray]:
    """Two samples with as many of each class, which share none of the larger class.

    Both hold all of the smaller class if the larger is at least twice its size.
    """
    generator = np.random.default_rng(seed)
    classes = (np.flatnonzero(dataset.outcome.values == value) for value in (1, 0))
    smaller, larger = sorted(map(generator.permutation, classes), key=len)
    size = min(len(smaller), len(larger) // 2)
    if size < _FEWEST_OF_A_CLASS:
        raise InputError(
            f"Two balanced models need {2 * _FEWEST_OF_A_CLASS} training samples of the larger "
            f"class, and there are {len(larger)}. Use a larger cohort."
        )
    return [np.sort(np.r_[smaller[end], larger[end]]) for end in (slice(size), slice(-size, None))]
