"""Finding the samples of one cohort that another also holds."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

from graphpath.data import Dataset, Layer, as_dense
from graphpath.files.headers import PATIENT, says
from graphpath.inputs.samples import sample_key

#: Different patients with fewer alterations than this are often alike by chance.
_FEWEST_SHARED_VALUES = 5
#: Squared distance over squared length; it allows for a file saved with fewer decimals.
_ROUNDING = 1e-7
#: A squared distance is stretched over 20-fold in a sketch of 8 numbers once in 1e30 pairs.
_SKETCH_SIZE, _SKETCH_SLACK = 8, 20
_CELLS_AT_ONCE = 4_000_000
_FIRST_GENES = 16
#: Shorter patient ids, such as P12, may be each study's own numbering.
_SHORTEST_GLOBAL_ID = 8


class Roster(NamedTuple):
    """``clinical`` may be empty. Samples that share a value of ``groups`` are one patient's."""

    ids: pd.Index
    layers: Mapping[str, Layer]
    groups: np.ndarray
    clinical: pd.DataFrame

    @classmethod
    def of(cls, dataset: Dataset) -> "Roster":
        layers = {**dataset.cohort.layers, **(dataset.pool.layers if dataset.pool else {})}
        return cls(dataset.cohort.samples, layers, dataset.groups, dataset.clinical)


def find_overlap(training: Roster, external: Roster) -> pd.DataFrame:
    """``sample, training_sample, reason`` for each external sample that training has seen.

    The other samples of such a sample's patient are listed too.
    """
    ours, theirs = training.ids, external.ids
    by_id = dict(zip(ours.map(sample_key), ours, strict=True))
    found = {s: (by_id[sample_key(s)], "same id") for s in theirs if sample_key(s) in by_id}
    for row, match in _identical(external, training):
        found.setdefault(theirs[row], (ours[match], "same profile"))
    for sample, twin in _of_named_patients(external.clinical, training.clinical).items():
        found.setdefault(sample, (twin, "same patient"))
    patients = dict(zip(theirs, external.groups, strict=True))
    seen = {patients[sample]: twin for sample, (twin, _) in found.items()}
    for sample, patient in patients.items():
        if patient in seen:
            found.setdefault(sample, (seen[patient], "same patient"))
    rows = [(sample, *found[sample]) for sample in theirs if sample in found]
    return pd.DataFrame(rows, columns=["sample", "training_sample", "reason"])


def reasons(overlap: pd.DataFrame) -> str:
    return ", ".join(f"{count:,} {why}" for why, count in overlap["reason"].value_counts().items())


def _of_named_patients(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, str]:
    """The samples of ``first`` whose patient id, such as P-0001234, ``second`` has too."""

    def patients(table: pd.DataFrame) -> Iterator[tuple[str, str]]:
        for column in (name for name in table if says(str(name), PATIENT)):
            ids = table[column].astype(str).str.lower()
            is_global = (ids.str.len() >= _SHORTEST_GLOBAL_ID) & ids.str.contains(r"\d")
            yield from ids[is_global & ~ids.str.match("patient|subject|case")].items()

    known = {patient: sample for sample, patient in patients(second)}
    return {sample: known[patient] for sample, patient in patients(first) if patient in known}


class _Side(NamedTuple):
    """One cohort's values of the genes that both have. ``lengths`` are squared."""

    values: np.ndarray | sparse.csc_array
    assayed: np.ndarray
    lengths: np.ndarray
    filled: np.ndarray
    sketch: np.ndarray


def _identical(first: Roster, second: Roster) -> Iterator[tuple[int, int]]:
    """The pairs of samples that agree, in every layer, on every gene measured in both.

    A few random sums of each sample's values rule out nearly all pairs before any is compared.
    """
    names = sorted(first.layers.keys() & second.layers.keys())
    sides = [_sides(first.layers[name], second.layers[name]) for name in names]
    step = max(1, _CELLS_AT_ONCE // len(second.ids))
    for start in range(0, len(first.ids) if sides else 0, step):
        rows = slice(start, start + step)
        possible = sum(np.minimum.outer(a.filled[rows], b.filled) for a, b in sides)
        possible = possible >= _FEWEST_SHARED_VALUES
        for a, b in sides:
            allowed = _SKETCH_SLACK * _ROUNDING * np.add.outer(a.lengths[rows], b.lengths)
            is_near = cdist(a.sketch[rows], b.sketch, "sqeuclidean") <= allowed
            possible &= is_near | ~np.outer(a.assayed[rows], b.assayed)
        pairs = np.argwhere(possible) + np.array([start, 0])
        evidence = np.zeros(len(pairs))
        for a, b in sides:
            kept, shared = _agreeing(a, b, pairs)
            pairs, evidence = pairs[kept], evidence[kept] + shared
        yield from pairs[evidence >= _FEWEST_SHARED_VALUES].tolist()


def _sides(first: Layer, second: Layer) -> list[_Side]:
    if first.kind != second.kind:
        first, second = first.on_model_scale(), second.on_model_scale()
    genes = first.genes.intersection(second.genes)
    layers = [first.with_genes(genes), second.with_genes(genes)]
    complete = np.all([layer.gaps().sum(axis=0) == 0 for layer in layers], axis=0)
    weights = np.random.default_rng(0).normal(0, _SKETCH_SIZE**-0.5, (len(genes), _SKETCH_SIZE))
    sides = []
    for layer in layers:
        values = layer.values
        if isinstance(values, np.ndarray):
            known = np.nan_to_num(values)
        else:
            values, known = sparse.csc_array(values), values.copy()
            known.data = np.nan_to_num(known.data)
        lengths, filled = (known * known).sum(axis=1, dtype=float), (known != 0).sum(axis=1)
        sketch = known @ (weights * complete[:, None]).astype(np.float32)
        sides.append(_Side(values, layer.assayed, lengths, filled, sketch))
    return sides


def _agreeing(a: _Side, b: _Side, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs agree in a layer, and on how many values other than zero."""
    kept = np.arange(len(pairs))
    distance, length, shared = np.zeros((3, len(pairs)))
    start, width = 0, _FIRST_GENES
    while start < a.values.shape[1] and len(kept):
        (left, right), genes = pairs[kept].T, slice(start, start + width)
        ours, theirs = as_dense(a.values[:, genes][left]), as_dense(b.values[:, genes][right])
        both = ~np.isnan(ours + theirs) & (a.assayed[left] & b.assayed[right])[:, None]
        distance[kept] += np.sum((ours - theirs) ** 2, axis=1, where=both)
        length[kept] += np.sum(ours**2 + theirs**2, axis=1, where=both)
        shared[kept] += np.sum(both & (ours != 0) & (theirs != 0), axis=1)
        kept = kept[distance[kept] <= _ROUNDING * (a.lengths[left] + b.lengths[right])]
        start, width = start + width, max(_FIRST_GENES, _CELLS_AT_ONCE // max(len(kept), 2000))
    kept = kept[distance[kept] <= _ROUNDING * length[kept]]
    return kept, shared[kept]
