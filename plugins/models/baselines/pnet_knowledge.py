"""What P-NET is built from: Reactome's hierarchy cut to five levels, and a list of genes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.plugin import Context
from graphpath_plugins.loaders.p1000 import gene_lists
from graphpath_plugins.sources.reactome import read_release

LEVELS = 5


@dataclass(frozen=True)
class Knowledge:
    """``bottom`` holds the pathways of level 5; ``links`` are (children, parents), bottom first."""

    bottom: PathwayNetwork
    links: list[sparse.csr_array]
    genes: pd.Index | None

    def masks(self, genes: Iterable[str]) -> list[sparse.csr_array]:
        return [self.bottom.incidence(genes), *self.links]


def load_knowledge(reactome: str | None, archive: str | None, context: Context) -> Knowledge:
    release = read_release(reactome, context, local="--set pnet.reactome=DIR")
    lists = _lists_in(archive, context) if archive else gene_lists(context)
    allowed = sorted(lists[0] & lists[1]) if lists else []
    # A cohort's genes carry the network's names where they match, so these must as well.
    names = sorted({*release.membership["gene"], *allowed})
    renamed = context.resolve_genes(names, context.network.genes) if context.network else {}
    membership = release.membership.assign(
        gene=[renamed.get(gene, gene) for gene in release.membership["gene"]]
    )
    genes = pd.Index([renamed.get(gene, gene) for gene in allowed]) if lists else None
    context.tell(
        f"pnet: genes outside the {len(allowed):,} in both of P-NET's lists are left out."
        if lists
        else "pnet: no gene list applies (--set pnet.genes), so every gene is used."
    )
    return build_knowledge(release.hierarchy, membership, genes)


def _lists_in(archive: str, context: Context) -> tuple[set[str], set[str]]:
    alone = Context()
    alone.record(context.locate(archive))
    if lists := gene_lists(alone):
        return lists
    raise InputError(
        f"{archive} lacks the two lists under _database/genes/. Set pnet.genes to _database.zip."
    )


def build_knowledge(
    hierarchy: pd.DataFrame, membership: pd.DataFrame, genes: pd.Index | None
) -> Knowledge:
    """A pathway's level is its least distance from the top; a shallow leaf repeats down to 5."""
    children = hierarchy.groupby("parent")["child"].agg(set).to_dict()
    levels = [pd.Index(sorted(children.keys() - set(hierarchy["child"])))]
    placed = set(levels[0])
    while len(levels) < LEVELS:
        below = {child for parent in levels[-1] for child in children.get(parent, ())} - placed
        placed |= below
        levels.append(pd.Index(sorted(below | (set(levels[-1]) - children.keys()))))
    # Genes attach where the cut hierarchy ends, which a pathway with a child inside it does not.
    levels[-1] = levels[-1][[placed.isdisjoint(children.get(each, ())) for each in levels[-1]]]
    links = [_links(upper, lower, children) for upper, lower in pairwise(levels)]
    attached = membership[membership["pathway"].isin(levels[-1])]
    bottom = PathwayNetwork(zip(levels[-1], levels[-1], strict=True), attached)
    return Knowledge(bottom, links[::-1], genes)


def _links(upper: pd.Index, lower: pd.Index, children: dict[str, set[str]]) -> sparse.csr_array:
    mask = sparse.dok_array((len(lower), len(upper)), dtype=np.float32)
    for column, parent in enumerate(upper):
        for child in children.get(parent, {parent}):
            # A leaf that also lies higher up is in both levels, and only its own copy feeds it.
            if child in lower and (child == parent or child not in upper):
                mask[lower.get_loc(child), column] = 1
    return mask.tocsr()
