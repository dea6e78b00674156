"""The inputs that every model is offered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Cohort, Matrix, PathwayNetwork, call_levels
from graphpath.data.burden import LEVELS, burdens
from graphpath.data.matrices import combined, filled, picker
from graphpath.errors import InputError
from graphpath.features.covariates import encode_covariates, fit_covariates
from graphpath.features.encoding import CovariateEncoding, LayerEncoding

#: The deviation of tanh of a standard normal.
_SQUASHED_DEVIATION = np.float32(0.63)
#: A layer of far fewer genes is hardly evened: there, a sample's spread can be the signal itself.
_EVENING_GENES = 1000
_FURTHEST = 10
_VALUES_AT_ONCE = 2**22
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

    def take(self, rows: np.ndarray | slice) -> "Inputs":
        return Inputs(self.dense[rows], self.calls[rows], self.covariates[rows])

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of samples that have each call."""
        return filled(self.calls)

    def means(self) -> np.ndarray:
        """Of the columns of ``dense`` and ``calls``."""
        shares = np.full(len(self.dense), 1 / len(self.dense), np.float32)
        return np.r_[self.dense.mean(axis=0), shares @ self.calls]

    def times(self, weights: np.ndarray) -> np.ndarray:
        """All three blocks times (columns, outputs) weights."""
        blocks = self.dense, self.calls, self.covariates
        parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks[:-1]]))
        return np.sum([block @ own for block, own in zip(blocks, parts, strict=True)], 0, float)

    def combine(self, weights: sparse.csr_array) -> Matrix:
        """``dense`` and ``calls`` times a matrix; sparse if it draws on calls only."""
        return combined((self.dense, self.calls), weights)


class Readings(NamedTuple):
    """A cohort in the features' order, before burden has its say. The first axis is the samples.

    Attributes
    ----------
    sizes : (samples, layers)
        How many of a row's ``calls`` are each layer's. They lie in that order.
    burdens : (samples, layers, 2, levels)
        Of all known genes, and of those altered in several training samples.
    """

    continuous: np.ndarray
    calls: sparse.csr_array
    sizes: np.ndarray
    burdens: np.ndarray
    covariates: np.ndarray


class Ramp(NamedTuple):
    """Rises from 0 to 1 as a burden goes from ``low`` to ``high``; ``mean`` if it is unknown.

    Several in a row let a burden's effect take any shape, with no jump.
    """

    layer: str
    level: int
    low: float
    high: float
    mean: float


def _risen(ramps: list[Ramp], counts: np.ndarray) -> np.ndarray:
    """(samples, ramps), for ramps of the layer that was counted."""
    level, low, high, mean = np.reshape([ramp[1:] for ramp in ramps], (-1, 4)).T
    risen = np.clip((counts[:, level.astype(int)] - low) / (high - low), 0, 1)
    return np.where(np.isnan(risen), mean, risen)


class Features(BaseModel):
    """How a cohort becomes `Inputs`: the genes that vary in training, burden and covariates.

    With ``levels`` a call is four indicators: above 0, below 0, deeply above and deeply below.
    With ``squash`` a standardised value passes through tanh, which tames outlying values, and
    ``even`` then tames outlying samples. Without it, values stop at ``furthest`` deviations.
    ``typical`` has the median burden of each layer whose calls are diluted: one call among a
    thousand is likelier a passenger than one among ten, so it is scaled by
    ``sqrt(2 m / (m + burden))``, with ``m`` that median plus 1.
    """

    layers: dict[str, LayerEncoding]
    covariates: list[CovariateEncoding]
    ramps: list[Ramp] = []
    levels: bool = False
    squash: bool = False
    even: bool = False
    furthest: float | None = None
    typical: dict[str, float] = {}

    @classmethod
    def fit(
        cls,
        cohort: Cohort,
        *,
        levels: bool = True,
        squash: bool = True,
        burden: bool = True,
        dilute: bool = True,
        outliers: bool = False,
    ) -> Self:
        """Learn from training samples. With ``outliers``, continuous layers have a burden too."""
        cohort = cohort.on_model_scale()
        layers = {name: LayerEncoding.fit(cohort.layers[name]) for name in sorted(cohort.layers)}
        covariates = fit_covariates(cohort.covariates)
        if not covariates and not any(layer.genes for layer in layers.values()):
            raise InputError("No gene varies among the training samples. Check the omics values.")
        features = cls(
            layers=dict(sorted(layers.items(), key=lambda item: item[1].kind == "calls")),
            covariates=covariates,
            levels=levels,
            squash=squash,
            even=squash,
            furthest=_FURTHEST,
        )
        for name, layer in features.layers.items():
            if outliers and layer.kind != "calls":
                layer.rates = layer.as_calls(cohort.layers[name]).alterations().tolist()
            if (burden or dilute) and layer.rates:
                alone = replace(cohort, layers={name: cohort.layers[name]})
                counts = np.vstack([features._burdens(each, name)[:, 1] for each in _pieces(alone)])
                known = counts[~np.isnan(counts[:, 0])]
                features.ramps += _ramps(name, known) if burden else []
                if dilute and layer.kind == "calls" and len(known):
                    features.typical[name] = float(np.median(known[:, :2].sum(axis=1)))
        return features

    @classmethod
    def plain(cls, cohort: Cohort) -> Self:
        """The paper's inputs: calls as they are, other values standardised, and no burden."""
        return cls.fit(cohort, levels=False, squash=False, burden=False, dilute=False)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """``layer, gene`` for each feature."""
        sizes = [len(layer.genes) for layer in self.layers.values()]
        genes = [*chain.from_iterable(layer.genes for layer in self.layers.values())]
        layers = np.array([*self.layers], object).repeat(sizes)
        return pd.DataFrame({"layer": layers, "gene": np.array(genes, object)}, dtype=object)

    @cached_property
    def blocks(self) -> dict[tuple[str, int], np.ndarray]:
        """The columns of each layer's genes at each level, or at -1 if it is not split by level.

        They are those of ``dense`` and then of ``calls``, and follow the ramps of burden.
        """
        split = [name for name, each in self.layers.items() if each.kind == "calls" and self.levels]
        keys = [(name, -1) for name in self.layers if name not in split]
        keys += [(name, level) for level in range(LEVELS) for name in split]
        ends = np.cumsum([len(self.ramps), *(len(self.layers[name].genes) for name, _ in keys)])
        spans = zip(keys, pairwise(ends), strict=True)
        return {key: np.arange(first, end) for key, (first, end) in spans if end > first}

    @cached_property
    def owners(self) -> np.ndarray:
        """For each column, its row of `genes`, or -1 for a ramp of burden."""
        sizes = [len(layer.genes) for layer in self.layers.values()]
        firsts = dict(zip(self.layers, np.cumsum([0, *sizes]), strict=False))
        rows = [firsts[name] + np.arange(len(own)) for (name, _), own in self.blocks.items()]
        return np.concatenate([np.full(len(self.ramps), -1), *rows])

    def membership(self, network: PathwayNetwork) -> sparse.csr_array:
        """A (columns, pathways) matrix with 1 where the column's gene is in the pathway."""
        return picker(self.owners, len(self.genes)).T.tocsr() @ self.incidence(network)

    def incidence(self, network: PathwayNetwork) -> sparse.csr_array:
        """The same for the rows of `genes`."""
        return network.incidence_of(self.genes, {n: e.targets for n, e in self.layers.items()})

    def transform(self, cohort: Cohort, *, training: bool = False) -> Inputs:
        """For ``training``, a gene altered in one sample alone is hidden, as a new sample's is."""
        return self.inputs(self.read(cohort), training=training)

    def read(self, cohort: Cohort) -> Readings:
        """The slow part of `transform`, which does not depend on ``training``."""
        pieces = [self._read(piece.on_model_scale()) for piece in _pieces(cohort)]
        if len(pieces) == 1:
            return pieces[0]
        return Readings._make(
            sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
            for parts in zip(*pieces, strict=True)
        )

    def inputs(self, readings: Readings, *, training: bool = False) -> Inputs:
        """They share the readings' memory, so their calls must not be sorted in place."""
        counts = dict(
            zip(self.layers, readings.burdens[:, :, int(training)].swapaxes(0, 1), strict=True)
        )
        by_layer = groupby(self.ramps, lambda ramp: ramp.layer)
        ramps = [_risen([*ramps], counts[name]).astype(np.float32) for name, ramps in by_layer]
        scales = np.ones(readings.sizes.shape, np.float32)
        for position, name in enumerate(self.layers):
            if name in self.typical:
                middle, altered = self.typical[name] + 1, counts[name][:, :2].sum(axis=1)
                scales[:, position] = np.nan_to_num(np.sqrt(2 * middle / (middle + altered)), nan=1)
        calls = readings.calls
        values = scales.ravel().repeat(readings.sizes.ravel())
        values *= calls.data
        if training:
            values *= self._is_shared[calls.indices]
        return Inputs(
            np.hstack([*ramps, readings.continuous]) if ramps else readings.continuous,
            sparse.csr_array((values, calls.indices, calls.indptr), calls.shape),
            readings.covariates,
        )

    @cached_property
    def _is_shared(self) -> np.ndarray:
        """For each column of ``calls``, whether its gene is altered in several training samples."""
        rates = [each.altered.to_numpy() for each in self.layers.values() if each.kind == "calls"]
        return np.tile(np.concatenate([[], *rates]) != 1, LEVELS if self.levels else 1)

    def _read(self, cohort: Cohort) -> Readings:
        counted = {ramp.layer for ramp in self.ramps} | set(self.typical)
        counts = np.full((len(cohort), len(self.layers), 2, LEVELS), np.nan)
        sizes = np.zeros(counts.shape[:2], int)
        nothing = np.zeros((len(cohort), 0), np.float32)
        continuous: list[np.ndarray] = [nothing]
        calls = []
        for position, (name, layer) in enumerate(self.layers.items()):
            if name in counted & cohort.layers.keys():
                counts[:, position] = self._burdens(cohort, name)
            block = layer.transform(cohort.layers.get(name), len(cohort))
            if isinstance(block, np.ndarray):
                if self.squash:
                    block = np.tanh(block) / _SQUASHED_DEVIATION
                elif self.furthest:
                    block = block.clip(-self.furthest, self.furthest)
                continuous.append(_evened(block) if self.even else block)
            else:
                # Sorted rows keep sums in one order. Transposing twice is quicker than a sort.
                block = block if block.has_sorted_indices else block.tocsc().tocsr()
                calls.append(call_levels(block) if self.levels else block)
                sizes[:, position] = np.diff(calls[-1].indptr)
        return Readings(
            np.hstack(continuous),
            self._side_by_side(calls) if calls else sparse.csr_array(nothing),
            sizes,
            counts,
            encode_covariates(self.covariates, cohort.covariates),
        )

    def _side_by_side(self, layers: list[sparse.csr_array]) -> sparse.csr_array:
        if len(layers) == 1:
            return layers[0]
        calls = sparse.hstack(layers, "csr")
        if self.levels:  # `blocks` has every layer at one level before the next level
            by_level = np.arange(calls.shape[1], dtype=np.int32).reshape(LEVELS, -1)
            ends = np.cumsum([layer.shape[1] // LEVELS for layer in layers])
            columns = np.hstack([each.ravel() for each in np.split(by_level, ends[:-1], axis=1)])
            calls.indices = columns[calls.indices]
        return calls

    def _burdens(self, cohort: Cohort, name: str) -> np.ndarray:
        layer = self.layers[name]
        return burdens(layer.as_calls(cohort.layers[name]), layer.altered, fewest=(1, 2))


def _evened(values: np.ndarray) -> np.ndarray:
    """A sample far from the mean in all genes is likelier a poor assay than a clear case."""
    measured, squares = np.count_nonzero(values, axis=1), np.einsum("sg,sg->s", values, values)
    values *= np.sqrt((measured + _EVENING_GENES) / (squares + _EVENING_GENES))[:, None]
    return values


def _pieces(cohort: Cohort) -> Iterator[Cohort]:
    """So that the copies made on the way are never of a whole large cohort."""
    count = 1 + sum(layer.values.size for layer in cohort.layers.values()) // _VALUES_AT_ONCE
    for rows in np.array_split(np.arange(len(cohort)), min(count, max(len(cohort), 1))):
        yield cohort if count == 1 else cohort.take(rows)


def _ramps(layer: str, known: np.ndarray) -> list[Ramp]:
    """Between the quantiles of each level's count."""
    if not len(known):
        return []
    ramps = []
    for level, quantiles in enumerate(np.quantile(known, _BURDEN_QUANTILES, axis=0).T):
        knots = np.unique(quantiles.round())
        if len(knots) == 1 and known[:, level].max() > knots[0]:
            knots = np.append(knots, knots[0] + 1)
        ramps += [Ramp(layer, level, *ends, 0.0) for ends in pairwise(knots.tolist())]
    means = _risen(ramps, known).mean(axis=0).tolist()
    return [ramp._replace(mean=mean) for ramp, mean in zip(ramps, means, strict=True)]
