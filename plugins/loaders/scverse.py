"""AnnData and MuData files, read with the libraries of the `anndata` extra."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer, Study
from graphpath.errors import InputError, suggestion
from graphpath.files import check_shape
from graphpath.plugin import CohortLoader, Context, OmicsLoader, Options, Register, hookimpl


class AnnDataOptions(Options):
    layer: str | None = None
    """The entry of `.layers` to read in place of `.X`."""


def load_anndata(path: Path, options: AnnDataOptions, context: Context) -> Layer:
    return _layer(_read(path), options.layer, path)


def load_cohort(location: str, options: Options, context: Context) -> Study:
    """MuData's modalities are the layers, and an AnnData is expression. Labels are in `.obs`."""
    path = context.locate(location)
    data = _read(path)
    modalities = getattr(data, "mod", {"expression": data})
    entry = context.options("anndata", AnnDataOptions).layer
    layers = {name: _layer(each, entry, path) for name, each in modalities.items()}
    clinical = data.obs
    for each in modalities.values():
        own = each.obs.drop(columns=clinical.columns, errors="ignore")
        clinical = clinical.join(own) if own.shape[1] else clinical
    return Study(layers, pd.DataFrame(clinical))


def _read(path: Path) -> Any:
    suffix = path.suffix.lower()
    try:
        library = import_module("mudata" if suffix == ".h5mu" else "anndata")
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs an extra. In the checkout: pip install '.[anndata]'"
        ) from error
    try:
        with import_module("h5py").File(path) as file:
            file.visititems(lambda name, part: _check_size(path, part))
        with warnings.catch_warnings(action="ignore"):  # repeated names are dealt with later
            return getattr(library, f"read_{suffix[1:]}")(path)
    except InputError:
        raise
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise InputError(f"Cannot read {path} ({error}). Save or copy it again.") from error


def _check_size(path: Path, part: Any) -> None:
    check_shape(path, getattr(part, "size", 0) or 0, 1)


def _layer(data: Any, entry: str | None, path: Path) -> Layer:
    if entry and entry not in data.layers:
        raise InputError(f"{path} has no layer {entry!r}. {suggestion(entry, data.layers)}")
    values = data.layers[entry] if entry else data.X
    if values is None:
        raise InputError(f"{path} has no matrix X. Name a layer with --set anndata.layer=NAME.")
    check_shape(path, *values.shape)
    layer = Layer.of(values, data.obs_names.astype(str), data.var_names.astype(str))
    stored = layer.values.data if sparse.issparse(layer.values) else layer.values
    if np.isinf(stored).any():
        row, column = np.argwhere(np.isinf(layer.dense()))[0]
        raise InputError(
            f"{path}, sample {layer.samples[row]!r}, gene {layer.genes[column]!r}: an infinity. "
            "Correct it, or make it NaN if the value is unknown."
        )
    return layer


@hookimpl
def register_loaders(register: Register) -> None:
    def is_anndata(path: Path) -> bool:
        return path.suffix.lower() == ".h5ad"

    def is_cohort(location: str) -> bool:
        return location.lower().endswith((".h5mu", ".h5ad"))

    summary = "An AnnData file (.h5ad) of samples by genes"
    register(OmicsLoader("anndata", summary, is_anndata, load_anndata, AnnDataOptions))
    summary = "A MuData (.h5mu) or AnnData (.h5ad) file, with the labels in .obs"
    register(CohortLoader("mudata", summary, is_cohort, load_cohort))
