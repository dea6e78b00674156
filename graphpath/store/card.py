"""An exported model's card: what it predicts, from what, and how well."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphpath.evaluation.conformal import COVERAGE
from graphpath.harmonising.profile import Profile
from graphpath.harmonising.sharing import GRADES
from graphpath.store.models import SavedModel
from graphpath.store.performance import Performance

CARD, INPUTS = "model_card.txt", "inputs.csv"
_PRIVACY = (
    "This file holds no sample's id, no row of values and no outcome. It holds weights, and each "
    "gene's mean and deviation or its number of carriers, which may be one. As with any fitted "
    "model, someone who has a patient's whole profile may be able to tell that she was in training."
)


def card(model: SavedModel, manifest: Mapping[str, Any]) -> str:
    """Plain text, so that no name from a user's file is ever taken as markup."""
    trained, about = model.provenance, manifest["exported"]
    results = {each["tested_on"]: Performance(**each) for each in manifest["performance"]}
    layers = " ".join(f"--omics {name}=FILE" for name in model.profile.assay.layers)
    labels = " --labels FILE" if trained.profile.assay.covariates else ""
    versions = ", ".join(" ".join(pair) for pair in manifest["versions"].items())
    sections = {
        f"GraphPath model: {model.name}": [
            "For research use only. To score new samples:",
            f"graphpath predict THIS_FILE.zip {layers}{labels} --out scores.csv",
        ],
        "Outcome": _outcome(model, manifest["cohort"].get("class_names", {})),
        "Performance": [
            f"{kind.capitalize()}: {results.get(kind, 'not tested')}."
            for kind in ("held-out", "external")
        ],
        "Training cohort": [
            _sizes(manifest["cohort"]),
            f"Platform: {about['platform'] or 'not named by the author'}. Its values:",
            *(_platform(name, model.profile) for name in model.profile.assay.layers),
        ],
        "Inputs needed": _inputs(model),
        "Pathway network": [
            "Included. Its source's terms apply."
            if about["with_network"]
            else "Left out. The scores do not need it, and explanations are by gene alone."
        ],
        "Patients' privacy": textwrap.wrap(_PRIVACY, 96),
        "Versions": [
            f"Format {about['format']}, exported by GraphPath {about['graphpath']}.",
            f"Fitted with: {versions or 'not recorded'}.",
        ],
    }
    blocks = ("\n  ".join([title, *lines]) for title, lines in sections.items())
    return "\n\n".join(blocks) + "\n"


def _outcome(model: SavedModel, words: Mapping[str, str]) -> list[str]:
    trained, decision = model.provenance, model.decision
    classes = [f"{name} ({words[name]})" if name in words else name for name in trained.classes]
    lines = [f"{' and '.join(trained.outcome_columns) or 'Unnamed'}: {trained.task}."]
    if trained.task == "binary":
        lines.append(
            f"The score is the probability of {classes[1]} against {classes[0]}, which is called "
            f"from {decision.threshold:.3g} up."
        )
    elif classes:
        lines.append(f"The scores are the probabilities of {', '.join(classes)}.")
    elif trained.task == "survival":
        lines.append("The score is a risk, which is 0 for the median training patient.")
    if decision.conformal:
        kind = "sets" if classes else "intervals"
        lines.append(f"It gives {COVERAGE:.0%} prediction {kind}, valid on training's platform.")
    return lines


def _sizes(cohort: Mapping[str, Any]) -> str:
    text = f"{cohort['samples']:,} samples"
    if cohort.get("patients", cohort["samples"]) != cohort["samples"]:
        text += f" of {cohort['patients']:,} patients"
    sizes, words = cohort.get("class_sizes", {}), cohort.get("class_names", {})
    parts = [f"{words.get(name, name)}: {size:,}" for name, size in sizes.items()]
    parts += [f"{cohort['events']:,} events"] if cohort.get("events") else []
    return text + (f" ({'; '.join(parts)})." if parts else ".")


def _platform(name: str, profile: Profile) -> str:
    layer = profile.assay.layers[name]
    facts = [f"{len(layer.genes):,} genes", f"kind {layer.kind}"]
    if name in profile.grades:
        facts.append(GRADES[profile.grades[name]])
    if name in profile.burden:
        facts.append(f"typically {profile.burden[name][1]:.0f} genes altered in a sample")
    if name in profile.scales and (centres := profile.scales[name].encoding.centre):
        low, high = np.quantile(centres, [0.05, 0.95])
        scale = "" if layer.kind in ("continuous", "beta") else " as log2"
        facts.append(f"most genes' means between {low:z.1f} and {high:z.1f}{scale}")
    return f"{name}: {'; '.join(facts)}."


def _inputs(model: SavedModel) -> list[str]:
    profile, counts = model.provenance.profile, model.reliance()["layer"].value_counts(sort=False)
    lines = [f"{name}: {count:,} genes, listed in {INPUTS}." for name, count in counts.items()]
    for name, levels in profile.assay.covariates.items():
        span = profile.spans.get(name)
        number = f"a number, within {span.low:g} to {span.high:g}" if span else "a number"
        lines.append(f"Covariate {name}: {', '.join(levels) if levels else number}.")
    settings = model.provenance.carried_over.items()
    return lines + [f"Read with the setting {key}={value}." for key, value in settings]
