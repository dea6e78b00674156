"""How a model's training samples were measured, which is how new samples are read."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphpath.data.cohort import Cohort, Layer
from graphpath.data.kinds import Kind, are_unlogged, are_whole, could_be, guess_kind, largest_value
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, examples

#: The layer of an estimator's columns that name none.
UNNAMED_LAYER = "omics"
Item = TypeVar("Item")


class LayerAssay(BaseModel):
    """``looked`` is the kind that the values alone suggest, where ``kind`` may be declared.

    For calls, ``altered`` is the number of samples in which each of the ``genes`` is altered, and
    ``in_quiet`` are those altered in any sample with fewer than ``quiet_below`` altered genes.
    ``largest`` and ``whole`` describe the values, and ``targets`` is the layer's.
    """

    kind: Kind
    looked: Kind
    genes: list[str]
    altered: list[int] = []
    quiet_below: float = 0
    in_quiet: list[str] = []
    largest: float = 0
    whole: bool = False
    targets: dict[str, Sequence[str]] = {}

    @classmethod
    def of(cls, layer: Layer) -> Self:
        assert layer.kind
        scaled = layer.on_model_scale()
        quiet_below, in_quiet = _quiet(scaled) if scaled.kind == "calls" else (0, [])
        return cls(
            kind=layer.kind,
            looked=guess_kind(layer.values, layer.assayed),
            genes=layer.genes.tolist(),
            altered=scaled.alterations().tolist() if scaled.kind == "calls" else [],
            quiet_below=quiet_below,
            in_quiet=in_quiet,
            largest=largest_value(layer.values),
            whole=are_whole(layer.values, layer.assayed),
            targets=dict(layer.targets),
        )

    def kind_of(self, layer: Layer) -> Kind:
        """The kind of new values: that of training, unless they speak against it."""
        kinds = {self.kind, self.looked}
        if layer.kind:  # by its file's format
            return self.kind if layer.kind in kinds else layer.kind
        if self.kind == "continuous" and are_unlogged(layer.values, layer.assayed, self.largest):
            return "intensities"
        seen = self.largest, self.whole and self.looked == "continuous"
        if any(could_be(kind, layer.values, layer.assayed, *seen) for kind in kinds):
            return self.kind
        return guess_kind(layer.values, layer.assayed)


def _quiet(calls: Layer) -> tuple[float, list[str]]:
    """The bar is the 5th centile of altered genes, or a third of the median if that is less."""
    altered = abs(calls.values) > 0
    counts = altered.sum(axis=1)
    low, middle = np.quantile(counts[calls.assayed], [0.05, 0.5]) if calls.assayed.any() else (0, 0)
    below = float(min(low, middle / 3))
    return below, calls.genes[altered[counts < below].sum(axis=0) > 0].tolist()


class Assay(BaseModel):
    """``covariates`` has each one's categories, or None for a number."""

    layers: dict[str, LayerAssay]
    covariates: dict[str, list[str] | None] = {}

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        return cls(
            layers={name: LayerAssay.of(layer) for name, layer in sorted(cohort.layers.items())},
            covariates={
                str(name): None
                if pd.api.types.is_numeric_dtype(values)
                else sorted(values.dropna().astype(str).unique())
                for name, values in cohort.covariates.items()
            },
        )

    def named(self, layers: Mapping[str, Item]) -> dict[str, Item]:
        """A lone layer takes the name of training's lone layer, if either of them has none."""
        if len(layers) == len(self.layers) == 1 and UNNAMED_LAYER in {*layers, *self.layers}:
            return dict(zip(self.layers, layers.values(), strict=True))
        return dict(layers)

    def typed(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """The covariates as numbers, or as the categories that training spelled."""
        typed = pd.DataFrame(index=covariates.index)
        for name, levels in self.covariates.items():
            if name not in covariates:
                raise InputError(f"The model needs the covariate {name!r}. Add that column.")
            given = covariates[name]
            if levels is None:
                values = pd.to_numeric(given, errors="coerce")
            else:
                spelled = {label_key(level): level for level in levels}
                spelled |= {level: level for level in levels}
                values = given.astype(str).map(lambda v, s=spelled: s.get(v, s.get(label_key(v))))
            if len(unseen := given[given.notna() & values.isna()]):
                known = "numbers" if levels is None else examples(levels, 10)
                raise InputError(
                    f"The covariate {name!r} has {examples(unseen.unique())}, and in training it "
                    f"had only {known}. Recode those values, or empty them."
                )
            typed[name] = values.where(given.notna()).to_numpy()
        return typed
