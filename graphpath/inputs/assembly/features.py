"""Layers of features that are not genes, such as probes, and the table that gives their genes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, counted, examples
from graphpath.files import headers, read_lines, read_table
from graphpath.genes.names import GeneNames, is_modified, is_transcript, listed_genes, spellings
from graphpath.inputs.assembly.layers import merging_rule
from graphpath.inputs.assembly.merging import Rule, gather
from graphpath.inputs.layouts.identifiers import count_genes, inspected
from graphpath.inputs.samples import loosely
from graphpath.plugin import Context

Targets = Mapping[str, Sequence[str]]
_MOST_COLUMNS = 3
#: As `_key` spells a miRNA: its name, the number of its locus, and the arm of a mature one.
_MIRNA = re.compile(r"(.*\b(?:mir|let)\.\d+[a-z]*)(\.\d+)?(\.[35]p)?")


class FeatureMap:
    """A table with a column of genes, and any number of others of which one names the features."""

    def __init__(self, path: Path, context: Context) -> None:
        self._path, table = path, _read_pairs(path)
        if table.shape[1] < 2:
            raise InputError(f"{path} needs a column of features and a column of their genes.")
        members = set(context.network.genes.tolist()) if context.network else set()

        def fitness(column: int) -> tuple[bool, float, int]:
            # The first row may be a header or a pair: as a pair, a header matches no feature.
            header, cells = table[column].iloc[0], inspected(table[column].tolist())
            found = (
                count_genes(cells, members) + sum(c.isdecimal() and c in members for c in cells) / 2
            )
            is_named = headers.says(header, headers.SYMBOL) and found > 0
            return is_named, found + headers.says(header, headers.GENE_ID) * len(cells) / 4, column

        self._genes = table.pop(max(table.columns, key=fitness))
        self._table = table

    def possible_features(self) -> frozenset[str]:
        """The cells of the first column and of those that hold words."""
        first, *others = (cells for _, cells in self._table.items())
        words = [cells for cells in others if not cells.iloc[1:100].str.fullmatch(r"[\d.]*").all()]
        return frozenset(pd.concat([first, *words[:_MOST_COLUMNS]])) - {""}

    def applied(self, layer: Layer, source: str) -> Layer:
        """The layer with ``targets`` as the table spells them."""
        features = {_family(name) for name in layer.genes.tolist() if name}
        hits = {
            n: sum(_family(c) in features for c in inspected(cells.tolist()))
            for n, cells in self._table.items()
        }
        if not any(hits.values()):
            hits = {n: len(features & set(map(_family, c))) for n, c in self._table.items()}
        column = self._table[max(hits, key=hits.__getitem__)]
        if not any(hits.values()):
            raise InputError(
                f"No feature in {source} ({examples(layer.genes)}) is in {self._path} "
                f"({examples(column.iloc[1:])}). Give the table of this platform."
            )
        found, of_arms = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for feature, genes in zip(column.tolist(), self._genes.tolist(), strict=True):
            if _family(feature) in features:
                listed = listed_genes([genes.replace("|", ";")])
                found[_key(feature)] += listed
                of_arms[_armless(feature)] += listed

        def genes_of(name: str) -> list[str]:
            """A precursor has the targets of both arms. A mature miRNA never has the other's."""
            if not _MIRNA.fullmatch(_key(name)) or _key(name) != _armless(name):
                return found[_key(name)] or found[_armless(name)]
            return of_arms[_key(name)] + of_arms[_family(name)]

        targets = {name: genes_of(name) for name in layer.genes.tolist()}
        return replace(layer, targets=targets)


def spelled_targets(layer: Layer) -> dict[str, list[str]]:
    genes = {gene for genes in layer.targets.values() for gene in genes}
    return {gene: spellings(gene) for gene in sorted(genes)}


def with_targets(
    name: str,
    layer: Layer,
    spelled: dict[str, list[str]],
    members: set[str],
    gene_names: GeneNames,
    context: Context,
) -> Layer:
    """Features keep their names, and their genes take the network's."""
    names = {gene: parts[0] for gene, parts in spelled.items() if parts}
    names |= gene_names.match(spelled, members)
    targets = {
        feature: sorted({names[gene] for gene in genes if gene in names})
        for feature, genes in layer.targets.items()
        if spellings(feature) or genes
    }
    if others := [feature for feature in layer.targets if feature not in targets]:
        context.tell(f"{name}: left out totals, controls and rows with no name: {counted(others)}.")
    if lacking := [feature for feature, genes in targets.items() if not genes]:
        context.tell(f"{name}: features with no gene, kept in no pathway: {counted(lacking)}.")
    symbols = {new: old for old, new in names.items() if new.isdecimal() and not old.isdecimal()}
    layer = _gathered(layer, {feature: [feature] for feature in targets})
    return replace(layer, targets=targets, symbols=symbols)


def as_trained(layer: Layer, targets: Targets) -> Layer:
    """New features under the names, and with the genes, that they had in training."""
    trained = {_key(feature): feature for feature in targets}
    names = {f: [f if f in targets else trained.get(_key(f), f)] for f in layer.genes.tolist()}
    layer = _gathered(layer, {f: new for f, new in names.items() if f in targets or spellings(f)})
    return replace(layer, targets={f: targets.get(f, []) for f in layer.genes.tolist()})


def as_genes(name: str, layer: Layer, context: Context) -> Layer:
    """For a model that was trained on genes: each gene from its features, but no modified form."""
    rule: Rule = "sum" if all(map(is_transcript, layer.genes)) else merging_rule(layer)
    context.tell(f"{name}: each gene is the {rule} of its features.")
    genes = {feature: own for feature, own in layer.targets.items() if not is_modified(feature)}
    return replace(_gathered(layer, genes, rule), targets={})


def _gathered(layer: Layer, new_names: Targets, rule: Rule | None = None) -> Layer:
    names = pd.Series([new_names.get(old, []) for old in layer.genes.tolist()]).explode().dropna()
    codes, genes = pd.factorize(names)
    pairs = np.array([codes, names.index])
    values = gather(layer.values, pairs, len(genes), rule or merging_rule(layer), axis=1)
    return replace(layer, values=values, genes=pd.Index(genes, dtype=str))


def _key(feature: str) -> str:
    """A name in any letter case, or a transcript's id without its version and other names."""
    return loosely(
        re.split("[.|]", feature)[0] if is_transcript(feature.partition("|")[0]) else feature
    )


def _armless(feature: str) -> str:
    key = _key(feature)
    return key[:-3] if key.endswith((".3p", ".5p")) else key


def _family(feature: str) -> str:
    """What a miRNA's precursors and their mature forms share. Any other feature's `_key`."""
    key = _key(feature)
    return found[1] if "." in key and (found := _MIRNA.fullmatch(key)) else key


def _read_pairs(path: Path) -> pd.DataFrame:
    if ".gmt" not in path.suffixes:
        table = read_table(path, header=False)
        return table.set_axis(range(table.shape[1]), axis=1)
    sets = (line.split("\t") for line in read_lines(path) if line.strip())
    return pd.DataFrame([(cells[0], ";".join(cells[2:])) for cells in sets], dtype=str)
