"""Each gene's own association with the outcome, and that of each pathway's activity."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphpath.data import Dataset, Layer, Matrix, PathwayNetwork, as_dense
from graphpath.features.activity import activity_values, activity_weights, comparable_genes, ulm
from graphpath.features.encoding import LayerEncoding
from graphpath.findings.changes import CHANGES, extent
from graphpath.findings.score_test import ScoreTest, Tested, spread_out

#: How many random outcomes show how genes' statistics correlate.
DRAWS = 400
_CELLS_AT_ONCE = 10_000_000
_DENSE_FROM = 0.05
#: Beyond this many patients times pathways, activity is tested in a random part of the patients.
_MOST_ACTIVITIES = 100_000_000


@dataclass(frozen=True, eq=False)
class Association:
    """One change in one layer, such as the losses of ``cna``, for the genes in which it varies."""

    layer: str
    change: str
    genes: pd.Index
    freedom: int
    tested: Tested


def associations(name: str, sort: str, layer: Layer, test: ScoreTest) -> Iterator[Association]:
    """The tests of each change that a layer of this sort can have."""
    # Sorted, so that no result depends on the order of a file's columns.
    order, calls = layer.genes.argsort(), sort != "continuous"
    parts: dict[str, list[Tested]] = {change: [] for change in CHANGES[sort]}
    for block in _column_blocks(layer.values, order):
        for change, sign in CHANGES[sort].items():
            parts[change].append(test.apply(extent(block, sign) if calls else block, calls))
    for change in CHANGES[sort]:
        tested = Tested._make(map(np.concatenate, zip(*parts.pop(change), strict=True)))
        if not calls:
            tested = tested._replace(z=test.student(tested, moderated=True))
        if tested.varies.any():
            yield Association(name, change, layer.genes[order[tested.varies]], test.freedom, tested)


def activity_z(dataset: Dataset, name: str, calls: Layer, network: PathwayNetwork) -> np.ndarray:
    """(pathways, outputs): whether each pathway's activity in a layer follows the outcome, or NaN.

    ``calls`` is the layer as its genes are tested, which gives the burden.
    """
    if (every := -(-len(dataset) * len(network.ids) // _MOST_ACTIVITIES)) > 1:
        patients = pd.factorize(dataset.groups)[0]
        rows = np.flatnonzero(
            np.random.default_rng(0).permutation(len(dataset))[patients] % every == 0
        )
        dataset, calls = dataset.take(rows), calls.take(rows)
    if not (test := ScoreTest.of(dataset, calls)):
        return np.full((len(network.ids), 1), np.nan)
    layer = comparable_genes(dataset.cohort.layers[name])
    encoding = LayerEncoding.fit(layer)
    values, weights = activity_values(layer, encoding), activity_weights(encoding, network).tocsc()
    step, parts = max(_CELLS_AT_ONCE // len(layer.samples), 1), []
    for start in range(0, weights.shape[1], step):
        tested = test.apply(ulm(values, weights[:, start : start + step]))
        parts.append(spread_out(test.student(tested), tested.varies))
    return np.concatenate(parts)


def _column_blocks(values: Matrix, order: np.ndarray) -> Iterator[Matrix]:
    by_column = values if isinstance(values, np.ndarray) else values.tocsc()
    is_sparse = values.size <= _DENSE_FROM * np.prod(values.shape)
    cells = values.size / _DENSE_FROM / 4 if is_sparse else np.prod(values.shape)
    cells = max(cells, len(order) * DRAWS)
    for columns in np.array_split(order, min(int(cells // _CELLS_AT_ONCE) + 1, len(order))):
        yield by_column[:, columns] if is_sparse else as_dense(by_column[:, columns])
