"""From fitted models to tables of pathways and genes, for a cohort and for each patient."""

from graphpath.explain.embedding import embed
from graphpath.explain.summary import Summary, summarise
from graphpath.explain.tables import explanation_tables, write_patient_explanations

__all__ = ["Summary", "embed", "explanation_tables", "summarise", "write_patient_explanations"]
