"""Long tables of gene sets, and edges for sets that come without any."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

#: The headers of the set and the gene: decoupler's, ours, OmniPath's, msigdbr's, clusterProfiler's.
_HEADERS = [
    ("source", "target"),
    ("pathway", "gene"),
    ("geneset", "genesymbol"),
    ("gs_name", "gene_symbol"),
    ("term", "gene"),
]


def set_columns(header: Iterable[object]) -> list[object] | None:
    """The columns of a long table that hold the sets and their genes, if it has them."""
    folded = {str(name).lower(): name for name in header}
    pairs = (pair for pair in _HEADERS if folded.keys() >= set(pair))
    return next(([folded[name] for name in pair] for pair in pairs), None)


def weight_column(header: Iterable[object]) -> list[object]:
    """The column of signed weights, if any. DoRothEA's is ``mor``, the mode of regulation."""
    folded = {str(name).lower(): name for name in header}
    return [folded[name] for name in ("weight", "mor") if name in folded][:1]


def member_matrix(sets: pd.Series, genes: pd.Series) -> tuple[sparse.csr_array, pd.Index, pd.Index]:
    """A (sets, genes) matrix that is true for a member, with its sets and genes as sorted text."""

    def numbered(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
        codes, distinct = pd.factorize(cells)
        places, names = pd.factorize(pd.Index(distinct.tolist()).astype(str), sort=True)
        return places[codes], names

    (rows, ids), (columns, names) = numbered(sets), numbered(genes)
    members = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(ids), len(names)))
    return members, ids, names


def overlap_edges(members: sparse.csr_array, ids: pd.Index, neighbours: int) -> pd.DataFrame:
    """Each set's nearest others by Jaccard index. They must share a gene; ties go by position."""
    sizes = np.diff(members.indptr)
    # Sets of like size are laid out in rows, so that a row's largest count bounds all its indices.
    width = int(np.sqrt(len(ids))) + 1
    owners = np.resize(np.argsort(sizes, kind="stable"), (-(-len(ids) // width), width))
    places = np.argsort(owners.ravel()[: len(ids)])
    laid = sizes[owners]
    smallest, largest = laid.min(axis=1), laid.max(axis=1)
    by_gene = members[owners.ravel()[: len(ids)]].tocsc()
    holders = np.split(by_gene.indices.astype(np.min_scalar_type(len(ids))), by_gene.indptr[1:-1])
    pairs = []
    for source in np.flatnonzero(sizes) if neighbours else ():
        genes = members.indices[members.indptr[source] : members.indptr[source + 1]]
        sharing = np.concatenate([holders[gene] for gene in genes.tolist()], dtype=np.intp)
        shared = np.bincount(sharing, minlength=owners.size)
        shared[places[source]] = 0
        shared, size = shared.reshape(owners.shape), sizes[source]
        # Shared genes over the two sizes together ranks as Jaccard's index does.
        most = shared.max(axis=1)
        bar = np.sort(most / (largest + size))[-neighbours] if len(most) >= neighbours else 0
        rows = np.flatnonzero(most / (smallest + size) >= bar)
        scores = shared[rows] / (laid[rows] + size)
        near = scores >= bar if bar else scores > 0
        targets = owners[rows][near]
        pairs += [(source, t) for t in targets[np.lexsort((targets, -scores[near]))[:neighbours]]]
    sources, targets = np.array(pairs, int).reshape(-1, 2).T
    return pd.DataFrame({"source": ids[sources], "target": ids[targets]})
