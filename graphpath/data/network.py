"""Prior knowledge: pathways, their genes, and the edges between them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data.gene_sets import member_matrix, overlap_edges, set_columns
from graphpath.data.matrices import picker
from graphpath.errors import InputError, examples

Table: TypeAlias = pd.DataFrame | Iterable[tuple[Any, ...]]


class PathwayNetwork:
    """An undirected graph whose nodes are gene sets.

    Each argument is a data frame with the columns below, or rows of them in that order.

    Parameters
    ----------
    pathways : ``id, name``
    membership : ``pathway, gene``
    edges : ``source, target``
        Direction, repeats and self-loops are dropped.
    gene_names : ``name, gene``
        Other names that the source lists for genes (former symbols, Entrez ids), each with the
        source's own name for that gene. It may cover genes that are in no pathway.
    """

    def __init__(
        self, pathways: Table, membership: Table, edges: Table = (), gene_names: Table = ()
    ) -> None:
        # Rows are sorted so that no result depends on the order of lines in a file.
        self.pathways = _text_table(pathways, "pathways", ["id", "name"])
        self.membership = _text_table(membership, "membership", ["pathway", "gene"])
        self.gene_names = _text_table(gene_names, "gene_names", ["name", "gene"])
        self.ids = pd.Index(self.pathways["id"])
        if self.ids.empty:
            raise InputError("The network has no pathway.")
        if self.ids.has_duplicates:
            twice = examples(self.ids[self.ids.duplicated()])
            raise InputError(f"Pathway ids {twice} have several names. Give each id one name.")
        self._positions(self.membership["pathway"], "membership")
        pairs = _text_table(edges, "edges", ["source", "target"])
        ends = np.sort([self._positions(pairs[side], "edges") for side in pairs], axis=0)
        #: Positions of each edge's two ends, shape (2, edges), each edge once.
        self.edge_index = np.unique(ends[:, ends[0] != ends[1]], axis=1)
        self.genes = pd.Index(self.membership["gene"]).unique().sort_values()

    @property
    def edges(self) -> pd.DataFrame:
        source, target = self.edge_index
        return pd.DataFrame({"source": self.ids[source], "target": self.ids[target]})

    @property
    def both_directions(self) -> np.ndarray:
        """``edge_index`` with each edge in both directions, as the operators take it."""
        return np.hstack([self.edge_index, self.edge_index[::-1]])

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.edge_index.ravel(), minlength=len(self.ids))

    def incidence(self, genes: Iterable[str]) -> sparse.csr_array:
        """A (genes, pathways) matrix with 1 for a member. Genes may repeat or be unknown."""
        return self._members[self.genes.get_indexer(pd.Index(genes))]

    @cached_property
    def _members(self) -> sparse.csr_array:
        """The spare last row is empty, and an unknown gene's position, -1, selects it."""
        known = self.genes.get_indexer(self.membership["gene"]).astype(np.int32)
        owners = self.ids.get_indexer(self.membership["pathway"]).astype(np.int32)
        shape = (len(self.genes) + 1, len(self.ids))
        return sparse.csr_array((np.ones(len(known), np.float32), (known, owners)), shape=shape)

    def incidence_of(
        self, features: pd.DataFrame, targets: Mapping[str, Mapping[str, Sequence[str]]]
    ) -> sparse.csr_array:
        """As ``incidence``, for rows of ``layer, gene``, through each layer's ``targets``."""
        if not any(targets.values()):
            return self.incidence(features["gene"])
        pairs = zip(features["layer"], features["gene"], strict=True)
        genes = pd.Series([targets.get(layer, {}).get(name, [name]) for layer, name in pairs])
        genes = genes.explode()
        owners = picker(genes.index.to_numpy(), len(features))
        return (owners @ self.incidence(genes)).sign()

    def replace(self, **tables: Table) -> "PathwayNetwork":
        """A copy with some of the constructor's tables replaced."""
        names = ("pathways", "membership", "edges", "gene_names")
        return PathwayNetwork(**{name: getattr(self, name) for name in names} | tables)

    @classmethod
    def from_gene_sets(
        cls, table: pd.DataFrame, neighbours: int = 5, pathways: Table | None = None
    ) -> "PathwayNetwork":
        """The network of gene sets that come without edges.

        Parameters
        ----------
        table
            A row for each member, as decoupler has them: ``source`` is the set and ``target`` the
            gene. ``pathway`` and ``gene`` serve too. A row whose ``weight`` is 0 is no member;
            other weights are not used.
        neighbours
            Each set is joined to this many others: those with the greatest Jaccard index, among
            the sets that share a gene with it. Ties go by id.
        pathways : ``id, name``
            By default, each set is named by its id.
        """
        if not (columns := set_columns(table)):
            raise InputError(
                "A table of gene sets needs the columns source (the set) and target (the gene). "
                f"This one has {examples(table, 10)}."
            )
        if neighbours < 0:
            raise InputError(f"neighbours cannot be {neighbours}. Give 0 or more.")
        if "weight" in table:
            table = table[pd.to_numeric(table["weight"], errors="coerce") != 0]
        table = table[columns].dropna()
        if table.empty:
            raise InputError("The table of gene sets has no member. List each set's genes.")
        members, ids, genes = member_matrix(*(cells for _, cells in table.items()))
        rows, places = members.nonzero()
        membership = pd.DataFrame({"pathway": ids[rows], "gene": genes[places]})
        named = zip(ids, ids, strict=True) if pathways is None else pathways
        return cls(named, membership, overlap_edges(members, ids, neighbours))

    def __repr__(self) -> str:
        sizes = len(self.ids), self.edge_index.shape[1], len(self.genes)
        return "PathwayNetwork({} pathways, {} edges, {} genes)".format(*sizes)

    def _positions(self, ids: pd.Series, table: str) -> np.ndarray:
        positions = self.ids.get_indexer(ids)
        if (positions < 0).any():
            raise InputError(
                f"The {table} table names unknown pathways ({examples(ids[positions < 0])}); "
                f"known ids look like {examples(self.ids)}. List them or remove those rows."
            )
        return positions


def _text_table(table: Table, what: str, columns: list[str]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(list(table), columns=columns)
    if not set(columns) <= set(table.columns) or table[columns].isna().any(axis=None):
        raise InputError(f"The {what} table needs columns {' and '.join(columns)}, with no gaps.")
    return table[columns].astype(str).drop_duplicates().sort_values(columns, ignore_index=True)
