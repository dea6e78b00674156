"""A methods paragraph for a manuscript, from what the manifest and the tables say was done."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from graphpath.report.results import RunView
from graphpath.report.summary import cohort_name, sizes
from graphpath.report.words import counted, listed
from graphpath.version import __version__

_PAPER = (
    "Ma T, Wang J. GraphPath: a graph attention model for molecular stratification with "
    "interpretability based on the pathway-pathway interaction network. Bioinformatics 40(4), "
    "btae165, 2024. doi:10.1093/bioinformatics/btae165"
)
_DEFAULT_MODEL = (
    "The model graphpath differs from that of Ma and Wang, whose network takes every gene and is "
    "the whole model. Here an additive part, a blend of ridge and lasso fits to the genes, comes "
    "first. Their graph attention architecture is then trained on its residuals, over the "
    "activities of a few screened pathways, and weighted by cross-validation."
)
_OBSTACLES = {
    "switched off": "as it was switched off",
    "patients": "as there are too few patients",
    "edges": "as no edge could be tested",
}
_POSITIONS = "Gene positions (GRCh38): Ensembl 109, HGNC, and the UCSC Genome Browser's bands."
CONTROLS = {
    "self-loops": "no edges",
    "rewired-edges": "rewired edges",
    "shuffled-membership": "shuffled pathway membership",
    "shuffled-labels": "shuffled labels",
}


def methods(results: RunView) -> str:
    parts = (_data, _models, _evaluation, _findings, _software)
    return " ".join(sentence for part in parts for sentence in part(results) if sentence)


def references(results: RunView) -> list[str]:
    manifest = results.manifest
    return [
        _PAPER,
        *manifest.get("citations", ()),
        *([] if results["loci"].empty else [_POSITIONS]),
    ]


def what_was_fitted(manifest: Mapping[str, Any]) -> str | None:
    """Whether attention has any part in the default model, if that was among the models."""
    fits = [
        (task["repeat"], task["facts"])
        for task in manifest.get("tasks", ())
        if "attention_share" in task.get("facts", ()) and not task["control"]
    ]
    if not fits:
        return None
    final = next((facts for repeat, facts in fits if repeat is None), fits[-1][1])
    tested = [facts["attention_share"] > 0 for repeat, facts in fits if repeat is not None]
    if final["attention_share"]:
        text = (
            f"Attention across {counted(final['attention_edges'], 'edge')} between pathways adds "
            f"to the additive part, with a share of {final['attention_share']:.2f}."
        )
    elif final["attention_tried"]:
        text = (
            "The model is additive here: attention between pathways was tried, and left-out "
            "patients gave it a share of 0."
        )
    else:
        reason = _OBSTACLES[final["attention_obstacle"]]
        text = f"The model is additive here: attention between pathways was not tried, {reason}."
    if any(each != bool(final["attention_share"]) for each in tested):
        text += f" It had a share in {sum(tested)} of the {len(tested)} fits that were tested."
    return text if manifest["models"][0] == "graphpath" else f"graphpath: {text}"


def _data(results: RunView) -> Iterator[str]:
    manifest = results.manifest
    trained = results.trained
    version = manifest.get("versions", {}).get("graphpath", __version__)
    yield f"We used GraphPath {version} to {_aim(results)} in {_cohort(results, trained)}."
    if results.is_validation:
        yield f"The external cohort had {_cohort(results, results.cohort)}."
    if layers := trained.get("layers"):
        named = listed(f"{name} ({counted(count, 'feature')})" for name, count in layers.items())
        yield f"The omics data were {named}."
    if results.covariates:
        yield f"The models also included {listed(results.covariates)}."
    if "pathways" in manifest:
        settings = manifest["settings"]
        source = listed(settings.get("plugin") or ())
        if location := settings.get("pathways"):
            source += f", from {PurePath(location).name}"
        yield (
            f"The network had {counted(manifest['pathways'], 'pathway')} and "
            f"{counted(manifest['edges'], 'edge')}{f' (source: {source})' if source else ''}."
        )
    if dates := sorted({date[:10] for date in manifest.get("downloads", {}).values()}):
        yield f"Public data were retrieved on {listed(dates)}."


def _aim(results: RunView) -> str:
    target, classes = results.manifest.get("target") or "the outcome", results.classes
    if results.task == "binary":
        column = "" if classes != list(results.names) else f"{target} "
        return f"tell {column}{classes[1]} from {classes[0]}"
    if results.task == "survival":
        return f"predict survival ({target})"
    return f"predict {target}, with {len(classes)} classes," if classes else f"predict {target}"


def _cohort(results: RunView, cohort: dict[str, Any]) -> str:
    name = cohort_name(results, cohort)
    return sizes(results, cohort) + (f" from {name}" if name else "")


def _models(results: RunView) -> Iterator[str]:
    summaries = results.manifest.get("model_summaries", {})
    named = {
        name: f"{name} ({_in_a_sentence(summaries[name])})" if name in summaries else name
        for name in results.models
    }
    yield f"The model was {named.pop(results.lead)}."
    if named:
        yield f"It was compared, on the same patients, with {listed(named.values())}."
    if fitted := what_was_fitted(results.manifest):
        yield f"{_DEFAULT_MODEL} {fitted}"
    if not results["signature"].empty:
        yield (
            "The signature's genes were added one at a time, each time the one with which a ridge "
            "regression best reproduced a blend of the outcome and the scores of a linear model of "
            "all genes. The choice was made afresh in every fit, without its test patients."
        )
    if not results["random_signatures"].empty:
        yield "The published signature was also compared with random signatures of its size."
    settings = results.manifest["settings"]
    changed = {"epochs": settings.get("epochs"), **settings.get("settings", {})}
    if given := [f"{key}={value}" for key, value in changed.items() if value is not None]:
        yield f"We set {listed(given)}."


def _in_a_sentence(text: str) -> str:
    return re.sub(r"^[A-Z](?=[a-z-]*\s)", lambda first: first[0].lower(), text.rstrip("."))


def _evaluation(results: RunView) -> Iterator[str]:
    manifest = results.manifest
    if "methods" in manifest:
        yield manifest["methods"]
    elif "repeats" in manifest:
        yield f"Scores are means over the test parts of {counted(manifest['repeats'], 'split')}."
    if not results["risk_groups"].empty:
        yield (
            "Risk groups, divided at the training patients' median, were compared by the log-rank "
            "test and a Cox model."
        )
        if not results.is_validation:
            yield "Both were widened for any overlap of the splits' training and test parts."
    if fitted := [CONTROLS[c] for c in results["controls"].get("control", ()) if c in CONTROLS]:
        yield f"As controls, the model was fitted again on the same splits with {listed(fitted)}."


def _findings(results: RunView) -> Iterator[str]:
    if not results["genes"].empty:
        yield "Importance is the mean absolute contribution to the output in held-out patients."
    if not results["loci"].empty:
        yield "Copy-number changes were grouped by chromosome arm or focal peak."
    if not results["replication"].empty:
        yield (
            "Each finding of training was tested again in the external cohort, and held if it "
            "kept its direction at a two-sided p below 0.05."
        )
    if not results["crosstalk"].empty:
        yield (
            "Each edge was tested for crosstalk by a score test of the product of its two "
            "pathways' activities, without their shared genes, against an additive model."
        )
    if "activity_fdr" in results["pathways"]:
        yield (
            "In the whole cohort, each gene was tested by a score statistic, or by a moderated t "
            "if its values were continuous, allowing for burden, pairs of samples and any "
            "covariates or batches. Pathways were ordered by a competitive test against comparable "
            "genes, which limits what one gene or locus can add and allows for inter-gene "
            "correlation and genomic position. Each patient's pathway activity, the t of a "
            "univariate linear model, was tested as a gene was. False discovery rates are "
            "Benjamini and Hochberg's."
        )
    elif "fdr" in results["pathways"]:  # a run of format 2
        yield (
            "In the whole cohort, pathways were tested against comparable genes by a competitive "
            "test on per-gene score statistics, adjusted for burden and any covariates, leaving "
            "out each set's strongest locus and allowing for inter-gene correlation and genomic "
            "position. False discovery rates are Benjamini and Hochberg's."
        )


def _software(results: RunView) -> Iterator[str]:
    versions = results.manifest.get("versions", {})
    named = listed(f"{name} {number}" for name, number in versions.items() if name != "graphpath")
    seed = results.manifest["settings"].get("seed", 0)
    yield f"The analysis ran with seed {seed}{f', on {named}' if named else ''}."
