"""t-SNE of the inputs beside that of the model's embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphpath.data import Dataset, Encoding, Outcome
from graphpath.data.cohort import Matrix

if TYPE_CHECKING:
    from graphpath.model import GraphPathModel

_MOST_SAMPLES = 400
_PERPLEXITY = 30


def tsne_table(dataset: Dataset, model: GraphPathModel | None, held_out: pd.Index) -> pd.DataFrame:
    """``view, sample, label, held_out, x, y``. ``held_out`` samples were not seen by ``model``.

    A large cohort is sampled, its held-out samples first, up to half of those shown.
    """
    unseen = dataset.cohort.samples.isin(held_out)
    order = np.random.default_rng(0).permutation(len(dataset))
    preferred = np.isin(order, order[unseen[order]][: _MOST_SAMPLES // 2])
    rows = np.sort(order[np.argsort(~preferred, kind="stable")][:_MOST_SAMPLES])
    shown = dataset.take(rows)
    encoding = model.encoding if model else Encoding.fit(shown.cohort)
    views = {"inputs": encoding.transform(shown.cohort).matrix()}
    if model:
        views["embedding"] = model.explain(shown.cohort, genes=False).embedding
    points = pd.DataFrame(
        {"sample": shown.cohort.samples, "label": _labels(shown.outcome), "held_out": unseen[rows]}
    )
    tables = [points.assign(view=view).join(_tsne(values)) for view, values in views.items()]
    return pd.concat(tables)[["view", *points, "x", "y"]]


def _labels(outcome: Outcome) -> np.ndarray:
    if outcome.classes:
        return np.array(outcome.classes)[outcome.values]
    return (
        outcome.values if outcome.events is None else np.where(outcome.events, "event", "censored")
    )


def _tsne(values: Matrix) -> pd.DataFrame:
    from sklearn.manifold import TSNE
    from sklearn.metrics import euclidean_distances

    distances = euclidean_distances(values if isinstance(values, np.ndarray) else values.toarray())
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(distances) - 1) / 3),
        max_iter=350,
        angle=0.8,
        metric="precomputed",
        init="random",
        random_state=0,
    )
    return pd.DataFrame(tsne.fit_transform(distances), columns=["x", "y"])
