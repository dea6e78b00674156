"""What the linear and tree baselines see of a cohort. Covariates are always the last columns."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from graphpath.data import Cohort, Encoded, Encoding
from graphpath.data.cohort import Matrix
from graphpath.data.duplicates import MergeDuplicates
from graphpath.data.levels import call_levels

_OUTLYING_Z = 2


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
