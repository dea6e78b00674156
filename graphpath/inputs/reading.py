"""Choosing a loader for each of the files in a request."""

from dataclasses import dataclass, replace

import pandas as pd

from graphpath.data import Assay, Layer, Study
from graphpath.errors import InputError, examples
from graphpath.inputs.clinical import Clinical
from graphpath.inputs.layers import without_repeats
from graphpath.inputs.request import CohortRequest
from graphpath.inputs.settling import settle_kinds
from graphpath.plugin import Context


@dataclass(frozen=True, eq=False)
class Files:
    """All that a request names, read but not joined. ``sources`` says where each layer is from."""

    layers: dict[str, Layer]
    sources: dict[str, str]
    clinical: Clinical
    study: Study


def read_files(request: CohortRequest, context: Context, assay: Assay | None) -> Files:
    if not (request.cohort or request.omics):
        raise InputError("There is no omics data. Give --cohort, or --omics LAYER=FILE.")
    labels = Clinical.read(context.locate(request.labels)) if request.labels else None
    study = _read_study(request.cohort, context) if request.cohort else Study({})
    clinical = _clinical(study, request.cohort, labels)
    if labels:  # the study's default outcome gives way to the user's own labels
        study = Study(study.layers, group=study.group)
    context = context.given(samples=frozenset(clinical.table.index))
    layers = {**study.layers, **{n: _read_layer(at, context) for n, at in request.omics.items()}}
    sources = {n: request.omics.get(n, f"{request.cohort} (layer {n})") for n in sorted(layers)}
    if not layers:
        raise InputError(f"{request.cohort} has no omics data. Add --omics LAYER=FILE.")
    for name, layer in layers.items():
        if labels and (first := labels.table.index.name) and first in layer.samples:
            raise InputError(
                f"{labels.source} starts with the sample {first!r}. Add a header line above it."
            )
        if not name or ":" in name:
            raise InputError(f"{name!r} cannot name a layer. Use a word such as 'expression'.")
    layers = {name: without_repeats(layers[name], source) for name, source in sources.items()}
    layers = settle_kinds(layers, context.section("kind"), assay)
    return Files(layers, sources, clinical, replace(study, layers={}))


def _read_layer(location: str, context: Context) -> Layer:
    path = context.locate(location, local="--omics LAYER=FILE")
    loaders = context.registry.omics_loaders
    for loader in sorted(loaders.values(), key=lambda loader: loader.fallback):
        if loader.recognises(path):
            return loader.load(path, context.options(loader.name, loader.options), context)
    raise InputError(f"No loader reads {path}. Installed loaders: {examples(loaders, 20)}.")


def _read_study(location: str, context: Context) -> Study:
    loaders = context.registry.cohort_loaders
    for loader in loaders.values():
        if loader.recognises(location):
            study = loader.load(location, context.options(loader.name, loader.options), context)
            for path in study.files:
                context.record(path)
            return study
    known = "; ".join(f"{loader.name}: {loader.summary.rstrip('.')}" for loader in loaders.values())
    raise InputError(
        f"The cohort {location!r} does not exist, or no loader recognises it. Check the path, or "
        f"pass single tables with --omics LAYER=FILE and --labels. The loaders are {known}."
    )


def _clinical(study: Study, location: str | None, labels: Clinical | None) -> Clinical:
    """The labels file with the study's other columns, or else the study's table, as text."""
    table = study.clinical.astype("string").fillna("").astype(str).rename(index=str, columns=str)
    if table.index.has_duplicates:
        twice = examples(table.index[table.index.duplicated()])
        raise InputError(f"{location}: the clinical table lists {twice} twice. Keep one row each.")
    if labels is None:
        return Clinical(table, location or "The labels file (none given; add --labels FILE)")
    others = table.drop(columns=labels.table.columns, errors="ignore")
    others = others.reindex(labels.table.index, fill_value="")
    return Clinical(
        pd.concat([labels.table, others], axis=1), labels.source, len(labels.table.columns)
    )
