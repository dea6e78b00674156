"""Tables of numbers with names down the side and across the top."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Matrix, as_dense
from graphpath.data.matrices import as_sparse
from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.frames import TableSource, as_text, typed_table
from graphpath.files.headers import GENE_ID, SYMBOL, UNNAMED, is_annotation, names_ids, says
from graphpath.files.layout import Layout, find_layout, is_blank, is_comment, split
from graphpath.files.numbers import NumberParser, is_word, to_numbers
from graphpath.files.text import iter_lines

_BLOCK_CELLS = 2**19
#: A row as its line number, its labels, and its numbers with a newline after each.
Row = tuple[int, list[str], str]


@dataclass(frozen=True, eq=False)
class NumberTable:
    """Float32 ``values``, CSR if mostly zero, beside the columns that describe rows, ``labels``.

    ``skipped`` names the rows that describe the columns.
    """

    labels: pd.DataFrame
    columns: pd.Index
    values: Matrix
    skipped: tuple[str, ...] = ()


def read_matrix(
    path: TableSource | str,
    *,
    header: bool = True,
    labels: Collection[str] = (),
    values: Collection[str] = (),
) -> NumberTable:
    """Read in blocks, so that a sparse table is never held dense. An empty cell is NaN.

    Without a ``header``, the first column has the names and the others are called ``value``.
    Columns are told apart by their cells, unless they are named as ``labels`` or ``values``.
    """
    path = Path(path) if isinstance(path, str) else path
    typed = typed_table(path)
    if typed is None:
        table = _from_text(Path(str(path)), header, labels, values)
    else:
        table = _from_frame(typed, path, labels, values)
    if 0 in table.values.shape:
        raise InputError(f"{path} has no numbers. Give a table of samples by genes, with a header.")
    return table


def _from_text(
    path: Path, header: bool, about: Collection[str], values: Collection[str]
) -> NumberTable:
    layout = find_layout(path, header=header)
    if not header:
        made_up = ["", *["value"] * (len(layout.header) - 1)]
        layout = replace(layout, line=layout.line - 1, header=made_up)
    skipped = layout.rows_of_names or _count_rows_of_names(layout.rows)
    is_label = np.zeros(len(layout.header), bool)
    is_label[_label_positions(layout, layout.rows[skipped:])] = True
    described, valued = _roles(pd.Index(layout.header), is_label, about, values)
    names = [layout.header[position] for position in valued]
    parser = NumberParser(np.float32, comma_is_decimal=layout.delimiter == ";")
    rows = _rows(path, layout, described, valued) if names else iter(())
    about_columns = tuple(cells[0] for _, cells, _ in islice(rows, skipped))
    labels: dict[int, list[str]] = {}
    blocks = []
    while block := list(islice(rows, 1 + _BLOCK_CELLS // (len(names) + 1))):
        labels.update((number, cells) for number, cells, _ in block)
        limits.check(path, len(labels), limits.MATRIX_ROWS, "rows")
        limits.check_shape(path, len(labels), len(names))
        blocks.append(_compact(_parse(path, block, names, parser)))
    parser.finish()
    headers = [layout.header[position] for position in described]
    frame = pd.DataFrame(list(labels.values()), list(labels), headers, dtype=str)
    return NumberTable(frame, pd.Index(names), _stack(blocks), about_columns)


def _roles(
    header: pd.Index, is_label: np.ndarray, labels: Collection[str], values: Collection[str]
) -> tuple[list[int], list[int]]:
    """The positions of the labels and of the values. Where both are named, no other is read."""
    is_label = header.isin(labels) | (is_label & (not (labels and values)))
    is_value = header.isin(values) if values else ~is_label
    return np.flatnonzero(is_label & ~is_value).tolist(), np.flatnonzero(is_value).tolist()


def _count_rows_of_names(rows: list[list[str]]) -> int:
    """Rows of words between the header and the numbers, such as units or each sample's class."""
    for count, row in enumerate(rows):
        if not all(is_word(cell) or not cell for cell in row[1:]) or not any(row[1:]):
            has_words_for_numbers = any(
                above and not is_word(cell)
                for above, cell in zip(rows[0][1:], row[1:], strict=False)
            )
            return count if count and has_words_for_numbers else 0
    return 0


def _label_positions(layout: Layout, rows: list[list[str]]) -> list[int]:
    """The columns, wherever they stand, that hold words or have an annotation's header."""
    if layout.columns_of_names:
        return list(range(min(layout.columns_of_names, len(layout.header))))
    words = set(filter(is_word, {cell for row in rows for cell in row}))
    wordy = {
        i
        for row in rows
        if not words.isdisjoint(row[1:])
        for i, cell in enumerate(row)
        if cell in words
    }

    def holds_words(column: int) -> bool:
        cells = [row[column] for row in rows if column < len(row)]
        numbers = sum(cell not in words and any(map(str.isdecimal, cell)) for cell in cells)
        return sum(cell in words for cell in cells) > 4 * numbers

    first, *others = layout.header
    found = [
        column
        for column, name in enumerate(others, 1)
        if is_annotation(name)
        or (column in wordy and holds_words(column))
        or (first, name, column) == ("", "X", 1)
    ]
    names_come_later = any(
        says(others[i - 1], SYMBOL, GENE_ID) or names_ids(others[i - 1]) for i in found
    )
    # No id is a fraction, so such a first column is a sample's whatever the names are called.
    names_come_later |= bool(found) and any(
        re.search(r"[.,]\d*[1-9]", row[0]) for row in rows if row
    )
    is_value = not (
        holds_words(0) or is_annotation(first) or says(first, UNNAMED) or names_ids(first)
    )
    starts_with_values = is_value and names_come_later and (found[0] > 1 or len(others) == 1)
    return found if starts_with_values else [0, *found]


def _rows(path: Path, layout: Layout, described: list[int], valued: list[int]) -> Iterator[Row]:
    delimiter, width = layout.delimiter, len(layout.header)
    # The extra position makes a tuple even of one.
    pick_labels, pick_values = itemgetter(*described, 0), itemgetter(*valued, 0)
    is_plain = described + valued == list(range(width))
    for number, line in islice(enumerate(iter_lines(path), 1), layout.line, None):
        count = line.count(delimiter) + 1
        if is_blank(line) or (count < width and is_comment(line)):
            continue
        if is_plain and count == width and '"' not in line:
            *labels, numbers = line.split(delimiter, len(described))
            numbers = numbers.replace(delimiter, "\n")
        else:
            if len(cells := split(line, delimiter)) != width:
                # Editors trim empty cells from a line's end, where flags such as MaxQuant's stand.
                if len(cells) <= valued[-1] or any(cell.strip() for cell in cells[width:]):
                    raise InputError(
                        f"{path}, line {number}: {len(cells)} cells, but the header has {width}. "
                        "Complete or remove the line; if the file was cut off, copy it again."
                    )
                cells += [""] * (width - len(cells))
            *labels, _ = pick_labels(cells)
            numbers = "\n".join(pick_values(cells)[:-1])
        if labels[0] != "!series_matrix_table_end":  # GEO's last line, padded by a spreadsheet
            yield number, list(map(str.strip, labels)), numbers + "\n"


def _parse(path: Path, block: list[Row], names: list[str], parser: NumberParser) -> np.ndarray:
    def place(position: int) -> str:
        row, column = divmod(position, len(names))
        number, labels, _ = block[row]
        return f"{path}, line {number} ({labels[0]}), column {names[column]!r}"

    return parser.parse("".join(row[2] for row in block), place).reshape(len(block), len(names))


def _compact(block: np.ndarray) -> Matrix:
    return block if np.count_nonzero(block != 0) > block.size / 2 else as_sparse(block)


def _stack(blocks: list[Matrix]) -> Matrix:
    if not blocks:
        return np.zeros((0, 0), np.float32)
    stored = sum(block.size for block in blocks)  # a sparse block's size counts its non-zeros
    if stored <= sum(block.shape[0] for block in blocks) * blocks[0].shape[1] / 2:
        return sparse.vstack([as_sparse(block) for block in blocks], format="csr")
    return np.vstack([as_dense(b) for b in blocks])


def _from_frame(
    table: pd.DataFrame, path: TableSource, about: Collection[str], values: Collection[str]
) -> NumberTable:
    names = table.columns
    numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes])
    if (~numeric).sum() > 1:  # transposing a frame that has a column of names leaves only objects
        table = table.infer_objects()
        numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes])
    is_label = ~numeric | np.array([is_annotation(name) for name in names])
    described, kept = _roles(names, is_label, about, values)
    if not described:
        raise InputError(f"{path} has no column of names. Save the sample or gene ids with it.")
    labels = as_text(table.iloc[:, described])
    for name, cells in labels.iloc[:, 1:].items():
        is_named = name in about or is_annotation(name) or names_ids(name)
        if not is_named and cells.str.fullmatch(r"-?[\d.]+").mean() > 0.2:
            to_numbers(cells, path, row="row")  # names the word that made the column text
            raise InputError(
                f"{path}, column {name!r} holds numbers as text. Save them as numbers."
            )
    step, blocks = 1 + _BLOCK_CELLS // (len(table) + 1), []
    for start in range(0, len(kept) if len(table) else 0, step):
        part = table.iloc[:, kept[start : start + step]]
        with np.errstate(over="ignore"):
            block = np.array(part.to_numpy(np.float32, na_value=np.nan).T, order="C")
        if np.isinf(block).any():
            column, row = np.argwhere(np.isinf(block))[0]
            raise InputError(
                f"{path}, row {row + 1}, column {part.columns[column]!r}: an infinity. "
                "Correct it, or leave the cell empty if the value is unknown."
            )
        blocks.append(_compact(block))
    matrix = _stack(blocks).T
    return NumberTable(
        labels, names[kept], matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
    )
