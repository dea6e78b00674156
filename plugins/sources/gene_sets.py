"""GMT files, and edges for collections of gene sets that come without any."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.files import is_missing, iter_lines
from graphpath.plugin import Context, Options
from graphpath_plugins.sources.table import read_edges

_PAIRS_AT_ONCE = 2**23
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
    """Lines of name, description and genes, parted by tabs."""
    sets: list[GeneSet] = []
    for number, line in enumerate(iter_lines(path), 1):
        if not line.strip() or line.startswith(("#", '"#')):
            continue
        name, *cells = map(str.strip, _cells(line))
        if not sets and not any(cells):  # a title
            continue
        if not name or not cells:
            raise InputError(
                f"{path}, line {number}: {line[:40]!r} is not a gene set. "
                "Give a name, a description and the genes, with tabs between them."
            )
        genes = [cell for cell in cells[1:] if cell not in ("", _OLD_REACTOME_NOTE)]
        genes = [_ENRICHR_WEIGHT.sub("", gene) if "," in gene else gene for gene in genes]
        sets.append(GeneSet(name, cells[0], genes))
    if not any(each.genes for each in sets):
        raise InputError(
            f"{path} holds no gene set. "
            "A GMT file has a name, a description and genes on each line, with tabs between them."
        )
    return sets


def membership_of(ids: list[str], sets: list[GeneSet]) -> pd.DataFrame:
    rows = [(id_, gene) for id_, each in zip(ids, sets, strict=True) for gene in each.genes]
    table = pd.DataFrame(rows, columns=["pathway", "gene"])
    return table[~is_missing(table["gene"])]


def network_of(
    pathways: list[tuple[str, str]], sets: list[GeneSet], options: EdgeOptions, context: Context
) -> PathwayNetwork:
    """The network of ``sets``, whose ids and names are ``pathways``."""
    table = pd.DataFrame(pathways, columns=["id", "name"])
    if len(repeated := table["id"][table["id"].duplicated()].unique()):
        context.tell(f"Gene sets listed twice were merged: {examples(repeated)}.", warning=True)
    membership = membership_of(table["id"].tolist(), sets)
    network = PathwayNetwork(table.sort_values("name").drop_duplicates("id"), membership)
    if options.edges:
        return network.replace(edges=read_edges(context.locate(options.edges), network.ids))
    context.tell(f"Edges join each gene set to the {options.neighbours} that it overlaps most.")
    return network.replace(edges=overlap_edges(network, options.neighbours))


def overlap_edges(network: PathwayNetwork, neighbours: int) -> pd.DataFrame:
    """Each set's nearest others by Jaccard index. They must share a gene; ties go by id."""
    by_gene = network.incidence(network.genes)
    by_set = by_gene.T.tocsr()
    sizes = np.maximum(by_set.sum(axis=1), 1)
    count = len(sizes)
    step = max(1, _PAIRS_AT_ONCE // count)
    pairs = []
    for start in range(0, count, step):
        shared = (by_set[start : start + step] @ by_gene).toarray()
        for source, row in enumerate(shared, start):
            row[source] = 0
            jaccard = row / (sizes[source] + sizes - row)
            pairs += [(source, target) for target in _largest(jaccard, neighbours)]
    sources, targets = np.array(pairs, int).reshape(-1, 2).T
    return pd.DataFrame({"source": network.ids[sources], "target": network.ids[targets]})


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    candidates = np.flatnonzero(values)
    if len(candidates) > count:
        candidates = np.flatnonzero(values >= np.partition(values[candidates], -count)[-count])
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def _cells(line: str) -> list[str]:
    """A spreadsheet quotes some cells. A quote that is not closed is part of a name."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True))
    except csv.Error:
        return line.split("\t")
