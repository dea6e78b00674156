"""What an additive fit may weigh: the inputs, and sums of them, each with its prior."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from graphpath.data import as_dense
from graphpath.data.matrices import combined, picker
from graphpath.features import Features, Inputs, merge_duplicates
from graphpath.linear.solver import Fits, Regressors, moments

#: The deviation of a fair indicator. Continuous inputs get it too, so that all compete fairly.
_SPREAD = 0.5
#: Less, so that a pathway's sum stands in for a gene only when it adds something.
_LOAD_SPREAD = 0.2
#: Where most patients have hundreds of a pathway's genes altered, its sum only costs time.
_DENSEST_SUMMED = 0.08
_SAMPLED_ROWS = 320
#: A call's prior variance grows as the root of its count, up to this count.
_COMMON = 30
#: A few drivers inflate the variance that calls seem to explain, and the sparse fits take those.
_CALLS_DISCOUNT = 0.3
#: An assay of far fewer genes has already been narrowed to those that matter.
_PANEL_GENES = 2000
_ALWAYS_WRITTEN_CELLS = 2**17
#: A dense product gets through this many cells while a sparse one takes one.
_DENSE_SPEED = 6


class PriorGroup(NamedTuple):
    """Candidates whose weights share one prior variance in the ridge fit.

    Attributes
    ----------
    share
        The part of the outcome's variance expected of them before any data are seen.
    discount
        Multiplies the share that the data then show.
    base_l2
        Their ridge base_l2, if they are among the few that every fit keeps; otherwise 0.
    calls
        For a layer of calls, the columns of the calls that they equal in training.
    """

    columns: slice
    share: float
    discount: float
    base_l2: float
    calls: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Candidates:
    """``regressors.basis`` makes them from ``dense``, ``calls`` and ``covariates``, side by side.

    The ``groups`` come first, and then the loads (pathways' sums), for the screened fits alone.

    Attributes
    ----------
    prior : (the groups' candidates,)
        Each weight's prior variance, relative to the others of its group.
    sample
        Evenly spaced rows, enough to estimate a few scales from.
    """

    regressors: Regressors
    groups: list[PriorGroup]
    prior: np.ndarray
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
            _Part(picker(covariates, len(mean)), variance[covariates], 0.25, base_l2=1),
        ]
        parts = [part for part in parts if len(part.variance)] or parts[-1:]
        ends = pairwise(np.cumsum([0, *(len(part.variance) for part in parts)]).tolist())
        groups = [
            PriorGroup(slice(*own), *part[2:6]) for own, part in zip(ends, parts, strict=True)
        ]
        prior = np.hstack([np.broadcast_to(part.prior, len(part.variance)) for part in parts])
        sums = (
            [] if members is None or not loads else _loads(features, inputs.take(sample), members)
        )

        every: list[_Part] = [*parts, *sums]
        bases = [each.basis.tocsc() for each in every]
        for each in bases:
            each.resize(len(mean), each.shape[1])
        basis = sparse.hstack(bases, "csc", np.float32)
        variance = np.hstack([each.variance for each in every], dtype=np.float32)
        regressors = Regressors(blocks, basis, mean @ basis, variance)
        return cls(regressors, groups, prior.astype(np.float32), sample)

    @property
    def basis(self) -> sparse.csc_array:
        return self.regressors.basis

    @property
    def base_l2(self) -> np.ndarray:
        """Each candidate's `PriorGroup.base_l2`."""
        base_l2 = np.zeros_like(self.regressors.mean)
        for group in self.groups:
            base_l2[group.columns] = group.base_l2
        return base_l2

    def without_loads(self) -> Regressors:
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
    share: float = 0.0
    discount: float = 1.0
    base_l2: float = 0.0
    calls: np.ndarray | None = None
    prior: np.ndarray | float = 1.0


def _burden(features: Features, inputs: Inputs) -> list[_Part]:
    """The ramps, and each count's mean ramp, so that a steady trend is the likeliest shape."""
    ramps, counts = inputs.dense[:, : len(features.ramps)], [ramp[:2] for ramp in features.ramps]
    trends = np.array([[own == each for each in dict.fromkeys(counts)] for own in counts], "f")
    trends = trends.reshape(len(counts), len(set(counts)))
    bases = (np.eye(len(counts), dtype="f"), 50), (trends / trends.sum(axis=0), 5)
    return [
        _Part(sparse.csc_array(basis), (ramps @ basis).var(axis=0), 0.05, _CALLS_DISCOUNT, base_l2)
        for basis, base_l2 in bases
    ]


def _genes(
    features: Features, inputs: Inputs, variance: np.ndarray, members: sparse.csr_array | None
) -> list[_Part]:
    """A group for each layer."""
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
                # Genes that are in many pathways are likelier to matter, as cancer genes are.
                memberships = np.diff(members.indptr)[features.owners]
                breadth = len(layer.genes) / (len(layer.genes) + _PANEL_GENES)
                prior *= 1 + 2 * breadth * (memberships @ basis) / max(
                    memberships[columns].mean(), 1e-9
                )
            spread = variance[examples[own]]
            parts.append(_Part(basis, spread, 0.15, _CALLS_DISCOUNT, calls=calls, prior=prior))
        else:
            # A gene that varies more gets a wider prior, as if it had not been standardised.
            ratio = np.divide(layer.scale, np.median(layer.scale))
            basis = picker(columns, first_call) * _SPREAD
            parts.append(_Part(basis, variance[columns] * _SPREAD**2, 0.25, prior=ratio**2))
    return parts


def _loads(features: Features, sample: Inputs, members: sparse.csr_array) -> list[_Part]:
    """For each layer, each pathway's sum at each level."""
    columns, first_call = len(features.owners), sample.dense.shape[1]
    filled = np.r_[np.zeros(first_call), sample.counts / len(sample.dense)]
    found = []
    for own in features.blocks.values():
        if own[0] >= first_call and not 0 < filled[own].mean() < _DENSEST_SUMMED:
            continue
        sums = picker(own, columns) @ members[features.owners[own]]
        sums = sums[:, np.flatnonzero(np.bincount(sums.indices) > 1)]
        variance = as_dense(sample.combine(sums)).var(axis=0)
        scales = _LOAD_SPREAD / np.maximum(np.sqrt(variance), _SPREAD) * (variance > 1e-6)
        sums.data *= scales[sums.indices]
        found.append(_Part(sums, variance * scales**2))
    return found
