"""The values that flow through GraphPath: networks, cohorts and outcomes."""

from graphpath.data.assay import Assay, LayerAssay
from graphpath.data.burden import DEEP_CALL, burden, call_levels
from graphpath.data.cohort import Cohort, Dataset, Layer, Pool, Study
from graphpath.data.kinds import Kind
from graphpath.data.matrices import Matrix, as_dense, picker
from graphpath.data.network import PathwayNetwork
from graphpath.data.outcome import TASKS, Outcome, Task

__all__ = [
    "DEEP_CALL",
    "TASKS",
    "Assay",
    "Cohort",
    "Dataset",
    "Kind",
    "Layer",
    "LayerAssay",
    "Matrix",
    "Outcome",
    "PathwayNetwork",
    "Pool",
    "Study",
    "Task",
    "as_dense",
    "burden",
    "call_levels",
    "picker",
]
