"""Matching a cohort's gene names to a network's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from graphpath.files.tables import read_table, require_columns

HGNC_URL = "https://storage.googleapis.com/public-download-files/hgnc/tsv/tsv/hgnc_complete_set.txt"
_HGNC_NAMES = ["prev_symbol", "alias_symbol", "entrez_id", "ensembl_gene_id", "hgnc_id"]
_MONTH = "(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEPT?|OCT|NOV|DEC)"
_NOT_A_GENE = re.compile(
    r"\W*|#?N/?A|NAN|NULL|NONE|UNKNOWN|TOTAL|__\w+|N_(UNMAPPED|MULTIMAPPING|NOFEATURE|AMBIGUOUS)|0"
    rf"|-\d+|\d\d?[-. ]+{_MONTH}(-\d+)?|{_MONTH}-\d\d?|\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}([ T].*)?"
)
_DECORATED_ID = re.compile(r"(ENSG\d+)\.\d+(?:_\d+)?|(\d+)\.0")
_READING_FRAME = re.compile(r"^(C[\dXY]+)ORF(?=\d)")


def spellings(name: str) -> list[str]:
    """The parts of ``SYMBOL|ID`` that could name a gene, spelled as HGNC would, symbol first."""
    parts = [part.strip() for part in name.upper().split("|")]
    parts = [_fold(part) for part in parts if not _NOT_A_GENE.fullmatch(part)]
    return sorted(parts, key=lambda part: id_kind(part) != "symbols") if parts[1:] else parts


def unlinked_kinds(
    layers: Iterable[Iterable[list[str]]], targets: Iterable[str], listed: Iterable[str]
) -> tuple[str, str] | None:
    """A layer's kind of id and the targets', if no ``listed`` name links the two."""
    wanted = _usual_kinds([target] for target in targets)
    linked = wanted | set(map(id_kind, listed))
    unlinked = [kinds for kinds in map(_usual_kinds, layers) if kinds and not kinds & linked]
    return (min(unlinked[0]), min(wanted)) if unlinked and wanted else None


class GeneNames:
    """Which gene a name stands for, according to tables of ``name, gene``, the surest first."""

    def __init__(self, tables: Iterable[pd.DataFrame]) -> None:
        self._approved: set[str] = set()
        self._others: dict[str, set[str]] = defaultdict(set)
        for table in tables:
            self._learn(table)

    def gene(self, name: str) -> str | None:
        """An approved symbol is itself. Any other name counts only if it has a single meaning."""
        if name in self._approved:
            return name
        genes = self._others.get(name, ())
        return next(iter(genes)) if len(genes) == 1 else None

    def match(self, spelled: dict[str, list[str]], targets: set[str]) -> dict[str, str]:
        """Targets are taken as they are spelled: ``fas`` among them is not ``FAS``."""
        by_gene = defaultdict(list)
        for target in targets if self._approved else ():
            by_gene[self.gene(target)].append(target)

        def find(name: str, parts: list[str]) -> str | None:
            for spelling in ["|".join(parts), *parts, name] if parts else ():
                if spelling in targets:
                    return spelling
            approved = [part for part in parts[:1] if part in self._approved]
            # An id is surer than a symbol that is no longer approved.
            meanings = [self.gene(part) for part in approved or parts[::-1]]
            gene = next((meaning for meaning in meanings if meaning), "")
            if gene in targets:
                return gene
            candidates = by_gene.get(gene, [])
            return candidates[0] if len(candidates) == 1 else None

        return {name: found for name, parts in spelled.items() if (found := find(name, parts))}

    def _learn(self, table: pd.DataFrame) -> None:
        rows = table.to_numpy().tolist()
        current = {gene: self.gene(gene) or gene for _, gene in rows}
        self._approved.update(current.values())
        for name, gene in rows:
            self._others[_fold(name.upper())].add(current[gene])


def _fold(upper: str) -> str:
    if found := _DECORATED_ID.fullmatch(upper):
        return found[1] or found[2]
    return _READING_FRAME.sub(r"\1orf", upper) if "ORF" in upper else upper


def id_kind(name: str) -> str:
    if name.isdecimal():
        return "Entrez ids"
    return "Ensembl ids" if name.startswith("ENSG0") else "symbols"


def _usual_kinds(genes: Iterable[list[str]]) -> set[str]:
    """The kinds of id that at least half of these genes carry."""
    kinds = [set(map(id_kind, parts)) for parts in genes if parts]
    counts = Counter(kind for each in kinds for kind in each)
    return {kind for kind, count in counts.items() if count >= len(kinds) / 2}


def read_hgnc(path: Path) -> pd.DataFrame:
    table = read_table(path, columns=["symbol", *_HGNC_NAMES])
    require_columns(table, ["symbol"], path)
    names = table.set_index("symbol", drop=False).stack().str.split("|").explode().str.strip()
    names = names[names != ""]
    return pd.DataFrame({"name": names.to_numpy(), "gene": names.index.get_level_values(0)})
