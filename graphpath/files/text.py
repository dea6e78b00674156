"""Opening a file as text: plain, gzip, or the table in an Excel workbook."""

import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np

from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.workbooks import WORKBOOK_SIGNATURES, workbook_text

_GZIP_SIGNATURE = b"\x1f\x8b"


def signature(path: Path) -> bytes:
    """The first bytes, which tell a file's format whatever its name."""
    with _explained(path), path.open("rb") as file:
        return file.read(4)


def is_gzip(path: Path) -> bool:
    return signature(path).startswith(_GZIP_SIGNATURE)


@contextmanager
def open_text(path: Path, *, whole: bool = True) -> Iterator[TextIO]:
    """The text, with any line ending as a newline. Set ``whole`` False to read only its start."""
    with _explained(path):
        limits.check(path, path.stat().st_size, limits.TEXT_BYTES, "bytes")
        if signature(path) in WORKBOOK_SIGNATURES:
            yield io.StringIO(workbook_text(path))
            return
        opener: Callable[..., Any] = gzip.open if is_gzip(path) else open
        if whole:
            with opener(path, "rb") as file:
                _check_size(path, file)
        with opener(path, "rt", encoding="utf-8-sig") as text:
            yield text


def iter_lines(path: Path | str, *, whole: bool = True) -> Iterator[str]:
    """Each line without its ending, blank ones included."""
    path = Path(path)
    with open_text(path, whole=whole) as text:
        while line := text.readline(limits.LINE_CHARACTERS + 1):
            limits.check(path, len(line), limits.LINE_CHARACTERS, "characters in a line")
            if "\0" in line:
                raise InputError(f"{path} is not text. Save it as CSV or TSV in UTF-8.")
            yield line.removesuffix("\n")


def read_lines(path: Path | str) -> list[str]:
    """All lines without their endings, blank ones included."""
    return list(iter_lines(path))


def _check_size(path: Path, file: BinaryIO) -> None:
    """Scanning is many times faster than parsing, so a huge or cut-off file is refused early."""
    lines = 0
    while chunk := file.read(2**20):
        lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        limits.check(path, lines, limits.LINES, "lines")
        limits.check(path, file.tell(), limits.TEXT_BYTES, "bytes when unpacked")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{path} is a cut-off or damaged gzip file ({error}). Download or copy it again."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (OSError, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Give a readable file.") from error
