"""The gene and consequence of each allele of a VCF record, from VEP, SnpEff or Funcotator."""

import re
from collections import defaultdict
from operator import itemgetter
from typing import NamedTuple

from graphpath_plugins.loaders import columns
from graphpath_plugins.loaders.consequences import severity
from graphpath_plugins.loaders.maf import CONSEQUENCES, ROLES

_KEYS = ("CSQ", "ANN", "vep", "FUNCOTATION")


class Effect(NamedTuple):
    """What an allele does to one transcript."""

    gene: str = ""
    id: str = ""
    consequence: str = ""
    allele: str = ""
    number: str = ""
    transcript: str = ""
    biotype: str = ""
    canonical: str = ""


_FIELDS: dict[str, columns.Patterns] = {
    "gene": (r"gencode\d*hugosymbol", *ROLES["gene"]),
    "id": ROLES["id"],
    "consequence": (r"gencode\d*variantclassification", *CONSEQUENCES),
    "allele": ("allele",),
    "number": ("allelenum",),
    "transcript": ("feature(id)?",),
    "biotype": ("(transcript)?biotype",),
    "canonical": ("canonical",),
}


class Annotation:
    """The INFO ``key`` that a header declares for annotations, or ``""`` if it has none."""

    def __init__(self, header: str) -> None:
        self.key, positions = "", [-1]
        for key in _KEYS:
            if described := re.search(
                rf"^##INFO=<ID={key},.*: *'?([^:]*\|.*?)'? *\"", header, re.M
            ):
                names = [name.strip() for name in described[1].split("|")]
                found = columns.find_columns(names, _FIELDS)
                if {"gene", "consequence"} <= found.keys():
                    self.key, self._is_vep = key, "Consequence" in names
                    positions = [names.index(found[f]) if f in found else -1 for f in _FIELDS]
                    break
        self._pick, self._padding = itemgetter(*positions), [""] * (max(positions) + 2)

    def effects(self, text: str, ref: str, alts: list[str]) -> list[list[Effect]]:
        """For each ALT, what a MAF would say of it. An allele with no annotation has nothing."""
        if text in ("", "."):
            return [[] for _ in alts]
        if self.key == "FUNCOTATION":  # a bracket for each transcript, and a comma between alleles
            parts = re.split(r"(?<=\]),(?=\[)", text) + [""] * len(alts)
            own = [list(map(self._effect, re.findall(r"\[(.*?)\](?=#|$)", p))) for p in parts]
        else:
            own = self._by_allele(list(map(self._effect, text.split(","))), ref, alts)
        return list(map(_reported, own[: len(alts)]))

    def _effect(self, entry: str) -> Effect:
        cells = entry.split("|", len(self._padding)) + self._padding
        return Effect._make(self._pick(cells))

    def _by_allele(self, effects: list[Effect], ref: str, alts: list[str]) -> list[list[Effect]]:
        if len(alts) == 1:
            return [effects]
        if all(effect.number for effect in effects):
            return [[e for e in effects if e.number == str(n)] for n in range(1, len(alts) + 1)]
        written = {effect.allele for effect in effects}
        spellings = [alts]
        if self._is_vep:  # it drops the base that pads an indel, and with --minimal all shared ones
            is_padded = len({allele[0] for allele in (ref, *alts) if allele != "*"}) == 1
            unpadded = [[alt[1:] or "-" for alt in alts]] * is_padded
            spellings = [*unpadded, alts, [_minimal(ref, alt) for alt in alts]]
        spelled = max(spellings, key=lambda each: sum(allele in written for allele in each))
        by_transcript = defaultdict(list)
        for effect in effects:
            by_transcript[effect.allele, effect.gene, effect.transcript].append(effect)
        own: list[list[Effect]] = [[] for _ in alts]
        for (allele, *_), entries in by_transcript.items():
            meant = [at for at, each in enumerate(spelled) if each == allele]
            meant = meant or [at for at, each in enumerate(spelled) if each not in written]
            for turn, at in enumerate(meant):  # alleles that are spelled alike take turns
                own[at] += entries if len(entries) % len(meant) else entries[turn :: len(meant)]
        return own


def _minimal(ref: str, alt: str) -> str:
    while ref and alt and ref[0] == alt[0]:
        ref, alt = ref[1:], alt[1:]
    while ref and alt and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return alt or "-"


def _reported(effects: list[Effect]) -> list[Effect]:
    """As vcf2maf chooses: the worst affected gene, coding ones first, on its canonical transcript.

    Genes that are affected equally are all kept.
    """
    if len(effects) < 2:
        return effects
    ranked = sorted((_rank(effect), effect) for effect in effects)
    genes = {effect.gene for rank, effect in ranked if rank == ranked[0][0]}
    chosen: dict[str, Effect] = {}
    for _, effect in sorted(ranked, key=lambda pair: pair[1].canonical != "YES"):
        if effect.gene in genes:
            chosen.setdefault(effect.gene, effect)
    return list(chosen.values())


def _rank(effect: Effect) -> tuple[bool, bool, int]:
    is_coding = effect.biotype in ("protein_coding", "") or effect.biotype.endswith("_gene")
    return not (effect.gene or effect.id), not is_coding, severity(effect.consequence)
