"""Putting a layer's genes under a network's names."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.errors import counted
from graphpath.files import gene_positions
from graphpath.files.mutations import AlterationList
from graphpath.genes.names import GeneNames, id_kind, listed_genes, spellings
from graphpath.inputs.assembly.layers import merging_rule
from graphpath.inputs.assembly.merging import Rule, gather
from graphpath.inputs.assembly.unlisted import completed
from graphpath.inputs.layouts.identifiers import bare_genes
from graphpath.plugin import Context

#: Each of a layer's names, with its `spellings`.
Spelled = dict[str, list[str]]


def spelled_genes(genes: list[str], known: Collection[str]) -> Spelled:
    return dict(zip(genes, map(spellings, bare_genes(genes, known)), strict=True))


def with_gene_names(
    name: str,
    layer: Layer,
    spelled: Spelled,
    vocabularies: list[set[str]],
    gene_names: GeneNames,
    context: Context,
) -> Layer:
    """Unique genes, each named as in the first of the ``vocabularies`` that has it."""
    are_counts = isinstance(layer, AlterationList) and layer.are_counts
    names = _new_names(layer, spelled, vocabularies, gene_names, merge_all=are_counts)
    _tell_of_names(name, spelled, names, vocabularies[0], gene_names, context)
    codes, genes = pd.factorize(np.array([names.get(g) for g in layer.genes.tolist()], object))
    pairs = np.array([codes[codes >= 0], np.flatnonzero(codes >= 0)])
    rule: Rule = "sum" if are_counts else merging_rule(layer)
    if len(twice := genes[np.bincount(pairs[0], minlength=len(genes)) > 1]):
        context.tell(f"{name}: genes given twice or more, merged by the {rule}: {counted(twice)}.")
    layer = replace(
        layer,
        values=gather(layer.values, pairs, len(genes), rule, axis=1),
        genes=pd.Index(genes, dtype=str),
        symbols={
            new: spelled[old][0]
            for old, new in names.items()
            if old != new and id_kind(spelled[old][0]) == "symbols" != id_kind(new)
        },
        bands={names[old]: band for old, band in layer.bands.items() if old in names},
    )
    return completed(name, layer, names, context)


def _new_names(
    layer: Layer,
    spelled: Spelled,
    vocabularies: list[set[str]],
    gene_names: GeneNames,
    merge_all: bool,
) -> dict[str, str]:
    left = {gene: parts for gene, parts in spelled.items() if parts}
    # A locus that training told apart from its namesake stays apart, even if that one is absent.
    trained = vocabularies[-1]
    names = {old: "|".join(p) for old, p in left.items() if p[1:] and "|".join(p) in trained}
    left = {old: parts for old, parts in left.items() if old not in names}
    for targets in filter(None, vocabularies):
        found = gene_names.match(left, targets)
        if layer.kind != "calls":
            found |= _single_targets(left, targets, gene_names)
        claims = defaultdict(list)
        for old, new in found.items():
            claims[new].append(old)
        taken = set() if merge_all else set(names.values())
        for new in claims.keys() - taken:
            rivals = claims[new]
            if rivals[1:] and not merge_all:
                rivals = _one_gene(new, {old: left[old] for old in rivals}, layer, gene_names)
            names |= dict.fromkeys(rivals, new)
        left = {old: parts for old, parts in left.items() if old not in names}
    # Distinct loci may share a symbol, as the many U6|ENSG... do; those keep their id.
    loci = Counter([*(parts[0] for parts in set(map(tuple, left.values()))), *set(names.values())])
    names |= {old: p[0] if loci[p[0]] == 1 else "|".join(p) for old, p in left.items()}
    return {old: names[old] for old in spelled if old in names}


def _single_targets(left: Spelled, targets: set[str], gene_names: GeneNames) -> dict[str, str]:
    """A probe or protein group of several genes stands for the only one that is a target."""
    lists = {old: genes for old, parts in left.items() if (genes := listed_genes(parts))[1:]}
    pieces = {gene: spellings(gene) for genes in lists.values() for gene in genes}
    found = gene_names.match(pieces, targets) if pieces else {}
    meant = {old: {found[gene] for gene in genes if gene in found} for old, genes in lists.items()}
    return {
        old: min(genes) for old, genes in meant.items() if len(genes) == 1 and old not in targets
    }


def _one_gene(new: str, rivals: Spelled, layer: Layer, gene_names: GeneNames) -> list[str]:
    """Of the rows that could be a gene, the best and its repeats. The others are other features."""
    gene, bands = gene_names.gene(new) or new, gene_positions()["band"]

    def doubt(old: str) -> tuple[object, ...]:
        first, *ids = parts = rivals[old]
        usual, given = bands.get(first, "?"), layer.bands.get(old, "")
        return (
            bool(listed_genes(parts)[1:]),
            id_kind(first) == "symbols" and first != gene and first not in bands,
            not any(gene_names.gene(part) == gene for part in ids),
            given.partition(".")[0] != usual.partition(".")[0],
            not any(map(str.isdecimal, ids)),
            not ids,
            [(len(part), part) for part in parts],  # the older id, whatever the order of rows
        )

    best = set(rivals[min(rivals, key=doubt)])
    return [old for old, parts in rivals.items() if best.issuperset(parts)]


def _tell_of_names(
    name: str,
    spelled: Spelled,
    names: dict[str, str],
    members: set[str],
    gene_names: GeneNames,
    context: Context,
) -> None:
    def disagree(symbol: str, *ids: str) -> bool:
        meant = {gene_names.gene(part) for part in ids} - {None}
        return gene_names.gene(symbol) == symbol and bool(meant) and symbol not in meant

    kept = {
        old: (spelled[old], new) for old, new in names.items() if old != new or not old.isalnum()
    }
    accounts = {
        "left out names that are not genes (missing values, dates, totals, controls, _PAR_Y)": [
            old for old in spelled if old not in names
        ],
        "genes matched through another of their names": [
            f"{old} as {new}" for old, (p, new) in kept.items() if new not in (old, "|".join(p), *p)
        ],
        "rows whose symbol and id name different genes, where the symbol counts": [
            old for old, (p, new) in kept.items() if p[1:] and new in members and disagree(*p)
        ],
        "kept apart from the gene of the same symbol, by id or position, and in no pathway": [
            new for p, new in kept.values() if p[0] in members and new not in members
        ],
        "ambiguous names of several genes, kept in no pathway (see --set features.LAYER)": [
            old for old, (p, new) in kept.items() if new not in members and listed_genes(p)[1:]
        ],
    }
    for text, which in accounts.items():
        if which:
            context.tell(f"{name}: {text}: {counted(which)}.")
