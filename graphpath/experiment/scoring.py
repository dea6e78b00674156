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
class Scored:
    """``cohort`` is what the model saw, and ``measured`` the share of what it relies on.

    ``changes`` says what was done to each layer that had to be harmonised.
    """

    cohort: Cohort
    scores: np.ndarray
    measured: np.ndarray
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
    measured = _require_measured(model, cohort, context)
    scores = np.asarray(model.predict(cohort), dtype=float)
    if not np.isfinite(scores).all():
        raise InputError(f"The model {model.name} gave scores that are not finite. Check the data.")
    return Scored(cohort, scores, measured, changes)


def _require_measured(model: SavedModel, cohort: Cohort, context: Context) -> np.ndarray:
    """Each sample's measured share of what the model relies on."""
    bar = context.options("predict", PredictOptions).min_measured
    reliance, profile = model.reliance(), model.provenance.profile
    shares = pd.DataFrame(0.0, range(len(cohort)), reliance["layer"].unique())
    for name, weights in reliance.set_index("gene").groupby("layer")["weight"]:
        if layer := cohort.layers.get(str(name)):
            shares[name] = layer.measured(weights) * profile.reported_share(str(name), layer)
    needed = reliance.groupby("layer")["weight"].sum()
    # Counted from what is missing, since a model that found no signal relies on nothing.
    measured = (1 - (needed.sum() - shares.sum(axis=1))).clip(0, 1).to_numpy(float)
    by_layer = "; ".join(
        f"{name}: {shares[name].mean():.0%} of {needed[name]:.0%}" for name in shares
    )
    account = f"The cohort measures {measured.mean():.0%} of what the model relies on ({by_layer})."
    if measured.mean().round(4) < bar:
        raise InputError(
            f"{account} That is below {bar:.0%}. Supply the missing layers or genes, train on "
            "what both cohorts measure ('graphpath validate' does, and saves that model), or lower "
            "the bar with --set predict.min_measured=SHARE."
        )
    context.tell(account)
    if len(poor := cohort.samples[measured.round(4) < bar]):
        context.tell(
            f"{len(poor)} samples ({examples(poor)}) have under {bar:.0%} of it measured, so their "
            "scores say little. See the column 'measured'.",
            warning=True,
        )
    return measured
