"""A stored model less all that is one patient's own, with the same scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphpath.errors import InputError, examples
from graphpath.evaluation.rounding import leading_unit, rounded, significant
from graphpath.features import Features
from graphpath.harmonising.covariates import Span
from graphpath.harmonising.profile import Profile
from graphpath.linear import AdditiveModel
from graphpath.store.models import SavedModel
from graphpath.store.provenance import shared_settings
from graphpath.subtyping.centroids import SUBTYPES
from graphpath.training import Fitted

#: A mean over fewer carriers is mostly their own values.
_FEWEST_CARRIERS = 5
#: Their files hold weights, centroids, or trees whose leaves are of several patients.
_AS_THEY_ARE = ("mlp", "pafe-mlp", "pnet", "random-forest", "boosting", SUBTYPES)
_AROUND_ADDITIVE = ("graphpath", "signature", "published")
GRAPHPATH_MODELS = ("graphpath", "graphpath-paper")


def anonymous(model: SavedModel) -> SavedModel:
    """It has the one model, and no ids. Extremes, which only warn of odd values, are rounded."""
    trained, entry = model.provenance, model.provenance.models[model.name].model_copy(deep=True)
    assert trained.samples is not None
    _refuse_ids_as_categories(trained.profile, trained.samples)
    if baseline := entry.decision.baseline:
        entry.decision.baseline = baseline.on_a_grid()
    profile = _without_extremes(trained.profile)
    if entry.profile:  # then the whole cohort's serves only to read new files
        entry.profile, profile.scales = _without_extremes(entry.profile), {}
    changes = {
        "samples": None,
        "settings": shared_settings(trained),
        "profile": profile,
        "models": {model.name: entry},
    }
    fits = [_without_rare_means(fit, entry.saved_as, len(trained.samples)) for fit in model.fits]
    return replace(model, fits=fits, provenance=trained.model_copy(update=changes))


def _without_rare_means(fit: Any, saved_as: str, samples: int) -> Fitted:
    """Explanations are measured from the mean training patient, and scores do not use her.

    A call is scaled by its carrier's burden. So all the genes that one patient alone carries have
    the same mean, which would list her mutations.
    """

    def common(features: Features, means: np.ndarray) -> np.ndarray:
        is_call = np.zeros(len(means), bool)
        for (layer, _), columns in features.blocks.items():
            is_call[columns] = features.layers[layer].kind == "calls"
        return np.where(is_call & (np.abs(means) * samples < _FEWEST_CARRIERS), 0, means)

    if isinstance(fit, AdditiveModel):
        return replace(fit, means=common(fit.features, fit.means))
    if saved_as in _AROUND_ADDITIVE and hasattr(fit, "additive"):
        return replace(fit, additive=_without_rare_means(fit.additive, saved_as, samples))
    if saved_as in GRAPHPATH_MODELS:
        means, used = np.zeros(len(fit.features.owners), np.float32), fit.input_map.used_columns
        means[used] = fit.means["columns"]
        if fit.features.typical:  # the paper's model does not scale its calls
            fit.means["columns"] = common(fit.features, means)[used]
    elif saved_as not in _AS_THEY_ARE and not getattr(fit, "exportable", False):
        raise InputError(
            f"The plugin's model {saved_as!r} may store its training patients, as nearest "
            "neighbours and support vectors do. If it stores no patient's values and no pathway, "
            "give its fitted class the attribute exportable = True."
        )
    return fit


def _without_extremes(profile: Profile) -> Profile:
    profile = profile.model_copy(deep=True)
    for layer in profile.assay.layers.values():
        layer.largest = float(significant(layer.largest, 1, np.ceil))
        layer.in_quiet = []  # the mutations of the quietest patients, who may be one
    for variation in (scale.variation for scale in profile.scales.values()):
        variation.levels = tuple(significant(variation.levels, 2).tolist())
        for limits in (variation.whole, variation.rest):
            limits.least, limits.most = significant([limits.least, limits.most], 3).tolist()
    profile.burden = {n: tuple(significant(own, 2).tolist()) for n, own in profile.burden.items()}
    profile.spans = {name: _widened(span) for name, span in profile.spans.items()}
    return profile


def _widened(span: Span) -> Span:
    """Ages from 43 to 87 become 40 to 90."""
    if span.is_code:
        return span
    units = leading_unit(np.minimum(np.abs(span[:3]), span.high - span.low))
    low, high = rounded(span.low, units[0], np.floor), rounded(span.high, units[2], np.ceil)
    return Span(float(low), float(rounded(span.middle, units[1])), float(high), is_code=False)


def _refuse_ids_as_categories(profile: Profile, samples: list[str]) -> None:
    ids = {sample.casefold() for sample in samples if not sample.isdecimal()}
    for name, levels in profile.assay.covariates.items():
        if named := [level for level in levels or () if level.casefold() in ids]:
            raise InputError(
                f"The categories of the covariate {name!r} are samples' ids ({examples(named)}), "
                "which the model needs. Fit it again without that covariate."
            )
