"""Opening a file as text: plain, gzip, or the table in an Excel workbook."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import chardet
import numpy as np

from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.workbooks import WORKBOOK_SIGNATURES, workbook_text

_GZIP_SIGNATURE = b"\x1f\x8b"
_LFS_SIGNATURE = b"version https://git-lfs"
_NOT_DATA = re.compile(
    r"(?i)(readme|manifest|licen[cs]e|md5|annotations\.txt|thumbs\.db|desktop\.ini|~\$).*"
    r"|.*\.(log|md|json|md5|tbi|csi|idx|summary|html|pdf)"
)
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BYTES_INSPECTED = 2**20


def signature(path: Path) -> bytes:
    """The first bytes, which tell a file's format whatever its name."""
    with _explained(path), path.open("rb") as file:
        start = file.read(len(_LFS_SIGNATURE))
    if start == _LFS_SIGNATURE:
        raise InputError(
            f"{path} is a Git LFS pointer, not the data. Run 'git lfs pull' in its repository."
        )
    return start[:4]


def files_in(folder: Path) -> list[Path]:
    """The data files in a folder, or else in its folders, without hidden files and notes."""
    for pattern in ("[!.]*", "[!.]*/[!.]*"):
        found = (path for path in sorted(folder.glob(pattern)) if path.is_file())
        if kept := [path for path in found if not _NOT_DATA.fullmatch(path.name)]:
            return kept
    raise InputError(f"{folder} is a folder with no data file. Check the path.")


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
        with opener(path, "rb") as file:
            start = file.read(_BYTES_INSPECTED)
            if whole:
                _check_size(path, file)
        found = chardet.detect(
            start,
            max_bytes=_BYTES_INSPECTED,
            include_encodings=_ENCODINGS,
            no_match_encoding="utf-8",
        )
        if not found["encoding"]:
            raise InputError(f"{path} is not text. Save it as CSV or TSV.")
        with opener(path, "rt", encoding=found["encoding"], errors="backslashreplace") as text:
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
    file.seek(0)
    lines = 0
    while chunk := file.read(2**20):
        lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        limits.check(path, lines, limits.LINES, "lines")
        limits.check(path, file.tell(), limits.TEXT_BYTES, "bytes when unpacked")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{path} is a cut-off or damaged gzip file ({error}). Download or copy it again."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (OSError, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Give a readable file.") from error
