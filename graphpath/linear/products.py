"""Products of a matrix with many columns at once, where most of a large fit's time goes."""

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

#: SciPy is the quicker for a smaller product, and for a single column.
_FEWEST_TERMS = 2**19


def product(matrix: np.ndarray | sparse.sparray, columns: np.ndarray) -> np.ndarray:
    """``matrix @ columns``. With CSR, torch's sums of rows are up to three times SciPy's speed."""
    if isinstance(matrix, np.ndarray) and matrix.flags.f_contiguous:
        return (columns.T @ matrix.T).T  # BLAS is quicker along the matrix's own order
    if (
        not isinstance(matrix, sparse.csr_array)
        or matrix.dtype != columns.dtype
        or columns.shape[1] == 1
        or matrix.nnz * columns.shape[1] < _FEWEST_TERMS
    ):
        return matrix @ columns
    parts = matrix.indices, columns, matrix.indptr, matrix.data
    rows, table, starts, values = (torch.from_numpy(np.require(a, None, ["C", "W"])) for a in parts)
    return functional.embedding_bag(
        rows, table, starts, mode="sum", per_sample_weights=values, include_last_offset=True
    ).numpy()
