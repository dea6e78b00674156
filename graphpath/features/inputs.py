"""The inputs that every model is offered."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Cohort, Matrix, PathwayNetwork, burden, call_levels
from graphpath.data.burden import LEVELS
from graphpath.errors import InputError
from graphpath.features.encoding import CovariateEncoding, LayerEncoding

#: The deviation of tanh of a standard normal.
_SQUASHED_DEVIATION = np.float32(0.63)
_BURDEN_QUANTILES = np.linspace(0, 0.95, 20)


@dataclass(frozen=True, eq=False)
class Inputs:
    """Float32 blocks with a row for each sample and no NaN."""

    dense: np.ndarray
    calls: sparse.csr_array
    covariates: np.ndarray

    def matrix(self) -> Matrix:
        """All blocks side by side: sparse, unless most columns are dense."""
        if self.calls.shape[1] <= self.dense.shape[1]:
            return np.hstack([self.dense, self.calls.toarray(), self.covariates])
        blocks = [sparse.csr_array(self.dense), self.calls, sparse.csr_array(self.covariates)]
        return sparse.hstack(blocks, format="csr")

    def combine(self, weights: sparse.csr_array) -> Matrix:
        """``dense`` and ``calls`` times a matrix; sparse if it draws on calls only."""
        of_dense, of_calls = weights[: self.dense.shape[1]], weights[self.dense.shape[1] :]
        from_calls = self.calls @ of_calls
        return self.dense @ of_dense + from_calls.toarray() if of_dense.nnz else from_calls


class Ramp(NamedTuple):
    """Rises from 0 to 1 as a burden goes from ``low`` to ``high``; ``mean`` if it is unknown.

    Several in a row let a burden's effect take any shape, with no jump.
    """

    layer: str
    level: int
    low: float
    high: float
    mean: float

    def of(self, counts: np.ndarray) -> np.ndarray:
        risen = np.clip((counts[:, self.level] - self.low) / (self.high - self.low), 0, 1)
        return np.nan_to_num(risen, nan=self.mean)


class Features(BaseModel):
    """How a cohort becomes `Inputs`: the genes that vary in training, burden and covariates.

    With ``levels`` a call is four indicators: above 0, below 0, deeply above and deeply below.
    With ``squash`` a standardised value passes through tanh, which tames outliers.
    """

    layers: dict[str, LayerEncoding]
    covariates: list[CovariateEncoding]
    ramps: list[Ramp] = []
    levels: bool = False
    squash: bool = False

    @classmethod
    def fit(
        cls,
        cohort: Cohort,
        *,
        levels: bool = True,
        squash: bool = True,
        burden: bool = True,
        outliers: bool = False,
    ) -> Self:
        """Learn from training samples. With ``outliers``, continuous layers have a burden too."""
        cohort = cohort.on_model_scale()
        layers = {name: LayerEncoding.fit(cohort.layers[name]) for name in sorted(cohort.layers)}
        columns = [CovariateEncoding.fit(values) for _, values in cohort.covariates.items()]
        if not any(columns) and not any(layer.genes for layer in layers.values()):
            raise InputError("No gene varies among the training samples. Check the omics values.")
        features = cls(
            layers=dict(sorted(layers.items(), key=lambda item: item[1].kind == "calls")),
            covariates=[part for parts in columns for part in parts],
            levels=levels,
            squash=squash,
        )
        for name, layer in features.layers.items():
            if outliers and layer.kind != "calls":
                layer.rates = layer.as_calls(cohort.layers[name]).alterations().tolist()
            if burden and layer.rates:
                features.ramps += _ramps(name, features._burden(cohort, name, training=True))
        return features

    @classmethod
    def plain(cls, cohort: Cohort) -> Self:
        """The paper's inputs: calls as they are, other values standardised, and no burden."""
        return cls.fit(cohort, levels=False, squash=False, burden=False)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """``layer, gene`` for each feature."""
        rows = [(name, gene) for name, layer in self.layers.items() for gene in layer.genes]
        return pd.DataFrame(rows, columns=["layer", "gene"])

    @cached_property
    def columns(self) -> pd.DataFrame:
        """``feature, layer, gene, level`` for each column of ``dense`` and then of ``calls``.

        ``feature`` is a row of `genes`, or -1 for burden, which comes first and has no gene.
        ``level`` is -1 for a value that is not split by level.
        """
        genes = self.genes.rename_axis("feature").reset_index().assign(level=-1)
        kinds = {name: layer.kind for name, layer in self.layers.items()}
        is_split = (genes["layer"].map(kinds) == "calls") & self.levels
        ramps = [(-1, ramp.layer, "", ramp.level) for ramp in self.ramps]
        parts = [pd.DataFrame(ramps, columns=genes.columns).astype(genes.dtypes), genes[~is_split]]
        parts += [genes[is_split].assign(level=level) for level in range(LEVELS)]
        return pd.concat(parts, ignore_index=True)

    def membership(self, network: PathwayNetwork) -> sparse.csr_array:
        """A (columns, pathways) matrix with 1 where the column's gene is in the pathway."""
        return network.incidence_of(self.columns, {n: e.targets for n, e in self.layers.items()})

    def transform(self, cohort: Cohort, *, training: bool = False) -> Inputs:
        """For ``training``, a gene altered in one sample alone is hidden, as a new sample's is."""
        cohort = cohort.on_model_scale()
        counts = {n: self._burden(cohort, n, training) for n in {ramp.layer for ramp in self.ramps}}
        nothing = np.zeros((len(cohort), 0), np.float32)
        dense: list[np.ndarray] = [
            nothing,
            *(ramp.of(counts[ramp.layer]).astype(np.float32) for ramp in self.ramps),
        ]
        blocks = [sparse.csr_array(nothing)]
        for name, layer in self.layers.items():
            block = layer.transform(cohort.layers.get(name), len(cohort))
            if isinstance(block, np.ndarray):
                dense.append(np.tanh(block) / _SQUASHED_DEVIATION if self.squash else block)
                continue
            if training:
                block.data[np.array(layer.rates, int)[block.indices] == 1] = 0
                block.eliminate_zeros()
            blocks.append(block)
        calls = sparse.hstack(blocks, format="csr")
        covariates = [part.transform(cohort.covariates) for part in self.covariates]
        return Inputs(
            np.column_stack(dense),
            sparse.hstack(call_levels(calls), "csr", np.float32) if self.levels else calls,
            np.column_stack([nothing, *covariates]),
        )

    def _burden(self, cohort: Cohort, name: str, training: bool) -> np.ndarray:
        if name not in cohort.layers:
            return np.full((len(cohort), LEVELS), np.nan)
        layer = self.layers[name]
        rates = pd.Series(layer.rates, layer.genes)
        return burden(layer.as_calls(cohort.layers[name]), rates, fewest=1 + training)


def _ramps(layer: str, counts: np.ndarray) -> list[Ramp]:
    """Between the quantiles of each level's count."""
    known = counts[~np.isnan(counts[:, 0])]
    ramps = []
    for level in range(LEVELS if len(known) else 0):
        knots = np.unique(np.quantile(known[:, level], _BURDEN_QUANTILES).round())
        if len(knots) == 1 and known[:, level].max() > knots[0]:
            knots = np.append(knots, knots[0] + 1)
        ramps += [Ramp(layer, level, *ends, 0.0) for ends in pairwise(knots.tolist())]
    return [ramp._replace(mean=float(ramp.of(known).mean())) for ramp in ramps]
