"""Tables of numbers with names down the side and across the top."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Matrix, as_dense
from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.frames import Source, as_text, typed_table
from graphpath.files.layout import Layout, find_layout, is_blank, is_comment, split
from graphpath.files.numbers import NumberParser, is_missing, to_numbers
from graphpath.files.text import iter_lines

_BLOCK_CELLS = 2**19
#: Headers of columns that describe a row, though they may hold numbers.
_ANNOTATION = re.compile(
    r"|unnamed: 0|index|id|(entrez|locus|gene|ncbi|sample|patient|case)([ _.]?gene)?[ _.]?ids?"
    r"|entrez|sample|chr|chrom|chromosome|start|end|strand|length|cytoband|description",
    re.IGNORECASE,
)
#: A row as its line number, its labels, and its numbers with a newline after each.
Row = tuple[int, list[str], str]


@dataclass(frozen=True, eq=False)
class NumberTable:
    """Float32 ``values``, CSR if mostly zero, beside the leading text columns, ``labels``."""

    labels: pd.DataFrame
    columns: pd.Index
    values: Matrix


def read_matrix(path: Source | str) -> NumberTable:
    """Read in blocks, so that a sparse table is never held dense. An empty cell is NaN."""
    path = Path(path) if isinstance(path, str) else path
    typed = typed_table(path)
    table = _from_text(Path(str(path))) if typed is None else _from_frame(typed, path)
    if 0 in table.values.shape:
        raise InputError(f"{path} has no numbers. Give a table of samples by genes, with a header.")
    return table


def _from_text(path: Path) -> NumberTable:
    layout = find_layout(path)
    leading = _count_labels(layout.header, layout.rows)
    names = layout.header[leading:]
    parser = NumberParser(np.float32, comma_is_decimal=layout.delimiter == ";")
    rows = _rows(path, layout, leading) if names else iter(())
    labels: dict[int, list[str]] = {}
    blocks = []
    while block := list(islice(rows, 1 + _BLOCK_CELLS // (len(names) + 1))):
        labels.update((number, cells) for number, cells, _ in block)
        limits.check(path, len(labels), limits.MATRIX_ROWS, "rows")
        limits.check_shape(path, len(labels), len(names))
        blocks.append(_compact(_parse(path, block, names, parser)))
    parser.finish()
    frame = pd.DataFrame(list(labels.values()), list(labels), layout.header[:leading], dtype=str)
    return NumberTable(frame, pd.Index(names), _stack(blocks))


def _count_labels(header: list[str], rows: list[list[str]]) -> int:
    def describes_rows(column: int) -> bool:
        if _ANNOTATION.fullmatch(header[column]):
            return True
        cells = pd.Series([row[column] for row in rows if column < len(row)], dtype=str)
        present = cells[~is_missing(cells)].str.lower()
        words = present.str.match("[a-z]") & ~present.isin(["true", "false"])
        return len(words) > 2 and bool(words.mean() > 0.8)

    return 1 + len(list(takewhile(describes_rows, range(1, len(header)))))


def _rows(path: Path, layout: Layout, leading: int) -> Iterator[Row]:
    delimiter, width = layout.delimiter, len(layout.header)
    for number, line in islice(enumerate(iter_lines(path), 1), layout.line, None):
        if is_blank(line) or (is_comment(line) and line.count(delimiter) < width - 1):
            continue
        if '"' in line or line.count(delimiter) != width - 1:
            cells = split(line, delimiter)
            if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells, but the header has {width}. "
                    "Complete or remove the line; if the file was cut off, copy it again."
                )
            labels, numbers = cells[:leading], "\n".join(cells[leading:width])
        else:
            *labels, numbers = line.split(delimiter, leading)
            numbers = numbers.replace(delimiter, "\n")
        yield number, [label.strip() for label in labels], numbers + "\n"


def _parse(path: Path, block: list[Row], names: list[str], parser: NumberParser) -> np.ndarray:
    def place(position: int) -> str:
        row, column = divmod(position, len(names))
        number, labels, _ = block[row]
        return f"{path}, line {number} ({labels[0]}), column {names[column]!r}"

    return parser.parse("".join(row[2] for row in block), place).reshape(len(block), len(names))


def _compact(block: np.ndarray) -> Matrix:
    present = block != 0
    counts = np.count_nonzero(present, axis=1)
    if counts.sum() > block.size / 2:
        return block
    positions = np.flatnonzero(present).astype(np.int32)
    starts = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
    parts = block.ravel()[positions], positions % np.int32(block.shape[1]), starts
    return sparse.csr_array(parts, shape=block.shape)


def _stack(blocks: list[Matrix]) -> Matrix:
    if not blocks:
        return np.zeros((0, 0), np.float32)
    stored = sum(block.size for block in blocks)  # a sparse block's size counts its non-zeros
    if stored <= sum(block.shape[0] for block in blocks) * blocks[0].shape[1] / 2:
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.vstack([as_dense(b) for b in blocks])


def _from_frame(table: pd.DataFrame, path: Source) -> NumberTable:
    names = table.columns
    numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes])
    if (~numeric).sum() > 1:  # transposing a frame that has a column of names leaves only objects
        table = table.infer_objects()
        numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes])
    is_label = ~numeric | np.array([bool(_ANNOTATION.fullmatch(name)) for name in names])
    # Unlike in a text file, the names may be in any column.
    if not is_label.any():
        raise InputError(f"{path} has no column of names. Save the sample or gene ids with it.")
    labels = as_text(table.loc[:, is_label])
    for name, cells in labels.iloc[:, 1:].items():
        if not _ANNOTATION.fullmatch(name) and cells.str.fullmatch(r"-?[\d.]+").any():
            to_numbers(cells, path, row="row")  # names the word that made the column text
            raise InputError(
                f"{path}, column {name!r} holds numbers as text. Save them as numbers."
            )
    kept, step, blocks = np.flatnonzero(~is_label), 1 + _BLOCK_CELLS // (len(table) + 1), []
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
    values = _stack(blocks).T
    return NumberTable(labels, names[kept], values.tocsr() if sparse.issparse(values) else values)
