"""Another source's gene sets, joined through protein-protein interactions by the paper's rule."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.plugin import Context, Options, PathwaySource, Register, hookimpl
from graphpath_plugins.sources.interactions import read_interactions


class PpiOptions(Options):
    interactions: str
    """A file or URL: two columns of genes, STRING's protein.links, or BioGRID's tab3."""
    source: str | None = None
    """The source of the gene sets. Unset, it is table for such a folder and otherwise kegg."""
    names: str | None = None
    """STRING's protein.info file, if it is not beside the links file."""
    min_score: int = Field(default=700, ge=0, le=1000)
    """The least STRING combined_score that counts, out of 1000."""


def load(location: str | None, options: PpiOptions, context: Context) -> PathwayNetwork:
    is_table = location and Path(location, "pathways.tsv").expanduser().exists()
    source = context.registry.source(options.source or ("table" if is_table else "kegg"))
    if source.name == "ppi":
        raise InputError("ppi.source names the source of the gene sets, so it cannot be 'ppi'.")
    pairs = read_interactions(options.interactions, options.names, options.min_score, context)
    network = source.load(location, context.options(source.name, source.options), context)
    context = context.given(network=network)  # its own list of gene names serves the matching
    named = pd.concat([ends for _, ends in pairs.items()]).unique()
    genes = context.resolve_genes(named, network.genes)
    matched = pairs.apply(lambda ends: ends.map(genes)).dropna()
    if matched.empty:
        raise InputError(
            f"No interaction in {options.interactions} joins two pathway genes. Its genes are "
            f"{examples(named) or 'all filtered out'}, and the pathways' are "
            f"{examples(network.genes)}. Give human interactions, in columns 1 and 2."
        )
    edges = ppi_edges(network, matched)
    context.tell(
        f"{len(matched):,} interactions join two pathway genes. "
        f"The {len(edges):,} edges that they give replace those of {source.name!r}.",
        warning=edges.empty,
    )
    return network.replace(edges=edges)


def ppi_edges(network: PathwayNetwork, pairs: pd.DataFrame) -> pd.DataFrame:
    """Join two pathways if, for each, a shared gene interacts with a gene that the other lacks."""
    first, second = (network.genes.get_indexer(ends) for _, ends in pairs.items())
    shape = (len(network.genes),) * 2
    interacts = sparse.csr_array((np.ones(len(first)), (first, second)), shape)
    interacts += interacts.T
    membership = network.incidence(network.genes)
    # reaches[a, b]: some gene of both a and b interacts with a gene of a that is not in b.
    reaches = np.zeros((len(network.ids),) * 2, bool)
    for pathway, genes in enumerate(membership.T.tolil().rows):
        inside, shared = interacts[genes][:, genes], membership[genes]
        from_shared = shared.T @ inside.sum(axis=1)
        between_shared = (shared * (inside @ shared)).sum(axis=0)
        reaches[pathway] = from_shared > between_shared
    sources, targets = np.nonzero(np.triu(reaches & reaches.T))
    return pd.DataFrame({"source": network.ids[sources], "target": network.ids[targets]})


@hookimpl
def register_sources(register: Register) -> None:
    summary = "Another source's gene sets, joined through protein-protein interactions"
    register(PathwaySource("ppi", summary, load, PpiOptions))
