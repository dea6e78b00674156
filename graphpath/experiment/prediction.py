"""Scoring new samples with the models that a run saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Outcome
from graphpath.errors import InputError, examples
from graphpath.evaluation.metrics import evaluate, label_columns, score_columns
from graphpath.experiment.config import RunConfig
from graphpath.experiment.preparing import configured
from graphpath.experiment.scoring import score
from graphpath.explain import write_patient_explanations
from graphpath.files import read_header
from graphpath.files.spreadsheet import write_csv
from graphpath.inputs import load_cohort, load_labelled, sample_key
from graphpath.plugin import Context
from graphpath.plugin.settings import ExplainOptions
from graphpath.store.models import SavedModel, load_model
from graphpath.store.provenance import Provenance
from graphpath.store.run import Run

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
    model: str | None = None,
    explain: bool = False,
    context: Context | None = None,
    **options: Any,
) -> Prediction:
    """Score new samples with a run's ``model``: by default, the one that it explained.

    ``options`` are fields of ``RunConfig``: those that name a cohort, ``plugin``, ``backend``,
    ``device`` and ``settings``. ``explain`` writes two more tables beside ``out``.
    """
    run = run if isinstance(run, Run) else Run(run)
    config = RunConfig().replace(**options)
    if not config.cohort and not config.omics:
        raise InputError("Name the samples to score, with --omics LAYER=FILE or --cohort.")
    if explain and out is None:
        raise InputError("Explanations are written beside the scores. Give --out.")
    config, context = configured(config, context)
    saved = load_model(run, context.registry, model, config.backend, config.device)
    if explain and not hasattr(saved.fits[0], "explain"):
        raise InputError(f"The model {saved.name!r} does not explain itself. Drop --explain.")
    provenance, threshold = saved.provenance, saved.decision.threshold
    context = _with_trained_settings(provenance, context)
    cohort, labelled, outcome = _load(saved, config, context)
    if out is not None:
        _refuse_to_replace_inputs(Path(out), explain, run, context)
    scored = score(saved, cohort, context)
    scores, seen = scored.scores, _seen_in_training(cohort, provenance, context)
    table = score_columns(provenance.task, provenance.classes, scores, threshold)
    table.insert(0, "sample", cohort.samples)
    table = table.assign(seen_in_training=seen, measured=scored.measured.round(6))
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
            files += write_patient_explanations(
                saved.fits, scored.cohort, saved.network, provenance.classes, files[0], top_genes
            )
    return Prediction(table, pd.DataFrame(metrics), files)


def _with_trained_settings(provenance: Provenance, context: Context) -> Context:
    registry, trained = context.registry, provenance.settings
    carried = {key: value for key, value in trained.items() if key.startswith(_CARRIED_OVER)}
    context = context.given(settings={**carried, **context.settings})
    loaders = {*registry.omics_loaders, *registry.cohort_loaders}
    for key, value in trained.items():
        if key not in context.settings and key.split(".")[0] in loaders:
            context.tell(f"Training used --set {key}={value}. Repeat it if it applies here too.")
    return context


def _load(
    saved: SavedModel, config: RunConfig, context: Context
) -> tuple[Cohort, np.ndarray, Outcome | None]:
    """The cohort, its labelled rows and their outcome, by default from the columns of training."""
    trained, network, assay = saved.provenance, saved.network, saved.provenance.profile.assay
    request = config.cohort_request() | {"covariates": tuple(assay.covariates)}
    del request["task"]
    if config.labels and not (config.target or config.time):
        columns = trained.outcome_columns
        header = {name.casefold() for name in read_header(context.locate(config.labels))}
        if columns and header.issuperset(name.casefold() for name in columns):
            names = ("time", "event") if trained.task == "survival" else ("target",)
            request |= dict(zip(names, columns, strict=False))
            request["positive"] = config.positive or trained.positive
        elif assay.covariates:  # the table may be there for them alone
            return load_cohort(network, context, assay, **request), np.zeros(0, int), None
    return load_labelled(network, context, assay, trained.task, trained.classes, **request)


def _seen_in_training(cohort: Cohort, provenance: Provenance, context: Context) -> np.ndarray:
    known = set(map(sample_key, provenance.samples))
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
    kept = [*context.files, *map(Path, run.manifest.get("inputs", ()))]
    kept += [run.folder / name for name in run.manifest["files"]]
    beside = ("pathways", "genes") if explain else ()
    for path in (out, *(out.with_name(f"{out.stem}.{kind}.csv") for kind in beside)):
        if path.exists() and any(other.exists() and path.samefile(other) for other in kept):
            raise InputError(f"{path} is an input, or part of the run. Give --out another name.")
