"""Merging columns that training cannot tell apart."""

import numpy as np
from scipy import sparse

from graphpath.data import Matrix

_ROWS_AT_ONCE = 2048  # so that no large cohort is copied whole in double precision


def merge_duplicates(matrix: Matrix, fewest: int = 1) -> sparse.csr_array:
    """The matrix that replaces identical columns, as genes of one segment are, by their mean.

    The mean, unlike any one of them, survives a new cohort that measures only some of the genes.
    Columns that are non-zero in under ``fewest`` samples are dropped, unless all of them are.
    """
    probe: np.ndarray = np.random.default_rng(0).normal(size=(matrix.shape[0],))
    filled, sums = np.zeros(matrix.shape[1], int), np.zeros(matrix.shape[1])
    for start in range(0, matrix.shape[0], _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part = sparse.csr_array(matrix[rows])
        filled += np.bincount(part.indices[part.data != 0], minlength=len(filled))
        # A sparse product adds each column's terms in one order, so equal columns give equal sums.
        sums += probe[rows] @ part
    kept = np.flatnonzero(filled >= min(fewest, filled.max(initial=1)))
    fingerprints = sums[kept]
    _, first, group = np.unique(fingerprints, return_index=True, return_inverse=True)
    _, group, sizes = np.unique(first[group], return_inverse=True, return_counts=True)
    shares = (1 / sizes[group]).astype(np.float32)
    return sparse.csr_array((shares, (kept, group)), (matrix.shape[1], len(sizes)))
