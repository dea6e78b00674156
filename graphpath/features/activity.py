"""Each patient's activity of each pathway, which needs no labels."""

import numpy as np
from scipy import sparse

from graphpath.data import Matrix, as_dense


def ulm(values: Matrix, weights: sparse.csr_array) -> np.ndarray:
    """(samples, pathways): the t of the slope of a sample's values on a pathway's weights.

    This is the univariate linear model of Badia-i-Mompel et al. (2022). It is 0 for a pathway
    with no gene, and for a sample whose values are all the same.

    Parameters
    ----------
    values : (samples, genes), with no NaN
    weights : (genes, pathways)
    """
    genes = values.shape[1]
    sample_sums, sample_squares = _sums(values)
    pathway_sums, pathway_squares = _sums(weights.T)
    correlation = as_dense(values @ weights) - np.outer(sample_sums / genes, pathway_sums)
    correlation *= _inverse_root(sample_squares)[:, None]
    correlation *= _inverse_root(pathway_squares)
    return correlation * np.sqrt(max(genes - 2, 1) / np.maximum(1 - correlation**2, 1e-6))


def _sums(rows: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum, and its sum of squares about its mean."""
    sums = rows.sum(axis=1)
    squares = (
        np.einsum("rg,rg->r", rows, rows)
        if isinstance(rows, np.ndarray)
        else (rows * rows).sum(axis=1)
    )
    return sums, squares - sums**2 / rows.shape[1]


def _inverse_root(squares: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(np.where(squares > 1e-6, squares, np.inf))
