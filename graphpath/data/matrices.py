"""What dense and sparse matrices have to do alike."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array

#: A dense block of up to this many columns is multiplied sooner by weights that are dense too.
_NARROW = 256


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def as_sparse(matrix: Matrix) -> sparse.csr_array:
    """Several times as quick as SciPy's own way, which goes through coordinates."""
    if not isinstance(matrix, np.ndarray):
        return matrix
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
        return as_sparse(matrix.T).T.tocsr()
    index: type = np.int32 if matrix.size < 2**31 else np.int64
    positions = np.flatnonzero(matrix != 0)
    starts = positions.searchsorted(np.arange(len(matrix) + 1) * matrix.shape[1]).astype(index)
    columns = positions.astype(index) % matrix.shape[1]
    return sparse.csr_array((matrix.ravel()[positions], columns, starts), matrix.shape)


def filled(matrix: sparse.csr_array) -> np.ndarray:
    """How many of each column's cells are neither 0 nor NaN."""
    marks = (np.abs(matrix.data) > 0).astype(np.int32)
    by_column = sparse.csc_array((marks, matrix.indices, matrix.indptr), matrix.shape[::-1])
    # Quicker than bincount, which would also copy the indices at twice their size.
    return (by_column @ np.ones(matrix.shape[0], np.int32)).astype(int)


def column_quantiles(values: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """(levels, columns), by nearest rank and ignoring NaN. Far quicker than ``np.nanquantile``."""
    ranked = np.sort(np.array(values.T, order="C"), axis=1)
    last = np.maximum(len(values) - 1 - np.isnan(ranked).sum(axis=1), 0)
    return ranked[np.arange(len(ranked)), np.outer(levels, last).round().astype(int)]


def row_span(matrix: sparse.csr_array, first: int, end: int) -> sparse.csr_array:
    """``matrix[first:end]``, which slicing would copy."""
    starts = matrix.indptr[first : end + 1]
    own = slice(starts[0], starts[-1])
    parts = matrix.data[own], matrix.indices[own], starts - starts[0]
    return sparse.csr_array(parts, (end - first, matrix.shape[1]))


def combined(blocks: Sequence[Matrix], weights: sparse.sparray) -> Matrix:
    """``hstack(blocks) @ weights``; sparse if it draws on no dense block."""
    by_row, start, products = weights.tocsr(), 0, []
    for block in blocks:
        own = row_span(by_row, start, start := start + block.shape[1])
        if own.nnz:
            is_narrow = isinstance(block, np.ndarray) and block.shape[1] <= _NARROW
            products.append(block @ (own.toarray() if is_narrow else own))
    if not products:
        return sparse.csr_array((blocks[0].shape[0], weights.shape[1]), dtype=np.float32)
    total = products.pop()
    for product in products:
        total = as_dense(total)
        total += as_dense(product)
    return total


def picker(positions: np.ndarray, count: int) -> sparse.csr_array:
    """The (count, len(positions)) matrix that picks those columns; -1 picks a column of zeros."""
    found = np.flatnonzero(positions >= 0)
    ones = np.ones(len(found), np.float32)
    # One factor with 64-bit indices would make every product copy the cohort's.
    cells = positions[found].astype(np.int32), found.astype(np.int32)
    return sparse.csr_array((ones, cells), (count, len(positions)))
