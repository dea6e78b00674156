"""Repeated, resumable experiments, and scoring new patients with what they saved."""

from graphpath.evaluation.metrics import evaluate
from graphpath.evaluation.splits import Split, make_splits
from graphpath.experiment.config import RunConfig
from graphpath.experiment.prediction import Prediction, predict
from graphpath.experiment.preparing import fetch, load_inputs
from graphpath.experiment.runner import run, run_experiment
from graphpath.inputs import read_splits
from graphpath.store.run import FORMAT_VERSION, Run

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
