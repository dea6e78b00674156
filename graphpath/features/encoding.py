"""Turning one layer or covariate into numbers, by rules learned from training samples alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Kind, Layer, Matrix
from graphpath.data.matrices import as_sparse, column_quantiles

_OUTLYING_Z = 2
#: Values are pulled in to this many times the span of the middle 80% beyond it: for a normal
#: variable, to nine deviations.
_FENCE = 3
_SAMPLES_FOR_FENCES = 128


def robust_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation, once wild values are pulled in. NaN is ignored."""
    if not len(values):
        return np.full(values.shape[1], np.nan), np.full(values.shape[1], np.nan)
    tamed = np.clip(values, *_fences(values[:: -(-len(values) // _SAMPLES_FOR_FENCES)]))
    gaps = np.isnan(tamed)
    tamed[gaps], known = 0, len(values) - gaps.sum(axis=0)
    known = np.where(known, known, np.nan)
    centre = tamed.sum(axis=0, dtype=np.float64) / known
    tamed -= centre.astype(tamed.dtype)
    tamed[gaps] = 0
    return centre, np.sqrt(np.square(tamed, out=tamed).sum(axis=0, dtype=np.float64) / known)


def _fences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A gene that is off in most samples may still rise as far as the usual gene's fence."""
    low, high = column_quantiles(values, [0.1, 0.9])
    spans = (high - low)[high > low]
    reach = _FENCE * np.fmax(high - low, np.median(spans) if len(spans) else np.inf)
    return np.fmax(low - reach, -np.inf), np.fmin(high + reach, np.inf)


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
            values = layer.dense()
            centre, scale = robust_moments(values if layer.assayed.all() else values[layer.assayed])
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
        return calls

    def as_calls(self, layer: Layer) -> Layer:
        """A continuous value is altered when it lies two standard deviations from its mean."""
        if self.kind == "calls":
            return layer
        scaled = np.asarray(self.transform(layer, len(layer.samples)))
        calls = np.sign(scaled) * (np.abs(scaled) >= _OUTLYING_Z)
        return replace(layer, values=calls, genes=pd.Index(self.genes), kind="calls")


class CovariateEncoding(BaseModel):
    """A standardised number, or an indicator of one ``level`` of a text column.

    A number is first pulled in to its ``fences``.
    ``imputation`` has the weight of each of a table's terms, and an intercept, for filling a gap.
    """

    column: str
    level: str | None = None
    centre: float
    scale: float
    fences: tuple[float, float] | None = None
    imputation: list[float] = []

    @classmethod
    def fit(cls, values: pd.Series) -> list["CovariateEncoding"]:
        column = str(values.name)
        if pd.api.types.is_numeric_dtype(values):
            if values.nunique() < 2:
                return []
            known = values.dropna().to_numpy(float)
            low, high = np.concatenate(_fences(known[:, None])).tolist()
            fences, tamed = (low, high) if high < np.inf else None, known.clip(low, high)
            return [cls(column=column, centre=tamed.mean(), scale=tamed.std(ddof=1), fences=fences)]
        shares = values.dropna().astype(str).value_counts(normalize=True).sort_index()
        return [cls(column=column, level=level, centre=p, scale=1) for level, p in shares.items()]

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def transform(self, covariates: pd.DataFrame) -> np.ndarray:
        given = covariates[self.column]
        values = given if self.level is None else given.astype(str) == self.level
        scaled = (values.astype(float).clip(*self.fences or ()) - self.centre) / self.scale
        return scaled.where(given.notna(), 0).to_numpy(np.float32)
