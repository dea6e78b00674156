"""What a linear start may weigh: the inputs, and sums of them, each with its prior."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from graphpath.data import Matrix, as_dense
from graphpath.data.matrices import picker
from graphpath.features import Features, Inputs, merge_duplicates
from graphpath.training.solver import Regressors, moments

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


class Source(NamedTuple):
    """Candidates whose weights share one prior scale.

    ``share`` is the part of the outcome's variance expected of them before any data are seen.
    ``penalty`` is given for those few that every fit keeps, and is their squared penalty.
    """

    columns: slice
    share: float
    penalty: float = 0.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """``regressors.basis`` makes them from ``dense``, ``calls`` and ``covariates``, side by side.

    Attributes
    ----------
    prior : (candidates,)
        Each weight's prior variance, relative to the others of its source.
    pathway : (candidates,)
        The pathway whose load a candidate is, or -1.
    sample
        Evenly spaced rows, enough to estimate a few scales from.
    """

    regressors: Regressors
    sources: list[Source]
    prior: np.ndarray
    pathway: np.ndarray
    sample: np.ndarray

    @classmethod
    def of(cls, features: Features, inputs: Inputs, members: sparse.csr_array | None) -> Self:
        """With ``members``, the features' (genes, pathways) incidence, loads are offered too."""
        blocks = inputs.dense, inputs.calls, inputs.covariates
        mean, variance = np.hstack([moments(block) for block in blocks])
        rows = len(inputs.dense)
        sample = np.unique(np.linspace(0, rows - 1, _SAMPLED_ROWS).round().astype(int))
        parts = [*_burden(features, inputs), *_genes(features, inputs, variance)]
        if members is not None:
            parts += _loads(features, inputs.take(sample), members)
        covariates = np.arange(len(mean) - len(features.covariates), len(mean))
        parts.append(_Part(picker(covariates, len(mean)), variance[covariates], 0.25, penalty=1))
        parts = [part for part in parts if len(part.variance)] or parts[-1:]

        sources, start = [], 0
        for part in parts:
            part.basis.resize(len(mean), len(part.variance))
            sources.append(Source(slice(start, start := start + len(part.variance)), *part[2:4]))
        basis = sparse.hstack([part.basis.tocsc() for part in parts], "csc", np.float32)

        def joined(name: str) -> np.ndarray:
            each = [np.broadcast_to(getattr(part, name), len(part.variance)) for part in parts]
            return np.concatenate(each)

        regressors = Regressors(blocks, basis, mean @ basis, joined("variance").astype(np.float32))
        prior = joined("prior").astype(np.float32)
        return cls(regressors, sources, prior, joined("pathway"), sample)

    @property
    def basis(self) -> sparse.csc_array:
        return self.regressors.basis

    @property
    def penalties(self) -> np.ndarray:
        """Each candidate's `Source.penalty`."""
        sizes = [source.columns.stop - source.columns.start for source in self.sources]
        return np.repeat([source.penalty for source in self.sources], sizes).astype(np.float32)

    def only(self, chosen: np.ndarray | slice, rows: np.ndarray | None = None) -> Regressors:
        """Some of the candidates, with the inputs that they do not draw on left out."""
        basis, blocks, used, start = self.basis[:, chosen], [], [], 0
        drawn_on = np.flatnonzero(np.bincount(basis.indices))
        for block in self.regressors.blocks:
            own = drawn_on[(drawn_on >= start) & (drawn_on < start + block.shape[1])]
            if len(own):
                blocks.append(_cells(block, rows, own - start))
                used.append(own)
            start += block.shape[1]
        if not blocks:
            blocks = [_cells(self.regressors.blocks[0], rows, drawn_on)]
        mean, variance = self.regressors.mean[chosen], self.regressors.variance[chosen]
        return replace(
            self.regressors,
            blocks=tuple(blocks),
            basis=basis[drawn_on],
            mean=mean,
            variance=variance,
        )


def written_out(regressors: Regressors) -> Matrix:
    """The columns themselves, not centred; sparse if they draw on calls alone."""
    basis, start, products = sparse.csr_array(regressors.basis), 0, []
    for block in regressors.blocks:
        products.append(block @ basis[start : start + block.shape[1]])
        start += block.shape[1]
    return products[0] if len(products) == 1 else sum(map(as_dense, products))


def _cells(block: Matrix, rows: np.ndarray | None, columns: np.ndarray) -> Matrix:
    block = block if rows is None else block[rows]
    if len(columns) == block.shape[1]:
        return block
    return block.take(columns, axis=1) if isinstance(block, np.ndarray) else block[:, columns]


class _Part(NamedTuple):
    basis: sparse.sparray
    variance: np.ndarray
    share: float
    penalty: float = 0.0
    prior: np.ndarray | float = 1.0
    pathway: np.ndarray | int = -1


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
    return [
        _Part(sparse.eye_array(len(trends), format="csc"), ramps.var(axis=0), 0.05, penalty=10),
        _Part(sparse.csc_array(trends), (ramps @ trends).var(axis=0), 0.05, penalty=0.5),
    ]


def _genes(features: Features, inputs: Inputs, variance: np.ndarray) -> list[_Part]:
    """A source for each layer."""
    first_call = inputs.dense.shape[1]
    merged = merge_duplicates(inputs.calls, fewest=2).tocsc()
    examples = merged.indices[merged.indptr[:-1]]
    counts = inputs.counts[examples]
    parts = []
    for name, layer in features.layers.items():
        if not layer.genes:
            continue
        columns = np.hstack([each for key, each in features.blocks.items() if key[0] == name])
        if layer.kind == "calls":
            own = np.flatnonzero(np.isin(first_call + examples, columns))
            basis = sparse.vstack([sparse.csc_array((first_call, len(own))), merged[:, own]], "csc")
            prior = np.sqrt(np.minimum(counts[own], _COMMON) + 3)
            parts.append(_Part(basis, variance[first_call + examples[own]], 0.15, prior=prior))
        else:
            ratio = np.clip(
                np.divide(layer.scale, np.median(layer.scale)), 1 / _WIDEST_RATIO, _WIDEST_RATIO
            )
            basis = picker(columns, first_call) * _SPREAD
            parts.append(_Part(basis, variance[columns] * _SPREAD**2, 0.25, prior=ratio**2))
    return parts


def _loads(features: Features, sample: Inputs, members: sparse.csr_array) -> list[_Part]:
    """For each layer, each pathway's sum at each level, less what burden alone predicts of it."""
    columns, ramps, first_call = len(features.owners), _ramp_groups(features), sample.dense.shape[1]
    filled = np.r_[np.zeros(first_call), sample.counts / len(sample.dense)]
    found: dict[str, list[tuple]] = {}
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
        found.setdefault(layer, []).append((sums, variance * scales**2, pathways))
    return [
        _Part(sparse.hstack(sums, "csr"), np.hstack(variances), 0.03, pathway=np.hstack(pathways))
        for sums, variances, pathways in (zip(*levels, strict=True) for levels in found.values())
    ]
