"""Tables of text."""

import csv
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from graphpath.errors import InputError, examples, suggestion
from graphpath.files import limits
from graphpath.files.frames import TableSource, as_text, typed_table
from graphpath.files.layout import Layout, find_layout
from graphpath.files.text import open_text

_HEAD_ROWS, _HEAD_COLUMNS = 40, 100
_DECIMAL_COMMA = r"^([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)$"


def read_table(
    path: TableSource | str, *, header: bool = True, columns: Collection[str] | None = None
) -> pd.DataFrame:
    """A table of stripped text, indexed by line number. A missing cell is ``""``.

    Without ``header`` the columns are numbered from 0. ``columns`` keeps only those of the named
    ones that exist, in any letter case, which saves time and memory on a wide file.
    """
    path = Path(path) if isinstance(path, str) else path
    if (typed := typed_table(path)) is not None:
        if not header:
            return as_text(typed.set_axis(range(typed.shape[1]), axis=1))
        return as_text(_named_once(typed, str(path)))
    assert isinstance(path, Path)
    layout = find_layout(path, header=header)
    names = layout.header
    if not header:
        return _read_rows(path, layout, layout.line, max(map(len, [names, *layout.rows])), None)
    wanted = None if columns is None else {name.casefold() for name in columns}
    kept = [i for i, name in enumerate(names) if wanted is None or name.casefold() in wanted]
    if not kept:
        return pd.DataFrame(columns=names)
    table = _read_rows(path, layout, layout.line + 1, len(names), None if wanted is None else kept)
    table.columns = pd.Index([names[i] for i in kept])
    table = table.loc[:, (table.columns != "") | (table != "").any()]
    return _named_once(table, f"{path}, line {layout.line}")


def read_header(path: TableSource | str) -> list[str]:
    """The column names alone, for telling formats apart."""
    path = Path(path) if isinstance(path, str) else path
    typed = typed_table(path, rows=False)
    return find_layout(Path(str(path))).header if typed is None else list(typed)


def read_head(path: TableSource) -> pd.DataFrame:
    """The first rows and columns as text, for telling layouts apart."""
    if (typed := typed_table(path)) is not None:
        return as_text(typed.iloc[:_HEAD_ROWS, :_HEAD_COLUMNS])
    layout = find_layout(Path(str(path)))
    names = layout.header[:_HEAD_COLUMNS]
    rows = [(row + [""] * len(names))[: len(names)] for row in layout.rows]
    return pd.DataFrame(rows, columns=names, dtype=str)


def find_column(table: pd.DataFrame, name: str, path: TableSource | str) -> str:
    """The column called ``name``, or else the only one that differs from it just in letter case."""
    if name in table.columns:
        return name
    alike = [column for column in table.columns if str(column).casefold() == name.casefold()]
    if len(alike) != 1:
        raise InputError(f"{path} has no column {name!r}. {suggestion(name, map(str, table))}")
    return alike[0]


def require_columns(table: pd.DataFrame, names: Iterable[str], path: TableSource | str) -> None:
    """Make sure of these columns. One that differs only in letter case is renamed in place."""
    found = {find_column(table, name, path): name for name in names}
    table.columns = pd.Index([found.get(column, column) for column in table.columns])


def _named_once(table: pd.DataFrame, place: str) -> pd.DataFrame:
    if table.columns.has_duplicates:
        twice = examples(table.columns[table.columns.duplicated()])
        raise InputError(f"{place}: column {twice} appears twice. Rename one.")
    return table


def _read_rows(
    path: Path, layout: Layout, start: int, width: int, kept: list[int] | None
) -> pd.DataFrame:
    # Spare columns let rows end in extra delimiters, and show which rows hold too much.
    room = width + layout.padding + 1
    # Wide exports such as MAFs hold lone quote marks in free text, which would swallow rows.
    literal = kept is not None and layout.delimiter == "\t"
    with open_text(path) as text:
        for _ in range(start - 1):
            text.readline()
        try:
            table = pd.read_csv(
                text,
                sep=layout.delimiter,
                names=range(room if kept is None else width),
                usecols=kept,
                index_col=False,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
            )
        except pd.errors.ParserError as error:
            reason = re.sub(r"(?<=line )\d+", lambda m: str(int(m[0]) + start - 1), str(error))
            raise InputError(
                f"{path}: a row does not fit the header ({reason.split('error: ')[-1].strip()}). "
                "Look for a stray delimiter or an unclosed quote."
            ) from error
    limits.check_shape(path, *table.shape)
    table.index = pd.RangeIndex(start, start + len(table))
    if literal:
        table = table.apply(lambda cells: cells.str.strip('"'))
    return _tidy(path, table, width, layout.delimiter)


def _tidy(path: Path, table: pd.DataFrame, width: int, delimiter: str) -> pd.DataFrame:
    table = pd.DataFrame({number: cells.str.strip() for number, cells in table.items()})
    filled = table != ""
    is_row = filled.any(axis=1)
    if 0 in table:
        is_row &= ~table[0].str.match(r"#(\s|$)")
        if table.shape[1] > 1:  # as where files were concatenated
            is_row &= ~(table[0].str.startswith(("#", "!")) & (filled.sum(axis=1) == 1))
    overflowing = is_row & filled.loc[:, table.columns >= width].any(axis=1)
    if overflowing.any():
        raise InputError(
            f"{path}, line {overflowing.idxmax()}: more cells than the header's {width}. "
            f"Put quotes around any cell that holds {delimiter!r}."
        )
    table = table.loc[is_row, table.columns < width]
    if delimiter == ";":  # where semicolons part the cells, commas are decimal marks
        table = table.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)
    return table
