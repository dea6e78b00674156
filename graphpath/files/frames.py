"""Tables whose columns have types: data frames and Parquet files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.text import signature


@dataclass(frozen=True, eq=False)
class InMemory:
    """A caller's object in the place of a file, with the ``name`` that messages give it."""

    name: str
    value: Any

    def __str__(self) -> str:
        return self.name


TableSource = Path | InMemory


def typed_table(source: TableSource, *, rows: bool = True) -> pd.DataFrame | None:
    """The table with its index as its first columns, or None for a file of text.

    Without ``rows``, a file's header is all that is read.
    """
    if isinstance(source, InMemory):
        return with_index(source.value)
    return _read_parquet(source, rows) if signature(source) == b"PAR1" else None


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """A new frame that starts with the index, as ``to_csv`` would write it."""
    index = table.index.to_frame(index=False)
    # An index that was also kept as a column is there already.
    names = ["" if name is None else name for name in table.index.names]
    index = index.set_axis(names, axis=1).loc[:, [not n or n not in table for n in names]]
    table = pd.concat([index, table.reset_index(drop=True)], axis=1)
    parts = (name if isinstance(name, tuple) else (name,) for name in table.columns)
    table.columns = pd.Index(["|".join(map(str, name)).strip() for name in parts])
    return table


def _read_parquet(path: Path, rows: bool) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            limits.check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
            if not rows:
                return pd.DataFrame(
                    np.zeros((0, len(file.schema_arrow))), None, file.schema_arrow.names
                )
            table = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}). Copy it again.") from error
    has_index = table.index.name is not None or not isinstance(table.index, pd.RangeIndex)
    return with_index(table) if has_index else table.rename(columns=str)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Cells as a CSV file would spell them, with rows numbered from 1."""
    with np.errstate(invalid="ignore"):  # an infinity is no integer
        text = table.set_axis(range(table.shape[1]), axis=1).convert_dtypes().astype("string")
    text = text.apply(lambda cells: cells.str.strip()) if text.size else text
    text = text.fillna("").astype(str).set_axis(table.columns, axis=1)
    return text.set_axis(pd.RangeIndex(1, len(table) + 1))
