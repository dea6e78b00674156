"""Reading a published signature: genes, each with an optional weight."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphpath.errors import InputError, examples
from graphpath.files import read_table
from graphpath.genes.names import spellings
from graphpath.plugin import Context
from graphpath_plugins.models.baselines.published import Published

_GENE = ("gene", "genes", "symbol", "gene_symbol", "hugo_symbol", "target")
_WEIGHT = ("weight", "weights", "coefficient", "coef", "beta")


def prepare(options: Any, context: Context) -> Published:
    if options.genes is None:
        raise InputError("The model 'published' needs its genes. Add --set published.genes=FILE.")
    table = _read(context.locate(options.genes))
    known = context.resolve_genes(table["name"], context.network.genes if context.network else ())
    # A cohort's genes take the network's names, or else are spelled as HGNC would.
    genes = [known.get(name) or "|".join(spellings(name)) or name for name in table["name"]]
    return Published(table.assign(gene=genes, line=table.index), options)


def _read(path: Path) -> pd.DataFrame:
    """``name, weight``, and ``layer`` if the file has that column."""
    table = read_table(path, header=False)
    first = [cell.casefold().replace(" ", "_") for cell in table.head(1).to_numpy().ravel()]
    if set(first) & {*_GENE, *_WEIGHT}:
        names = dict.fromkeys(_GENE, "name") | dict.fromkeys(_WEIGHT, "weight")
        table = table.iloc[1:].set_axis([names.get(cell, cell) for cell in first], axis=1)
    elif table.shape[1] <= 2:
        table = table.set_axis(["name", "weight"][: table.shape[1]], axis=1)
    is_clear = "name" in table and table.columns.is_unique and len(table) > 0
    if not is_clear or ("weight" not in table and set(table) - {"name", "layer"}):
        raise InputError(
            f"{path} should have a gene on each line, and perhaps its weight beside it. With more "
            "columns, head those two 'gene' and 'weight'."
        )
    numbers = {"weight": 1.0, "scale": 1.0}
    for column in numbers.keys() & set(table):
        values = pd.to_numeric(table[column].str.replace("\u2212", "-"), errors="coerce")
        if len(bad := table[column][~np.isfinite(values) | ((values <= 0) & (column == "scale"))]):
            raise InputError(
                f"{path}, line {bad.index[0]}: {examples(bad)} cannot be a {column}. Give a number."
            )
        numbers[column] = values
    table = table.filter(["name", "layer"]).assign(weight=numbers["weight"] / numbers["scale"])
    if not table["weight"].any():
        raise InputError(f"{path}: every weight is 0. Give the signature's own weights, or none.")
    return table[table["weight"] != 0]
