"""Numbers and missing values as people spell them."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from graphpath.errors import InputError

_NO_NUMBER = ["", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "."]
_NO_NUMBER += ["NAN", "-nan", "<NA>", "#NA", "#NUM!", "#DIV/0!", "#VALUE!", "Filtered"]
_NO_VALUE = (
    r"|na|#?n/a|n\.a\.?|nan|<na>|null|\.|\?|'?---?|\[[a-z _]+\]|#(num|div/0|value|ref)!"
    r"|unk(nown)?|missing|no[ _]data|un(available|determined|specified|reported)|pending"
    r"|not[ _-]?(available|reported|applicable|evalua(ted|ble)|performed|done|assessed|tested"
    r"|determined|known|specified|collected|recorded|released)|withheld|cannotReleaseHIPAA"
)
_NUMBER = r"[-+\u2212]?([\d.,]*\d([\d.,]|[ \xa0]\d{3})*(e[-+]?\d+)?%?|inf(inity)?)|true|false"
_NOT_A_WORD = re.compile(f"{_NUMBER}|-|{_NO_VALUE}|none|filtered", re.IGNORECASE)
_BOOLEAN = re.compile(r"\s*(true|false)\b", re.IGNORECASE)
_ONLY_A_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))|(?<!\d)0,|\d{4},")
#: Numbers in which a mark can only part thousands.
_GROUPED = re.compile(r"\d([,. ])\d{3}\1\d{3}|\d(,)\d{3}\.\d|\d( )\d{3}\b")
_WHOLE_OR_THOUSANDS = re.compile(r"((\d{1,3}|[1-9]\d{0,2}\.\d{3})\n)*")
_SMALL = re.compile(r"(?m)^[1-9]\d{1,2}$")
_CHARACTERS_INSPECTED = 2**12


def is_missing(cells: pd.Series) -> pd.Series:
    """Which cells of a clinical table say that there is no value."""
    return cells.isna() | cells.astype(str).str.fullmatch(f"(?:{_NO_VALUE})", case=False)


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, however badly written, nor a missing value."""
    return not _NOT_A_WORD.fullmatch(cell)


def to_numbers(cells: pd.Series, path: object, row: str = "line") -> np.ndarray:
    """A column of text as numbers, NaN where missing. Errors name the ``row`` by its index."""
    parser = NumberParser(np.float64)
    text = cells.astype(str).mask(is_missing(cells), "").str.replace("\n", " ")

    def place(position: int) -> str:
        return f"{path}, {row} {cells.index[position]}, column {cells.name!r}"

    values = parser.parse("".join(f"{cell}\n" for cell in text), place)
    parser.finish()
    return values


class NumberParser:
    """Parses the numbers of one file in pieces, and holds them all to one decimal mark."""

    def __init__(self, dtype: type, comma_is_decimal: bool = False) -> None:
        self._dtype = dtype
        self._comma_is_decimal = comma_is_decimal
        self._has_point = False
        self._first_comma: str | None = None
        self._thousands: str | None = None

    def parse(self, cells: str, place: Callable[[int], str]) -> np.ndarray:
        """Cells that each end in a newline. ``place`` describes the position of one of them."""
        if not cells:
            return np.zeros(0, self._dtype)
        if "." not in cells and (digits := _single_digits(cells)) is not None:
            return digits.astype(self._dtype)
        text = cells.replace("\N{MINUS SIGN}", "-").replace("\xa0", " ")
        if _BOOLEAN.match(text) and not re.search(r"\d", text):
            text = re.sub("(?i)false", "0", re.sub("(?i)true", "1", text))
        text = self._without_thousands(text, place)
        if "," in text:
            self._note_commas(text, place)
            text = text.replace(",", ".")
        self._has_point = self._has_point or (
            "." in cells and self._thousands != "." and bool(re.search(r"\.\d", cells))
        )
        if " " in text:
            text = re.sub(r"(?m)^ +| +$", "", text)
        values = self._convert(text)
        if values is None:
            position = self._first_bad(text.split("\n")[:-1])
            cell = cells.split("\n")[position].strip()
            raise InputError(
                f"{place(position)}: {cell[:40]!r} is not a finite number. "
                "Correct it, empty the cell if the value is unknown, or remove a column of text."
            )
        return values

    def finish(self) -> None:
        if self._first_comma and (self._has_point or not self._comma_is_decimal):
            raise InputError(
                f"{self._first_comma} could have a decimal comma or a thousands separator. "
                "Write all numbers with a decimal point and no separator."
            )

    def _without_thousands(self, text: str, place: Callable[[int], str]) -> str:
        """A file's first numbers settle which mark, if any, parts its thousands."""
        if self._thousands is None:
            start = text[:_CHARACTERS_INSPECTED].rpartition("\n")[0]
            found = _GROUPED.search(start)
            self._thousands = found[found.lastindex or 0] if found else ""
            # Only a spreadsheet that means 1520 writes 1.520 beside 272.
            padded = re.search(r"(?m)^[1-9]\d{0,2}\.\d\d0$", start)
            if padded and _WHOLE_OR_THOUSANDS.fullmatch(f"{start}\n") and _SMALL.search(start):
                line = start.count("\n", 0, padded.start())
                raise InputError(
                    f"{place(line)}: {padded[0]!r} seems to have a thousands separator. "
                    "Write all numbers without one."
                )
        if not self._thousands:
            return text
        return re.sub(rf"(?<=\d){re.escape(self._thousands)}(?=\d{{3}}(?!\d))", "", text)

    def _note_commas(self, text: str, place: Callable[[int], str]) -> None:
        if self._first_comma is None:
            position = text.count("\n", 0, text.index(","))
            cell = text.split("\n", position + 1)[position]
            self._first_comma = f"{place(position)}: {cell!r}"
        self._comma_is_decimal = self._comma_is_decimal or bool(_ONLY_A_DECIMAL_COMMA.search(text))

    def _convert(self, text: str) -> np.ndarray | None:
        # Arrow's parser is fastest on one long column, whatever the shape of the table.
        try:
            table = csv.read_csv(
                pa.py_buffer(text.encode()),
                csv.ReadOptions(column_names=["cell"], use_threads=False),
                csv.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types={"cell": pa.from_numpy_dtype(self._dtype)}, null_values=_NO_NUMBER
                ),
            )
        except pa.ArrowInvalid:
            return None
        values = np.require(table["cell"].to_numpy(), requirements="W")
        return None if np.isinf(values).any() else values

    def _first_bad(self, cells: list[str]) -> int:
        low, high = 0, len(cells)
        while high - low > 1:
            middle = (low + high) // 2
            if self._convert("\n".join(cells[low:middle]) + "\n") is None:
                high = middle
            else:
                low = middle
        return low


def _single_digits(cells: str) -> np.ndarray | None:
    """Calls are one digit, perhaps with a sign, and so need no parser."""
    raw = cells.encode()
    bare = np.frombuffer(raw.replace(b"-", b""), np.uint8)
    digits = bare[::2] - np.uint8(ord("0"))
    if len(bare) % 2 or (bare[1::2] != ord("\n")).any() or (digits > 9).any():
        return None
    signs = np.flatnonzero(np.frombuffer(raw, np.uint8) == ord("-"))
    signs -= np.arange(len(signs))
    if (signs % 2).any() or not np.diff(signs).all():
        return None
    values = digits.astype(np.int8)
    values[signs // 2] *= -1
    return values
