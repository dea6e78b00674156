"""The one table in an Excel workbook, as tab-separated text."""

import csv
import io
import re
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from graphpath.errors import InputError, examples
from graphpath.files import limits

_ZIP_SIGNATURE = b"PK\x03\x04"
WORKBOOK_SIGNATURES = (_ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def workbook_text(path: Path) -> str:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        return _table_text(path, path.read_bytes())
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a readable Excel workbook ({error}). Save it again, or unzip it."
        ) from error


@lru_cache(maxsize=1)  # each loader asks for the header, and then one for the rows
def _table_text(path: Path, content: bytes) -> str:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    if len(tables) > 1:
        names = examples(sheet.name for sheet in tables)
        raise InputError(f"{path} has several tables ({names}). Save the one you mean on its own.")
    sheet = (tables or sheets)[0]
    rows, text = sheet.to_python(), io.StringIO()
    text.write("\n" * (sheet.start or (0, 0))[0])  # so that line numbers are the sheet's
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\t", " ").replace("\n", " ").replace("\r", " ")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _check_size(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can take all the memory."""
    with zipfile.ZipFile(path) as archive:
        limits.check_expansion(path, sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                if last := _LAST_CELL.search(part.read(4096)):
                    columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(last[1])))
                    limits.check(path, columns * int(last[2]), limits.SHEET_CELLS, "sheet cells")
