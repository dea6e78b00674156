"""The sizes past which input is refused."""

from pathlib import Path

from graphpath.errors import InputError

TEXT_BYTES = 4 * 2**30
LINE_CHARACTERS = 32 * 2**20
LINES = 50_000_000
MATRIX_ROWS = 1_000_000
COLUMNS = 500_000
CELLS = 1_000_000_000
SHEET_CELLS = 50_000_000
ARCHIVE_BYTES = 8 * 2**30
ARCHIVE_ENTRIES = 20_000
#: Past this size, an archive may expand at most this many times. Sparse tables reach about 400.
ARCHIVE_FREE_BYTES, ARCHIVE_RATIO = 256 * 2**20, 600


def check(path: object, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(
            f"{path} is too large: it passes the limit of {limit:,} {unit}. "
            "Keep only the samples, genes and files that you need."
        )


def check_shape(path: object, rows: int, columns: int) -> None:
    """Refuse a table of this shape if it is past the limits."""
    check(path, columns, COLUMNS, "columns")
    check(path, rows * columns, CELLS, "cells")


def check_expansion(path: Path, expanded: int) -> None:
    allowed = max(ARCHIVE_FREE_BYTES, ARCHIVE_RATIO * path.stat().st_size)
    check(path, expanded, min(allowed, ARCHIVE_BYTES), "bytes when unpacked")
