"""Bringing new samples to the scale of a model's training samples, without their labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphpath.data import Assay, Cohort, Layer, LayerAssay, burden
from graphpath.errors import InputError, suggestion
from graphpath.harmonising.covariates import Span, spans_of, within_spans
from graphpath.harmonising.doubts import Change, Doubt
from graphpath.harmonising.platforms import FEWEST_IN_REFERENCE
from graphpath.harmonising.scale import Scale, not_of_the_reference
from graphpath.harmonising.sharing import GRADES, Grades, common_grades, grades_of, with_grades

Tell = Callable[..., None]

_BURDEN_FOLD = 3


class Harmonised(NamedTuple):
    """The layers and covariates that a model knows, as it knows them, and what that took."""

    cohort: Cohort
    changes: dict[str, Change]
    doubts: list[Doubt]


class Profile(BaseModel):
    """What a saved model remembers of its training samples' values: summaries, never a sample's.

    For each layer of calls, ``burden`` has the 5th, 50th and 95th centile of altered genes, and
    ``deep`` the share of alterations that are deep. ``spans`` are the numeric covariates'.
    """

    assay: Assay
    scales: dict[str, Scale]
    burden: dict[str, tuple[float, float, float]]
    grades: dict[str, Grades] = {}
    deep: dict[str, float] = {}
    spans: dict[str, Span] = {}

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        layers = dict(sorted(cohort.on_model_scale().layers.items()))
        calls = {name: each for name, each in layers.items() if each.kind == "calls"}
        return cls(
            assay=Assay.of(cohort),
            scales={name: Scale.of(each) for name, each in layers.items() if name not in calls},
            burden={
                name: tuple(np.nanquantile(burden(each)[:, :2].sum(axis=1), [0.05, 0.5, 0.95]))
                for name, each in calls.items()
                if each.assayed.any()
            },
            grades={name: grades_of(each) for name, each in calls.items()},
            deep={name: _deep_share(each) for name, each in calls.items()},
            spans=spans_of(cohort.covariates),
        )

    def reported_share(self, name: str, layer: Layer) -> float:
        """The share of training's alterations in a layer that the new assay would report."""
        is_deep_only = name in self.deep and grades_of(layer.on_model_scale()) == "deep"
        return self.deep[name] if is_deep_only else 1


def _deep_share(layer: Layer) -> float:
    return with_grades(layer, "deep").alterations().sum() / max(layer.alterations().sum(), 1)


def harmonise(
    cohort: Cohort,
    profile: Profile,
    references: Mapping[str, Layer],
    tell: Tell,
    min_agreement: float | None = None,
) -> Harmonised:
    """``references`` has, for a layer, other samples from the platform of the new ones."""
    layers = {name: each for name, each in cohort.layers.items() if name in profile.assay.layers}
    for name in references.keys() - layers.keys():
        raise InputError(
            f"There is a reference for {name!r}, and no such layer. {suggestion(name, layers)}"
        )
    covariates, doubts = within_spans(profile.assay.typed(cohort.covariates), profile.spans)
    changes = {}
    for name, layer in layers.items():
        if reference := references.get(name):
            layer, reference = _of_one_kind(name, layer, reference), reference.on_model_scale()
        _require_kind(name, layer, profile)
        scaled = layer.on_model_scale()
        if name in profile.scales:
            scale = profile.scales[name]
            changed, change, found = scale.harmonise(name, scaled, reference, min_agreement)
        else:
            changed, change = _regraded(name, scaled, profile, tell)
            found = _of_burden(name, changed, profile, tell)
            if reference:
                tell(f"{name}: calls are never re-centred, so the reference is not used.")
        # A model that reads a layer's values as they come gets them in the kind that it knows.
        is_as_trained = not change and layer.kind == profile.assay.layers[name].kind
        layers[name] = layer if is_as_trained else changed
        doubts += [doubt for doubt in found if len(doubt.rows)]
        if change:
            changes[name] = change
            tell(change.detail, warning=change.action == "mapped")
    return Harmonised(Cohort(layers, covariates), changes, doubts)


def _of_one_kind(name: str, layer: Layer, reference: Layer) -> Layer:
    """Many samples show their kind better than one does."""
    unsettled = replace(layer, kind=None)
    if layer.kind != reference.kind != LayerAssay.of(reference).kind_of(unsettled):
        raise not_of_the_reference(name)
    if not layer.genes.isin(reference.genes).mean() >= 0.5:
        raise InputError(
            f"The reference for {name!r} lacks most of its genes. Give the whole file."
        )
    return replace(layer, kind=reference.kind)


def _require_kind(name: str, layer: Layer, profile: Profile) -> None:
    trained, empty = profile.assay.layers[name].kind, layer.take(np.arange(0))
    if empty.on_model_scale().kind != replace(empty, kind=trained).on_model_scale().kind:
        raise InputError(
            f"The layer {name!r} held {trained} values in training, and "
            f"here they look like {layer.kind} values. Supply them on the scale used in training, "
            f"or say what they are with the setting kind.{name}=KIND."
        )


def _regraded(name: str, layer: Layer, profile: Profile, tell: Tell) -> tuple[Layer, Change | None]:
    """Grades that training never had are removed, from each sample by itself."""
    trained, here = profile.grades.get(name), grades_of(layer)
    if trained is None:
        return layer, None
    common_grades(name, [trained, here])
    if here == "deep" != trained:
        tell(
            f"{name}: these calls have {GRADES[here]}, and training had shallow ones too, so the "
            "samples look less altered than they are. Those count as unmeasured.",
            warning=True,
        )
    if (regraded := with_grades(layer, trained)) is layer:
        return layer, None
    changed = np.asarray((abs(regraded.values - layer.values) > 0).sum(axis=1)) > 0
    detail = f"{name}: training had {GRADES[trained]}, so these calls were harmonised to that."
    return regraded, Change("regraded", changed, detail)


def _of_burden(name: str, layer: Layer, profile: Profile, tell: Tell) -> list[Doubt]:
    trained = profile.assay.layers[name]
    counts = burden(layer, pd.Series(trained.altered, trained.genes))[:, :2].sum(axis=1)
    if name not in profile.burden or np.isnan(counts).all():
        return []
    (low, middle, high), here = profile.burden[name], np.nanmedian(counts)
    if not low <= here <= high and (max(here, middle) + 1) / (min(here, middle) + 1) > _BURDEN_FOLD:
        tell(
            f"The {name} burden is far from training: a median of {here:.0f} altered genes, "
            f"against {middle:.0f} (5th to 95th centile: {low:.0f} to {high:.0f}). The assay "
            "or the filtering of calls probably differs, and the scores will reflect that.",
            warning=True,
        )
        # One patient can be hypermutated. A whole batch seldom is.
        if layer.assayed.sum() >= FEWEST_IN_REFERENCE:
            return [Doubt("unusual burden", name, np.flatnonzero(layer.assayed))]
    return []
