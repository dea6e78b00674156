"""Scoring new samples with the models that a run saved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Outcome
from graphpath.errors import InputError, examples
from graphpath.experiment.applicability import burden_warnings, measured_shares, scale_warnings
from graphpath.experiment.config import RunConfig
from graphpath.experiment.folder import Run
from graphpath.experiment.metrics import evaluate, label_columns, score_columns
from graphpath.experiment.saved import Provenance, load_models
from graphpath.experiment.settings import CORE_SECTIONS, PredictOptions
from graphpath.explain import ExplainOptions, write_patient_explanations
from graphpath.explain.spreadsheet import write_csv
from graphpath.files import read_header
from graphpath.inputs import load_cohort, load_labelled, sample_key
from graphpath.plugin import Context

if TYPE_CHECKING:
    from graphpath.model import GraphPathModel

#: Settings that say what a gene or a mutation is. Others describe the training files alone.
_CARRIED_OVER = ("genes.", "maf.ignore")


@dataclass(frozen=True, eq=False)
class Prediction:
    """``table`` has a row for each sample; ``files`` were written.

    ``metrics`` are by set of labelled samples: ``new`` ones, and those ``seen in training``.
    """

    table: pd.DataFrame
    metrics: pd.DataFrame
    files: list[Path]


def predict(
    run: Run | Path | str,
    out: Path | str | None = None,
    *,
    explain: bool = False,
    context: Context | None = None,
    **options: Any,
) -> Prediction:
    """The mean score of a run's repeats, called against their mean threshold.

    ``options`` are fields of ``RunConfig``: those that name a cohort, ``plugin``, ``backend``,
    ``device`` and ``settings``. ``explain`` writes two more tables beside ``out``.
    """
    run = run if isinstance(run, Run) else Run(run)
    config = RunConfig().replace(**options)
    if not config.cohort and not config.omics:
        raise InputError("Name the samples to score, with --omics LAYER=FILE or --cohort.")
    if explain and out is None:
        raise InputError("Explanations are written beside the scores. Give --out.")
    context = _context(run, config, context or Context())
    models, provenances = load_models(run, config.backend, config.device)
    task, classes = run.manifest["task"], tuple(run.manifest["classes"])
    reliance = _mean_reliance(models)
    cohort, labelled, outcome = _load(run, config, models, context)
    if out is not None:
        _refuse_to_replace_inputs(Path(out), explain, run, context)
    layers = models[0].encoding.layers
    if unused := [name for name in cohort.layers if name not in layers]:
        text = f"The model has no layer {examples(unused)}, only {examples(layers, len(layers))}."
        context.tell(text, warning=True)
    for text in burden_warnings(cohort, provenances):
        context.tell(text, warning=True)
    measured = _require_measured(reliance, cohort, context)
    for text in scale_warnings(cohort, models[0].encoding):
        context.tell(text, warning=True)

    scores = np.mean([model.predict(cohort) for model in models], axis=0)
    threshold = float(np.mean([each.threshold for each in provenances]))
    seen = _seen_in_training(cohort, provenances, context)
    table = score_columns(task, classes, scores, threshold)
    table.insert(0, "sample", cohort.samples)
    table = table.assign(seen_in_training=seen, measured=measured.round(6))
    metrics = []
    if outcome is not None:
        table = table.join(label_columns(outcome).set_index(labelled))
        for name, among in (("new", ~seen[labelled]), ("seen in training", seen[labelled])):
            if among.any():
                values = evaluate(outcome.take(among), scores[labelled][among], threshold)
                metrics.append({"samples": name, "count": int(among.sum()), **values})
    files = []
    if out is not None:
        files.append(Path(out))
        files[0].parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, out)
        if explain:
            top_genes = context.options("explain", ExplainOptions).genes
            files += write_patient_explanations(models, cohort, files[0], top_genes)
    return Prediction(table, pd.DataFrame(metrics), files)


def _context(run: Run, config: RunConfig, context: Context) -> Context:
    registry, trained = context.registry, run.manifest["settings"]["settings"]
    registry.source(*config.plugin)
    context.settings = config.settings
    context.check_settings(CORE_SECTIONS)
    carried = {key: value for key, value in trained.items() if key.startswith(_CARRIED_OVER)}
    context.settings = carried | config.settings
    loaders = {*registry.omics_loaders, *registry.cohort_loaders}
    for key, value in trained.items():
        if key not in context.settings and key.split(".")[0] in loaders:
            context.tell(f"Training used --set {key}={value}. Repeat it if it applies here too.")
    for section in ("predict", "explain"):
        context.options(section, CORE_SECTIONS[section])
    return context


def _load(
    run: Run, config: RunConfig, models: Sequence[GraphPathModel], context: Context
) -> tuple[Cohort, np.ndarray, Outcome | None]:
    """The cohort, its labelled rows and their outcome, by default from the columns of training."""
    manifest, network = run.manifest, models[0].network
    genes = sorted(set().union(*(model.encoding.features["gene"].tolist() for model in models)))
    request = config.cohort_request() | {"covariates": manifest["settings"]["covariates"]}
    del request["task"]
    if config.labels and not (config.target or config.time):
        columns = manifest["outcome_columns"]
        header = {name.casefold() for name in read_header(context.locate(config.labels))}
        if header.issuperset(name.casefold() for name in columns):
            names = ("time", "event") if manifest["task"] == "survival" else ("target",)
            request |= dict(zip(names, columns, strict=False))
            request["positive"] = config.positive or manifest["settings"]["positive"]
        elif request["covariates"]:  # the table may be there for them alone
            return load_cohort(network, context, genes, **request), np.zeros(0, int), None
    return load_labelled(network, context, genes, manifest["task"], manifest["classes"], **request)


def _mean_reliance(models: Sequence[GraphPathModel]) -> pd.DataFrame:
    stacked = pd.concat(model.reliance() for model in models)
    return (stacked.groupby(["layer", "gene"])["weight"].sum() / len(models)).reset_index()


def _require_measured(reliance: pd.DataFrame, cohort: Cohort, context: Context) -> np.ndarray:
    """Each sample's measured share of what the model relies on."""
    bar = context.options("predict", PredictOptions).min_measured
    shares = measured_shares(reliance, cohort)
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
            "those that you have, or lower the bar with --set predict.min_measured=SHARE."
        )
    context.tell(account)
    if len(poor := cohort.samples[measured.round(4) < bar]):
        context.tell(
            f"{len(poor)} samples ({examples(poor)}) have under {bar:.0%} of it measured, so their "
            "scores say little. See the column 'measured'.",
            warning=True,
        )
    return measured


def _seen_in_training(
    cohort: Cohort, provenances: Sequence[Provenance], context: Context
) -> np.ndarray:
    known = set(map(sample_key, {sample for each in provenances for sample in each.samples}))
    seen = np.array([sample_key(sample) in known for sample in cohort.samples])
    if seen.any():
        context.tell(
            f"{seen.sum()} of {len(seen)} samples ({examples(cohort.samples[seen])}) were seen in "
            "training, so their scores are optimistic. See the column 'seen_in_training'.",
            warning=True,
        )
    return seen


def _refuse_to_replace_inputs(out: Path, explain: bool, run: Run, context: Context) -> None:
    if out.exists() and not out.is_file():
        raise InputError(f"--out {out} is not a file. Name one, such as scores.csv.")
    kept = [*context.files, *map(Path, run.manifest["inputs"])]
    kept += [run.folder / name for name in run.manifest["files"]]
    beside = ("pathways", "genes") if explain else ()
    for path in (out, *(out.with_name(f"{out.stem}.{kind}.csv") for kind in beside)):
        if path.exists() and any(other.exists() and path.samefile(other) for other in kept):
            raise InputError(f"{path} is an input, or part of the run. Give --out another name.")
