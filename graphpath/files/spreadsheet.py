"""CSV files in which no name runs as a formula, and which read back as they were written."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Leading apostrophes are matched too, so that the one we add can be told from a user's own.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_CELLS_AT_ONCE = 2**22
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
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
    partial, step = Path(f"{path}.partial"), 1 + _CELLS_AT_ONCE // max(frame.shape[1], 1)
    with partial.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_field, frame.columns)) + "\n")
        for start in range(0, len(frame) if frame.size else 0, step):
            columns = (_cells(column) for _, column in frame.iloc[start : start + step].items())
            lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
            # Readers would skip a blank line.
            file.writelines(f"{line}\n" if line else '""\n' for line in lines.to_pylist())
    partial.replace(path)


def _cells(column: pd.Series) -> pa.Array:
    """As text, or null where missing. Arrow writes numbers several times as fast as pandas."""
    if column.dtype.kind not in "fiu":
        codes, values = pd.factorize(column)
        return pa.array([*map(_field, values), None], pa.string()).take(codes % (len(values) + 1))
    texts = pa.array(column).cast(pa.string())
    if column.dtype.kind != "f":
        return texts
    # Without its point, a column of whole numbers would be read back as integers.
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return pc.if_else(is_whole, pc.binary_join_element_wise(texts, "0", "."), texts)


def _field(value: object) -> str:
    text = escape(str(value))
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def read_csv(path: Path | str, text: Iterable[str] = ()) -> pd.DataFrame:
    """Undo ``write_csv``. Names, and the columns in ``text``, stay text; only "" is missing."""
    frame = pd.read_csv(
        path,
        dtype=dict.fromkeys((*_TEXT_COLUMNS, *text), str),
        keep_default_na=False,
        na_values=[""],
    )
    frame = frame.rename(columns=unescape)
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        texts = (value for value in column.unique() if isinstance(value, str))
        if changed := {text: unescape(text) for text in texts if text.startswith("'")}:
            frame[name] = [changed.get(value, value) for value in column]
    return frame
