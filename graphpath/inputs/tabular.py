"""Matrices of samples and genes, either way round, and cBioPortal's long copy-number tables."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer
from graphpath.errors import InputError, examples
from graphpath.files import (
    NumberTable,
    Source,
    check_shape,
    read_header,
    read_matrix,
    read_table,
    require_columns,
    to_numbers,
)
from graphpath.plugin import Context, Options

_SYMBOL_HEADER = re.compile(r"(hugo|hgnc|gene)?[ _.]?symbols?|gene[ _.]?names?|genes?", re.I)
_ID_HEADER = re.compile(r"(entrez|locus|ensembl|gene)([ _.]?gene)?([ _.]?ids?)?", re.I)
_SAMPLE_HEADER = re.compile(r"sample|patient|barcode|case", re.I)
_GENE_ID = re.compile(r"ENSG\d+.*|.+\|(\d+|ENSG.+)")


class MatrixOptions(Options):
    genes_in: Literal["auto", "rows", "columns"] = "auto"
    """Where the genes are, for a matrix whose names do not show it."""


def load_matrix(path: Source, options: MatrixOptions, context: Context) -> Layer:
    if {"sample_id", "value"} <= {name.lower() for name in read_header(path)}:
        return _load_long(path)
    table = read_matrix(path)
    genes, samples = gene_names(table.labels), _sample_ids(table.labels)
    where = options.genes_in
    if where == "auto":
        where = _find_genes(path, table, genes, samples, context)
    if where == "rows":
        return Layer.of(table.values.T, table.columns, genes)
    if others := [name for name in table.labels if name and name != samples.name]:
        context.tell(f"{path}: left out columns that describe samples: {examples(others)}.")
    return Layer.of(table.values, samples.tolist(), table.columns)


def gene_names(labels: pd.DataFrame) -> list[str]:
    """Each row's gene, as ``SYMBOL|ID`` where the table gives both."""
    symbols = [name for name in labels if _SYMBOL_HEADER.fullmatch(name)][-1:]
    ids = [name for name in labels if _ID_HEADER.fullmatch(name) and name not in symbols][:1]
    first = labels.iloc[:, 0]
    if not ids and first.str.startswith("ENSG").any():  # as in a GCT file
        parts = [*(labels[name] for name in symbols), first]
    else:
        parts = [labels[name] for name in symbols + ids] or [first]
    rows = zip(*(part.tolist() for part in parts), strict=True)
    return ["|".join(dict.fromkeys(filter(None, row))) for row in rows]


def _sample_ids(labels: pd.DataFrame) -> pd.Series:
    """The first column, unless it only numbers the rows or names the patient."""
    named = [name for name in labels if "sample" in name.lower() and labels[name].is_unique]
    first = labels.iloc[:, 0]
    is_aside = first.name == "" and first.str.isdecimal().all()
    return labels[named[0]] if named and (is_aside or "patient" in first.name.lower()) else first


def _find_genes(
    path: Source, table: NumberTable, genes: list[str], samples: pd.Series, context: Context
) -> Literal["rows", "columns"]:
    """The first kind of evidence that points clearly one way decides."""
    members = set(context.network.genes.tolist()) if context.network else set()
    columns = table.columns.tolist()

    def like_genes(names: list[str]) -> int:
        names = [name.upper() for name in names if not name.isdecimal()]
        return sum(name in members or bool(_GENE_ID.fullmatch(name)) for name in names)

    def like_samples(names: list[str]) -> int:
        return sum(name in context.samples or name.startswith("TCGA") for name in names)

    headers = list(table.labels)
    evidence = [
        (like_genes(genes), like_genes(columns)),
        (like_samples(columns), like_samples(samples.tolist())),
        (
            any(_SYMBOL_HEADER.fullmatch(name) or _ID_HEADER.fullmatch(name) for name in headers),
            any(map(_SAMPLE_HEADER.search, headers)),
        ),
        (len(members.intersection(genes)), len(members.intersection(columns))),
    ]
    for in_rows, in_columns in evidence:
        if max(in_rows, in_columns) > 4 * min(in_rows, in_columns):
            return "rows" if in_rows > in_columns else "columns"
    raise InputError(
        f"{path}: cannot tell whether the genes are its rows ({examples(genes)}) or its columns "
        f"({examples(columns)}); the pathways have genes like {examples(sorted(members))}. "
        "Add --set matrix.genes_in=rows or =columns."
    )


def _load_long(path: Source) -> Layer:
    """A pair that is not listed is 0 in a table of alterations only, and otherwise unmeasured."""
    table = read_table(path)
    require_columns(table, ["Sample_Id", "Value"], path)
    values = to_numbers(table["Value"], path)
    rows, samples = pd.factorize(table["Sample_Id"])
    columns, genes = pd.factorize(pd.Index(gene_names(table.drop(columns=["Sample_Id", "Value"]))))
    check_shape(path, len(samples), len(genes))
    cells = pd.DataFrame({"row": rows, "column": columns, "value": values}, table.index)
    cells = cells.drop_duplicates()
    if (clashes := cells.duplicated(["row", "column"])).any():
        raise InputError(
            f"{path}, line {clashes.idxmax()}: a second, different value for the same sample and "
            "gene. Keep one."
        )
    where, shape = (cells["row"], cells["column"]), (len(samples), len(genes))
    if (values != 0).all():
        return Layer.of(sparse.coo_array((cells["value"], where), shape), samples, genes)
    matrix = np.full(shape, np.nan, np.float32)
    matrix[where] = cells["value"]
    return Layer.of(matrix, samples, genes)
