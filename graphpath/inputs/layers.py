"""Putting one layer's rows in a cohort's order and its genes under a network's names."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.data.kinds import KINDS
from graphpath.errors import InputError, counted
from graphpath.files import MutationLayer
from graphpath.files.gene_names import GeneNames, id_kind
from graphpath.inputs.merging import Rule, gather
from graphpath.inputs.unlisted import completed
from graphpath.plugin import Context


def without_repeats(layer: Layer, source: str) -> Layer:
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
    kept = ~twice & layer.assayed
    if not isinstance(layer, MutationLayer):  # a list may have no alteration at all
        kept &= _unmeasured(layer) < len(layer.genes)
    if not kept.any():
        raise InputError(f"{source} has no measured value. Check that the file is complete.")
    return layer if kept.all() else layer.take(np.flatnonzero(kept))


def with_samples(
    name: str, layer: Layer, samples: pd.Index, pairs: np.ndarray, context: Context
) -> Layer:
    """A row for each of ``samples``; ``pairs`` matches them to the layer's own rows."""
    sources = np.bincount(pairs[0], minlength=len(samples))
    rule = _rule(layer)
    if (sources > 1).any():
        context.tell(
            f"{name}: samples with several aliquots, merged by the {rule}: "
            f"{counted(samples[sources > 1])}."
        )
    values = gather(layer.values, pairs, len(samples), rule, axis=0)
    return replace(layer, values=values, samples=samples, assayed=sources > 0)


def with_gene_names(
    name: str,
    layer: Layer,
    spelled: dict[str, list[str]],
    vocabularies: list[set[str]],
    gene_names: GeneNames,
    context: Context,
) -> Layer:
    """Unique genes, each named as in the first of the ``vocabularies`` that has it."""
    if junk := [gene for gene, parts in spelled.items() if not parts]:
        context.tell(
            f"{name}: left out names that are not genes (missing values or spreadsheet dates): "
            f"{counted(junk)}."
        )
    is_list = isinstance(layer, MutationLayer) and layer.are_counts
    names = _new_names(spelled, vocabularies, gene_names, merge_aliases=is_list)
    others = {old: new for old, new in names.items() if new not in (old, "|".join(spelled[old]))}
    if renamed := [f"{old} as {new}" for old, new in others.items() if new not in spelled[old]]:
        context.tell(f"{name}: genes matched through another of their names: {counted(renamed)}.")
    codes, genes = pd.factorize(np.array([names.get(g) for g in layer.genes.tolist()], object))
    pairs = np.array([codes[codes >= 0], np.flatnonzero(codes >= 0)])
    rule: Rule = "sum" if is_list else _rule(layer)
    if len(twice := genes[np.bincount(pairs[0], minlength=len(genes)) > 1]):
        context.tell(f"{name}: genes given twice or more, merged by the {rule}: {counted(twice)}.")
    values = gather(layer.values, pairs, len(genes), rule, axis=1)
    symbols = {
        new: spelled[old][0]
        for old, new in others.items()
        if id_kind(spelled[old][0]) == "symbols" != id_kind(new)
    }
    layer = replace(layer, values=values, genes=pd.Index(genes, dtype=str), symbols=symbols)
    return completed(name, layer, names, context)


def describe(name: str, layer: Layer, in_pathways: int, context: Context) -> None:
    assert layer.kind
    context.tell(
        f"{name}: {layer.assayed.sum():,} samples; {in_pathways:,} of {len(layer.genes):,} genes "
        f"matched to a pathway; {KINDS[layer.kind]} (kind.{name}={layer.kind})."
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


def _new_names(
    spelled: dict[str, list[str]],
    vocabularies: list[set[str]],
    gene_names: GeneNames,
    merge_aliases: bool,
) -> dict[str, str]:
    names: dict[str, str] = {}
    left = {gene: parts for gene, parts in spelled.items() if parts}
    for targets in vocabularies:
        found = gene_names.match(left, targets)
        # A column under an alias gives way to one under the gene's own name.
        taken = {*names.values(), *(new for old, new in found.items() if new in left[old])}
        for old, new in found.items():
            if merge_aliases or new in left[old] or new not in taken:
                names[old] = new
                del left[old]
    # Distinct loci may share a symbol, as the many U6|ENSG... do; those keep their id.
    loci = Counter(parts[0] for parts in {tuple(parts) for parts in left.values()})
    return names | {old: p[0] if loci[p[0]] == 1 else "|".join(p) for old, p in left.items()}


def _rule(layer: Layer) -> Rule:
    return "strongest call" if layer.kind == "calls" else "mean"


def _unmeasured(layer: Layer) -> np.ndarray:
    """Each sample's number of unmeasured values."""
    return layer.gaps().sum(axis=1)
