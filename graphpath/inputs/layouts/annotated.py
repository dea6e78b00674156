"""AnnData and MuData objects as layers and studies. Neither library is imported."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer, Study
from graphpath.errors import InputError, suggestion
from graphpath.files import check_shape
from graphpath.files.frames import as_text
from graphpath.files.headers import SYMBOL, counts_up, says
from graphpath.inputs.layouts.identifiers import gene_labels


def is_annotated(data: object) -> bool:
    """Whether ``data`` is an AnnData or a MuData."""
    return hasattr(type(data), "obs_names") and hasattr(type(data), "var_names")


def anndata_layer(data: Any, entry: str | None = None, source: object = "The AnnData") -> Layer:
    """A copy of an AnnData's matrix, which stays sparse if it is.

    Parameters
    ----------
    data
        An AnnData of samples by genes.
    entry
        The key in ``data.layers`` to read in place of ``data.X``.
    source
        What messages call it.
    """
    if hasattr(data, "mod"):
        raise InputError(f"{source} is a MuData. Give it as the cohort, or give one modality.")
    if entry and entry not in data.layers:
        raise InputError(f"{source} has no layer {entry!r}. {suggestion(entry, data.layers)}")
    values = data.layers[entry] if entry else data.X
    if values is None:
        raise InputError(f"{source} has no matrix X. Name a layer with --set anndata.layer=NAME.")
    values = values.to_memory() if hasattr(values, "to_memory") else values  # backed by a file
    check_shape(source, *((values.nnz, 1) if sparse.issparse(values) else values.shape))
    if sparse.issparse(values):
        values = sparse.csr_array(values, dtype=np.float32, copy=True)
        values.sum_duplicates()
        values.eliminate_zeros()
    else:
        values = np.array(values, np.float32)
    layer = Layer.of(values, data.obs_names.astype(str).tolist(), _gene_names(data))
    if np.isinf(values.data if sparse.issparse(values) else values).any():
        rows, columns = (abs(layer.values) == np.inf).nonzero()
        raise InputError(
            f"{source}, sample {layer.samples[rows[0]]!r}, gene {layer.genes[columns[0]]!r}: an "
            "infinity. Correct it, or make it NaN if the value is unknown."
        )
    return layer


def _gene_names(data: Any) -> list[str]:
    """``var_names``, with the symbols in ``var`` if they are ids, as in CELLxGENE's files."""
    names: list[str] = data.var_names.astype(str).tolist()
    symbols = [name for name in data.var if says(name, SYMBOL)]
    if not symbols or not all(name.isdecimal() or name.startswith("ENS") for name in names):
        return names
    table = as_text(data.var[symbols[:1]]).assign(**{"": names})
    return gene_labels(table, list(table)[: 1 if counts_up(table[""]) else 2])


def anndata_study(data: Any, entry: str | None = None, source: object = "The AnnData") -> Study:
    """MuData's modalities are the layers, and an AnnData is expression. Labels are in ``.obs``.

    The parameters are those of `anndata_layer`.
    """
    modalities = getattr(data, "mod", {"expression": data})
    layers = {name: anndata_layer(each, entry, source) for name, each in modalities.items()}
    clinical = pd.DataFrame(data.obs, copy=True)
    for each in modalities.values():
        own = each.obs.drop(columns=clinical.columns, errors="ignore")
        clinical = clinical.join(own) if own.shape[1] else clinical
    return Study(layers, clinical)
