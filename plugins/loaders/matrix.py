"""Matrices of samples and genes, either way round, and long tables."""

from pathlib import Path

from graphpath.inputs import MatrixOptions, load_matrix
from graphpath.plugin import OmicsLoader, Register, hookimpl


@hookimpl
def register_loaders(register: Register) -> None:
    summary = "A matrix either way round (CSV, TSV, Parquet, Excel, GCT), a long table, a folder"
    register(OmicsLoader("matrix", summary, Path.exists, load_matrix, MatrixOptions, fallback=True))
