"""Merging columns that training cannot tell apart."""

import numpy as np
from scipy import sparse

from graphpath.data import Matrix
from graphpath.data.matrices import as_sparse, filled


def merge_duplicates(matrix: Matrix, fewest: int = 1) -> sparse.csr_array:
    """The matrix that replaces identical columns, as genes of one segment are, by their mean.

    The mean, unlike any one of them, survives a new cohort that measures only some of the genes.
    Columns that are non-zero in under ``fewest`` samples are dropped, unless all of them are.
    """
    cells = as_sparse(matrix)
    counts = filled(cells)
    kept = np.flatnonzero(counts >= min(fewest, counts.max(initial=1)))
    # A sparse product adds each column's terms in one order, so equal columns give equal sums.
    probes = np.random.default_rng(0).standard_normal((cells.shape[0], 2), np.float32)
    fingerprints = (cells.T @ probes)[kept].astype(np.float32).view(np.int64).ravel()
    _, first, group = np.unique(fingerprints, return_index=True, return_inverse=True)
    _, group, sizes = np.unique(first[group], return_inverse=True, return_counts=True)
    shares = (1 / sizes[group]).astype(np.float32)
    return sparse.csr_array((shares, (kept, group)), (matrix.shape[1], len(sizes)))
