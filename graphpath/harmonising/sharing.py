"""The features that several cohorts all measure: layers, genes and grades of calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import DEEP_CALL, Layer
from graphpath.errors import InputError, examples

#: What calls can say: deep events and no shallow ones, that a gene is altered but not how much,
#: or both.
Grades = Literal["deep", "plain", "all"]
GRADES: dict[Grades, str] = {
    "deep": "only deep events (-2 and 2)",
    "plain": "only whether a gene is altered, and not how much or how often",
    "all": "every grade of call",
}
#: Fewer samples can lack a grade by chance.
_FEWEST_TELLING_SAMPLES = 10


def grades_of(layer: Layer) -> Grades:
    calls = sparse.csr_array(layer.values)
    sizes = np.abs(calls.data)
    sizes = sizes[sizes > 0]
    if np.count_nonzero((abs(calls) > 0).sum(axis=1)) < _FEWEST_TELLING_SAMPLES:
        return "all"
    return "deep" if sizes.min() >= DEEP_CALL else "plain" if (sizes == 1).all() else "all"


def with_grades(layer: Layer, grades: Grades) -> Layer:
    """The calls as an assay with those grades would have made them."""
    if grades == "all":
        return layer
    calls = sparse.csr_array(layer.values, copy=True)
    if grades == "deep":
        lost = (np.abs(calls.data) < DEEP_CALL) & (calls.data != 0)
        calls.data[lost] = 0
    else:
        lost = np.abs(calls.data) > 1
        calls.data[lost] = np.sign(calls.data[lost])
    calls.eliminate_zeros()
    return replace(layer, values=calls) if lost.any() else layer


def common_grades(name: str, grades: Sequence[Grades]) -> Grades:
    if {"deep", "plain"} <= set(grades):
        raise InputError(
            f"The layer {name!r} has only calls of -2 and 2 in one cohort, and only -1 and 1 in "
            "another. If those are deep events too, recode them as -2 and 2."
        )
    return next((each for each in grades if each != "all"), "all")


def shared_layers(cohorts: Mapping[str, Mapping[str, Layer]]) -> dict[str, list[Layer]]:
    """Each layer that all the named cohorts have, from each, with the same genes and grades.

    They are on the models' scale, since a library's size counts the genes that are left out.
    """
    shared = {}
    for name in next(iter(cohorts.values())):
        if not all(name in layers for layers in cohorts.values()):
            continue
        layers = [each[name].on_model_scale() for each in cohorts.values()]
        if len({layer.kind for layer in layers}) > 1:
            kinds = ", ".join(f"{each[name].kind} in {where}" for where, each in cohorts.items())
            raise InputError(
                f"The layer {name!r} holds different things: {kinds}. Supply values of one kind, "
                f"or say what they are with the setting kind.{name}=KIND."
            )
        if layers[0].kind == "calls":
            grades = common_grades(name, [grades_of(layer) for layer in layers])
            layers = [with_grades(layer, grades) for layer in layers]
        if len(genes := _shared_genes(layers)):
            shared[name] = [layer.with_genes(genes) for layer in layers]
    if not shared:
        listed = "; ".join(f"{where} has {examples(each)}" for where, each in cohorts.items())
        raise InputError(
            f"The cohorts share no gene in any layer ({listed}). Name their layers and genes alike."
        )
    return shared


def tell_shared(
    cohorts: Mapping[str, Mapping[str, Layer]],
    shared: Mapping[str, Sequence[Layer]],
    tell: Callable[..., None],
) -> dict[str, str]:
    """Say, and return by layer, what `shared_layers` kept."""
    accounts = {}
    for name in dict.fromkeys(name for layers in cohorts.values() for name in layers):
        having = {where: layers[name] for where, layers in cohorts.items() if name in layers}
        sizes = ", ".join(f"{len(layer.genes):,} in {where}" for where, layer in having.items())
        if name in shared:
            kept = shared[name][0]
            text = f"{name}: using the {len(kept.genes):,} genes that the cohorts share ({sizes})."
            if kept.kind == "calls":
                grades = [grades_of(layer.on_model_scale()) for layer in having.values()]
                if len(set(grades)) > 1:
                    text += f" Calls were harmonised to {GRADES[common_grades(name, grades)]}."
        else:
            text = f"{name}: left out, since the cohorts share none of its genes ({sizes})."
        tell(text, warning=name not in shared)
        accounts[name] = text
    return accounts


def _shared_genes(layers: Sequence[Layer]) -> pd.Index:
    genes = reduce(lambda a, b: a.union(b, sort=False), (layer.genes for layer in layers))
    for layer in layers:
        if not layer.lists_exome:
            gaps = layer.gaps()[layer.assayed].sum(axis=0)
            genes = genes[genes.isin(layer.genes[gaps < layer.assayed.sum()])]
    return genes
