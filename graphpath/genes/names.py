"""Matching a cohort's gene names to a network's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import pandas as pd

from graphpath.genes.positions import gene_positions

_MONTH = "(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEPT?|OCT|NOV|DEC)"
_NOT_A_GENE = re.compile(
    r"\W*|#?N/?A|NAN|NULL|NONE|UNKNOWN|TOTAL|0"
    # The summary rows of HTSeq and STAR, and spike-ins, also as R rewrites them.
    r"|X?__\w+|X?[_.]*(NO.FEATURE|AMBIGUOUS|TOO.LOW.AQUAL|NOT.ALIGNED|ALIGNMENT.NOT.UNIQUE)"
    r"|N[_.](UNMAPPED|MULTIMAPPING|NOFEATURE|AMBIGUOUS)|(POS|NEG)_[A-H]([ (.].*)?|ERCC[-_.]\d{5}.*"
    rf"|-\d+|\d\d?[-. ]+{_MONTH}(-\d+)?|{_MONTH}-\d\d?|\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}([ T].*)?"
)
_DECORATED_ID = re.compile(r"(ENS[A-Z]*G\d+)(?:\.\d+(?:_\d+)?)?(?:_AT)?|(\d+)\.0")
_READING_FRAME = re.compile(r"^(C[\dXY]+)ORF(?=\d)")
_ENSEMBL = r"ENS[A-Z]*G\d+(?:\.\d+)?"
#: A symbol beside its id: ``TP53 (7157)``, what R makes of that, and ``ENSG00000141510_TP53``.
_PAIRS = re.compile(
    rf"(\S+) ?[(\[]([\w.@-]+)[)\]]|(.+)\.\.(\d+|{_ENSEMBL})\."
    rf"|({_ENSEMBL})[ _:;/.-]+([A-Z].*)(?<!_AT)|(.+?)[ _:;/.-]+({_ENSEMBL})"
)
_BAND = re.compile(r"(\d+|[XY])[PQ]\d\d(\.\d+)?")
#: Ids of Ensembl, RefSeq and UCSC, and any id after GFF3's prefix.
_TRANSCRIPT = re.compile(r"(ENS[A-Z]*T\d+|[NX][MR]_\d+|uc\d{3}[a-z]{3})([._].*)?|transcript:.*")
_MODIFIED = re.compile(r"_p[STY]\d|\|.*([_ .:-][pP]?[STY]\d|p[STY]\d|(?i:phospho|cleaved|acetyl))")
_LISTED = re.compile(r"\s*(?:///?|[;,])\s*")


def spellings(name: str) -> list[str]:
    """The parts of ``SYMBOL|ID`` that could name a gene, spelled as HGNC would, symbol first."""
    upper = name.upper()
    if upper.isalnum():  # as nearly all are
        return [] if _NOT_A_GENE.fullmatch(upper) else [_fold(upper)]
    if "_PAR_Y" in upper:  # GENCODE's empty copy of a gene on X
        return []
    parts = [part.strip(" '\"=\t\xa0") for part in upper.split("|")]
    parts = [piece for part in parts for piece in _undecorated(part)]
    parts = list(dict.fromkeys(_fold(part) for part in parts if not _NOT_A_GENE.fullmatch(part)))
    return sorted(parts, key=lambda part: id_kind(part) != "symbols") if parts[1:] else parts


def listed_genes(parts: list[str]) -> list[str]:
    """The genes of a name such as ``DDR1 /// MIR4640`` or ``HBA1;HBA2``."""
    if not parts or parts[0].isalnum():
        return parts[:1]
    return list(dict.fromkeys(filter(None, _LISTED.split(parts[0]))))


def is_symbol(name: str) -> bool:
    """Whether a name, as `spellings` gives it, is an approved human symbol."""
    return name in gene_positions().index


def is_transcript(name: str) -> bool:
    return bool(_TRANSCRIPT.fullmatch(name))


def is_modified(name: str) -> bool:
    """Whether a name such as ``EGFR|EGFR_pY1068`` is of a protein's modified form."""
    return bool(_MODIFIED.search(name))


def _undecorated(part: str) -> list[str]:
    if part.isalnum():
        return [part]
    if pair := _PAIRS.fullmatch(part):
        return [piece for each in pair.groups() if each for piece in _undecorated(each)]
    # R writes HLA-A as HLA.A.
    hyphenated = part.replace(".", "-").replace("_", "-")
    return [hyphenated if hyphenated != part and is_symbol(_fold(hyphenated)) else part]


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

        def target_of(gene: str | None) -> str | None:
            candidates = [gene] if gene in targets else by_gene.get(gene or "", [])
            return candidates[0] if len(candidates) == 1 else None

        def find(name: str, parts: list[str]) -> str | None:
            if not parts[1:] and parts[0] in targets:
                return parts[0]
            approved = parts[0] if parts[0] in self._approved else None
            for spelling in ["|".join(parts), *parts, name]:
                # An approved symbol wins over the id of another gene.
                is_another = (
                    approved and spelling in parts and self.gene(spelling) not in (None, approved)
                )
                if spelling in targets and not is_another:
                    return spelling
            # An id is surer than a symbol that is no longer approved.
            others = [*parts[::-1], parts[0].replace(".", "-")]
            return target_of(approved or next(filter(None, map(self.gene, others)), None))

        return {
            name: found for name, parts in spelled.items() if parts and (found := find(name, parts))
        }

    def _learn(self, table: pd.DataFrame) -> None:
        rows = table.to_numpy().tolist()
        current = {gene: self.gene(gene) or gene for _, gene in rows}
        self._approved.update(current.values())
        for name, gene in rows:
            self._others[_fold(name.upper())].add(current[gene])


def _fold(upper: str) -> str:
    if found := _DECORATED_ID.fullmatch(upper):
        return found[1] or found[2]
    if _BAND.fullmatch(upper):
        return upper.lower().replace("x", "X").replace("y", "Y")
    return _READING_FRAME.sub(r"\1orf", upper) if "ORF" in upper else upper


def id_kind(name: str) -> str:
    if name.isdecimal():
        return "Entrez ids"
    return "Ensembl ids" if name.startswith("ENSG0") else "symbols"


def _usual_kinds(genes: Iterable[list[str]]) -> set[str]:
    """The kinds of id that at least half of these genes carry."""
    named = list(filter(None, genes))
    counts = Counter(kind for parts in named for kind in {*map(id_kind, parts)})
    return {kind for kind, count in counts.items() if count >= len(named) / 2}
