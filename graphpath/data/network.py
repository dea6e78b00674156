"""Prior knowledge: pathways, their genes, and the edges between them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data.gene_sets import member_matrix, overlap_edges, set_columns, weight_column
from graphpath.data.matrices import picker
from graphpath.errors import InputError, examples

Table: TypeAlias = pd.DataFrame | Iterable[tuple[Any, ...]]
#: For each layer, the genes of each feature that is no gene itself, such as a probe.
Targets: TypeAlias = Mapping[str, Mapping[str, Sequence[str]]]


class PathwayNetwork:
    """An undirected graph whose nodes are gene sets.

    Each argument is a data frame with the columns below, or rows of them in that order.

    Parameters
    ----------
    pathways : ``id, name``
    membership : ``pathway, gene``
        A frame may add a signed ``weight``, which pathways' activity uses. A row whose weight is 0
        is no member, and a gene that is listed twice has the mean.
    edges : ``source, target``
        Direction, repeats and self-loops are dropped.
    gene_names : ``name, gene``
        Other names that the source lists for genes (former symbols, Entrez ids), each with the
        source's own name for that gene. It may cover genes that are in no pathway.
    """

    #: The name of the pathway source that made it, if one did. It decides who may pass it on.
    source: str | None = None

    def __init__(
        self, pathways: Table, membership: Table, edges: Table = (), gene_names: Table = ()
    ) -> None:
        # Rows are sorted so that no result depends on the order of lines in a file.
        self.pathways = _text_table(pathways, "pathways", ["id", "name"])
        self.membership = _membership(membership)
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
        self.genes = pd.Index(self.membership["gene"]).unique().sort_values().astype(object)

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

    def incidence_of(self, features: pd.DataFrame, targets: Targets) -> sparse.csr_array:
        """As ``incidence``, for rows of ``layer, gene``, through each layer's ``targets``."""
        return self._rows_of(self._members, features, targets).sign()

    def weights_of(self, features: pd.DataFrame, targets: Targets) -> sparse.csr_array:
        """As ``incidence_of``, with each member's weight, or the mean of a feature's genes'."""
        if "weight" not in self.membership:
            return self.incidence_of(features, targets)
        counts = self._rows_of(self._members, features, targets)
        weights = self._matrix(self.membership["weight"].to_numpy(np.float32))
        counts.data = 1 / counts.data
        return self._rows_of(weights, features, targets) * counts

    @cached_property
    def _members(self) -> sparse.csr_array:
        return self._matrix(np.ones(len(self.membership), np.float32))

    def _matrix(self, values: np.ndarray) -> sparse.csr_array:
        """The spare last row is empty, and an unknown gene's position, -1, selects it."""
        known = self.genes.get_indexer(self.membership["gene"]).astype(np.int32)
        owners = self.ids.get_indexer(self.membership["pathway"]).astype(np.int32)
        shape = (len(self.genes) + 1, len(self.ids))
        return sparse.csr_array((values, (known, owners)), shape=shape)

    def _rows_of(
        self, matrix: sparse.csr_array, features: pd.DataFrame, targets: Targets
    ) -> sparse.csr_array:
        """For each feature, the sum of its genes' rows."""
        if not any(targets.values()):
            return matrix[self.genes.get_indexer(features["gene"])]
        pairs = zip(features["layer"], features["gene"], strict=True)
        genes = pd.Series([targets.get(layer, {}).get(name, [name]) for layer, name in pairs])
        genes = genes.explode()
        return picker(genes.index.to_numpy(), len(features)) @ matrix[self.genes.get_indexer(genes)]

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
            gene. ``pathway`` and ``gene`` serve too. A signed ``weight`` is kept, and a row
            whose weight is 0 is no member.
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
        weight = weight_column(table)
        table = table[columns + weight].dropna(subset=columns)
        table = table.set_axis(["pathway", "gene", "weight"][: table.shape[1]], axis=1)
        if weight:
            table = _membership(table)
        if table.empty:
            raise InputError("The table of gene sets has no member. List each set's genes.")
        members, ids, genes = member_matrix(table["pathway"], table["gene"])
        rows, places = members.nonzero()
        membership = (
            table if weight else pd.DataFrame({"pathway": ids[rows], "gene": genes[places]})
        )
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


def _membership(table: Table) -> pd.DataFrame:
    keys = ["pathway", "gene"]
    members = _text_table(table, "membership", keys)
    if not isinstance(table, pd.DataFrame) or "weight" not in table or table["weight"].isna().all():
        return members
    weights = pd.to_numeric(table["weight"], errors="coerce").astype(float)
    if len(wrong := table[~np.isfinite(weights)]):
        pathway, gene, weight = wrong.iloc[0][[*keys, "weight"]]
        raise InputError(
            f"The weight of {gene} in {pathway} is {'missing' if pd.isna(weight) else repr(weight)}"
            ". Give every member a number such as -1.5, or remove the column of weights."
        )
    members = table[keys].astype(str).assign(weight=weights)[weights != 0]
    return members.groupby(keys, as_index=False)["weight"].mean()


def _text_table(table: Table, what: str, columns: list[str]) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(list(table), columns=columns)
    if not set(columns) <= set(table.columns) or table[columns].isna().any(axis=None):
        raise InputError(f"The {what} table needs columns {' and '.join(columns)}, with no gaps.")
    return table[columns].astype(str).drop_duplicates().sort_values(columns, ignore_index=True)
