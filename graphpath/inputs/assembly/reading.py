"""Choosing a loader for each of the files in a request."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from pydantic import ValidationError, field_validator

from graphpath.data import Assay, Layer, Study
from graphpath.errors import InputError, examples
from graphpath.files import AlterationList, InMemory, TableSource
from graphpath.files.frames import as_text
from graphpath.files.headers import WIDEST_LIST
from graphpath.files.text import refuse_r
from graphpath.inputs.assembly.features import FeatureMap
from graphpath.inputs.assembly.gene_parts import by_gene_or_form
from graphpath.inputs.assembly.layers import (
    without_empty_libraries,
    without_labels,
    without_repeats,
)
from graphpath.inputs.assembly.settling import require_layers, settle_kinds
from graphpath.inputs.clinical.labels import Labels
from graphpath.inputs.clinical.table import Clinical
from graphpath.inputs.layouts.annotated import anndata_layer, anndata_study, is_annotated
from graphpath.inputs.layouts.tabular import MatrixOptions, load_matrix
from graphpath.inputs.request import CohortRequest
from graphpath.plugin import Context, OmicsLoader


class Request(CohortRequest):
    """A request in which an `InMemory` object may stand for any file."""

    cohort: Any = None
    omics: dict[str, Any] = {}  # noqa: RUF012
    labels: Any = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Request":
        try:
            return cls(**{name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"The option {problem['loc'][0]!r} is wrong: {reason}.") from error

    @field_validator("positive", mode="before")
    @classmethod
    def _positive(cls, given: Any) -> str:
        return str(given)

    @field_validator("covariates", mode="before")
    @classmethod
    def _covariates(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    @field_validator("cohort")
    @classmethod
    def _cohort(cls, given: Any) -> str | InMemory | None:
        return _source(given, "cohort", is_annotated(given), "an AnnData or a MuData")

    @field_validator("omics")
    @classmethod
    def _omics(cls, omics: dict[str, Any]) -> dict[str, Any]:
        return {name: layer_source(name, given) for name, given in omics.items()}

    @field_validator("labels")
    @classmethod
    def _labels(cls, given: Any) -> str | InMemory | None:
        if isinstance(given, pd.Series):
            given = given.to_frame("label" if given.name is None else given.name)
        return _source(given, "labels", isinstance(given, pd.DataFrame), "a frame or a series")


def layer_source(name: str, given: Any) -> str | InMemory:
    suits = isinstance(given, pd.DataFrame) or is_annotated(given)
    return _source(given, f"omics[{name!r}]", suits, "a frame or an AnnData") or ""


def _source(given: Any, name: str, suits: bool, wanted: str) -> str | InMemory | None:
    if suits:
        return InMemory(name, given)
    if given is None or isinstance(given, str | os.PathLike):
        return str(given) if given else None
    raise InputError(f"{name} takes a path, {wanted}, and not a {type(given).__name__}")


@dataclass(frozen=True, eq=False)
class Files:
    """All that a request names, read but not joined. ``sources`` says where each layer is from."""

    layers: dict[str, Layer]
    sources: dict[str, str]
    clinical: Clinical
    study: Study


def read_files(request: Request, context: Context, assay: Assay | None) -> Files:
    if not (request.cohort or request.omics):
        raise InputError("There is no omics data. Give --cohort, or --omics LAYER=FILE.")
    labels = Labels(_located(request.labels, context), request.id) if request.labels else None
    study = _read_study(request.cohort, context) if request.cohort else Study({})
    listed = labels.possible_ids() if labels else frozenset(map(str, study.clinical.index))
    context = context.given(samples=listed, sexes=labels.sexes() if labels else {})
    sources = {name: f"{request.cohort} (layer {name})" for name in study.layers}
    sources = dict(sorted((sources | {n: str(at) for n, at in request.omics.items()}).items()))
    require_layers("features", context.section("features"), sources, assay)
    layers = {
        n: _layer(n, request.omics.get(n) or study.layers[n], at, context)
        for n, at in sources.items()
    }
    if not layers:
        raise InputError(f"{request.cohort} has no omics data. Add --omics LAYER=FILE.")
    for name in layers:
        if not name or ":" in name:
            raise InputError(f"{name!r} cannot name a layer. Use a word such as 'expression'.")
    samples = (sample for layer in layers.values() for sample in layer.samples)
    clinical = _clinical(study, request.cohort, labels.of(samples, context) if labels else None)
    if labels:  # the study's default outcome gives way to the user's own labels
        study = Study({}, group=study.group, title=study.title)
    for name, source in sources.items():
        layer = without_labels(name, layers[name], clinical.table.columns, context)
        layers[name] = without_repeats(layer, source, context)
    layers = settle_kinds(layers, context.section("kind"), assay)
    layers = {n: without_empty_libraries(each, sources[n], context) for n, each in layers.items()}
    return Files(layers, sources, clinical, replace(study, layers={}))


def _layer(name: str, given: str | InMemory | Layer, source: str, context: Context) -> Layer:
    """The layer, with its features' genes if a table gives them and no model knows them."""
    trained = context.assay.layers.get(name) if context.assay else None
    features, table = trained.targets if trained else (), None
    if not features and (location := context.section("features").get(name)):
        table = FeatureMap(context.locate(location, local=f"--set features.{name}=FILE"), context)
    if not isinstance(given, Layer):
        known = table.possible_features() if table else features
        given = _read_layer(given, context.given(layer=name, features=known))
    if table:
        return table.applied(given, source)
    if given.targets or isinstance(given, AlterationList):
        return given
    if not features:
        return by_gene_or_form(given, source, context.given(layer=name))
    # A model of features may have had a map of these very names.
    with suppress(InputError):
        named = by_gene_or_form(given, source, context.given(notes=[], show=lambda note: None))
        if named.genes.isin(features).sum() > given.genes.isin(features).sum():
            return named
    return given


def _read_layer(location: str | InMemory, context: Context) -> Layer:
    if isinstance(location, InMemory):
        return _layer_in_memory(location, context)
    if not (location and (path := Path(location).expanduser()).is_dir()):
        path = context.locate(location, local="--omics LAYER=FILE")
    loader = _loader_of(path, context)
    return loader.load(path, context.options(loader.name, loader.options), context)


def _located(location: str | InMemory, context: Context) -> TableSource:
    return location if isinstance(location, InMemory) else context.locate(location)


def _loader_of(path: Path, context: Context) -> OmicsLoader:
    loaders = context.registry.omics_loaders
    # PURPLE and ASCAT write VCFs beside their segments, so the layer's name says which are meant.
    first = "segments" if path.is_dir() and re.search("(?i)cn[av]?|copy|seg", context.layer) else ""
    for loader in sorted(loaders.values(), key=lambda each: (each.fallback, each.name != first)):
        if loader.recognises(path):
            return loader
    raise InputError(f"No loader reads {path}. Installed loaders: {examples(loaders, 20)}.")


def _layer_in_memory(source: InMemory, context: Context) -> Layer:
    table = source.value
    if is_annotated(table):
        return anndata_layer(table, context.section("anndata").get("layer"), source)
    if table.shape[1] <= WIDEST_LIST:
        # Loaders take files, so a frame that one knows, such as a MAF, is handed over as one.
        with TemporaryDirectory(prefix="graphpath-") as folder:
            path, index = Path(folder, "frame.tsv"), any(table.index.names)
            table.head(20).to_csv(path, sep="\t", index=index)
            if table.size and not (loader := _loader_of(path, context)).fallback:
                table.to_csv(path, sep="\t", index=index)
                try:
                    return loader.load(path, context.options(loader.name, loader.options), context)
                except InputError as error:
                    raise InputError(str(error).replace(str(path), source.name)) from error
    return load_matrix(source, context.options("matrix", MatrixOptions), context)


def _read_study(location: str | InMemory, context: Context) -> Study:
    if isinstance(location, InMemory):
        return anndata_study(location.value, context.section("anndata").get("layer"), location)
    loaders = context.registry.cohort_loaders
    for loader in loaders.values():
        if loader.recognises(location):
            study = loader.load(location, context.options(loader.name, loader.options), context)
            for path in study.files:
                context.record(path)
            return study
    if Path(location).is_file():
        refuse_r(Path(location))
    known = "; ".join(f"{loader.name}: {loader.summary.rstrip('.')}" for loader in loaders.values())
    raise InputError(
        f"The cohort {location!r} does not exist, or no loader recognises it. Check the path, or "
        f"pass single tables with --omics LAYER=FILE and --labels. The loaders are {known}."
    )


def _clinical(study: Study, location: object, labels: Clinical | None) -> Clinical:
    """The labels file with the study's other columns, or else the study's table, as text."""
    table = as_text(study.clinical).set_axis(study.clinical.index).rename(index=str, columns=str)
    if table.index.has_duplicates:
        twice = examples(table.index[table.index.duplicated()])
        raise InputError(f"{location}: the clinical table lists {twice} twice. Keep one row each.")
    if labels is None:
        return Clinical(table, str(location or "The labels file (none given; add --labels FILE)"))
    others = table.drop(columns=labels.table.columns, errors="ignore")
    others = others.reindex(labels.table.index, fill_value="")
    table = pd.concat([labels.table, others], axis=1)
    return replace(labels, table=table, own=len(labels.table.columns))
