"""The report's figures. Each takes a run (or its folder) and optional axes, and returns the axes.

Examples
--------
>>> figure, (left, right) = matplotlib.pyplot.subplots(1, 2)  # doctest: +SKIP
>>> graphpath.plots.roc(run, left)  # doctest: +SKIP
>>> graphpath.plots.calibration(run, right)  # doctest: +SKIP
"""

from graphpath.report.plots.fits import training, tsne
from graphpath.report.plots.graph import network
from graphpath.report.plots.loci import genome
from graphpath.report.plots.patients import activity
from graphpath.report.plots.performance import (
    calibration,
    comparison,
    confusion,
    controls,
    precision_recall,
    predicted,
    residuals,
    roc,
)
from graphpath.report.plots.rankings import genes, heatmap, paper_genes, paper_pathways, pathways
from graphpath.report.plots.replication import replication
from graphpath.report.plots.signature import signature_sizes
from graphpath.report.plots.subtypes import (
    subtype_evidence,
    subtype_map,
    subtype_markers,
    subtype_survival,
)
from graphpath.report.plots.survival import kaplan_meier, time_auc

__all__ = [
    "activity",
    "calibration",
    "comparison",
    "confusion",
    "controls",
    "genes",
    "genome",
    "heatmap",
    "kaplan_meier",
    "network",
    "paper_genes",
    "paper_pathways",
    "pathways",
    "precision_recall",
    "predicted",
    "replication",
    "residuals",
    "roc",
    "signature_sizes",
    "subtype_evidence",
    "subtype_map",
    "subtype_markers",
    "subtype_survival",
    "time_auc",
    "training",
    "tsne",
]
