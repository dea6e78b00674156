"""Omics measurements: one layer, a study as its files give it, a cohort, and a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import kinds
from graphpath.data.kinds import Kind
from graphpath.data.matrices import Matrix, as_dense, as_sparse, filled, picker
from graphpath.data.network import PathwayNetwork
from graphpath.data.outcome import Outcome, Task

_SPARSE_BELOW_DENSITY = 0.5


@dataclass(frozen=True, eq=False)
class Layer:
    """One omics layer: a float32 (samples, genes) matrix, dense or CSR, where NaN is unmeasured.

    ``assayed`` is False for a sample that lacks the whole layer; its row holds zeros.
    ``kind`` is None unless the file format declares it; in a cohort it has been settled.
    ``symbols`` has the file's own symbol for each gene that now goes by a network's id, and
    ``bands`` its cytoband for each gene, if it gives any. Where the columns are other features,
    such as probes, ``targets`` has the genes of each. Values that were brought to the models'
    scale have the kind that they were in ``origin``. With ``lists_exome``, a gene that has no
    column was measured too, and is unaltered.
    """

    values: Matrix
    samples: pd.Index
    genes: pd.Index
    assayed: np.ndarray
    kind: Kind | None = None
    symbols: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    bands: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)
    origin: Kind | None = field(default=None, kw_only=True)
    lists_exome: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        # pandas 3 keeps text in Arrow, and would convert it again for each of a fit's lookups.
        object.__setattr__(self, "genes", self.genes.astype(object, copy=False))

    def __repr__(self) -> str:
        return f"Layer({len(self.samples):,} samples, {self._contents()})"

    def _contents(self) -> str:
        return f"{len(self.genes):,} genes" + (f", {self.kind}" if self.kind else "")

    @classmethod
    def of(
        cls, values: Any, samples: Iterable[str], genes: Iterable[str], kind: Kind | None = None
    ) -> "Layer":
        """A layer from any matrix, stored sparse when it is mostly zeros."""
        if not sparse.issparse(values):
            values = np.asarray(values, dtype=np.float32)
        if (
            sparse.issparse(values)
            or np.count_nonzero(values != 0) < _SPARSE_BELOW_DENSITY * values.size
        ):
            values = sparse.csr_array(as_sparse(values), dtype=np.float32)
        assayed = np.ones(values.shape[0], dtype=bool)
        return cls(values, pd.Index(samples), pd.Index(genes), assayed, kind)

    def take(self, rows: np.ndarray) -> "Layer":
        return replace(
            self, values=self.values[rows], samples=self.samples[rows], assayed=self.assayed[rows]
        )

    def followed_by(self, other: "Layer") -> "Layer":
        """This layer's samples, then those of one with the same genes."""
        parts = [self.values, other.values]
        is_dense = all(isinstance(part, np.ndarray) for part in parts)
        return replace(
            self,
            values=np.vstack(parts) if is_dense else sparse.vstack([*map(sparse.csr_array, parts)]),
            samples=self.samples.append(other.samples),
            assayed=np.concatenate([self.assayed, other.assayed]),
        )

    def dense(self) -> np.ndarray:
        return as_dense(self.values)

    def _has_nan(self) -> bool:
        stored = self.values if isinstance(self.values, np.ndarray) else self.values.data
        return bool(np.isnan(stored.sum()))

    def gaps(self) -> sparse.csr_array:
        """True where a value is NaN."""
        if not self._has_nan():
            return sparse.csr_array(self.values.shape, dtype=bool)
        # Unlike isnan, this suits a sparse matrix too.
        return sparse.csr_array(self.values != self.values)

    def of_genes(self, weights: pd.Series) -> np.ndarray:
        """Each gene's weight, or 0 where it has none."""
        if weights.index.is_(self.genes):
            return weights.to_numpy(float)
        return np.append(weights.to_numpy(float), 0)[weights.index.get_indexer(self.genes)]

    def measured(self, weights: pd.Series) -> np.ndarray:
        """For each sample, the total weight of the genes that it has a value for."""
        offered = self.of_genes(weights)
        missed = Layer.gaps(self) @ offered if self._has_nan() else 0
        return self.assayed * (offered.sum() - missed)

    def alterations(self) -> pd.Series:
        """For each gene, the number of samples whose call is not zero."""
        if isinstance(self.values, np.ndarray):
            return pd.Series((abs(self.values) > 0).sum(axis=0), self.genes)
        return pd.Series(filled(self.values), self.genes)

    def with_genes(self, genes: pd.Index) -> "Layer":
        """These genes, in this order. One that the layer lacks is a column of zeros."""
        if genes.equals(self.genes):
            return self
        columns = self.genes.get_indexer(genes)
        if isinstance(self.values, np.ndarray):
            values = np.where(columns >= 0, self.values.take(columns, axis=1), np.float32(0))
            return replace(self, values=values, genes=genes)
        return replace(self, values=self.values @ picker(columns, len(self.genes)), genes=genes)

    def stored_by_name(self) -> "Layer":
        """The same values. A sparse row's lie in the order of their genes' names, as fits want."""
        if isinstance(self.values, np.ndarray):
            return self
        order = np.argsort(self.genes.to_numpy(), kind="stable").astype(self.values.indices.dtype)
        by_name = self.values.tocsc()[:, order].tocsr()
        parts = by_name.data, order[by_name.indices], by_name.indptr
        return replace(self, values=sparse.csr_array(parts, by_name.shape))

    def settled(self) -> "Layer":
        """The layer with a kind: its own, or else the one that its values suggest."""
        if self.kind:
            return self
        return replace(self, kind=kinds.guess_kind(self.values, self.assayed))

    def on_model_scale(self) -> "Layer":
        """The layer as ``calls``, ``continuous`` or ``beta`` values."""
        assert self.kind, "a cohort's layers have their kinds settled"
        values, kind = kinds.on_model_scale(self.values, self.kind)
        if kind == "calls" != self.kind:
            values = sparse.csr_array(np.where(self.assayed[:, None], values, np.float32(0)))
        if kind == self.kind:
            return self
        return replace(self, values=values, kind=kind, origin=self.kind)


@dataclass(frozen=True, eq=False)
class Study:
    """What a cohort loader returns: layers and a clinical table, not yet joined or renamed.

    ``clinical`` is indexed by sample id. The fields from ``target`` to ``event`` are the
    defaults of the options of those names, and ``files`` are the files that were read.
    ``title`` says in a few words what the cohort is, for the report.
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
    title: str | None = None

    def __repr__(self) -> str:
        return f"Study({_listed(self.layers)}; {self.clinical.shape[1]} clinical columns)"


@dataclass(frozen=True, eq=False)
class Cohort:
    """All that a model may see of some samples. Every layer has the rows of ``covariates``.

    Genes are unique within a layer and carry the network's names. ``covariates`` is indexed by
    sample id and has a float or text column for each clinical covariate, often none.
    """

    layers: Mapping[str, Layer]
    covariates: pd.DataFrame

    def __post_init__(self) -> None:
        # Settled while the samples are all together, so that no part of them gets another kind.
        layers = {name: layer.settled() for name, layer in self.layers.items()}
        object.__setattr__(self, "layers", layers)

    @property
    def samples(self) -> pd.Index:
        return self.covariates.index

    def __len__(self) -> int:
        return len(self.covariates)

    def __repr__(self) -> str:
        covariates = "".join(f"; covariate {name}" for name in self.covariates)
        return f"Cohort({len(self):,} samples; {_listed(self.layers)}{covariates})"

    @property
    def shape(self) -> tuple[int, int]:
        genes = sum(len(layer.genes) for layer in self.layers.values())
        return len(self), genes + self.covariates.shape[1]

    def __getitem__(self, key: Any) -> "Cohort":
        """Samples by position, as scikit-learn splits its ``X``."""
        rows = key[0] if isinstance(key, tuple) else key
        return self.take(np.atleast_1d(np.arange(len(self))[rows]))

    def take(self, rows: np.ndarray) -> "Cohort":
        layers = {name: layer.take(rows) for name, layer in self.layers.items()}
        return Cohort(layers, self.covariates.iloc[rows])

    def on_model_scale(self) -> "Cohort":
        layers = {name: layer.on_model_scale() for name, layer in self.layers.items()}
        return Cohort(layers, self.covariates)

    def membership(self, network: PathwayNetwork, features: pd.DataFrame) -> sparse.csr_array:
        """A (features, pathways) matrix with 1 for a member, from rows of ``layer, gene``."""
        return network.incidence_of(features, {n: each.targets for n, each in self.layers.items()})

    def to_frame(self) -> pd.DataFrame:
        """A dense frame with columns ``layer:gene``. ``attrs`` has the kinds and feature maps."""
        frames = []
        for name, layer in self.layers.items():
            values = np.where(layer.assayed[:, None], layer.dense(), np.float32("nan"))
            frames.append(pd.DataFrame(values, self.samples, layer.genes).add_prefix(f"{name}:"))
        frame = pd.concat([*frames, self.covariates], axis=1)
        frame.attrs["kinds"] = {name: layer.kind for name, layer in self.layers.items()}
        frame.attrs["targets"] = _Shared((n, dict(each.targets)) for n, each in self.layers.items())
        return frame


class _Shared(dict):
    """Not copied, as pandas would copy ``attrs`` for every slice and column of a frame."""

    def __deepcopy__(self, memo: dict) -> "_Shared":
        return self


@dataclass(frozen=True, eq=False)
class Pool:
    """Each sample's study, and the continuous layers as they were before they were harmonised.

    ``origins`` has the kind that each study's layers were.
    """

    studies: np.ndarray
    layers: Mapping[str, Layer]
    origins: Mapping[str, Mapping[str, Kind | None]]

    def take(self, rows: np.ndarray) -> "Pool":
        layers = {name: layer.take(rows) for name, layer in self.layers.items()}
        return Pool(self.studies[rows], layers, self.origins)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples with their outcome.

    Samples that share a value of ``groups`` (a patient) stay on one side of a split. ``clinical``
    is the whole labels table, as text, which models never see; ``files`` were read to make it,
    and ``target`` names the columns that hold the outcome. ``title`` says in a few words what
    the cohort is. Pooled studies have a ``pool``. ``batch_columns`` are the columns of
    ``clinical``, such as the study, within whose values tests and verdicts compare patients.
    ``unlabelled`` has the files' other samples, which help to harmonise an external cohort.
    """

    cohort: Cohort
    outcome: Outcome
    groups: np.ndarray
    clinical: pd.DataFrame = field(default_factory=pd.DataFrame)
    files: tuple[Path, ...] = ()
    target: tuple[str, ...] = ()
    title: str | None = None
    pool: Pool | None = field(default=None, kw_only=True)
    batch_columns: tuple[str, ...] = field(default=(), kw_only=True)
    unlabelled: Cohort | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.cohort)

    def __repr__(self) -> str:
        outcome = " ".join([self.outcome.task, " and ".join(self.target)]).strip()
        return f"Dataset({len(self):,} samples; {_listed(self.cohort.layers)}; {outcome})"

    @property
    def batches(self) -> np.ndarray:
        """Each sample's batch, numbered from 0. A blank is a batch of its own."""
        if not self.batch_columns:
            return np.zeros(len(self), int)
        return self.clinical.groupby([*self.batch_columns], dropna=False).ngroup().to_numpy()

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(
            self,
            cohort=self.cohort.take(rows),
            outcome=self.outcome.take(rows),
            groups=self.groups[rows],
            clinical=self.clinical.iloc[rows] if len(self.clinical) else self.clinical,
            pool=self.pool and self.pool.take(rows),
            unlabelled=None,
        )

    def followed_by(self, other: "Dataset") -> "Dataset":
        """These samples, then those of a dataset with the same layers, genes and classes."""
        ours, theirs = self.cohort, other.cohort
        layers = {name: each.followed_by(theirs.layers[name]) for name, each in ours.layers.items()}
        return replace(
            self,
            cohort=Cohort(layers, pd.concat([ours.covariates, theirs.covariates])),
            outcome=self.outcome.followed_by(other.outcome),
            groups=np.concatenate([self.groups, other.groups]),
            clinical=pd.concat([self.clinical, other.clinical]),
            pool=None,
        )


def _listed(layers: Mapping[str, Layer]) -> str:
    return "; ".join(f"{name}: {layer._contents()}" for name, layer in layers.items())
