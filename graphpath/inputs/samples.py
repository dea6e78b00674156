"""Matching sample ids across files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np
import pandas as pd

_BARCODE = re.compile(r"(TCGA[-._]\w\w[-._]\w{4})(?:[-._](\d\d)[A-Z]?(?:[-._].*)?)?", re.IGNORECASE)
_FIRST_NORMAL_CODE = "10"
_R_PREFIX, _R_REWRITES = re.compile(r"^[Xx](?=[\d._])"), re.compile(r"\W")


def _barcode(sample: str) -> tuple[str, str] | None:
    """A TCGA barcode's patient and its sample type code, which may be empty."""
    found = _BARCODE.fullmatch(sample)
    return (re.sub("[._]", "-", found[1].upper()), found[2] or "") if found else None


def loosely(name: str) -> str:
    """What 1-A shares with 1-a and with R's ``X1.A``, and 7 with 7.0."""
    if name.isalnum() and name.isascii() and name[0] not in "Xx":
        return name.lower()
    if name.endswith(".0") and name[:-2].isdecimal():
        return name[:-2]
    return _R_REWRITES.sub(".", _R_PREFIX.sub("", normalize("NFC", name))).casefold()


def patient_of(sample: str) -> str:
    """The patient that a TCGA barcode names; any other id stands for itself."""
    return (_barcode(sample) or (sample,))[0]


def is_normal(sample: str) -> bool:
    return (_barcode(sample) or ("", ""))[1] >= _FIRST_NORMAL_CODE


def sample_key(sample: str) -> str:
    """What is equal when two cohorts share a sample. A TCGA patient's tumours are all one."""
    return patient_of(sample) + ("-normal" if is_normal(sample) else "")


class Joiner:
    """Equal ids match, and so do TCGA barcodes of the same patient and sample type.

    So does an id in other letter case or as R has rewritten it, if only one fits.

    A patient's bare barcode stands for their tumour with the lowest type code in any of the
    files, which is the primary if there is one, and never for a normal.
    """

    def __init__(self, files: Iterable[Iterable[str]]) -> None:
        barcodes = filter(None, (_barcode(sample) for samples in files for sample in samples))
        tumours = sorted(pair for pair in barcodes if "" < pair[1] < _FIRST_NORMAL_CODE)
        self._first_tumour = dict(reversed(tumours))

    def key(self, sample: str) -> str:
        if not (barcode := _barcode(sample)):
            return loosely(sample)
        patient, code = barcode
        return f"{patient}-{code or self._first_tumour.get(patient, '01')}"

    def pairs(self, wanted: pd.Index, offered: pd.Index) -> np.ndarray:
        """Positions in ``wanted`` above the positions in ``offered`` that they match."""
        ours, theirs = wanted.tolist(), offered.tolist()
        exact = defaultdict(list)
        for position, sample in enumerate(theirs):
            exact[sample].append(position)
        all_equal = all(sample in exact for sample in ours)
        alike = {} if all_equal else self._alike(set(ours), theirs)
        found = [
            (row, position)
            for row, sample in enumerate(ours)
            for position in exact.get(sample) or alike.get(self.key(sample), [])
        ]
        return np.array(found, dtype=np.intp).reshape(-1, 2).T

    def _alike(self, wanted: set[str], offered: list[str]) -> dict[str, list[int]]:
        """The positions in ``offered`` that an id with no equal may join, by its `key`."""
        keys = {sample: self.key(sample) for sample in {*wanted, *offered}}
        spelled, alike = Counter(keys.values()), defaultdict(list)
        for position, sample in enumerate(offered):
            # Other ids than barcodes join only one to one.
            if _barcode(sample) or (spelled[keys[sample]] == 2 and sample not in wanted):
                alike[keys[sample]].append(position)
        return alike
