"""The one way to score a cohort, which ``predict``, ``validate`` and the estimators all take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Layer
from graphpath.data.narrowing import narrowed, narrowed_layers
from graphpath.errors import InputError, examples
from graphpath.experiment.withholding import affected, at_prevalence
from graphpath.features.plausibility import without_impossible_values
from graphpath.harmonising.doubts import Change, Doubt, UnsuitableReference
from graphpath.harmonising.platforms import FEWEST_IN_REFERENCE
from graphpath.harmonising.profile import harmonise
from graphpath.plugin import Context
from graphpath.plugin.settings import PredictOptions
from graphpath.store.models import SavedModel
from graphpath.subtyping.centroids import Centroids

UNKNOWN_MIX, _UNMEASURED, _FITS_NONE = "unknown mix", "too little measured", "fits none"
#: For each reason to withhold a call, what is wrong with the samples and how to mend it.
#: Of several reasons, a sample is given the first.
_ADVICE = {
    UNKNOWN_MIX: (
        "are from another platform, which cannot be told apart from an unusual mix of patients, so "
        "only their ranks can be trusted. Add --reference {0}=FILE with a usual mix of patients "
        "from that platform (their own file, if they are one), or, for classes, --prevalence with "
        "the share that you expect"
    ),
    "implausible covariate": (
        "have a value of {0!r} far outside training's, which was taken as missing. Correct it"
    ),
    _UNMEASURED: "have too little of what the model relies on. See the column 'measured'",
    "unusual burden": (
        "are far from training in {0} burden. Filter the calls as training's were, or, for "
        "classes, add --prevalence with the share that you expect"
    ),
    "unlike training": (
        "are unlike any in training in {0}. Check their quality; if they are from another "
        "platform, score them apart with --reference {0}=FILE"
    ),
    "uncertain origin": (
        "may be from another laboratory or batch, and that could change their calls. Add "
        "--reference {0}=FILE with a usual mix of patients who were measured as they were"
    ),
    _FITS_NONE: "resemble no subtype as closely as nearly all of its own patients do",
}
#: These move a whole batch's scores, which a known prevalence puts right.
_OF_THE_BATCH = (UNKNOWN_MIX, "unusual burden")


@dataclass(frozen=True, eq=False)
class Coverage:
    """Of all that a model relies on: the share ``needed`` from each input, and each sample's."""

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
    """``cohort`` is what the model saw, and ``changes`` what was done to each layer for that.

    Every sample has a score and a call, but they may mislead where there is a doubt. ``doubts`` has
    the samples of each, by its reason and the layer or covariate. The scores of the samples in
    ``at_prevalence`` follow a given prevalence.
    """

    cohort: Cohort
    scores: np.ndarray
    calls: np.ndarray
    coverage: Coverage
    changes: Mapping[str, Change]
    doubts: Mapping[tuple[str, str], np.ndarray]
    at_prevalence: np.ndarray | None = None

    @property
    def withheld(self) -> np.ndarray:
        """Why each sample should get no call, or else an empty string."""
        reasons, order = np.full(len(self.cohort), "", object), [*_ADVICE]
        for reason, source in sorted(self.doubts, key=lambda key: -order.index(key[0])):
            reasons[self.doubts[reason, source]] = reason
        return reasons

    def warnings(self, consequence: str) -> list[str]:
        return [
            f"{among.sum():,} samples ({examples(self.cohort.samples[among])}) "
            f"{_ADVICE[reason].format(source)}. {consequence}"
            for (reason, source), among in self.doubts.items()
        ]

    def vouched(self, context: Context) -> np.ndarray:
        """The scores, for a caller that has no way to withhold one."""
        if UNKNOWN_MIX in self.withheld:
            raise InputError(
                "These samples are from another platform, which cannot be told apart from an "
                "unusual mix of patients. If they are a mix like training's, say so with "
                "settings={'predict.usual_mix': True}. Otherwise save the estimator, and use "
                "graphpath.predict, which takes a reference or a prevalence."
            )
        for text in self.warnings("Their predictions are uncertain."):
            context.tell(text, warning=True)
        return self.scores


def score(
    model: SavedModel,
    cohort: Cohort,
    context: Context,
    references: Mapping[str, Layer] | None = None,
    shares: np.ndarray | None = None,
    rows: np.ndarray | None = None,
) -> Scored:
    """Check that the model suits the cohort, bring the cohort to its scale, and score it.

    Parameters
    ----------
    references
        For a layer, other samples from the cohort's platform.
    shares
        Each class's prevalence, for samples whose mix cannot be told from their values.
    rows
        The samples to score. The others only help to harmonise them.
    """
    profile, options = model.profile, context.options("predict", PredictOptions)
    layers = model.provenance.profile.assay.layers
    if unused := [name for name in cohort.layers if name not in layers]:
        text = f"The model has no layer {examples(unused)}, only {examples(layers, len(layers))}."
        context.tell(text, warning=True)
    references = references or {}
    if profile is not model.provenance.profile:  # no other gene may have a say, even in harmonising
        genes = {name: each.genes for name, each in profile.assay.layers.items()}
        cohort, references = narrowed(cohort, genes), narrowed_layers(references, genes)
    if context.settings.get("implausible") != "keep":
        cohort = Cohort(_real_values(cohort.layers, context), cohort.covariates)
        references = _real_values(references, context)
    try:
        everyone, changes, found = harmonise(
            cohort, profile, references, context.tell, options.min_agreement
        )
    except UnsuitableReference as error:
        raise InputError(
            f"{error} Give --reference {error.layer}=FILE, with at least {FEWEST_IN_REFERENCE} "
            "samples that were measured and normalised as these were."
        ) from None
    cohort = everyone if rows is None else everyone.take(rows)
    rows = np.arange(len(cohort)) if rows is None else rows
    coverage = _coverage(model, cohort, options.min_measured, context)
    scores = np.asarray(model.predict(everyone), dtype=float)
    if not np.isfinite(scores).all():
        raise InputError(f"The model {model.name} gave scores that are not finite. Check the data.")

    def among(doubt: Doubt) -> np.ndarray:
        return np.isin(rows, affected(doubt, model, everyone, scores))

    doubts: dict[tuple[str, str], np.ndarray] = {
        (doubt.reason, doubt.source): among(doubt)
        for doubt in found
        if not (doubt.reason == UNKNOWN_MIX and options.usual_mix and shares is None)
    }
    doubts[_UNMEASURED, ""] = coverage.measured.round(4) < options.min_measured
    if isinstance(fit := model.fits[0], Centroids):
        doubts[_FITS_NONE, ""] = fit.fits_none(cohort)
    doubts = {key: samples for key, samples in doubts.items() if samples.any()}
    changes = {name: each._replace(samples=each.samples[rows]) for name, each in changes.items()}
    scored = Scored(
        cohort, scores[rows], model.decision.calls(scores[rows]), coverage, changes, doubts
    )
    return scored if shares is None else _with_prevalence(scored, shares, context)


def _real_values(layers: Mapping[str, Layer], context: Context) -> dict[str, Layer]:
    """A code such as -999 is unmeasured, and not very low."""
    warn, real = partial(context.tell, warning=True), dict[str, Layer]()
    for name, layer in layers.items():
        alone = Cohort({name: layer}, pd.DataFrame(index=layer.samples))
        real |= without_impossible_values(alone, warn).layers
    return real


def _with_prevalence(scored: Scored, shares: np.ndarray, context: Context) -> Scored:
    kept = {key: among for key, among in scored.doubts.items() if key[0] not in _OF_THE_BATCH}
    if len(kept) == len(scored.doubts):
        context.tell("The prevalence was not used: these scores do not depend on the mix.")
        return scored
    among = np.any([each for key, each in scored.doubts.items() if key not in kept], axis=0)
    scores, calls = scored.scores.copy(), scored.calls.copy()
    scores[among], calls[among] = at_prevalence(scores[among], shares)
    context.tell(f"The scores and calls of {among.sum():,} samples follow the given prevalence.")
    return replace(scored, scores=scores, calls=calls, doubts=kept, at_prevalence=among)


def _coverage(model: SavedModel, cohort: Cohort, bar: float, context: Context) -> Coverage:
    profile, covariates = model.profile, model.provenance.models[model.name].covariates
    reliance = model.reliance()
    reliance = reliance.assign(weight=reliance["weight"] * (1 - sum(covariates.values())))
    offered = pd.DataFrame(0.0, range(len(cohort)), reliance["layer"].unique())
    for name, weights in reliance.set_index("gene").groupby("layer")["weight"]:
        if layer := cohort.layers.get(str(name)):
            offered[name] = layer.measured(weights) * profile.reported_share(str(name), layer)
    needed, known = reliance.groupby("layer")["weight"].sum(), cohort.covariates.notna()
    for name, share in covariates.items():
        needed[f"covariate {name}"] = share
        offered[f"covariate {name}"] = share * known[name].to_numpy()
    if len(blank := known.columns[~known.any()]):
        text = f"No sample has a value of {examples(blank, len(blank))}, which the model uses."
        context.tell(text, warning=True)
    coverage = Coverage(needed, offered)
    if coverage.share < bar:
        raise InputError(
            f"{coverage.account()} That is below {bar:.0%}. Supply what is missing, train on what "
            "both cohorts measure ('graphpath validate' does, and saves that model), or lower the "
            "bar with --set predict.min_measured=SHARE."
        )
    return coverage
