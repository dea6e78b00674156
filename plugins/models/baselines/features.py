"""What the linear and tree baselines see of a cohort. Covariates are always the last columns."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags

from graphpath.data import Cohort, Encoded, Encoding
from graphpath.data.cohort import Matrix

#: cBioPortal writes -1.5 for a partial deep deletion.
DEEP_CALL = 1.5
_OUTLYING_Z = 2


def call_levels(calls: Matrix) -> list[Matrix]:
    """Whether each call is above zero, below it, deeply above and deeply below."""
    return [calls > 0, calls < 0, calls >= DEEP_CALL, calls <= -DEEP_CALL]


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


class DistinctGenes:
    """Every gene of every layer, with duplicates merged. ``by_level`` gives each call a column."""

    def __init__(self, cohort: Cohort, *, by_level: bool) -> None:
        self.encoding = Encoding.fit(cohort)
        self.by_level = by_level
        self.merge = MergeDuplicates().fit(self._encode(cohort).calls)

    def __call__(self, cohort: Cohort) -> Matrix:
        encoded = self._encode(cohort)
        return replace(encoded, calls=self.merge.transform(encoded.calls)).matrix()

    def _encode(self, cohort: Cohort) -> Encoded:
        encoded = self.encoding.transform(cohort)
        if not self.by_level:
            return encoded
        return replace(encoded, calls=sparse.hstack(call_levels(encoded.calls), "csr", np.float32))


class AlterationCounts:
    """Standardised log counts, for each layer, of the genes that are up, down, and deeply so.

    In a continuous layer a gene is altered when it lies two standard deviations from its mean.
    """

    def __init__(self, cohort: Cohort) -> None:
        self.encoding = Encoding.fit(cohort)
        for name, layer in self.encoding.layers.items():
            if layer.kind == "calls":
                # A new sample's private alterations must count, as the training samples' do.
                layer.genes = cohort.layers[name].genes.tolist()
        self.scaler = StandardScaler().fit(self._log_counts(cohort))

    def __call__(self, cohort: Cohort) -> Matrix:
        covariates = [part.transform(cohort.covariates) for part in self.encoding.covariates]
        return np.column_stack([self.scaler.transform(self._log_counts(cohort)), *covariates])

    def _log_counts(self, cohort: Cohort) -> np.ndarray:
        counts = []
        for name, layer in self.encoding.layers.items():
            values = layer.transform(cohort.layers.get(name), len(cohort))
            if layer.kind == "calls":
                altered = call_levels(values)
            else:
                altered = [values >= _OUTLYING_Z, values <= -_OUTLYING_Z]
            counts += [genes.sum(axis=1) for genes in altered]
        return np.log1p(np.column_stack(counts))
