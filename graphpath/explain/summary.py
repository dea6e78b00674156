"""What is kept of one fit's explanation of its test samples."""

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.explain.patients import chunks, patient_tables
from graphpath.explain.values import GENES_CONSIDERED
from graphpath.findings.changes import CHANGES, Layers, readable
from graphpath.plugin.settings import ExplainOptions
from graphpath.training import Explainer, Explanation

Summary = dict[str, pd.DataFrame]

_MOST_SAMPLES = 2_000
_LISTED = ExplainOptions(genes=GENES_CONSIDERED)
#: The frames whose float columns are means over samples. Those named by a number are outputs.
_MEANS = ("nodes", "features", "effects", "covariates", "attention")


def summarise(
    explain: Explainer, test: Dataset, patients: bool = True, offset: float = 0
) -> Summary:
    """One fit's share of the rankings and, with ``patients``, of the patients' tables."""
    cohort, classes = test.cohort, test.outcome.classes
    if len(cohort) > _MOST_SAMPLES:
        rows = np.random.default_rng(0).permutation(len(cohort))[:_MOST_SAMPLES]
        cohort = cohort.take(np.sort(rows))
    layers = readable(cohort)
    parts, shares = [], []
    for rows in chunks(cohort, classes):
        explanation = explain(cohort.take(rows))
        part = _means(explanation, _taken(layers, rows))
        if patients:
            part |= patient_tables([explanation], classes, _LISTED, offset)
        parts.append(part)
        shares.append(len(rows) / len(cohort))
    summary = {}
    for name in parts[0]:
        frames = [part[name] for part in parts]
        summary[name] = _mean(frames, shares) if name in _MEANS else pd.concat(frames)
    return summary


def by_output(frame: pd.DataFrame) -> np.ndarray:
    """A summary's (rows, outputs) values."""
    return frame[[column for column in frame if column.isdigit()]].to_numpy()


def _means(explanation: Explanation, layers: Layers) -> Summary:
    total, own = _between_classes(explanation.contributions), _between_classes(explanation.own)
    attributions = _between_classes(explanation.attributions)
    covariates = _between_classes(explanation.covariate_contributions)
    nodes = explanation.nodes.assign(
        own=_magnitude(own).mean(axis=1),
        neighbours=_magnitude(total - own).mean(axis=1),
        weight=np.abs(explanation.output_weights).mean(axis=1),
    )
    return {
        "nodes": _beside(nodes, _magnitude(total)),
        "features": _beside(explanation.features, _magnitude(attributions)),
        "effects": _effects(attributions, explanation.features, layers),
        "covariates": _beside(
            pd.DataFrame({"name": explanation.covariates}), _magnitude(covariates)
        ),
        "attention": explanation.attention,
    }


def _effects(attributions: np.ndarray, features: pd.DataFrame, layers: Layers) -> pd.DataFrame:
    """Importance with a sign, for each change apart: ``2 f (1 - f)`` times a difference.

    That is between the mean attribution of the share ``f`` of patients who have the change and
    that of patients with none. For a lone linear term it is the mean absolute attribution.
    """
    frames = []
    for name, (sort, layer) in layers.items():
        columns = layer.genes.get_indexer(features["gene"])
        found = np.flatnonzero((features["layer"] == name) & (columns >= 0))
        values = layer.dense().take(columns[found], axis=1)
        values[~layer.assayed] = np.nan
        if sort == "continuous":
            mean = np.nansum(values, axis=0) / np.maximum((values == values).sum(axis=0), 1)
            values = np.maximum(np.sign(values - mean.astype(np.float32)), 0)
        unchanged, own = values == 0, attributions.take(found, axis=1)
        baseline = _sum(unchanged, own) / np.maximum(unchanged.sum(axis=0), 1)[:, None]
        for change, sign in CHANGES[sort].items():
            changed = values > 0 if sign > 0 else values < 0
            share = changed.sum(axis=0)[:, None] / len(values)
            effects = 2 * (1 - share) * (_sum(changed, own) / len(values) - share * baseline)
            labels = features.iloc[found].assign(change=change)
            frames.append(_beside(labels, effects.astype(np.float32)))
    return pd.concat(frames, ignore_index=True)


def _sum(chosen: np.ndarray, attributions: np.ndarray) -> np.ndarray:
    return np.einsum("sf,sfo->fo", chosen.astype(np.float32), attributions)


def _taken(layers: Layers, rows: np.ndarray) -> Layers:
    return {name: (sort, layer.take(rows)) for name, (sort, layer) in layers.items()}


def _mean(frames: list[pd.DataFrame], shares: list[float]) -> pd.DataFrame:
    columns = frames[0].select_dtypes("floating").columns
    mean = frames[0].copy()
    mean[columns] = sum(share * frame[columns] for frame, share in zip(frames, shares, strict=True))
    return mean


def _beside(labels: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    return labels.reset_index(drop=True).join(pd.DataFrame(values).rename(columns=str))


def _between_classes(values: np.ndarray) -> np.ndarray:
    """Drop what is added to every class's logit alike, which changes no prediction."""
    outputs = values.shape[2]
    if outputs == 1:
        return values
    return values - values @ np.full((outputs, 1), 1 / outputs, values.dtype)


def _magnitude(values: np.ndarray) -> np.ndarray:
    return np.abs(values).mean(axis=0)
