"""Putting one layer's rows in a cohort's order, and accounting for it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.data.kinds import KINDS
from graphpath.errors import InputError, counted, examples
from graphpath.files.mutations import AlterationList
from graphpath.genes.names import is_symbol, spellings
from graphpath.inputs.assembly.merging import Rule, gather
from graphpath.inputs.samples import loosely
from graphpath.plugin import Context

_CLINICAL_WORDS = (
    "response",
    "responder",
    "label",
    "target",
    "class",
    "outcome",
    "status",
    "event",
)


def without_repeats(layer: Layer, source: str, context: Context) -> Layer:
    """The samples that have any measurement, each once. Repeats must agree."""
    if (layer.samples == "").any():
        raise InputError(f"{source}: a sample has values but no id. Name it or remove it.")
    twice = layer.samples.duplicated()
    for sample in layer.samples[twice].unique():
        rows = layer.take(np.flatnonzero(layer.samples == sample)).dense()
        if not all(np.array_equal(row, rows[0], equal_nan=True) for row in rows):
            raise InputError(
                f"{source}: sample {sample!r} appears {len(rows)} times with different values. "
                "Keep one, or give each its own id."
            )
    is_list = isinstance(layer, AlterationList)  # which may have no gene at all
    if not (kept := ~twice & layer.assayed).all():
        layer = layer.take(np.flatnonzero(kept))
    is_empty = (_unmeasured(layer) == len(layer.genes)) & (not is_list)
    return _without_empty(layer, is_empty, "no measured value", source, context)


def without_empty_libraries(layer: Layer, source: str, context: Context) -> Layer:
    """No reads at all, as in a pseudobulk of no cells, do not show that every gene is off."""
    if layer.kind not in ("counts", "intensities"):
        return layer
    is_empty = (layer.values > 0).sum(axis=1) == 0
    return _without_empty(layer, is_empty, "no value above 0", source, context)


def _without_empty(
    layer: Layer, is_empty: np.ndarray, what: str, source: str, context: Context
) -> Layer:
    if is_empty.all():
        raise InputError(f"{source} has {what}. Check that the file is complete.")
    if not is_empty.any():
        return layer
    text = f"{source}: samples with {what} are unmeasured: {counted(layer.samples[is_empty])}."
    context.tell(text, warning=True)
    return layer.take(np.flatnonzero(~is_empty))


def without_labels(name: str, layer: Layer, columns: pd.Index, context: Context) -> Layer:
    """A clinical column left inside a matrix would hand models the answer.

    This comes before genes are renamed, or a label called HER2 would pass for ERBB2.
    """
    clinical = set(map(loosely, [*columns, *_CLINICAL_WORDS]))
    members = context.network.genes if context.network else ()
    leaked = np.array([loosely(gene) in clinical for gene in layer.genes.tolist()], bool)
    for position in np.flatnonzero(leaked):
        parts = spellings(layer.genes[position])
        leaked[position] = not any(part in members or is_symbol(part) for part in parts)
    if not leaked.any() or isinstance(layer, AlterationList):
        return layer
    context.tell(f"{name}: left out columns that are labels too: {examples(layer.genes[leaked])}.")
    kept = np.flatnonzero(~leaked)
    return replace(layer, values=layer.values[:, kept], genes=layer.genes[kept])


def with_samples(
    name: str, layer: Layer, samples: pd.Index, pairs: np.ndarray, context: Context
) -> Layer:
    """A row for each of ``samples``; ``pairs`` matches them to the layer's own rows."""
    sources = np.bincount(pairs[0], minlength=len(samples))
    rule = merging_rule(layer)
    if (sources > 1).any():
        context.tell(
            f"{name}: samples with several aliquots, merged by the {rule}: "
            f"{counted(samples[sources > 1])}."
        )
    values = gather(layer.values, pairs, len(samples), rule, axis=0)
    return replace(layer, values=values, samples=samples, assayed=sources > 0)


def describe(name: str, layer: Layer, in_pathways: np.ndarray, context: Context) -> None:
    assert layer.kind
    noun, outside = "features" if layer.targets else "genes", layer.genes[~in_pathways]
    context.tell(
        f"{name}: {layer.assayed.sum():,} samples; {in_pathways.sum():,} of {len(layer.genes):,} "
        f"{noun} matched to a pathway; {KINDS[layer.kind]} (kind.{name}={layer.kind})."
        + (
            f" The other {len(outside):,} ({examples(outside)}) are kept, as single {noun}."
            if len(outside)
            else ""
        )
    )
    stand_in = "0 (no alteration)" if layer.kind in ("calls", "copies") else "the training mean"
    if not layer.assayed.all():
        context.tell(
            f"{name}: samples kept but unmeasured in this layer, which enter as {stand_in}: "
            f"{counted(layer.samples[~layer.assayed])}."
        )
    if (gaps := _unmeasured(layer)).any():
        context.tell(
            f"{name}: {gaps.sum():,} values in {np.count_nonzero(gaps):,} samples are unmeasured "
            f"(missing, or off the sample's gene panel) and enter as {stand_in}."
        )


def merging_rule(layer: Layer) -> Rule:
    return "strongest call" if layer.kind == "calls" else "mean"


def _unmeasured(layer: Layer) -> np.ndarray:
    """Each sample's number of unmeasured values."""
    measured = layer.measured(pd.Series(1, layer.genes.unique()))
    return (len(layer.genes) * layer.assayed - measured).round().astype(int)
