"""Random networks with overlapping gene sets, for trying things offline."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.plugin import Context, Options, PathwaySource, Register, hookimpl

_REWIRED_SHARE = 0.1
_BLOCKS = 5
_SHARE_OF_EDGES_INSIDE_BLOCKS = 0.8
_MEDIAN_OWN_GENES = 13
_OWN_GENES_RANGE = (4, 80)


class NetworkOptions(Options):
    family: Literal["barabasi-albert", "erdos-renyi", "watts-strogatz", "stochastic-blocks"] = (
        "barabasi-albert"
    )
    """The kind of random graph."""
    pathways: int = Field(default=100, ge=10, le=10_000)
    """The number of pathways. Each brings about 15 genes."""
    degree: int = Field(default=6, ge=2, le=200, multiple_of=2)
    """The mean number of neighbours."""
    overlap: float = Field(default=0.3, ge=0, le=2)
    """Genes that a pathway shares from its neighbours, for each gene of its own."""
    seed: int = Field(default=0, ge=0)
    """The seed of the network and of the cohort."""

    @model_validator(mode="after")
    def _sparse_enough(self) -> Self:
        if self.degree >= self.pathways:
            raise ValueError("degree must be less than pathways")
        return self


def load(location: str | None, options: NetworkOptions, context: Context) -> PathwayNetwork:
    if location is not None:
        raise InputError(
            f"--pathways {location} needs a source that reads it, such as --plugin table or "
            "--plugin gmt. The source 'simulated' reads nothing."
        )
    edges = _random_edges(options)
    ids = [f"P{number:04}" for number in range(1, options.pathways + 1)]
    sets = _gene_sets(edges, options)
    return PathwayNetwork(
        [(id_, f"Simulated pathway {number}") for number, id_ in enumerate(ids, 1)],
        [
            (id_, f"SIM{gene + 1:05}")
            for id_, genes in zip(ids, sets, strict=True)
            for gene in genes
        ],
        [(ids[source], ids[target]) for source, target in edges],
    )


def _random_edges(options: NetworkOptions) -> list[tuple[int, int]]:
    import networkx as nx

    nodes, degree, seed = options.pathways, options.degree, options.seed
    match options.family:
        case "erdos-renyi":
            graph = nx.gnm_random_graph(nodes, nodes * degree // 2, seed)
        case "barabasi-albert":
            graph = nx.barabasi_albert_graph(nodes, degree // 2, seed)
        case "watts-strogatz":
            graph = nx.watts_strogatz_graph(nodes, degree, _REWIRED_SHARE, seed)
        case "stochastic-blocks":
            sizes = np.bincount(np.arange(nodes) % _BLOCKS).tolist()
            block = nodes / _BLOCKS
            inside = min(1, degree * _SHARE_OF_EDGES_INSIDE_BLOCKS / (block - 1))
            between = min(1, (degree - inside * (block - 1)) / (nodes - block))
            graph = nx.random_partition_graph(sizes, inside, between, seed)
    return sorted(graph.edges)


def _gene_sets(edges: list[tuple[int, int]], options: NetworkOptions) -> list[np.ndarray]:
    """Each pathway's own genes, the first never shared, and some of its neighbours'."""
    rng = np.random.default_rng(options.seed)
    sizes = rng.lognormal(np.log(_MEDIAN_OWN_GENES), 0.6, options.pathways)
    sizes = sizes.clip(*_OWN_GENES_RANGE).astype(int)
    own = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
    nearby: list[list[int]] = [[] for _ in own]
    for source, target in edges:
        nearby[source].extend(own[target][1:])
        nearby[target].extend(own[source][1:])
    return [
        np.append(
            genes, rng.permutation(np.array(pool, int))[: round(options.overlap * len(genes))]
        )
        for genes, pool in zip(own, nearby, strict=True)
    ]


@hookimpl
def register_sources(register: Register) -> None:
    summary = "A random graph with overlapping gene sets; needs no download"
    register(PathwaySource("simulated", summary, load, NetworkOptions, default_cohort="simulated"))
