"""CSV files in which no name runs as a formula, and which read back as they were written."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

# Leading apostrophes are matched too, so that the one we add can be told from a user's own.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_MANY_CELLS = 1_000_000
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
#: Columns that hold names, however much they look like numbers.
_TEXT_COLUMNS = (
    *("sample", "model", "part", "label", "prediction", "prediction_set", "class", "left_out"),
    *("pathway", "name", "gene", "layer", "source", "target"),
    *("id", "locus", "genes", "lead_gene", "leading_genes", "chromosome"),
)


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and escape(text[1:]) == text else text


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write the columns, without the index. A reader never sees half a file."""
    partial = Path(f"{path}.partial")
    if (
        frame.size > _MANY_CELLS
        and (frame.dtypes.iloc[1:].map(lambda each: each.kind) == "f").all()
    ):
        # Arrow writes numbers three times as fast, and quotes all text.
        csv.write_csv(pa.Table.from_pandas(_map_text(frame, escape), preserve_index=False), partial)
        partial.replace(path)
        return
    texts = (column.unique() for _, column in frame.select_dtypes(exclude="number").items())
    # Python quotes a carriage return only if the line ending has one; bare, it would start a row.
    has_return = any("\r" in str(text) for column in texts for text in column)
    ending = "\r\n" if has_return else "\n"
    _map_text(frame, escape).to_csv(partial, index=False, lineterminator=ending)
    partial.replace(path)


def read_csv(path: Path | str, text: Iterable[str] = ()) -> pd.DataFrame:
    """Undo ``write_csv``. Names, and the columns in ``text``, stay text; only "" is missing."""
    frame = pd.read_csv(
        path,
        dtype=dict.fromkeys((*_TEXT_COLUMNS, *text), str),
        keep_default_na=False,
        na_values=[""],
    )
    return _map_text(frame, unescape)


def _map_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    frame = frame.rename(columns=lambda name: change(str(name)))
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            texts = [value for value in column.unique() if isinstance(value, str)]
            if changed := {text: change(text) for text in texts if change(text) != text}:
                frame[name] = [changed.get(value, value) for value in column]
    return frame
