"""The one way to score a cohort, which ``predict``, ``validate`` and the estimators all take."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Layer
from graphpath.errors import InputError, examples
from graphpath.harmonising.profile import Change, harmonise
from graphpath.plugin import Context
from graphpath.plugin.settings import PredictOptions
from graphpath.store.models import SavedModel


@dataclass(frozen=True, eq=False)
class Coverage:
    """Of all that a model relies on: the share ``needed`` from each layer, and each sample's."""

    needed: pd.Series
    offered: pd.DataFrame

    @property
    def measured(self) -> np.ndarray:
        # Counted from what is missing, since a model that found no signal relies on nothing.
        return (1 - (self.needed.sum() - self.offered.sum(axis=1))).clip(0, 1).to_numpy(float)

    @property
    def share(self) -> float:
        return round(float(self.measured.mean()), 4)

    def account(self) -> str:
        means = self.offered.mean()
        parts = "; ".join(f"{n}: {means[n]:.0%} of {each:.0%}" for n, each in self.needed.items())
        return f"The cohort measures {self.share:.0%} of what the model relies on ({parts})."


@dataclass(frozen=True, eq=False)
class Scored:
    """``cohort`` is what the model saw, and ``changes`` what was done to each layer for that."""

    cohort: Cohort
    scores: np.ndarray
    coverage: Coverage
    changes: Mapping[str, Change]


def score(
    model: SavedModel,
    cohort: Cohort,
    context: Context,
    references: Mapping[str, Layer] | None = None,
) -> Scored:
    """Check that the model suits the cohort, bring the cohort to its scale, and score it."""
    profile = model.provenance.profile
    layers = profile.assay.layers
    if unused := [name for name in cohort.layers if name not in layers]:
        text = f"The model has no layer {examples(unused)}, only {examples(layers, len(layers))}."
        context.tell(text, warning=True)
    cohort, changes = harmonise(cohort, profile, references or {}, context.tell)
    coverage = _require_measured(model, cohort, context)
    scores = np.asarray(model.predict(cohort), dtype=float)
    if not np.isfinite(scores).all():
        raise InputError(f"The model {model.name} gave scores that are not finite. Check the data.")
    return Scored(cohort, scores, coverage, changes)


def _require_measured(model: SavedModel, cohort: Cohort, context: Context) -> Coverage:
    bar = context.options("predict", PredictOptions).min_measured
    reliance, profile = model.reliance(), model.provenance.profile
    shares = pd.DataFrame(0.0, range(len(cohort)), reliance["layer"].unique())
    for name, weights in reliance.set_index("gene").groupby("layer")["weight"]:
        if layer := cohort.layers.get(str(name)):
            shares[name] = layer.measured(weights) * profile.reported_share(str(name), layer)
    coverage = Coverage(reliance.groupby("layer")["weight"].sum(), shares)
    if coverage.share < bar:
        raise InputError(
            f"{coverage.account()} That is below {bar:.0%}. Supply the missing layers or genes, "
            "train on what both cohorts measure ('graphpath validate' does, and saves that model), "
            "or lower the bar with --set predict.min_measured=SHARE."
        )
    if len(poor := cohort.samples[coverage.measured.round(4) < bar]):
        context.tell(
            f"{len(poor)} samples ({examples(poor)}) have under {bar:.0%} of it measured, so their "
            "scores say little. See the column 'measured'.",
            warning=True,
        )
    return coverage
