"""From fitted models to rankings, patients' explanations, controls and their verdicts."""

from graphpath.explain.batch import batch_warning
from graphpath.explain.controls import CONTROLS, control_variant
from graphpath.explain.outputs import ExplainOptions, write_explanations, write_patient_explanations
from graphpath.explain.summary import Summary, summarise, summarise_null
from graphpath.explain.verdicts import write_verdicts

__all__ = [
    "CONTROLS",
    "ExplainOptions",
    "Summary",
    "batch_warning",
    "control_variant",
    "summarise",
    "summarise_null",
    "write_explanations",
    "write_patient_explanations",
    "write_verdicts",
]
