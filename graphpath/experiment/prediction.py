"""Scoring new samples with the models that a run saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer
from graphpath.errors import InputError, examples
from graphpath.evaluation.metrics import evaluate, label_columns, score_columns
from graphpath.experiment.config import RunConfig
from graphpath.experiment.preparing import configured
from graphpath.experiment.scoring import score
from graphpath.explain import explain_patients
from graphpath.files.spreadsheet import write_csv
from graphpath.inputs import CohortRequest, Expected, load_cohort, load_new_samples, sample_key
from graphpath.plugin import Context
from graphpath.plugin.settings import ExplainOptions
from graphpath.store.models import SavedModel, load_model
from graphpath.store.provenance import Provenance
from graphpath.store.run import Run

#: Settings that say what a gene or a mutation is. Others describe the training files alone.
_CARRIED_OVER = ("genes.", "maf.ignore", "maf.germline", "maf.filters")
_EXPLANATIONS = ("pathways", "genes")


@dataclass(frozen=True, eq=False)
class Prediction:
    """``table`` has a row for each sample; ``files`` were written.

    ``metrics`` are by set of labelled samples: ``new`` ones, and those ``seen in training``.
    With ``explain``, ``pathways`` and ``genes`` have each sample's contributions.
    """

    table: pd.DataFrame
    metrics: pd.DataFrame
    files: list[Path]
    pathways: pd.DataFrame | None = None
    genes: pd.DataFrame | None = None


def predict(
    run: Run | Path | str,
    out: Path | str | None = None,
    *,
    model: str | None = None,
    samples: Cohort | Dataset | None = None,
    reference: Mapping[str, Any] | None = None,
    at: float | Sequence[float] = (),
    explain: bool = False,
    context: Context | None = None,
    **options: Any,
) -> Prediction:
    """Score new samples with a model that a run, a validation or an estimator saved.

    Parameters
    ----------
    out
        The CSV file for the scores, if they are to be written.
    model
        By default, the one that the run explained.
    samples
        Samples that are already loaded, in place of ``cohort`` and ``omics``.
    reference
        For a layer, a file, frame or AnnData with other samples from the new platform.
    at
        Times, in training's unit, for which a survival model adds the probability of surviving.
    explain
        Also split each score among pathways and genes: two more tables, and a page beside ``out``.
    options
        Those of `load_dataset` that name a cohort, and ``plugin``, ``backend``, ``device`` and
        ``settings``.
    """
    run = run if isinstance(run, Run) else Run(run)
    if part := run.manifest.get("run"):
        run = Run(run.folder / part)
    request = {name: options.pop(name, None) for name in CohortRequest.model_fields}
    if samples is None and request["cohort"] is None and not request["omics"]:
        raise InputError("Name the samples to score, with --omics LAYER=FILE or --cohort.")
    locations = (request["cohort"], request["labels"], *(request["omics"] or {}).values())
    if any(isinstance(each, list | tuple) for each in locations):
        raise InputError("predict scores one cohort at a time. Name each layer and file once.")
    config, context = configured(RunConfig().replace(**options), context)
    saved = load_model(run, context.registry, model, config.backend, config.device)
    if explain and not saved.explainers:
        raise InputError(f"The model {saved.name!r} does not explain itself. Drop --explain.")
    times = _checked_times(saved, at)
    provenance, threshold = saved.provenance, saved.decision.threshold
    context = _with_trained_settings(provenance, context)
    request |= {} if samples is None else {"cohort": samples}
    new = load_new_samples(saved.network, context, _expected(provenance), **request)
    cohort, labelled = new.everyone, new.rows
    outcome = None if new.labelled is None else new.labelled.outcome
    references = _references(saved, reference or {}, context)
    if out is not None:
        _refuse_to_replace_inputs(Path(out), explain, run, context)
    scored = score(saved, cohort, context, references)
    context.tell(scored.coverage.account())
    scores, seen = scored.scores, _seen_in_training(cohort, provenance, context)
    table = score_columns(provenance.task, provenance.classes, scores, threshold)
    table.insert(0, "sample", cohort.samples)
    if times and (baseline := saved.decision.baseline):
        table[[f"survival_{time:.10g}" for time in times]] = baseline.survival(scores, times)
    table = table.assign(seen_in_training=seen, measured=scored.coverage.measured.round(6))
    table["harmonised"] = [
        ", ".join(name for name, change in scored.changes.items() if change.samples[row])
        for row in range(len(cohort))
    ]
    metrics = []
    if outcome is not None:
        table = table.join(label_columns(outcome).set_index(labelled))
        for name, among in (("new", ~seen[labelled]), ("seen in training", seen[labelled])):
            if among.any():
                values = evaluate(outcome.take(among), scores[labelled][among], threshold)
                metrics.append({"samples": name, "count": int(among.sum()), **values})
    terms = _explained(saved, scored.cohort, context) if explain else {}
    files = []
    if out is not None:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        files = [Path(out), *(_beside(Path(out), f"{kind}.csv") for kind in terms)]
        for path, each in zip(files, [table, *terms.values()], strict=True):
            write_csv(each, path)
        if explain:
            from graphpath.report import write_patients

            cut = threshold if provenance.task in ("binary", "survival") else None
            page, notes = _beside(Path(out), "html"), context.notes
            shown = {"scores": table, "pathways": terms["pathways"], "genes": terms["genes"]}
            files.append(
                write_patients(page, run, **shown, model=saved.name, threshold=cut, notes=notes)
            )
    return Prediction(table, pd.DataFrame(metrics), files, **terms)


def _checked_times(saved: SavedModel, at: float | Sequence[float]) -> list[float]:
    times, baseline = list(dict.fromkeys(np.atleast_1d(at).tolist())), saved.decision.baseline
    if times and saved.provenance.task != "survival":
        raise InputError(f"--at is for survival, and this model is {saved.provenance.task}.")
    if times and not baseline:
        raise InputError("This model was saved without a baseline hazard. For --at, run again.")
    if baseline and (outside := [t for t in times if not 0 < t <= baseline.last_time]):
        raise InputError(
            f"--at {outside[0]:g} is outside training's follow-up, which ran from 0 to "
            f"{baseline.last_time:g}. Give times in the unit of training."
        )
    return times


def _with_trained_settings(provenance: Provenance, context: Context) -> Context:
    registry, trained = context.registry, provenance.settings
    carried = {key: value for key, value in trained.items() if key.startswith(_CARRIED_OVER)}
    context = context.given(settings={**carried, **context.settings})
    loaders = {*registry.omics_loaders, *registry.cohort_loaders}
    for key, value in trained.items():
        if key not in context.settings and key.split(".")[0] in loaders:
            context.tell(f"Training used --set {key}={value}. Repeat it if it applies here too.")
    return context


def _expected(trained: Provenance) -> Expected:
    columns = trained.outcome_columns
    return Expected(trained.profile.assay, trained.task, trained.classes, columns, trained.positive)


def _references(saved: SavedModel, given: Mapping[str, Any], context: Context) -> dict[str, Layer]:
    """Read as the new samples are, without a second account of the same genes."""
    assay, quiet = saved.provenance.profile.assay, context.given(notes=[], show=lambda note: None)
    return {
        name: load_cohort(saved.network, quiet, assay, omics={name: source}).layers[name]
        for name, source in assay.named(given).items()
    }


def _explained(saved: SavedModel, cohort: Cohort, context: Context) -> dict[str, pd.DataFrame]:
    trained, options = saved.provenance, context.options("explain", ExplainOptions)
    scales = {name: scale.encoding for name, scale in trained.profile.scales.items()}
    tables = explain_patients(
        saved.explainers, cohort, saved.network, trained.classes, scales, options
    )
    return {kind: tables[f"patient_{kind}"] for kind in _EXPLANATIONS}


def _beside(out: Path, ending: str) -> Path:
    return out.with_name(f"{out.stem}.{ending}")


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
    beside = ["html", *(f"{kind}.csv" for kind in _EXPLANATIONS)] if explain else []
    for path in (out, *(_beside(out, ending) for ending in beside)):
        if path.exists() and any(other.exists() and path.samefile(other) for other in kept):
            raise InputError(f"{path} is an input, or part of the run. Give --out another name.")
