"""Turning a cohort into numbers, by rules learned from training samples alone."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from graphpath.data.cohort import Cohort, Kind, Layer, Matrix
from graphpath.data.kinds import kind_of
from graphpath.errors import InputError


@dataclass(frozen=True, eq=False)
class Encoded:
    """Float32 blocks with a row for each sample and no NaN."""

    scaled: np.ndarray
    calls: sparse.csr_array
    covariates: np.ndarray

    def matrix(self) -> Matrix:
        """All blocks side by side: sparse, unless most columns are dense."""
        if self.calls.shape[1] <= self.scaled.shape[1]:
            return np.hstack([self.scaled, self.calls.toarray(), self.covariates])
        blocks = [sparse.csr_array(self.scaled), self.calls, sparse.csr_array(self.covariates)]
        return sparse.hstack(blocks, format="csr")


class LayerEncoding(BaseModel):
    """Calls pass unscaled; other values are standardised. Unmeasured becomes 0 in both."""

    kind: Kind
    genes: list[str]
    centre: list[float] = []
    scale: list[float] = []

    @classmethod
    def fit(cls, layer: Layer) -> "LayerEncoding":
        kind = kind_of(layer)
        # Sorted, so that a fit does not depend on the order of a file's columns.
        order = layer.genes.argsort()
        if kind == "calls":
            altered = np.asarray((abs(layer.values) > 0).sum(axis=0)).ravel()
            return cls(kind=kind, genes=layer.genes[order[altered[order] > 0]].tolist())
        values = _continuous(layer, kind)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN genes
            centre = np.asarray(np.nanmean(values, axis=0, dtype=np.float64))
            scale = np.asarray(np.nanstd(values, axis=0, dtype=np.float64))
        kept = order[scale[order] > 1e-6 * np.abs(centre[order])]
        genes = layer.genes[kept].tolist()
        return cls(kind=kind, genes=genes, centre=centre[kept].tolist(), scale=scale[kept].tolist())

    def transform(self, layer: Layer | None, samples: int) -> Matrix:
        shape = (samples, len(self.genes))
        if layer is None:
            return (sparse.csr_array if self.kind == "calls" else np.zeros)(shape, dtype=np.float32)
        columns = layer.genes.get_indexer(self.genes)
        if self.kind == "calls":
            by_gene = sparse.csc_array(layer.values)
            # A spare, empty last column, which an absent gene's position of -1 selects.
            by_gene.resize(samples, len(layer.genes) + 1)
            calls = by_gene[:, columns].tocsr()
            calls.data[np.isnan(calls.data)] = 0
            calls.eliminate_zeros()
            return calls
        scaled = _continuous(layer, self.kind).take(columns, axis=1)
        scaled -= np.asarray(self.centre, np.float32)
        scaled /= np.asarray(self.scale, np.float32)
        scaled[np.isnan(scaled) | (columns < 0)] = 0
        return scaled


class CovariateEncoding(BaseModel):
    """A standardised number, or an indicator of one ``level`` of a text column."""

    column: str
    level: str | None = None
    centre: float
    scale: float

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
        if self.column not in covariates:
            raise InputError(f"The model needs the covariate {self.column!r}. Add that column.")
        given = covariates[self.column]
        values = given if self.level is None else given.astype(str) == self.level
        scaled = (values.astype(float) - self.centre) / self.scale
        return scaled.where(given.notna(), 0).to_numpy(np.float32)


class Encoding(BaseModel):
    """The features that vary in training, and their scaling. Genes are aligned by name."""

    layers: dict[str, LayerEncoding]
    covariates: list[CovariateEncoding]

    @classmethod
    def fit(cls, cohort: Cohort) -> "Encoding":
        layers = {name: LayerEncoding.fit(cohort.layers[name]) for name in sorted(cohort.layers)}
        columns = [CovariateEncoding.fit(values) for _, values in cohort.covariates.items()]
        if not any(columns) and not any(layer.genes for layer in layers.values()):
            raise InputError("No gene varies among the training samples. Check the omics values.")
        return cls(
            layers=dict(sorted(layers.items(), key=lambda item: item[1].kind == "calls")),
            covariates=[part for parts in columns for part in parts],
        )

    @cached_property
    def features(self) -> pd.DataFrame:
        """``layer, gene`` for each column of ``scaled`` and then of ``calls``."""
        rows = [(name, gene) for name, layer in self.layers.items() for gene in layer.genes]
        return pd.DataFrame(rows, columns=["layer", "gene"])

    def transform(self, cohort: Cohort) -> Encoded:
        no_columns = np.zeros((len(cohort), 0), np.float32)
        scaled, calls = [no_columns], [sparse.csr_array(no_columns)]
        for name, layer in self.layers.items():
            block = layer.transform(cohort.layers.get(name), len(cohort))
            (calls if layer.kind == "calls" else scaled).append(block)
        covariates = [part.transform(cohort.covariates) for part in self.covariates]
        return Encoded(
            np.hstack(scaled),
            sparse.hstack(calls, format="csr"),
            np.column_stack([no_columns, *covariates]),
        )


def _continuous(layer: Layer, kind: Kind) -> np.ndarray:
    """Dense values with NaN for a sample that was not assayed; counts become log2(CPM + 1)."""
    values = np.where(layer.assayed[:, None], layer.dense(), np.float32("nan"))
    if kind == "counts":
        library = np.nansum(values, axis=1, keepdims=True, dtype=np.float64)
        values *= (1e6 / np.maximum(library, 1)).astype(np.float32)
        values = np.log2(1 + np.maximum(values, 0))
    return values
