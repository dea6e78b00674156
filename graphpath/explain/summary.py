"""What is kept of one fit's explanation of its test samples."""

from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset
from graphpath.explain.patients import gene_table, logit_terms

Summary = dict[str, pd.DataFrame]

_GENES_PER_PATIENT = 10


def summarise(fitted: Any, test: Dataset) -> Summary:
    """One fit's share of the rankings and of the patients' tables."""
    explanation = fitted.explain(test.cohort)
    total, own = _between_classes(explanation.contributions), _between_classes(explanation.own)
    attributions = _between_classes(explanation.attributions)
    slopes = _slopes(attributions, explanation.features, test.cohort)
    terms, values = logit_terms(explanation)
    return {
        "nodes": explanation.nodes.assign(
            importance=_magnitude(total),
            own=_magnitude(own),
            neighbours=_magnitude(total - own),
            weight=np.abs(explanation.output_weights).mean(axis=1),
        ),
        "features": explanation.features.assign(importance=_magnitude(attributions)),
        "slopes": pd.DataFrame(slopes).rename(columns=str),
        "attention": explanation.attention,
        "samples": pd.DataFrame({"sample": explanation.samples}),
        "terms": terms.assign(importance=_magnitude(_between_classes(values[..., 0]))),
        "term_values": pd.DataFrame(values.reshape(-1, 2), columns=["contribution", "own"]),
        "patient_genes": gene_table(
            explanation.samples,
            explanation.features,
            explanation.attributions,
            test.outcome.classes,
            _GENES_PER_PATIENT,
        ),
    }


def _between_classes(values: np.ndarray) -> np.ndarray:
    """Drop what is added to every class's logit alike, which changes no prediction."""
    return values - values.mean(axis=2, keepdims=True) if values.shape[2] > 1 else values


def _magnitude(values: np.ndarray) -> np.ndarray:
    return np.abs(values).mean(axis=(0, 2), dtype=np.float64)


def _slopes(attributions: np.ndarray, features: pd.DataFrame, cohort: Cohort) -> np.ndarray:
    """How each feature's attribution moves when it is altered, or is higher by one deviation."""
    slopes = np.zeros(attributions.shape[1:], np.float32)
    for name, layer in cohort.on_model_scale().layers.items():
        columns = layer.genes.get_indexer(features["gene"])
        found = np.flatnonzero((features["layer"] == name) & (columns >= 0))
        values = layer.dense()[:, columns[found]]
        measured = ~np.isnan(values) & layer.assayed[:, None]
        values = np.where(measured, np.abs(values) if layer.kind == "calls" else values, 0)
        values = (values - values.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)) * measured
        spread = np.maximum(values.std(axis=0), 1e-12) * len(cohort)
        slopes[found] = np.einsum("sf,sfo->fo", values / spread, attributions[:, found])
    return slopes
