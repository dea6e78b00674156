"""Matrices of samples and genes, either way round, and long tables."""

from pathlib import Path

from graphpath.data import Layer
from graphpath.inputs import MatrixOptions, load_matrix
from graphpath.plugin import Context, OmicsLoader, Register, hookimpl
from graphpath_plugins.loaders.gene_panels import on_declared_panel


def load(path: Path, options: MatrixOptions, context: Context) -> Layer:
    return on_declared_panel(load_matrix(path, options, context), context)


@hookimpl
def register_loaders(register: Register) -> None:
    summary = "A matrix either way round (CSV, TSV, Parquet, Excel, GCT), a long table, a folder"
    register(OmicsLoader("matrix", summary, Path.exists, load, MatrixOptions, fallback=True))
