"""A simulated cohort in which the effect of some pathways depends on a neighbour's activity."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Kind, Layer, PathwayNetwork
from graphpath.errors import InputError

#: ``additive`` and ``bent`` have the same pathways as the others, and no interaction.
Crosstalk = Literal["products", "minima", "additive", "bent"]
Omics = Literal["expression", "mutation"]
_KINDS: dict[Omics, Kind] = {"expression": "continuous", "mutation": "calls"}

_MAIN_EFFECTS, _MAIN_WEIGHT, _EDGES = 3, 0.8, 3
_SIZES, _LARGEST_SHARED_PART = (10, 150), 0.2
#: So many more pathways vary as much as the planted ones, for no effect. In expression, the rest
#: move their genes by ``_WEAK`` times as much, and each gene has ``_NOISE`` of its own.
_DECOYS, _WEAK, _NOISE = 20, 0.25, 2
_BACKGROUND_RATE, _GENES_MUTATED_BY_A_HIT = 0.005, 4


def planted_edges(network: PathwayNetwork, seed: int = 0) -> list[tuple[str, str]]:
    """The edges with crosstalk. Their ends are mid-sized, and share few genes with each other."""
    return [
        (network.ids[one], network.ids[other]) for one, other in _planted(network, seed)[:_EDGES]
    ]


def crosstalk_cohort(
    network: PathwayNetwork, samples: pd.Index, form: Crosstalk, omics: Omics, seed: int
) -> tuple[Layer, np.ndarray]:
    """A layer whose genes follow latent activities of their pathways, and the true logit."""
    rng, edges = np.random.default_rng([seed, 5]), _planted(network, seed)
    activity = rng.standard_normal((len(samples), len(network.ids)), np.float32)
    members = network.incidence(network.genes)
    is_strong = np.isin(
        np.arange(len(network.ids)), [*edges.flat, *rng.choice(len(network.ids), _DECOYS)]
    )
    if omics == "expression":
        values = (members @ (activity * np.where(is_strong, 1, _WEAK)).T).T
        values += _NOISE * rng.standard_normal(values.shape, np.float32)
    else:
        activity, members = np.sign(activity), members[:, np.flatnonzero(is_strong)].toarray()
        when_hit = _GENES_MUTATED_BY_A_HIT * members / np.maximum(members.sum(axis=0), 1)
        rates = (activity[:, is_strong] > 0) @ when_hit.T
        rates = rates + _BACKGROUND_RATE * rng.lognormal(0, 0.4, (len(samples), 1))
        values = sparse.csr_array(rng.random(rates.shape) < rates)
    one, other = activity[:, edges[:_EDGES]].transpose(2, 0, 1)
    terms = {
        "products": one * other,
        "minima": 2 * np.minimum(one, other),
        "additive": (one + other) / 2,
        "bent": (one**2 - other**2) / 2,
    }[form]
    logits = _MAIN_WEIGHT * activity[:, edges[_EDGES:, 0]].sum(axis=1) + terms.sum(axis=1)
    return Layer.of(values, samples, network.genes, _KINDS[omics]), logits


def _planted(network: PathwayNetwork, seed: int) -> np.ndarray:
    """(edges, 2) positions: those with crosstalk, then some whose first end acts by itself."""
    members = network.membership.groupby("pathway")["gene"].agg(set).reindex(network.ids)
    chosen: list[np.ndarray] = []
    taken: set[str] = set()
    for ends in np.random.default_rng([seed, 4]).permutation(network.edge_index.T):
        if members.iloc[ends].isna().any():
            continue
        one, other = members.iloc[ends]
        if all(
            _SIZES[0] <= len(genes) <= _SIZES[1]
            and len(genes & (taken | rest)) <= _LARGEST_SHARED_PART * len(genes)
            for genes, rest in ((one, other), (other, one))
        ):
            chosen.append(ends)
            taken |= one | other
        if len(chosen) == _EDGES + _MAIN_EFFECTS:
            return np.array(chosen)
    raise InputError(
        f"Crosstalk needs {_EDGES + _MAIN_EFFECTS} edges between pathways of {_SIZES[0]} to "
        f"{_SIZES[1]} genes that overlap little, and this network has {len(chosen)}."
    )
