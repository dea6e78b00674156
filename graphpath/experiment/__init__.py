"""Repeated, resumable experiments, and scoring new patients with what they saved."""

from typing import TYPE_CHECKING

import lazy_loader

from graphpath.evaluation.metrics import evaluate
from graphpath.evaluation.splits import Split, make_splits
from graphpath.experiment.config import RunConfig
from graphpath.experiment.prediction import Prediction, predict
from graphpath.experiment.preparing import fetch, load_inputs
from graphpath.inputs import read_splits
from graphpath.store.run import FORMAT_VERSION, Run

if TYPE_CHECKING:
    from graphpath.experiment.runner import run, run_experiment

# Fitting's imports take a second, which scoring need not wait for.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"runner": ["run", "run_experiment"]})

__all__ = [
    "FORMAT_VERSION",
    "Prediction",
    "Run",
    "RunConfig",
    "Split",
    "evaluate",
    "fetch",
    "load_inputs",
    "make_splits",
    "predict",
    "read_splits",
    "run",
    "run_experiment",
]
