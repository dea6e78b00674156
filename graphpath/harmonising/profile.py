"""Bringing new samples to the scale of a model's training samples, without their labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphpath.data import Assay, Cohort, Kind, Layer, LayerAssay, burden
from graphpath.errors import InputError, counted, suggestion
from graphpath.features.encoding import LayerEncoding
from graphpath.harmonising.platforms import (
    FEWEST_IN_REFERENCE,
    Platform,
    Variation,
    Verdict,
    watched_genes,
)
from graphpath.harmonising.sharing import GRADES, Grades, common_grades, grades_of, with_grades

Tell = Callable[..., None]

_BURDEN_FOLD = 3
_AMPLE_REFERENCE = 30
#: In training deviations. A sample that is still this far once mapped was on a third scale.
_FAR_ONCE_MAPPED = 2.5


class Change(NamedTuple):
    """What was done to a layer: ``mapped`` or ``regraded``, to which samples, and in words."""

    action: str
    samples: np.ndarray
    detail: str


class Scale(BaseModel):
    """A continuous layer in training: each gene's mean and deviation, and how samples vary.

    ``origin`` is the kind that the values were before any logarithm.
    """

    encoding: LayerEncoding
    variation: Variation = Variation()
    origin: Kind

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """``layer`` is on the models' scale."""
        assert layer.kind
        scale = cls(encoding=LayerEncoding.fit(layer), origin=layer.origin or layer.kind)
        if genes := scale.encoding.genes:
            watched = watched_genes(pd.Series(scale.encoding.scale, genes))
            scale.variation = Variation.of(scale._deviations(layer.with_genes(watched))[watched])
        return scale

    def harmonise(
        self, name: str, layer: Layer, reference: Layer | None, tell: Tell
    ) -> tuple[Layer, Change | None]:
        """Whether and how to map is decided by the ``reference``, or else by the layer itself."""
        if not (layer.assayed.any() and layer.genes.isin(self.encoding.genes).any()):
            return layer, None
        verdict = self._judge(layer)
        basis, judged = self._basis(reference or layer, None if reference else verdict)
        samples = layer.samples[layer.assayed]
        if not judged.differs:
            if reference and verdict.unlike.mean() > 0.5:
                raise _not_of_the_reference(name)
            _warn_of_doubts(name, samples, verdict, bool(reference), tell)
            return layer, None
        if (count := len(basis.samples)) < FEWEST_IN_REFERENCE:
            raise _needs_reference(name, layer, self, judged, count)
        mapped = self._mapped(layer, basis)
        distance = self._judge(mapped).distance
        is_far, is_mixed = distance > _FAR_ONCE_MAPPED, count < (reference or layer).assayed.sum()
        # Such a sample is from the training platform, though the others are not.
        stays = ~verdict.unlike & (verdict.distance < distance) & (is_far | is_mixed)
        if reference and (is_far & ~stays).mean() > 0.5:
            raise _not_of_the_reference(name)
        if stays.all():
            return layer, None
        moved = layer.assayed.copy()
        moved[moved] = ~stays
        mapped = replace(mapped, values=np.where(moved[:, None], mapped.dense(), layer.dense()))
        source = "of the reference" if reference else "of this cohort"
        return mapped, Change("mapped", moved, _account(name, moved.sum(), count, source, judged))

    def _basis(self, layer: Layer, verdict: Verdict | None) -> tuple[Layer, Verdict]:
        """The samples that stand for the new platform, and whether it is new."""
        layer = layer.take(np.flatnonzero(layer.assayed))
        verdict = verdict or self._judge(layer)
        if FEWEST_IN_REFERENCE <= verdict.unlike.sum() < len(layer.samples):
            strangers = layer.take(np.flatnonzero(verdict.unlike))
            theirs = self._judge(strangers)
            others = self._judge(layer.take(np.flatnonzero(~verdict.unlike)))
            if theirs.shares_a_shift and not others.differs:
                return strangers, theirs
        is_few = len(layer.samples) < FEWEST_IN_REFERENCE
        if is_few and (layer.origin == "counts") != (self.origin == "counts"):
            return layer, verdict._replace(differs=True)
        return layer, verdict

    def _judge(self, layer: Layer) -> Verdict:
        return self.variation.judge(self._deviations(layer))

    def _deviations(self, layer: Layer) -> pd.DataFrame:
        """The assayed samples' values of the training genes, standardised as in training."""
        known, values = self._known(layer)
        deviations = values[layer.assayed] - np.array(self.encoding.centre, np.float32)[known]
        deviations /= np.array(self.encoding.scale, np.float32)[known]
        return pd.DataFrame(deviations, columns=pd.Index(self.encoding.genes)[known], copy=False)

    def _known(self, layer: Layer) -> tuple[np.ndarray, np.ndarray]:
        columns = layer.genes.get_indexer(self.encoding.genes)
        return columns >= 0, layer.dense().take(columns[columns >= 0], axis=1)

    def _mapped(self, layer: Layer, reference: Layer) -> Layer:
        known, values = self._known(layer)
        genes = pd.Index(self.encoding.genes)[known]
        centre, scale = np.array([self.encoding.centre, self.encoding.scale], np.float32)[:, known]
        others = reference.with_genes(genes).dense()
        others = np.where(genes.isin(reference.genes), others, np.float32("nan"))
        platform = Platform.of(others, scale, levels=layer.kind != "beta")
        values = centre + scale * platform.deviations(values)
        whole = layer.dense().copy()
        whole[:, layer.genes.get_indexer(genes)] = (
            values.clip(0, 1) if layer.kind == "beta" else values
        )
        return replace(layer, values=whole)


class Profile(BaseModel):
    """What a saved model remembers of its training samples' values: summaries, never a sample's.

    For each layer of calls, ``burden`` has the 5th, 50th and 95th centile of altered genes, and
    ``deep`` the share of alterations that are deep.
    """

    assay: Assay
    scales: dict[str, Scale]
    burden: dict[str, tuple[float, float, float]]
    grades: dict[str, Grades] = {}
    deep: dict[str, float] = {}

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
        )

    def reported_share(self, name: str, layer: Layer) -> float:
        """The share of training's alterations in a layer that the new assay would report."""
        is_deep_only = name in self.deep and grades_of(layer.on_model_scale()) == "deep"
        return self.deep[name] if is_deep_only else 1


def _deep_share(layer: Layer) -> float:
    return with_grades(layer, "deep").alterations().sum() / max(layer.alterations().sum(), 1)


def harmonise(
    cohort: Cohort, profile: Profile, references: Mapping[str, Layer], tell: Tell
) -> tuple[Cohort, dict[str, Change]]:
    """The layers and covariates that the model knows, as it knows them, and what that took.

    ``references`` has, for a layer, other samples from the platform of the new ones.
    """
    layers = {name: each for name, each in cohort.layers.items() if name in profile.assay.layers}
    for name in references.keys() - layers.keys():
        raise InputError(f"--reference: no layer {name!r} is scored. {suggestion(name, layers)}")
    changes = {}
    for name, layer in layers.items():
        if reference := references.get(name):
            layer, reference = _of_one_kind(name, layer, reference), reference.on_model_scale()
        _require_kind(name, layer, profile)
        scaled = layer.on_model_scale()
        if name in profile.scales:
            changed, change = profile.scales[name].harmonise(name, scaled, reference, tell)
        else:
            changed, change = _regraded(name, scaled, profile, tell)
            _check_burden(name, changed, profile, tell)
            if reference:
                tell(f"{name}: calls are never re-centred, so the reference is not used.")
        # A model that reads a layer's values as they come gets them in the kind that it knows.
        is_as_trained = not change and layer.kind == profile.assay.layers[name].kind
        layers[name] = layer if is_as_trained else changed
        if change:
            changes[name] = change
            tell(change.detail, warning=change.action == "mapped")
    return Cohort(layers, profile.assay.typed(cohort.covariates)), changes


def _of_one_kind(name: str, layer: Layer, reference: Layer) -> Layer:
    """Many samples show their kind better than one does."""
    unsettled = replace(layer, kind=None)
    if layer.kind != reference.kind != LayerAssay.of(reference).kind_of(unsettled):
        raise _not_of_the_reference(name)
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
            f"or say what they are with --set kind.{name}=KIND."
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


def _check_burden(name: str, layer: Layer, profile: Profile, tell: Tell) -> None:
    trained = profile.assay.layers[name]
    counts = burden(layer, pd.Series(trained.altered, trained.genes))[:, :2].sum(axis=1)
    if name not in profile.burden or np.isnan(counts).all():
        return
    (low, middle, high), here = profile.burden[name], np.nanmedian(counts)
    if not low <= here <= high and (max(here, middle) + 1) / (min(here, middle) + 1) > _BURDEN_FOLD:
        tell(
            f"The {name} burden is far from training: a median of {here:.0f} altered genes, "
            f"against {middle:.0f} (5th to 95th centile: {low:.0f} to {high:.0f}). The assay "
            "or the filtering of calls probably differs, and the scores will reflect that.",
            warning=True,
        )


def _warn_of_doubts(
    name: str, samples: pd.Index, verdict: Verdict, has_reference: bool, tell: Tell
) -> None:
    if verdict.unlike.any():
        tell(
            f"{name}: samples that are unlike any in training, and were scored as they are: "
            f"{counted(samples[verdict.unlike])}. Check their quality; if they are from another "
            f"platform, score them apart with --reference {name}=FILE.",
            warning=True,
        )
    elif not has_reference and (verdict.doubtful or not verdict.like.any()):
        tell(
            f"{name}: these samples may be from another platform, but are too few to tell, and "
            f"were scored as they are. If they are, add --reference {name}=FILE.",
            warning=True,
        )


def _account(name: str, moved: int, count: int, source: str, verdict: Verdict) -> str:
    text = (
        f"{name}: harmonised {moved:,} samples from another platform or scale (typically "
        f"{np.median(verdict.distance):.1f} deviations from the training mean). Each gene was "
        f"mapped onto the training scale from the {count:,} samples {source}, without labels, "
        "which takes them to be a mix of patients like training's."
    )
    return text + (" So few make a noisy reference." if count < _AMPLE_REFERENCE else "")


def _needs_reference(
    name: str, layer: Layer, scale: Scale, verdict: Verdict, count: int
) -> InputError:
    origin = layer.origin or layer.kind
    evidence = (
        f"typically {np.median(verdict.distance):.1f} deviations from the training mean"
        if origin == scale.origin
        else f"they look like {origin} values, and training held {scale.origin} values"
    )
    return InputError(
        f"The {name} values are from another platform or scale than training's ({evidence}), and "
        f"{count} samples are too few to harmonise them. Add --reference {name}=FILE, with at "
        f"least {FEWEST_IN_REFERENCE} samples that were measured and normalised as these were."
    )


def _not_of_the_reference(name: str) -> InputError:
    return InputError(
        f"The {name} values are not on the scale of their reference. Give --reference {name}=FILE "
        "samples that were measured and normalised as these were."
    )
