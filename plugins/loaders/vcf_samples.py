"""A VCF's columns: which are tumours, whose normal each other is, and who carries an allele."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from graphpath.errors import InputError, examples
from graphpath.plugin import Context
from graphpath_plugins.loaders import columns

_NORMAL = re.compile(r"(?:^|[-_.])(normal|germline|blood|control)(?:\d*$|[-_.])", re.IGNORECASE)
_ENDS_IN_NORMAL = re.compile(r"(.*[-_.])?(normal|germline|blood|control)", re.IGNORECASE)
_TUMOUR = re.compile(r"(?:^|[-_.])tumou?r(?:\d*$|[-_.])", re.IGNORECASE)
#: What TCGA's format and VarScan call any tumour.
_UNNAMED = re.compile(r"^(primary|sample_?1)$", re.IGNORECASE)
#: The N of P1_N or P1N, which means a normal only beside P1_T or P1T.
_LETTER = re.compile(r"(.*?)(?:[-_.]|(?<=\d))([NT])\d*")
_TCGA = re.compile(r"(TCGA-\w\w-\w{4})-([01])\d.*")
_DECLARED = re.compile(r"^##(?:normal_sample=|NORMAL=\"?Sample=)([^,\"\n]+)", re.MULTILINE)
#: Mutect2 writes 0/1 for every tumour, and Pindel 0/0 below a fifth of the reads.
_PLACEHOLDERS = re.compile(r"^##(source=|GATKCommandLine\S*ID=)(mutect2|pindel)", re.I | re.M)
#: Where no genotype decides, a single read is as likely to be an error.
_FEWEST_READS = 2
#: The codes of SS, in VarScan's INFO and in the FORMAT of TCGA's callers.
STATUSES = {"0": "Wildtype", "1": "Germline", "2": "Somatic", "3": "LOH"}


class Call(NamedTuple):
    """One column's evidence for one allele. None is for what it does not say."""

    in_genotype: bool | None
    reads: int | None
    flags: str
    status: str

    @property
    def is_carrier(self) -> bool:
        return bool(self.in_genotype) and self.reads != 0


@lru_cache(maxsize=4096)  # most cells of a cohort's file are the same few
def call_of(cell: str, keys: str, number: int, base: str) -> Call:
    """A sample's cell under the FORMAT ``keys``, for the ALT of this ``number`` and ``base``."""
    given = dict(zip(keys.split(":"), cell.split(":"), strict=False))
    alleles = set(re.split("[/|]", given.get("GT", "."))) - {".", ""}
    depths = given.get("AD", "").split(",")
    if "RD" in given and len(depths) == 1:  # VarScan keeps the reference's reads apart
        depths.insert(0, given["RD"])
    # Strelka counts each base, or an indel's reads, in two tiers of which the first is the call's.
    counted = given.get("TIR") or given.get(f"{base}U", "")
    reads = depths[number] if number < len(depths) else counted.partition(",")[0]
    return Call(
        str(number) in alleles if alleles else None,
        int(reads) if reads.isdecimal() else None,
        given.get("FT", ""),
        STATUSES.get(given.get("SS", ""), ""),
    )


class Samples:
    """``tumours`` has each one's id by its column, and ``normals`` the columns of its normals."""

    def __init__(self, names: list[str], header: str, file: Path, context: Context) -> None:
        self._names, self._file = names, file
        self._has_placeholders = bool(_PLACEHOLDERS.search(header))
        pedigree = _pedigree(header)
        declared = {*_DECLARED.findall(header), *pedigree.values()}
        named_tumours = re.findall(r"^##tumor_sample=(.+)", header, re.MULTILINE)
        patients = {_patient(name) for name in names if not _sounds_normal(name)}

        def is_normal(name: str) -> bool:
            """Control_1, or a normal with a label, is a sample unless a tumour shares its name."""
            if name in declared or name in named_tumours or not _sounds_normal(name):
                return name in declared
            is_plain = _ENDS_IN_NORMAL.fullmatch(name) or _TCGA.fullmatch(name)
            return _patient(name) in patients or bool(is_plain and name not in context.samples)

        normals = [at for at, name in enumerate(names) if is_normal(name)]
        has_tumour = len(normals) < len(names) or not names
        normals = normals if has_tumour else []
        self.tumours = {at: name for at, name in enumerate(names) if at not in normals} or {0: ""}
        self.normals = self._paired(normals, pedigree, declared)
        self._of_nobody = [] if any(self.normals.values()) else normals
        if len(self.tumours) == 1 and has_tumour:
            ((at, name),) = self.tumours.items()
            self.tumours[at] = columns.lone_sample(_UNNAMED.sub("", name), file, context)

    def _paired(
        self, normals: list[int], pedigree: dict[str, str], declared: set[str]
    ) -> dict[int, list[int]]:
        """By the header's pedigree, or by name: P1_normal is the normal of P1 and of P1_relapse."""
        patients: dict[str, list[int]] = {}
        for at in normals:
            patients.setdefault(_patient(self._names[at]), []).append(at)
        paired = {}
        for at, name in self.tumours.items():
            starts = [_patient(name), *(name[: cut.start()] for cut in re.finditer("[-_.]", name))]
            by_name = patients.get(max((s for s in starts if s in patients), key=len, default="?"))
            stated = pedigree.get(name)
            paired[at] = [self._names.index(stated)] if stated in self._names else by_name or []
        is_one_patient = len(paired) == 1 or (
            not any(paired.values())
            and (self._has_placeholders or len(normals) == 1)
            and all(self._names[at] in declared or not _patient(self._names[at]) for at in normals)
        )
        return {at: own or normals * is_one_patient for at, own in paired.items()}

    def carriers(self, calls: list[Call], is_genotyped: bool, is_somatic: bool) -> list[int]:
        """The tumours that have an allele, in a file that ``is_genotyped`` anywhere or not."""
        if len(self.tumours) == 1:
            ((at, call),) = ((at, calls[at]) for at in self.tumours)
            if call.is_carrier or call.reads is None:
                return [at] if call.is_carrier or not is_genotyped else []
            # A somatic caller's record is its call, whatever genotype it writes.
            is_called = self.normals[at] or is_somatic or call.status == "Somatic"
            is_called = is_called or self._has_placeholders or call.in_genotype is None
            return (
                [at] if is_called and call.reads >= (_FEWEST_READS if is_genotyped else 1) else []
            )
        if is_genotyped and not self._has_placeholders:
            return [at for at in self.tumours if calls[at].is_carrier]
        if not is_genotyped and all(calls[at].reads is None for at in self.tumours):
            raise InputError(
                f"{self._file} has the samples {examples(self.tumours.values())} but no genotypes "
                "(GT) or counts of reads to tell whose each variant is. Name the normal in a "
                "##normal_sample= line, or give one file for each tumour."
            )
        return [
            at
            for at in self.tumours
            if (
                calls[at].is_carrier
                if calls[at].reads is None
                else (calls[at].reads or 0) >= _FEWEST_READS
            )
        ]

    def is_inherited(self, tumour: int, calls: list[Call]) -> bool:
        """Whether the tumour's normal has the allele, by the same evidence as the tumour has."""
        own = calls[tumour]

        def has_it(normal: int) -> bool:
            if calls[normal].is_carrier or own.in_genotype or own.reads is None:
                return calls[normal].is_carrier
            return (calls[normal].reads or 0) >= max(_FEWEST_READS, own.reads / 2)

        if unknown := list(filter(has_it, self._of_nobody)):
            raise InputError(
                f"{self._file}: the normal {self._names[unknown[0]]!r} shares a variant with "
                f"{self.tumours[tumour]!r}, and nothing says whose normal it is. Name it TUMOUR_"
                "normal, or add a line ##PEDIGREE=<Derived=TUMOUR,Original=NORMAL> for each pair."
            )
        return any(map(has_it, self.normals[tumour]))


def _pedigree(header: str) -> dict[str, str]:
    """Each tumour's normal. VCF 4.2 calls the tumour Derived, and 4.3 ID."""
    lines = re.findall(r"^##PEDIGREE=<(.*)>", header, re.MULTILINE)
    entries = [dict(re.findall(r"(\w+)=([^,]*)", line)) for line in lines]
    return {e.get("Derived") or e.get("ID", ""): e["Original"] for e in entries if "Original" in e}


def _sounds_normal(name: str) -> bool:
    if found := _TCGA.fullmatch(name) or _LETTER.fullmatch(name):
        return found[2] in ("1", "N")
    return bool(_NORMAL.search(name) and not _TUMOUR.search(name))


def _patient(name: str) -> str:
    """A column's name less what says that it is a normal or a tumour."""
    found = _TCGA.fullmatch(name) or _LETTER.fullmatch(name)
    return found[1] if found else _TUMOUR.sub("_", _NORMAL.sub("_", name)).strip("_")
