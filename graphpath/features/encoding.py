"""Turning one layer or covariate into numbers, by rules learned from training samples alone."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Kind, Layer, Matrix
from graphpath.data.matrices import as_sparse

_OUTLYING_Z = 2


class LayerEncoding(BaseModel):
    """Calls pass unscaled; other values are standardised. Unmeasured becomes 0 in both.

    ``rates`` has the number of training samples in which each gene is altered.
    """

    kind: Kind
    genes: list[str]
    centre: list[float] = []
    scale: list[float] = []
    rates: list[int] = []
    targets: dict[str, Sequence[str]] = {}

    @classmethod
    def fit(cls, layer: Layer) -> "LayerEncoding":
        """``layer`` is on the models' scale."""
        # Sorted, so that a fit does not depend on the order of a file's columns.
        order = np.argsort(layer.genes.to_numpy(), kind="stable")
        kind: Kind = "calls" if layer.kind == "calls" else "continuous"
        if kind == "calls":
            rates = layer.alterations().to_numpy()
            kept = order[rates[order] > 0]
            learned = {"rates": rates[kept].tolist()}
        else:
            values = layer.dense()[layer.assayed]
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all NaN
                centre = np.asarray(np.nanmean(values, axis=0, dtype=np.float64))
                scale = np.asarray(np.nanstd(values, axis=0, dtype=np.float64))
            kept = order[scale[order] > 1e-6 * np.abs(centre[order])]
            learned = {"centre": centre[kept].tolist(), "scale": scale[kept].tolist()}
        genes = layer.genes[kept].tolist()
        return cls(kind=kind, genes=genes, targets=dict(layer.targets), **learned)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(np.array(self.genes, object), dtype=object)

    @cached_property
    def altered(self) -> pd.Series:
        """``rates`` by gene."""
        return pd.Series(np.array(self.rates, int), self.index)

    def transform(self, layer: Layer | None, samples: int) -> Matrix:
        shape = (samples, len(self.genes))
        if layer is None:
            return (sparse.csr_array if self.kind == "calls" else np.zeros)(shape, dtype=np.float32)
        if self.kind == "calls":
            return self._calls(layer)
        columns = layer.genes.get_indexer(self.index)
        scaled = layer.dense().take(columns, axis=1)
        scaled -= np.asarray(self.centre, np.float32)
        scaled /= np.asarray(self.scale, np.float32)
        scaled[np.isnan(scaled) | (columns < 0) | ~layer.assayed[:, None]] = 0
        return scaled

    def _calls(self, layer: Layer) -> sparse.csr_array:
        given = as_sparse(layer.values)
        columns = self.index.get_indexer(layer.genes).astype(np.int32).take(given.indices)
        values = np.where((columns < 0) | np.isnan(given.data), np.float32(0), given.data)
        shape = len(layer.samples), len(self.genes)
        calls = sparse.csr_array((values, columns, given.indptr.astype(np.int32)), shape)
        calls.eliminate_zeros()
        # Transposing twice sorts each row, and sooner than a sort does.
        return calls if calls.has_sorted_indices else calls.tocsc().tocsr()

    def as_calls(self, layer: Layer) -> Layer:
        """A continuous value is altered when it lies two standard deviations from its mean."""
        if self.kind == "calls":
            return layer
        scaled = np.asarray(self.transform(layer, len(layer.samples)))
        calls = np.sign(scaled) * (np.abs(scaled) >= _OUTLYING_Z)
        return replace(layer, values=calls, genes=pd.Index(self.genes), kind="calls")


class CovariateEncoding(BaseModel):
    """A standardised number, or an indicator of one ``level`` of a text column.

    ``imputation`` has the weight of each of a table's terms, and an intercept, for filling a gap.
    """

    column: str
    level: str | None = None
    centre: float
    scale: float
    imputation: list[float] = []

    @classmethod
    def fit(cls, values: pd.Series) -> list["CovariateEncoding"]:
        column = str(values.name)
        if pd.api.types.is_numeric_dtype(values):
            varies = values.nunique() > 1
            return [cls(column=column, centre=values.mean(), scale=values.std())] if varies else []
        shares = values.dropna().astype(str).value_counts(normalize=True).sort_index()
        return [cls(column=column, level=level, centre=p, scale=1) for level, p in shares.items()]

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def transform(self, covariates: pd.DataFrame) -> np.ndarray:
        given = covariates[self.column]
        values = given if self.level is None else given.astype(str) == self.level
        scaled = (values.astype(float) - self.centre) / self.scale
        return scaled.where(given.notna(), 0).to_numpy(np.float32)
