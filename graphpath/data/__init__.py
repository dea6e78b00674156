"""The values that flow through GraphPath: networks, cohorts, outcomes and their encoding."""

from graphpath.data.cohort import Cohort, Kind, Layer, Study
from graphpath.data.dataset import Dataset
from graphpath.data.encoding import Encoded, Encoding
from graphpath.data.network import PathwayNetwork
from graphpath.data.outcome import TASKS, Outcome, Task

__all__ = [
    "TASKS",
    "Cohort",
    "Dataset",
    "Encoded",
    "Encoding",
    "Kind",
    "Layer",
    "Outcome",
    "PathwayNetwork",
    "Study",
    "Task",
]
