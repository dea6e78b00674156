"""What a linear start may weigh: the inputs, and sums of them, each with its prior."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from graphpath.data import as_dense
from graphpath.data.matrices import combined, picker
from graphpath.features import Features, Inputs, merge_duplicates
from graphpath.linear.solver import Fits, Regressors, moments

#: The deviation of a fair indicator. Continuous inputs get it too, so that all compete fairly.
_SPREAD = 0.5
#: Less, so that a pathway's sum stands in for a gene only when it adds something.
_LOAD_SPREAD = 0.2
#: A pathway's sum says little where most patients have hundreds of its genes altered.
_DENSEST_SUMMED = 0.08
_SAMPLED_ROWS = 320
#: A call's prior variance grows as the root of its count, up to this count.
_COMMON = 30
#: A continuous gene's prior deviation follows its own, within this factor of the layer's median.
_WIDEST_RATIO = 3
#: A few drivers make calls look richer than the rest of them are, and the sparse fits take those.
_TRUST_IN_CALLS = 0.3
#: An assay of far fewer genes has already been narrowed to those that matter.
_PANEL_GENES = 2000
_ALWAYS_WRITTEN_CELLS = 2**17
#: A dense product gets through this many cells while a sparse one takes one.
_DENSE_SPEED = 6


class Source(NamedTuple):
    """Candidates whose weights share one prior scale in the dense fit.

    ``share`` is the part of the outcome's variance expected of them before any data are seen, and
    ``trust`` multiplies the share that the data then show.
    ``penalty`` is given for those few that every fit keeps, and is their squared penalty.
    ``calls`` is given if each is the same in training as a column of the calls, and has those.
    """

    columns: slice
    share: float
    trust: float
    penalty: float
    calls: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Candidates:
    """``regressors.basis`` makes them from ``dense``, ``calls`` and ``covariates``, side by side.

    The ``sources`` come first, and then the loads, which only the screened fits are offered.

    Attributes
    ----------
    prior : (the sources' candidates,)
        Each weight's prior variance, relative to the others of its source.
    pathways : (loads,)
    sample
        Evenly spaced rows, enough to estimate a few scales from.
    """

    regressors: Regressors
    sources: list[Source]
    prior: np.ndarray
    pathways: np.ndarray
    sample: np.ndarray

    @classmethod
    def of(
        cls,
        features: Features,
        inputs: Inputs,
        members: sparse.csr_array | None,
        *,
        loads: bool = True,
    ) -> Self:
        """``members`` is the features' (genes, pathways) incidence, if pathways may be used."""
        blocks = inputs.dense, inputs.calls, inputs.covariates
        mean, variance = np.hstack([moments(block) for block in blocks])
        rows = len(inputs.dense)
        sample = np.unique(np.linspace(0, rows - 1, _SAMPLED_ROWS).round().astype(int))
        covariates = np.arange(len(mean) - len(features.covariates), len(mean))
        parts = [
            *_burden(features, inputs),
            *_genes(features, inputs, variance, members),
            _Part(picker(covariates, len(mean)), variance[covariates], 0.25, penalty=1),
        ]
        parts = [part for part in parts if len(part.variance)] or parts[-1:]
        ends = pairwise(np.cumsum([0, *(len(part.variance) for part in parts)]).tolist())
        sources = [Source(slice(*own), *part[2:6]) for own, part in zip(ends, parts, strict=True)]
        prior = np.hstack([np.broadcast_to(part.prior, len(part.variance)) for part in parts])
        sums = (
            [] if members is None or not loads else _loads(features, inputs.take(sample), members)
        )
        pathways = np.hstack([np.zeros(0, int), *(each.pathways for each in sums)])

        every: list[_Part | _Loads] = [*parts, *sums]
        bases = [each.basis.tocsc() for each in every]
        for each in bases:
            each.resize(len(mean), each.shape[1])
        basis = sparse.hstack(bases, "csc", np.float32)
        variance = np.hstack([each.variance for each in every], dtype=np.float32)
        regressors = Regressors(blocks, basis, mean @ basis, variance)
        return cls(regressors, sources, prior.astype(np.float32), pathways, sample)

    @property
    def basis(self) -> sparse.csc_array:
        return self.regressors.basis

    @property
    def penalties(self) -> np.ndarray:
        """Each candidate's `Source.penalty`."""
        penalties = np.zeros_like(self.regressors.mean)
        for source in self.sources:
            penalties[source.columns] = source.penalty
        return penalties

    def sourced(self) -> Regressors:
        """All but the loads."""
        whole, own = self.regressors, slice(len(self.prior))
        return Regressors(whole.blocks, self.basis[:, own], whole.mean[own], whole.variance[own])

    def only(self, chosen: np.ndarray) -> Regressors:
        """A few of them: written out, unless they are large and draw on sparse inputs."""
        blocks, basis = self.regressors.blocks, self.basis[:, chosen]
        mean, variance = self.regressors.mean[chosen], self.regressors.variance[chosen]
        cells = blocks[0].shape[0] * basis.shape[1]
        if cells > _ALWAYS_WRITTEN_CELLS:
            drawn_on = np.bincount(basis.indices, minlength=basis.shape[0]) > 0
            own = np.split(drawn_on, np.cumsum([block.shape[1] for block in blocks]))
            blocks = tuple(block[:, kept] for block, kept in zip(blocks, own, strict=False))
            basis = basis[drawn_on]
            if cells > _DENSE_SPEED * sum(block.size for block in blocks):
                return Regressors(blocks, basis, mean, variance)
        return Regressors((as_dense(combined(blocks, basis)),), None, mean, variance)

    def in_full(self, fits: Fits, chosen: np.ndarray | slice) -> Fits:
        """Fits of the chosen alone, with a weight of 0 for the others."""
        weights = np.zeros((*fits.weights.shape[:2], self.basis.shape[1]), np.float32)
        weights[..., chosen] = fits.weights
        return fits._replace(weights=weights)


class _Part(NamedTuple):
    basis: sparse.sparray
    variance: np.ndarray
    share: float
    trust: float = 1.0
    penalty: float = 0.0
    calls: np.ndarray | None = None
    prior: np.ndarray | float = 1.0


class _Loads(NamedTuple):
    basis: sparse.sparray
    variance: np.ndarray
    pathways: np.ndarray


def _ramp_groups(features: Features) -> dict[tuple[str, int], list[int]]:
    groups: dict[tuple[str, int], list[int]] = {}
    for position, ramp in enumerate(features.ramps):
        groups.setdefault((ramp.layer, ramp.level), []).append(position)
    return groups


def _burden(features: Features, inputs: Inputs) -> list[_Part]:
    """The ramps, and each count's mean ramp, so that a steady trend is the likeliest shape."""
    ramps, groups = inputs.dense[:, : len(features.ramps)], _ramp_groups(features)
    trends = np.zeros((ramps.shape[1], len(groups)), np.float32)
    for column, group in enumerate(groups.values()):
        trends[group, column] = 1 / len(group)
    each = sparse.eye_array(len(trends), format="csc")
    return [
        _Part(each, ramps.var(axis=0), 0.05, _TRUST_IN_CALLS, penalty=50),
        _Part(sparse.csc_array(trends), (ramps @ trends).var(axis=0), 0.05, _TRUST_IN_CALLS, 5),
    ]


def _genes(
    features: Features, inputs: Inputs, variance: np.ndarray, members: sparse.csr_array | None
) -> list[_Part]:
    """A source for each layer."""
    first_call = inputs.dense.shape[1]
    merged = merge_duplicates(inputs.calls, fewest=2).tocsc()
    merged = sparse.csc_array(
        (merged.data, merged.indices + first_call, merged.indptr),
        (len(features.owners), merged.shape[1]),
    )
    examples = merged.indices[merged.indptr[:-1]]
    parts = []
    for name, layer in features.layers.items():
        if not layer.genes:
            continue
        columns = np.hstack([each for key, each in features.blocks.items() if key[0] == name])
        if layer.kind == "calls":
            own = np.flatnonzero(np.isin(examples, columns, kind="table"))
            basis, calls = merged[:, own], examples[own] - first_call
            prior = np.sqrt(np.minimum(inputs.counts[calls], _COMMON) + 3)
            if members is not None:
                homes = np.diff(members.indptr)[features.owners]
                breadth = len(layer.genes) / (len(layer.genes) + _PANEL_GENES)
                prior *= 1 + 2 * breadth * (homes @ basis) / max(homes[columns].mean(), 1e-9)
            spread = variance[examples[own]]
            parts.append(_Part(basis, spread, 0.15, _TRUST_IN_CALLS, calls=calls, prior=prior))
        else:
            ratio = np.clip(
                np.divide(layer.scale, np.median(layer.scale)), 1 / _WIDEST_RATIO, _WIDEST_RATIO
            )
            basis = picker(columns, first_call) * _SPREAD
            parts.append(_Part(basis, variance[columns] * _SPREAD**2, 0.25, prior=ratio**2))
    return parts


def _loads(features: Features, sample: Inputs, members: sparse.csr_array) -> list[_Loads]:
    """For each layer, each pathway's sum at each level, less what burden alone predicts of it."""
    columns, ramps, first_call = len(features.owners), _ramp_groups(features), sample.dense.shape[1]
    filled = np.r_[np.zeros(first_call), sample.counts / len(sample.dense)]
    found = []
    for (layer, level), own in features.blocks.items():
        if own[0] >= first_call and not 0 < filled[own].mean() < _DENSEST_SUMMED:
            continue
        sums = picker(own, columns) @ members[features.owners[own]]
        pathways = np.flatnonzero(np.bincount(sums.indices) > 1)
        sums = sums[:, pathways]
        loads = as_dense(sample.combine(sums))
        loads -= loads.mean(axis=0)
        if steps := ramps.get((layer, level)):
            burden = sample.dense[:, steps] - sample.dense[:, steps].mean(axis=0)
            normal = burden.T @ burden + np.eye(len(steps), dtype=np.float32) / 2
            slopes = linalg.inv(normal) @ (burden.T @ loads)
            loads -= burden @ slopes
            sums = sums - picker(np.array(steps), columns) @ sparse.csr_array(slopes)
        variance = np.einsum("sp,sp->p", loads, loads) / len(loads)
        scales = _LOAD_SPREAD / np.maximum(np.sqrt(variance), _SPREAD) * (variance > 1e-6)
        sums.data *= scales[sums.indices]
        found.append(_Loads(sums, variance * scales**2, pathways))
    return found
