"""Whether new samples are on the scale of a model's training samples."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphpath.data import Assay, Cohort, Layer, burden
from graphpath.errors import InputError
from graphpath.features.encoding import LayerEncoding

_BURDEN_FOLD = 3
_FAR_IN_DEVIATIONS = 3


class Profile(BaseModel):
    """What a saved model remembers of its training samples' values: summaries, never a sample's.

    ``burden`` has the 5th, 50th and 95th centile of altered genes in each layer of calls.
    """

    assay: Assay
    scales: dict[str, LayerEncoding]
    burden: dict[str, tuple[float, float, float]]

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        layers = sorted(cohort.on_model_scale().layers.items())
        return cls(
            assay=Assay.of(cohort),
            scales={name: LayerEncoding.fit(each) for name, each in layers if each.kind != "calls"},
            burden={
                name: tuple(np.nanquantile(burden(each)[:, :2].sum(axis=1), [0.05, 0.5, 0.95]))
                for name, each in layers
                if each.kind == "calls" and each.assayed.any()
            },
        )


def harmonise(
    cohort: Cohort, profile: Profile, references: Mapping[str, Layer], tell: Callable[..., None]
) -> Cohort:
    """The layers and covariates that the model knows, as it knows them."""
    layers = {name: each for name, each in cohort.layers.items() if name in profile.assay.layers}
    for name, layer in layers.items():
        trained = profile.assay.layers[name].kind
        if layer.kind != trained and {layer.kind, trained} != {"calls", "copies"}:
            raise InputError(
                f"The layer {name!r} held {trained} values in training, and here they look like "
                f"{layer.kind} values. Supply them on the scale used in training, or say what "
                f"they are with --set kind.{name}=KIND."
            )
        check = _check_scale if name in profile.scales else _check_burden
        if text := check(name, layer.on_model_scale(), profile):
            tell(text, warning=True)
    return replace(cohort, layers=layers, covariates=profile.assay.typed(cohort.covariates))


def _check_burden(name: str, layer: Layer, profile: Profile) -> str | None:
    trained = profile.assay.layers[name]
    counts = burden(layer, pd.Series(trained.altered, trained.genes))[:, :2].sum(axis=1)
    if name not in profile.burden or np.isnan(counts).all():
        return None
    (low, middle, high), here = profile.burden[name], np.nanmedian(counts)
    if low <= here <= high or (max(here, middle) + 1) / (min(here, middle) + 1) <= _BURDEN_FOLD:
        return None
    return (
        f"The {name} burden is far from training: a median of {here:.0f} altered genes, "
        f"against {middle:.0f} (5th to 95th centile: {low:.0f} to {high:.0f}). The assay "
        "or the filtering of calls probably differs, and the scores will reflect that."
    )


def _check_scale(name: str, layer: Layer, profile: Profile) -> str | None:
    deviations = np.abs(profile.scales[name].transform(layer, len(layer.samples)))
    typical = np.median(deviations[deviations > 0]) if deviations.any() else 0
    if typical <= _FAR_IN_DEVIATIONS:
        return None
    return (
        f"The {name} values are far from training: typically {typical:.1f} standard "
        "deviations from its mean. Normalise them as the training data were."
    )
