"""Scoring new samples with the models that a run saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.errors import InputError, examples
from graphpath.evaluation.conformal import COVERAGE
from graphpath.evaluation.metrics import label_columns, measure, score_columns
from graphpath.experiment.config import RunConfig
from graphpath.experiment.preparing import configured
from graphpath.experiment.scoring import UNKNOWN_MIX, Scored, score
from graphpath.experiment.withholding import Prevalence, class_shares
from graphpath.files.spreadsheet import write_csv
from graphpath.inputs import CohortRequest, Expected, load_cohort, load_new_samples, sample_key
from graphpath.plugin import Context
from graphpath.plugin.settings import ExplainOptions
from graphpath.store.models import SavedModel, load_model
from graphpath.store.performance import Performance, account, is_proven, performance_of
from graphpath.store.provenance import Provenance
from graphpath.store.run import Run
from graphpath.subtyping.centroids import SUBTYPES

_EXPLANATIONS = ("pathways", "genes")
_OF_RANKS = ("aupr", "auc", "c_index")


@dataclass(frozen=True, eq=False)
class Prediction:
    """``table`` has a row for each sample; ``files`` were written.

    ``metrics`` are by set of labelled samples: ``new`` ones, and those ``seen in training``;
    or ``all``, for an exported model, which cannot tell them apart.
    ``performance`` is how well the model did on held-out and external patients.
    With ``explain``, ``pathways`` and ``genes`` have each sample's contributions.
    """

    table: pd.DataFrame
    metrics: pd.DataFrame
    files: list[Path]
    performance: list[Performance]
    pathways: pd.DataFrame | None = None
    genes: pd.DataFrame | None = None


def predict(
    run: Run | Path | str,
    out: Path | str | None = None,
    *,
    model: str | None = None,
    samples: Cohort | Dataset | None = None,
    reference: Mapping[str, Any] | None = None,
    prevalence: Prevalence | None = None,
    at: float | Sequence[float] = (),
    explain: bool = False,
    context: Context | None = None,
    **options: Any,
) -> Prediction:
    """Score new samples with a model that a run, a validation or an estimator saved, or a file.

    Parameters
    ----------
    out
        The CSV file for the scores, if they are to be written.
    model
        By default, the one that the run explained.
    samples
        Samples that are already loaded, in place of ``cohort`` and ``omics``.
    reference
        For a layer, a file, frame or AnnData with a usual mix of patients from the new platform.
    prevalence
        In place of a reference, the share of the positive class, or of each class by name.
    at
        Times, in training's unit, for which a survival model adds the probability of surviving.
    explain
        Also split each score among pathways and genes: two more tables, and a page beside ``out``.
    options
        Those of `load_dataset` that name a cohort, and ``plugin``, ``backend``, ``device`` and
        ``settings``.
    """
    run = run if isinstance(run, Run) else Run(run)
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
    times, performance = _checked_times(saved, at), performance_of(run, saved.name)
    trust = f"{saved.name}: {account(performance)}"
    # Subtypes were found without an outcome, so there is none to have predicted well or badly.
    if has_outcome := saved.name != SUBTYPES:
        context.tell(trust, warning=not is_proven(performance))
    provenance, threshold = saved.provenance, saved.decision.threshold
    shares = None if prevalence is None else class_shares(prevalence, provenance.classes)
    context = _with_trained_settings(provenance, context)
    request |= {} if samples is None else {"cohort": samples}
    new = load_new_samples(saved.network, context, _expected(provenance), **request)
    references = _references(saved, reference or {}, context)
    if out is not None:
        _refuse_to_replace_inputs(Path(out), explain, run, context)
    rows = new.rows if isinstance(samples, Dataset) else None
    scored = score(saved, new.everyone, context, references, shares, rows)
    context.tell(scored.coverage.account())
    for text in scored.warnings("Their calls are withheld."):
        context.tell(text, warning=True)
    seen = _seen_in_training(scored.cohort, provenance, context)
    table = _table(saved, scored, times, seen).assign(model_performance=account(performance))
    if not has_outcome:
        table = table.drop(columns=["prediction_set", "model_performance"])
    elif about_sets := _about_sets(saved, scored, table):
        context.tell(about_sets)
    metrics = pd.DataFrame()
    if new.labelled is not None:
        labelled = scored.cohort.samples.get_indexer(new.labelled.cohort.samples)
        table = table.join(label_columns(new.labelled.outcome).set_index(labelled))
        metrics = _metrics(scored, labelled, new.labelled.outcome, seen)
    terms = _explained(saved, scored.cohort, context) if explain else {}
    files = []
    if out is not None:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        files = [Path(out), *(_beside(Path(out), f"{kind}.csv") for kind in terms)]
        for path, each in zip(files, [table, *terms.values()], strict=True):
            write_csv(each, path)
        if explain:
            from graphpath.report import write_patients

            cut = threshold if isinstance(threshold, float) and shares is None else None
            page = write_patients(
                _beside(Path(out), "html"),
                run.of_models,
                scores=table,
                **terms,
                model=saved.name,
                performance=performance,
                threshold=cut,
                notes=[note for note in context.notes if note.text != trust],
            )
            files.append(page)
    return Prediction(table, metrics, files, performance, **terms)


def _table(
    saved: SavedModel, scored: Scored, times: list[float], seen: np.ndarray | None
) -> pd.DataFrame:
    trained, scores, withheld = saved.provenance, scored.scores, scored.withheld
    table = score_columns(trained.task, trained.classes, scores, saved.decision.threshold)
    if trained.classes:  # a prevalence may have set the calls
        table["prediction"] = np.array(trained.classes)[scored.calls]
    if scores.ndim == 2:
        table["score"] = scores[np.arange(len(scores)), scored.calls]
    if times and (baseline := saved.decision.baseline):
        table[[f"survival_{time:.10g}" for time in times]] = baseline.survival(scores, times)
    table = table.join(_sets(saved, scored))
    calls = table.filter(regex="^prediction").columns
    table[calls] = table[calls].where(pd.Series(withheld == ""), axis=0)
    if (is_ranked := withheld == UNKNOWN_MIX).any():
        names = ["rank"] if scores.ndim == 1 else [f"rank_{name}" for name in trained.classes]
        ranked = pd.DataFrame(scores[is_ranked], np.flatnonzero(is_ranked), names)
        table.loc[is_ranked] = np.nan
        table = table.join(ranked.rank(method="min", ascending=False).astype("Int64"))
    table.insert(0, "sample", scored.cohort.samples)
    table = table.assign(seen_in_training=seen, measured=scored.coverage.measured.round(6))
    table["harmonised"] = [
        ", ".join(name for name, change in scored.changes.items() if change.samples[row])
        for row in range(len(table))
    ]
    return table.assign(withheld=withheld.astype(str))


def _sets(saved: SavedModel, scored: Scored) -> pd.DataFrame:
    """The conformal columns. A model with no held-out scores leaves its sets empty."""
    classes, scores = saved.provenance.classes, scored.scores.copy()
    if not (conformal := saved.decision.conformal):
        return pd.DataFrame({"prediction_set": None} if classes else {}, range(len(scores)))
    if (among := scored.at_prevalence) is not None:
        scores[among] = conformal.at_training_mix(scores[among])
    return conformal.columns(scores, scored.calls, classes)


def _about_sets(saved: SavedModel, scored: Scored, table: pd.DataFrame) -> str | None:
    conformal, classes = saved.decision.conformal, saved.provenance.classes
    made = table[table["prediction"].notna()]
    if saved.provenance.task == "survival" or made.empty:
        return None
    if not conformal:
        return "This model has too few held-out scores, or none, for prediction sets or intervals."
    if conformal.reach is not None:
        text = f"The {COVERAGE:.0%} prediction intervals reach {conformal.reach:.3g} either way."
    else:
        unsure = np.sum(made["prediction_set"] != made["prediction"])
        text = (
            f"Cannot call {unsure:,} of {len(made):,} samples at {COVERAGE:.0%} confidence: "
            "'prediction_set' has the classes that cannot be ruled out."
        )
        if rare := [name for name, p in zip(classes, conformal.floors, strict=True) if not p]:
            text += f" The held-out scores are too few or too poor to rule out {examples(rare)}."
    if scored.changes or scored.at_prevalence is not None:
        text += f" The {COVERAGE:.0%} is promised only on training's own platform."
    return text


def _metrics(
    scored: Scored, labelled: np.ndarray, outcome: Outcome, seen: np.ndarray | None
) -> pd.DataFrame:
    """Where only ranks are given, only the metrics of ranks are."""
    table, parts = [], {"all": np.ones(len(labelled), bool)}
    if seen is not None:
        parts = {"new": ~seen[labelled], "seen in training": seen[labelled]}
    for name, among in parts.items():
        if len(rows := labelled[among]):
            found = measure(outcome.take(among), scored.scores[rows], scored.calls[rows])
            kept = _OF_RANKS if UNKNOWN_MIX in scored.withheld[rows] else found
            values = {metric: each.value for metric, each in found.items() if metric in kept}
            table.append({"samples": name, "count": len(rows), **values})
    return pd.DataFrame(table)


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
    context = context.given(settings={**provenance.carried_over, **context.settings})
    loaders = {"genes", *registry.omics_loaders, *registry.cohort_loaders}
    for key, value in trained.items():
        if key not in context.settings and key.split(".")[0] in loaders:
            used = key if value is None else f"{key}={value}"
            context.tell(f"Training used --set {used}. Repeat it if it applies here too.")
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
    from graphpath.explain import Burden, explain_patients  # it imports scipy.stats

    trained, options = saved.provenance, context.options("explain", ExplainOptions)
    scales = {name: scale.encoding for name, scale in saved.profile.scales.items()}
    layers, offset = trained.profile.assay.layers, saved.decision.offset
    burdens = {
        name: Burden(pd.Series(layers[name].altered, layers[name].genes), median)
        for name, (_, median, _) in trained.profile.burden.items()
    }
    tables = explain_patients(
        saved.explainers, cohort, saved.network, trained.classes, scales, options, burdens, offset
    )
    return {kind: tables[f"patient_{kind}"] for kind in _EXPLANATIONS}


def _beside(out: Path, ending: str) -> Path:
    return out.with_name(f"{out.stem}.{ending}")


def _seen_in_training(
    cohort: Cohort, provenance: Provenance, context: Context
) -> np.ndarray | None:
    if provenance.samples is None:
        context.tell("An exported model holds no ids, so it cannot tell who was in training.")
        return None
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
    kept = [run.location, *context.files, *map(Path, run.manifest.get("inputs", ()))]
    kept += [run.folder / name for name in run.manifest["files"]]
    beside = ["html", *(f"{kind}.csv" for kind in _EXPLANATIONS)] if explain else []
    for path in (out, *(_beside(out, ending) for ending in beside)):
        if path.exists() and any(other.exists() and path.samefile(other) for other in kept):
            raise InputError(f"{path} is an input, or part of the run. Give --out another name.")
