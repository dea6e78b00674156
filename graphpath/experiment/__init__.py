"""Repeated, resumable experiments, and scoring new patients with what they saved."""

from graphpath.experiment.comparison import compare_models
from graphpath.experiment.config import RunConfig
from graphpath.experiment.folder import FORMAT_VERSION, Run
from graphpath.experiment.loading import fetch, load_inputs
from graphpath.experiment.metrics import evaluate
from graphpath.experiment.prediction import Prediction, predict
from graphpath.experiment.runner import run, run_experiment
from graphpath.experiment.splits import Split, make_splits, read_splits

__all__ = [
    "FORMAT_VERSION",
    "Prediction",
    "Run",
    "RunConfig",
    "Split",
    "compare_models",
    "evaluate",
    "fetch",
    "load_inputs",
    "make_splits",
    "predict",
    "read_splits",
    "run",
    "run_experiment",
]
