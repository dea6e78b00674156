"""From a cohort and its fitted models to tables of pathways, loci and genes, and their tests."""

from graphpath.explain.embedding import embed
from graphpath.explain.summary import Summary, summarise
from graphpath.explain.tables import (
    explain_patients,
    explanation_tables,
    model_tables,
    pathway_test,
)
from graphpath.findings.evidence import FDR
from graphpath.findings.leading import brief, headline

__all__ = [
    "FDR",
    "Summary",
    "brief",
    "embed",
    "explain_patients",
    "explanation_tables",
    "headline",
    "model_tables",
    "pathway_test",
    "summarise",
]
