"""GMT files, and edges for collections of gene sets that come without any."""

import csv
import re
from contextlib import suppress
from itertools import chain, dropwhile, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.files import gene_positions, is_missing, iter_lines
from graphpath.plugin import Context, Options
from graphpath_plugins.sources.table import read_edges

_GENE_ID = re.compile(r"\d+|ENSG\d+(\.\d+)?")
_OLD_REACTOME_NOTE = "Reactome Pathway"
_ENRICHR_WEIGHT = re.compile(r",[-+\d.eE]+$")


class EdgeOptions(Options):
    neighbours: int = Field(default=5, ge=0)
    """Join each set to this many others, those with the greatest Jaccard overlap."""
    edges: str | None = None
    """A table with the columns source and target, to use in place of overlap."""


class GeneSet(NamedTuple):
    name: str
    description: str
    genes: list[str]


def read_gmt(path: Path) -> list[GeneSet]:
    """Lines of name, description and genes, parted by tabs; or such columns, as GMX has them."""
    rows = {
        number: _cells(line)
        for number, line in enumerate(iter_lines(path), 1)
        if line.strip() and not line.startswith(("#", '"#'))
    }
    rows = dict(dropwhile(lambda item: not any(item[1][1:]), rows.items()))  # titles
    place = "line"
    if _is_gmx(path, list(rows.values())):
        across = enumerate(zip_longest(*rows.values(), fillvalue=""), 1)
        rows, place = {number: list(cells) for number, cells in across if any(cells)}, "column"
    sets = []
    for number, (name, *cells) in rows.items():
        if not name or not cells:
            raise InputError(
                f"{path}, {place} {number}: {' '.join([name, *cells])[:40]!r} is not a gene set. "
                "Give a name, a description and the genes, with tabs between them."
            )
        sets.append(GeneSet(name, cells[0], cells[1:]))
    if _lack_descriptions(sets, path):
        sets = [GeneSet(name, "", [first, *genes]) for name, first, genes in sets]
    if not any(any(each.genes) for each in sets):
        raise InputError(
            f"{path} holds no gene set. "
            "A GMT file has a name, a description and genes on each line, with tabs between them."
        )
    return sets


def _are_genes(names: list[str]) -> bool:
    """Whether most of these are human genes' symbols or ids."""
    names = [name.upper() for name in names if name]
    plain = [name for name in names if re.fullmatch(r"[\w.-]+", name) and name != "NA"]
    if len(plain) <= len(names) / 2:
        return False
    known = gene_positions().index
    return sum(bool(_GENE_ID.fullmatch(n)) or n in known for n in plain) > len(names) / 2


def _is_gmx(path: Path, rows: list[list[str]]) -> bool:
    """Whether the first line has no genes, and later lines start with one."""
    if ".gmx" in path.name.lower():
        return True
    starts = [row[0] for row in rows[2:100]]
    return (
        bool(rows)
        and not _are_genes(rows[0][1:][-100:])
        and _are_genes(starts)
        and _is_ragged(rows)
    )


def _is_ragged(rows: list[list[str]]) -> bool:
    """Columns of any lengths fit under the first line, and a column that has ended stays empty."""
    filled = [{at for at, cell in enumerate(row) if cell} for row in [rows[0], *rows[2:]]]
    return all(below <= above for above, below in pairwise(filled))


def _lack_descriptions(sets: list[GeneSet], path: Path) -> bool:
    """Whether the second cells are genes, other than one that a set is named after."""
    seconds = [each.description for each in sets]
    if not all(seconds) or all(each.description in each.name for each in sets):
        return False
    if not all(map(str.isdecimal, seconds)):
        members = set(chain.from_iterable(each.genes for each in sets[:1000])) - {"na", "NA"}
        return _are_genes(seconds) or sum(map(members.__contains__, seconds)) > len(sets) / 2
    are_sizes = all(int(each.description) == sum(map(bool, each.genes)) for each in sets)
    if are_sizes or not all(gene.isdecimal() for gene in sets[0].genes if gene):
        return False
    raise InputError(
        f"{path}: the second column ({examples(seconds)}) could hold descriptions or each set's "
        "first gene. A GMT line has a description there, so put one in, such as na."
    )


def membership_of(ids: list[str], sets: list[GeneSet]) -> pd.DataFrame:
    """``pathway`` and ``gene`` as categories, since a large collection has millions of rows."""
    codes, written = pd.factorize(np.fromiter(chain.from_iterable(s.genes for s in sets), object))
    genes = pd.Series(written, dtype=str).str.replace(_ENRICHR_WEIGHT, "", regex=True)
    genes = genes.mask(is_missing(genes) | (genes == _OLD_REACTOME_NOTE))
    owners = pd.Categorical(ids).repeat([len(each.genes) for each in sets])
    return pd.DataFrame({"pathway": owners, "gene": pd.Categorical(genes)[codes]}).dropna()


def network_of(
    pathways: list[tuple[str, str]], sets: list[GeneSet], options: EdgeOptions, context: Context
) -> PathwayNetwork:
    """The network of ``sets``, whose ids and names are ``pathways``."""
    table = pd.DataFrame(pathways, columns=["id", "name"])
    if len(repeated := table["id"][table["id"].duplicated()].unique()):
        context.tell(f"Gene sets listed twice were merged: {examples(repeated)}.", warning=True)
    membership = membership_of(table["id"].tolist(), sets)
    return joined(membership, table.sort_values("name").drop_duplicates("id"), options, context)


def joined(
    membership: pd.DataFrame, pathways: pd.DataFrame | None, options: EdgeOptions, context: Context
) -> PathwayNetwork:
    """The network of a long table of sets, with the edges that the options ask for."""
    if options.edges:
        network = PathwayNetwork.from_gene_sets(membership, 0, pathways)
        return network.replace(edges=read_edges(context.locate(options.edges), network.ids))
    context.tell(f"Edges join each gene set to the {options.neighbours} that it overlaps most.")
    return PathwayNetwork.from_gene_sets(membership, options.neighbours, pathways)


def _cells(line: str) -> list[str]:
    """A spreadsheet quotes some cells. A quote that is not closed is part of a name."""
    cells = line.split("\t")
    if '"' in line:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter="\t", strict=True))
    return list(map(str.strip, cells))
