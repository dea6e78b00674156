"""Finding external samples that the training cohort also holds."""

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer, as_dense
from graphpath.inputs import sample_key

#: Different patients with fewer alterations than this are often alike by chance.
_FEWEST_SHARED_VALUES = 5
#: Squared distance over squared length; it allows for a file saved with fewer decimals.
_ROUNDING = 1e-7
_GENES_AT_ONCE = 2048


def find_overlap(training: Dataset, external: Dataset) -> pd.DataFrame:
    """``sample, training_sample, reason`` for each external sample that training has seen.

    The other samples of such a sample's patient are listed too.
    """
    ours, theirs = training.cohort.samples, external.cohort.samples
    by_id = dict(zip(ours.map(sample_key), ours, strict=True))
    found = {s: (by_id[sample_key(s)], "same id") for s in theirs if sample_key(s) in by_id}
    for row, twin in np.argwhere(_identical(external.cohort, training.cohort)):
        found.setdefault(theirs[row], (ours[twin], "same profile"))
    patients = dict(zip(theirs, external.groups, strict=True))
    seen = {patients[sample]: twin for sample, (twin, _) in found.items()}
    for sample, patient in patients.items():
        if patient in seen:
            found.setdefault(sample, (seen[patient], "same patient"))
    rows = [(sample, *found[sample]) for sample in theirs if sample in found]
    return pd.DataFrame(rows, columns=["sample", "training_sample", "reason"])


def _identical(first: Cohort, second: Cohort) -> np.ndarray:
    """Whether each pair of samples agrees, in every layer, on every gene measured in both."""
    agree = np.ones((len(first), len(second)), bool)
    evidence = np.zeros(agree.shape, np.float32)
    for name in first.layers.keys() & second.layers.keys():
        one, other = first.layers[name], second.layers[name]
        genes = one.genes.intersection(other.genes)
        lengths, products = np.zeros(agree.shape), np.zeros(agree.shape)
        for start in range(0, len(genes), _GENES_AT_ONCE):
            some = genes[start : start + _GENES_AT_ONCE]
            (a, a_measured), (b, b_measured) = _values(one, some), _values(other, some)
            lengths += a**2 @ b_measured.T + a_measured @ (b**2).T
            products += a @ b.T
            evidence += (a != 0).astype(np.float32) @ (b != 0).astype(np.float32).T
        agree &= lengths - 2 * products <= _ROUNDING * lengths
    return agree & (evidence >= _FEWEST_SHARED_VALUES)


def _values(layer: Layer, genes: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The genes' values, zero where unmeasured, and ones where they are measured."""
    block = layer.values[:, layer.genes.get_indexer(genes)]
    values = as_dense(block)
    measured = ~np.isnan(values) & layer.assayed[:, None]
    return np.where(measured, values, 0).astype(float), measured.astype(float)
