"""Finding a text table's delimiter and header below any comments and titles."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.numbers import is_word
from graphpath.files.text import iter_lines

_DELIMITERS = "\t;,|"
_LINES_INSPECTED, _CHARACTERS_INSPECTED = 40, 2**17
_LINES_SEARCHED = 100_000
_QUOTED = re.compile(r'"[^"]*"')
_FILLER = ' \t;,"\xa0'
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Layout:
    """``header`` is on line ``line``, counting from 1; ``rows`` are the first few below it.

    Lines end in up to ``padding`` empty cells. A GCT file declares how many of its first
    ``columns_of_names`` describe the rows, and how many ``rows_of_names`` describe the columns.
    """

    delimiter: str
    padding: int
    line: int
    header: list[str]
    rows: list[list[str]]
    columns_of_names: int = 0
    rows_of_names: int = 0


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line."""
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # an unclosed quote, which then shows up in the caller's message
        return line.split(delimiter)


def is_blank(line: str) -> bool:
    return not line.lstrip(_FILLER)


def is_comment(line: str) -> bool:
    """GEO starts its comments with an exclamation mark, and GATK writes a SAM header."""
    return line.lstrip('"').startswith(("#", "!", "@HD", "@SQ", "@RG", "@PG", "@CO"))


def find_layout(path: Path, *, header: bool = True) -> Layout:
    comments, lines = _head(path)
    if not lines:
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    declared = _declared_by_gct(comments, lines)
    delimiter = _delimiter(list(lines.values()))
    rows = {number: _cells(line, delimiter) for number, line in lines.items()}
    width = median_high(map(len, rows.values()))
    limits.check_shape(path, 1, width)
    first = next(number for number in rows if _starts_table(rows, number, width))
    padding = max(lines[number].count(delimiter) + 1 - len(row) for number, row in rows.items())
    if header and (marked := _marked_header(comments, rows[first], delimiter)):
        return Layout(delimiter, padding, max(comments), marked, list(rows.values()))
    names, below = rows[first], [row for number, row in rows.items() if number > first]
    if header and len(names) + 1 == width == max(map(len, below), default=0):
        names = ["", *names]  # R leaves the column of row names out of the header
    return Layout(delimiter, padding, first, names, below, *declared)


def _declared_by_gct(comments: dict[int, str], lines: dict[int, str]) -> tuple[int, ...]:
    """Takes the line of sizes out of ``lines``."""
    sizes = re.findall(r"[^\s,;]+", lines.get(2, ""))
    is_gct = re.fullmatch(r"#1\.[23]\W*", comments.get(1, "")) and all(map(str.isdecimal, sizes))
    if not is_gct or len(sizes) not in (2, 4) or len(lines) == 1:
        return ()
    del lines[2]
    return (1 + int(sizes[2]), int(sizes[3])) if sizes[2:] else (2, 0)


def _head(path: Path) -> tuple[dict[int, str], dict[int, str]]:
    """The leading comments and the first other lines, each by line number."""
    comments: dict[int, str] = {}
    lines: dict[int, str] = {}
    for number, line in enumerate(islice(iter_lines(path, whole=False), _LINES_SEARCHED), 1):
        if is_blank(line):
            continue
        if not is_comment(line):
            lines[number] = line
        elif not lines:
            comments[number] = line
        enough = len(lines) > 8 and sum(map(len, lines.values())) > _CHARACTERS_INSPECTED
        if enough or len(lines) == _LINES_INSPECTED:
            break
    return comments, lines


def _delimiter(lines: list[str]) -> str:
    """The delimiter that splits the most lines into equally many cells."""
    lines = [_QUOTED.sub("q", line) for line in lines]

    def agreement(delimiter: str) -> int:
        counts = Counter(line.count(delimiter) for line in lines)
        return 0 if counts.pop(0, 0) > len(lines) / 2 else max(counts.values())

    best = max(_DELIMITERS, key=agreement)
    return " " if not agreement(best) and agreement(" ") >= len(lines) - 1 > 0 else best


def _cells(line: str, delimiter: str) -> list[str]:
    cells = split(line, delimiter)
    if " " in line or not line.isascii() or (delimiter != "\t" and "\t" in line):
        cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _starts_table(rows: dict[int, list[str]], number: int, width: int) -> bool:
    """Titles and notes are narrower than the table; so, by one cell, is a header from R."""
    row = rows[number]
    if len(row) >= width:
        return True
    if len(row) != width - 1 or number + 1 not in rows or row[0].endswith(":"):
        return False
    if width > 2:
        return True
    # One cell is a header only if the line below it is like the rest, and so is no header itself.
    value, *others = (below[-1] for line, below in rows.items() if line > number)
    return not is_word(value) or value in others


def _marked_header(comments: dict[int, str], row: list[str], delimiter: str) -> list[str] | None:
    """A header written as ``#id<tab>name``, as STRING and BioGRID do."""
    candidates = [_cells(line[1:], delimiter) for line in comments.values() if "#" in line[:2]]
    fitting = [cells for cells in candidates if len(cells) == len(row) > 1 and all(cells)]
    if len(fitting) != 1 or fitting[0] is not candidates[-1] or comments[max(comments)][1] == " ":
        return None
    return fitting[0] if delimiter == "\t" or any(map(_NUMBER.fullmatch, row)) else None
