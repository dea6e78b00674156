import numpy as np
import pytest

from graphpath import load_dataset, load_network
from graphpath.evaluation.splits import split_rows
from graphpath.model import SPECIFICATIONS
from graphpath.plugin import Context, Training

OUTCOMES = {
    "binary": {"target": "response"},
    "multiclass": {"target": "grade"},
    "regression": {"target": "score", "task": "regression"},
    "survival": {"task": "survival", "time": "time", "event": "event"},
}


@pytest.fixture(scope="session")
def simulate():
    def load(task="binary", samples=300, simulated=(), **request):
        settings = {"pathways": 30, "samples": samples, **dict(simulated)}
        context = Context({f"simulated.{name}": value for name, value in settings.items()})
        network = load_network("simulated", context=context)
        return network, load_dataset(
            network, context, cohort="simulated", **OUTCOMES[task] | request
        )

    return load


@pytest.fixture(scope="session")
def fit():
    """Fit a model by name, and return it with the samples that it learned from and a test part."""

    def run(name, network, dataset, options=None, **settings):
        rows = split_rows(dataset.outcome, dataset.groups, (6, 1, 3), np.random.default_rng(0))
        train, validation, test = map(dataset.take, rows)
        (spec,) = (spec for spec in SPECIFICATIONS if spec.name == name)
        training = Training(train, validation, network, spec.options(**options or {}), **settings)
        return spec.fit(training), training.everything if name == "graphpath" else train, test

    return run
