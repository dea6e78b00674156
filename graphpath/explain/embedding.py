"""t-SNE of the inputs beside that of the model's embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphpath.data import Dataset, Encoding, Outcome
from graphpath.data.cohort import Matrix, as_dense

if TYPE_CHECKING:
    from graphpath.model import GraphPathModel

_MOST_SAMPLES = 400
_COMPONENTS = 30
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

    # On the leading principal components, as is usual: among thousands of sparse features all
    # samples are about equally far apart, and t-SNE throws a few of them far from the rest.
    centred = as_dense(values)
    centred = centred - centred.mean(axis=0)
    variances, directions = np.linalg.eigh(centred @ centred.T)
    components = (directions * np.sqrt(variances.clip(0)))[:, -_COMPONENTS:]
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(components) - 1) / 3),
        early_exaggeration=4,
        max_iter=400,
        angle=0.7,
        init="random",
        random_state=0,
    )
    return pd.DataFrame(tsne.fit_transform(components), columns=["x", "y"])
