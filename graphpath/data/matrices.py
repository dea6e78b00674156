"""What dense and sparse matrices have to do alike."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array

#: A dense block of up to this many columns is multiplied sooner by weights that are dense too.
_NARROW = 256
_CELLS_AT_ONCE = 2**20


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


def squared(matrix: Matrix) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix**2
    return type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


def column_sums(matrix: sparse.csr_array, of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Of a function of the stored cells, taken in parts so that they are never all copied."""
    matrix, sums = matrix.tocsr(), np.zeros(matrix.shape[1])
    for first in range(0, matrix.nnz, _CELLS_AT_ONCE):
        own = slice(first, first + _CELLS_AT_ONCE)
        values = of(matrix.data[own])
        # As one column, in which repeated positions add up: quicker than bincount.
        ends = np.array([0, len(values)], matrix.indices.dtype)
        column = sparse.csc_array((values, matrix.indices[own], ends), (len(sums), 1))
        sums += column @ np.ones(1, np.float32)
    return sums


def filled(matrix: sparse.csr_array) -> np.ndarray:
    """How many of each column's cells are neither 0 nor NaN."""
    return column_sums(matrix, lambda cells: np.abs(cells) > 0).astype(int)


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
