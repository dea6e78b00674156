"""Parquet files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.text import signature


def is_parquet(path: Path) -> bool:
    return signature(path) == b"PAR1"


def read_parquet(path: Path, *, rows: bool = True) -> pd.DataFrame:
    """The table with any saved index as its first columns, or without ``rows`` only the header."""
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
    if table.index.name is not None or not isinstance(table.index, pd.RangeIndex):
        index = table.index.to_frame(index=False)
        index.columns = pd.Index([name or "" for name in table.index.names])
        table = pd.concat([index, table.reset_index(drop=True)], axis=1)
    return table.rename(columns=str)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Cells as a CSV file would spell them, with rows numbered from 1."""
    text = table.convert_dtypes().astype("string").fillna("").astype(str)
    return text.set_axis(pd.RangeIndex(1, len(table) + 1))
