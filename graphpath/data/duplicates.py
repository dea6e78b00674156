"""Merging columns that training cannot tell apart."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from graphpath.data.cohort import Matrix


class MergeDuplicates(TransformerMixin, BaseEstimator):
    """Replace columns that are identical in training, as genes of one segment are, by their mean.

    The mean, unlike any one of them, survives a new cohort that measures only some of the genes.
    Columns that are non-zero in under ``fewest`` samples are dropped, unless all of them are.
    """

    def __init__(self, fewest: int = 1, dense: bool = False) -> None:
        self.fewest = fewest
        self.dense = dense

    def fit(self, matrix: Matrix, target: object = None) -> Self:
        filled = (matrix != 0).sum(axis=0)
        kept = np.flatnonzero(filled >= min(self.fewest, filled.max(initial=1)))
        # A sparse product adds each column's terms in one order, so equal columns give equal sums.
        probe = sparse.csr_array(np.random.default_rng(0).normal(size=(1, matrix.shape[0])))
        fingerprints = sparse.csr_array(probe @ matrix).toarray()[0, kept]
        _, first, group = np.unique(fingerprints, return_index=True, return_inverse=True)
        _, group, sizes = np.unique(first[group], return_inverse=True, return_counts=True)
        shares = (1 / sizes[group]).astype(np.float32)
        self.means_ = sparse.csr_array((shares, (kept, group)), (matrix.shape[1], len(sizes)))
        return self

    def transform(self, matrix: Matrix) -> Matrix:
        merged = matrix @ self.means_
        # Trees read a column at a time.
        return merged.toarray(order="F") if self.dense and sparse.issparse(merged) else merged

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
