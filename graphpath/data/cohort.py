"""Omics measurements: one layer, a study as its files give it, and a cohort joined by sample."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data.outcome import Task

Matrix: TypeAlias = np.ndarray | sparse.csr_array
#: Alteration calls (0 is unaltered), continuous values, or raw RNA-seq abundances.
Kind = Literal["calls", "continuous", "counts"]

_SPARSE_BELOW_DENSITY = 0.5


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class Layer:
    """One omics layer: a float32 (samples, genes) matrix, dense or CSR, where NaN is unmeasured.

    ``assayed`` is False for a sample that lacks the whole layer; its row holds zeros.
    ``kind`` is None unless the file format declares it; it is then inferred in training.
    ``symbols`` has the file's own symbol for each gene that now goes by a network's id.
    """

    values: Matrix
    samples: pd.Index
    genes: pd.Index
    assayed: np.ndarray
    kind: Kind | None = None
    symbols: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of(
        cls, values: Any, samples: Iterable[str], genes: Iterable[str], kind: Kind | None = None
    ) -> "Layer":
        """A layer from any matrix, stored sparse when it is mostly zeros."""
        if not sparse.issparse(values):
            values = np.asarray(values, dtype=np.float32)
        if (
            sparse.issparse(values)
            or np.count_nonzero(values) < _SPARSE_BELOW_DENSITY * values.size
        ):
            values = sparse.csr_array(values, dtype=np.float32)
        assayed = np.ones(values.shape[0], dtype=bool)
        return cls(values, pd.Index(samples), pd.Index(genes), assayed, kind)

    def take(self, rows: np.ndarray) -> "Layer":
        return replace(
            self, values=self.values[rows], samples=self.samples[rows], assayed=self.assayed[rows]
        )

    def dense(self) -> np.ndarray:
        return as_dense(self.values)

    def burden(self) -> np.ndarray:
        """Each sample's number of altered genes."""
        return np.asarray((abs(self.values) > 0).sum(axis=1)).ravel()


@dataclass(frozen=True, eq=False)
class Study:
    """What a cohort loader returns: layers and a clinical table, not yet joined or renamed.

    ``clinical`` is indexed by sample id. The fields from ``target`` to ``event`` are the
    defaults of the options of those names, and ``files`` are the files that were read.
    """

    layers: Mapping[str, Layer]
    clinical: pd.DataFrame = field(default_factory=pd.DataFrame)
    target: str | None = None
    positive: str | None = None
    group: str | None = None
    task: Task | None = None
    time: str | None = None
    event: str | None = None
    files: tuple[Path, ...] = ()


@dataclass(frozen=True, eq=False)
class Cohort:
    """All that a model may see of some samples. Every layer has the rows of ``covariates``.

    Genes are unique within a layer and carry the network's names. ``covariates`` is indexed by
    sample id and has a float or text column for each clinical covariate, often none.
    """

    layers: Mapping[str, Layer]
    covariates: pd.DataFrame

    @property
    def samples(self) -> pd.Index:
        return self.covariates.index

    def __len__(self) -> int:
        return len(self.covariates)

    def take(self, rows: np.ndarray) -> "Cohort":
        layers = {name: layer.take(rows) for name, layer in self.layers.items()}
        return Cohort(layers, self.covariates.iloc[rows])

    def to_frame(self) -> pd.DataFrame:
        """A dense frame with columns ``layer:gene``, as the estimators take it."""
        frames = []
        for name, layer in self.layers.items():
            values = np.where(layer.assayed[:, None], layer.dense(), np.float32("nan"))
            frames.append(pd.DataFrame(values, self.samples, layer.genes).add_prefix(f"{name}:"))
        return pd.concat([*frames, self.covariates], axis=1)
