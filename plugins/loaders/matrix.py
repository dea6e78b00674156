"""Matrices of samples and genes, either way round, and long tables."""

from pathlib import Path

from graphpath.inputs import MatrixOptions, load_matrix
from graphpath.plugin import OmicsLoader, Register, hookimpl


@hookimpl
def register_loaders(register: Register) -> None:
    summary = "A matrix in either orientation (CSV, TSV, gzip, Parquet, Excel), GISTIC, long CNA"
    register(
        OmicsLoader("matrix", summary, Path.is_file, load_matrix, MatrixOptions, fallback=True)
    )
