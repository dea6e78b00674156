"""What fitted models used: tables of pathways, loci, genes and patients, beside the findings."""

from graphpath.explain.embedding import embed
from graphpath.explain.summary import Summary, summarise
from graphpath.explain.tables import explain_patients, explanation_tables, model_tables
from graphpath.explain.values import Burden
from graphpath.findings.evidence import FDR
from graphpath.findings.pathways import pathway_test
from graphpath.findings.wording import brief

__all__ = [
    "FDR",
    "Burden",
    "Summary",
    "brief",
    "embed",
    "explain_patients",
    "explanation_tables",
    "model_tables",
    "pathway_test",
    "summarise",
]
