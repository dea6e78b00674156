"""AnnData and MuData files, read with the libraries of the `anndata` extra."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from graphpath.data import Layer, Study
from graphpath.errors import InputError
from graphpath.files import check_shape
from graphpath.inputs import anndata_layer, anndata_study
from graphpath.plugin import CohortLoader, Context, OmicsLoader, Options, Register, hookimpl


class AnnDataOptions(Options):
    layer: str | None = None
    """The entry of `.layers` to read in place of `.X`."""


def load_anndata(path: Path, options: AnnDataOptions, context: Context) -> Layer:
    return anndata_layer(_read(path), options.layer, source=path)


def load_cohort(location: str, options: Options, context: Context) -> Study:
    """MuData's modalities are the layers, and an AnnData is expression. Labels are in `.obs`."""
    path = context.locate(location)
    entry = context.options("anndata", AnnDataOptions).layer
    return anndata_study(_read(path), entry, source=path)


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
