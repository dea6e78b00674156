"""t-SNE of the inputs beside that of the model's embedding."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from graphpath.data import Dataset, Matrix, Outcome, as_dense
from graphpath.explain.summary import Summary
from graphpath.features import Features
from graphpath.training import Explainer

_MOST_SAMPLES = 400
_COMPONENTS = 30
_PERPLEXITY = 30


def embed(explain: Explainer, seen: Dataset, test: Dataset) -> Summary:
    """The embedding of some samples that a fit has seen, and of some that it has not."""
    held_out = _some(test, _MOST_SAMPLES // 2)
    shown = held_out.followed_by(_some(seen, _MOST_SAMPLES - len(held_out)))
    embedding = explain(shown.cohort, genes=False).embedding
    points = pd.DataFrame({"sample": shown.cohort.samples}).assign(
        held_out=np.arange(len(shown)) < len(held_out)
    )
    return {"embedded": points, "embedding": pd.DataFrame({"value": embedding.ravel()})}


def tsne_table(dataset: Dataset, first: Summary | None) -> pd.DataFrame:
    """``view, sample, label, held_out, x, y``, for the samples that `embed` chose, if it did."""
    if first:
        shown = dataset.take(dataset.cohort.samples.get_indexer(first["embedded"]["sample"]))
    else:
        shown = _some(dataset, _MOST_SAMPLES)
    views = {"inputs": Features.plain(shown.cohort).transform(shown.cohort).matrix()}
    points = pd.DataFrame(
        {"sample": shown.cohort.samples, "label": _labels(shown.outcome), "held_out": False}
    )
    if first:
        views["embedding"] = first["embedding"].to_numpy().reshape(len(shown), -1)
        points["held_out"] = first["embedded"]["held_out"]
    tables = [points.assign(view=view).join(tsne(values)) for view, values in views.items()]
    return pd.concat(tables)[["view", *points, "x", "y"]]


def _some(dataset: Dataset, most: int) -> Dataset:
    return dataset.take(np.sort(np.random.default_rng(0).permutation(len(dataset))[:most]))


def _labels(outcome: Outcome) -> np.ndarray:
    if outcome.classes:
        return np.array(outcome.classes)[outcome.values]
    return (
        outcome.values if outcome.events is None else np.where(outcome.events, "event", "censored")
    )


def tsne(values: Matrix) -> pd.DataFrame:
    from sklearn.manifold import TSNE

    # On the leading principal components, as is usual: among thousands of sparse features all
    # samples are about equally far apart, and t-SNE throws a few of them far from the rest.
    centred = as_dense(values)
    centred = centred - centred.mean(axis=0)
    method = TSNE(
        perplexity=min(_PERPLEXITY, (len(centred) - 1) / 3),
        early_exaggeration=4,
        max_iter=400,
        angle=0.7,
        init="random",
        random_state=0,
    )
    with threadpool_limits(1):  # sums in one order, whatever the number of jobs
        variances, directions = np.linalg.eigh(centred @ centred.T)
        components = (directions * np.sqrt(variances.clip(0)))[:, -_COMPONENTS:]
        return pd.DataFrame(method.fit_transform(components), columns=["x", "y"])
