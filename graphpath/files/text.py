"""Opening a file as text: plain, gzip, or the table in an Excel workbook or an RCC file."""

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
    r"|.*\.(log|md|json|md5|tbi|csi|idx|summary|html|pdf|png|h5)"
)
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BYTES_INSPECTED = 2**20
_R_SIGNATURES = (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n")
_RCC_COUNTS = re.compile(r"<Code_Summary>.*?$(.*?)^\W*</Code_Summary>", re.DOTALL | re.MULTILINE)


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
    """The data files at the first depth that has any, without hidden files and notes."""
    for pattern in ("/".join(["[!.]*"] * depth) for depth in range(1, 5)):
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
        refuse_r(path, start)
        found = chardet.detect(
            start,
            max_bytes=_BYTES_INSPECTED,
            include_encodings=_ENCODINGS,
            no_match_encoding="utf-8",
        )
        if not found["encoding"]:
            raise InputError(f"{path} is not text. Save it as CSV or TSV.")
        with opener(path, "rt", encoding=found["encoding"], errors="backslashreplace") as text:
            yield _rcc_counts(path, text.read()) if _is_rcc(path) else text


def _is_rcc(path: Path) -> bool:
    return path.name.lower().endswith((".rcc", ".rcc.gz"))


def refuse_r(path: Path, start: bytes = b"") -> None:
    """R's own formats are known by their names, or by the ``start`` of what gzip holds."""
    suffix = path.suffix.lower()
    if suffix in (".rds", ".rdata", ".rda") or start.startswith(_R_SIGNATURES):
        is_object = suffix == ".rds" or start.startswith(_R_SIGNATURES[0])
        name, read = ("RDS", 'readRDS("{}")') if is_object else ("RData", 'get(load("{}"))')
        raise InputError(
            f"{path} is in R's {name} format. Export it in R, with x in place of assay(x) if it "
            f"is no SummarizedExperiment:\n  x <- {read.format(path.name)}\n"
            '  write.csv(assay(x), "matrix.csv"); write.csv(colData(x), "labels.csv")'
        )


def _rcc_counts(path: Path, text: str) -> TextIO:
    """The table among the sections of a NanoString file, on the lines where it was."""
    if not (table := _RCC_COUNTS.search(text)):
        raise InputError(f"{path} has no whole <Code_Summary>. If it was cut off, copy it again.")
    return io.StringIO("\n" * text.count("\n", 0, table.start(1)) + table[1])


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
