"""The four controls, each a variant of the network or of the labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, PathwayNetwork

CONTROLS = ("shuffled-membership", "rewired-edges", "self-loops", "shuffled-labels")

_SWAPS_TRIED_PER_EDGE = 10


def control_variant(
    control: str, network: PathwayNetwork, parts: Sequence[Dataset], seed: int
) -> tuple[PathwayNetwork, tuple[Dataset, ...]]:
    """The network and the (train, validation, test) parts that a control is run on."""
    rng = np.random.default_rng([seed, CONTROLS.index(control)])
    match control:
        case "shuffled-membership":
            network = _shuffle_membership(network, parts[0].cohort, rng)
        case "rewired-edges":
            network = _rewire(network, rng)
        case "self-loops":
            network = network.replace(edges=())
        case "shuffled-labels":
            # Within each part, so that no test sample's label reaches the fit.
            parts = [
                replace(part, outcome=part.outcome.take(shuffled_rows(part.groups, rng)))
                for part in parts
            ]
    return network, tuple(parts)


def shuffled_rows(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random permutation that moves a patient's labels together, as far as sizes allow."""
    codes, names = pd.factorize(groups)
    givers, takers = (
        np.lexsort((rng.random(len(codes)), rng.permutation(len(names))[codes])) for _ in range(2)
    )
    return givers[np.argsort(takers)]


def _shuffle_membership(
    network: PathwayNetwork, cohort: Cohort, rng: np.random.Generator
) -> PathwayNetwork:
    """Swap the names of genes measured in the same layers: sizes and overlaps stay as they are."""
    genes = network.genes.to_series()
    measured_in = [network.genes.isin(layer.genes) for layer in cohort.layers.values()]
    renamed = genes.groupby(measured_in).transform(rng.permutation)
    membership = network.membership
    return network.replace(membership=membership.assign(gene=membership["gene"].map(renamed)))


def _rewire(network: PathwayNetwork, rng: np.random.Generator) -> PathwayNetwork:
    """Swap the ends of pairs of edges, which keeps every degree."""
    edges = [tuple(edge) for edge in network.edge_index.T.tolist()]
    if len(edges) < 2:
        return network
    present = set(edges)
    tries = rng.integers([len(edges), len(edges), 2], size=(_SWAPS_TRIED_PER_EDGE * len(edges), 3))
    for first, second, turn in tries.tolist():
        (a, b), (c, d) = edges[first], edges[second][:: 1 if turn else -1]
        one, other = (min(a, d), max(a, d)), (min(c, b), max(c, b))
        if len({a, b, c, d}) == 4 and one not in present and other not in present:
            present ^= {edges[first], edges[second], one, other}
            edges[first], edges[second] = one, other
    return network.replace(edges=network.ids.to_numpy()[np.array(edges)].tolist())
