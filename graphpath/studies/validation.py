"""External validation: models of one whole cohort, tested on another."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau, t

from graphpath.data import Assay, Cohort, Dataset, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.evaluation.assessment import assess
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.metrics import evaluate, label_columns, outcome_of, score_columns
from graphpath.evaluation.survival import Baseline
from graphpath.evaluation.verdicts import headline
from graphpath.experiment import Run, RunConfig, load_inputs
from graphpath.experiment.identity import hash_files
from graphpath.experiment.plan import TaskKey, make_plan
from graphpath.experiment.prediction import as_in_training
from graphpath.experiment.preparing import Loaded, configured
from graphpath.experiment.scoring import Scored, score
from graphpath.experiment.tasks import cross_fitted, training_for
from graphpath.files.spreadsheet import write_csv
from graphpath.harmonising.sharing import shared_layers, tell_shared
from graphpath.inputs import CohortRequest, load_external
from graphpath.inputs.assembly.overlap import Roster, find_overlap, reasons
from graphpath.plugin import Context
from graphpath.store.description import describe
from graphpath.store.models import SavedModel, load_model
from graphpath.store.provenance import Entry, Provenance
from graphpath.store.run import MANIFEST, write_manifest
from graphpath.studies.calibration import calibration, share, survival_calibration
from graphpath.studies.folder import StudyFolder

_PART = "training"
_JACKKNIFE_BLOCKS = 40
_FROM_THE_RUN = ("versions", "citations", "model_summaries")


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """A finished validation. ``tables`` has each of the folder's CSV files, by its stem."""

    folder: Path
    tables: Mapping[str, pd.DataFrame]
    manifest: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"Validation({str(self.folder)!r})"


def validate(
    config: RunConfig,
    external: CohortRequest,
    out: Path | str,
    *,
    context: Context | None = None,
    overwrite: bool = False,
    external_settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Train on the whole cohort of ``config``, and test on the patients that it lacks.

    Parameters
    ----------
    external
        The second cohort. Its outcome is by default in the columns and classes of training.
    external_settings
        ``--set`` keys for reading the second cohort alone. An empty value removes a key.

    Returns
    -------
    DataFrame
        ``validation.csv``: each model's metrics, with their intervals.
    """
    if not (external.cohort or external.omics):
        raise InputError("Name the external cohort with --external, or with --external-omics.")
    config, context = configured(config, context)
    folder = StudyFolder(out, "validate", context, overwrite)
    inputs = load_inputs(config, folder.context)
    labelled, everyone = read_external(inputs, external, folder.context, external_settings)
    return _validate(folder, inputs, labelled, everyone).tables["validation"]


def validate_datasets(
    training: Dataset,
    external: Dataset,
    network: PathwayNetwork,
    config: RunConfig,
    out: Path | str,
    *,
    context: Context | None = None,
    overwrite: bool = False,
) -> Validation:
    """As `validate`, for cohorts that are already loaded. Classes are matched by name."""
    config, context = configured(config, context)
    theirs = as_in_training(
        external.outcome, training.outcome.task, training.outcome.classes, context
    )
    folder = StudyFolder(out, "validate", context, overwrite)
    inputs = Loaded(config, network, training)
    return _validate(folder, inputs, replace(external, outcome=theirs), external.cohort)


def read_external(
    inputs: Loaded,
    request: CohortRequest,
    context: Context,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Dataset, Cohort]:
    """The external cohort's labelled samples, and all of its samples."""
    training, config = inputs.dataset, inputs.config
    outcome = training.outcome
    fields: dict[str, Any] = {**dict(request), "covariates": config.covariates}
    fields["task"] = outcome.task
    if outcome.task == "survival" and not request.event:
        fields["positive"] = request.positive or config.positive
    # A declared kind describes training's file. The assay passes it on if the values allow it.
    kept = {k: v for k, v in with_own_archive(config).items() if not k.startswith("kind.")}
    given = {key: value for key, value in {**kept, **(settings or {})}.items() if value != ""}
    context.tell("External cohort:")
    return load_external(
        inputs.network,
        context.given(settings=given),
        Assay.of(training.cohort),
        classes=outcome.classes,
        trained_on=training.target,
        **fields,
    )


def with_own_archive(config: RunConfig) -> dict[str, object]:
    """The settings, with the paper's external cohort read from the archive that training was."""
    is_archive = str(config.cohort).endswith(".zip")
    return {"p1000.archive": config.cohort, **config.settings} if is_archive else config.settings


def without_overlap(
    training: Dataset, external: Dataset, context: Context
) -> tuple[Dataset, pd.DataFrame]:
    """The external samples that are not in training, and the list of those that are."""
    dropped = find_overlap(Roster.of(training), Roster.of(external))
    context.tell(
        f"Dropped {len(dropped)} of {len(external)} external samples that are also in training"
        + (f" ({reasons(dropped)})." if len(dropped) else ".")
    )
    if len(dropped) == len(external):
        raise InputError(
            f"Every external sample is also in training ({examples(dropped['sample'])}). Name "
            "another cohort; if these are other patients, give them ids of their own."
        )
    return external.take(np.flatnonzero(~external.cohort.samples.isin(dropped["sample"]))), dropped


def _validate(
    folder: StudyFolder, inputs: Loaded, external: Dataset, everyone: Cohort
) -> Validation:
    """``everyone`` has the unlabelled external samples too: no label may affect harmonising."""
    config, training = inputs.config.replace(splits=None, holdout=None), inputs.dataset
    config, context = config.replace(controls=False), folder.context.given(settings=config.settings)
    if external.outcome.events is not None and not external.outcome.events.any():
        raise InputError("No external patient has an event. Name it with --external-positive.")
    measured = {"training": training.cohort.layers, "the external cohort": everyone.layers}
    shared = shared_layers(measured)
    external, dropped = without_overlap(training, external, context)
    accounts = tell_shared(measured, shared, context.tell)
    ours, theirs = ({name: pair[side] for name, pair in shared.items()} for side in (0, 1))
    training = replace(training, cohort=replace(training.cohort, layers=ours), pool=None)
    everyone = replace(everyone, layers=theirs)
    models, run = _fitted(folder, Loaded(config, inputs.network, training), context)
    scored = _scored(models, everyone, context)

    rows = everyone.samples.get_indexer(external.cohort.samples)
    tested = [_tested(model, external, scored[model.name].scores[rows]) for model in models]
    tables = {name: pd.concat(each[name] for each in tested) for name in tested[0]}
    tables |= assess(external, tables["predictions"].reset_index(drop=True))
    tables["validation"] = _with_intervals(tables["validation"], tables["estimates"])
    changes = scored[models[0].name].changes
    harmonising = [
        {
            "layer": name,
            "action": changes[name].action if name in changes else "none",
            "training_genes": len(layer.genes),
            "shared_genes": len(ours[name].genes) if name in ours else 0,
            "detail": accounts[name] + (f" {changes[name].detail}" if name in changes else ""),
        }
        for name, layer in inputs.dataset.cohort.layers.items()
    ]
    tables |= {"harmonising": pd.DataFrame(harmonising), "dropped": dropped}
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    manifest = {key: run.manifest[key] for key in _FROM_THE_RUN if run and key in run.manifest}
    manifest |= {
        "task": training.outcome.task,
        "classes": training.outcome.classes,
        "target": " and ".join(training.target),
        "training_samples": len(training),
        "external_samples": len(external),
        "training_cohort": describe(training),
        "cohort": describe(replace(external, cohort=everyone.take(rows))),
        "models": [model.name for model in models],
        "run": run and run.folder.relative_to(folder.path).as_posix(),
        "settings": config.anchored(Path()).recipe(),
        "inputs": hash_files(context.files),
        "methods": _methods(len(training), [n for n in changes if changes[n].action == "mapped"]),
        "headline": headline(tables, training.outcome.task),
        "notes": [asdict(note) for note in context.notes],
    }
    _write(folder, tables, manifest)
    return Validation(folder.path, tables, manifest)


def _fitted(
    folder: StudyFolder, inputs: Loaded, context: Context
) -> tuple[list[SavedModel], Run | None]:
    """Each model's fit on all of training, and the run that keeps those that can be loaded."""
    config, registry, run, models = inputs.config, context.registry, None, {}
    if kept := [name for name in config.models if registry.model(name).load]:
        description = f"Fitting {', '.join(kept)} on all {len(inputs.dataset):,} training samples."
        run = folder.run(
            _PART, description, inputs._replace(config=config.replace(models=kept)), splits=()
        )
        for name in run.manifest["models"]:
            models[name] = load_model(run, registry, name, config.backend, config.device)
    for name in config.models:
        if name not in models:
            models[name] = _fitted_here(name, inputs, context)
    return [models[name] for name in dict.fromkeys([*config.models, *models])], run


def _fitted_here(name: str, inputs: Loaded, context: Context) -> SavedModel:
    from graphpath.training import seeded

    config, network, dataset = inputs
    plan = make_plan(dataset, network, config.replace(models=[name]), (), context)
    training, _ = training_for(plan, TaskKey(name, None), threads=1)
    with seeded(training.seed, training.threads):
        fitted = plan.models[name].fit(training)
        decision = Decision.of(fitted, training.everything)
        if dataset.outcome.task == "survival":
            held = cross_fitted(plan, name, training.threads)
            tested = outcome_of(held, dataset.outcome)
            decision.baseline = Baseline.fit(tested, held["score"].to_numpy(), dataset.outcome)
    entry = Entry(saved_as=name, decision=decision, folders=[])
    return SavedModel(name, [fitted], Provenance.of(dataset, {name: entry}, {}), network)


def _scored(models: list[SavedModel], cohort: Cohort, context: Context) -> dict[str, Scored]:
    """What the models say alike is said once."""
    quiet = context.given(notes=[], show=lambda note: None)
    scored = {model.name: score(model, cohort, quiet) for model in models}
    for note in dict.fromkeys(quiet.notes):
        if note.warning or not note.text.startswith("The cohort measures 100%"):
            context.tell(note.text, warning=note.warning)
    return scored


def _tested(model: SavedModel, external: Dataset, scores: np.ndarray) -> dict[str, pd.DataFrame]:
    outcome, threshold = external.outcome, model.decision.threshold
    row: dict[str, Any] = {"model": model.name}
    intervals: dict[str, float] = {}
    if outcome.task == "binary":
        for rate, code in (("tpr", 1), ("tnr", 0)):
            among = outcome.values == code
            right = (scores[among] >= threshold) == code
            row[rate], *ends = share(right, len(set(external.groups[among])))
            intervals |= zip((f"{rate}_low", f"{rate}_high"), ends, strict=True)
    row |= evaluate(outcome, scores, threshold)
    if outcome.task == "regression":
        row["concordance"], *ends = _kendall(outcome.values, scores, external.groups)
        intervals |= zip(("concordance_low", "concordance_high"), ends, strict=True)
    else:
        row["concordance"] = row.get("auc", row.get("c_index"))
    if outcome.task in ("binary", "survival"):
        row["threshold"] = threshold
    if outcome.task == "binary":
        row["negatives"], row["positives"] = np.bincount(outcome.values, minlength=2)
    if baseline := model.decision.baseline:
        bins, line = survival_calibration(outcome, scores, baseline)
    else:
        bins, line = calibration(outcome, scores)
    names = pd.DataFrame({"model": model.name, "sample": external.cohort.samples})
    called = score_columns(outcome.task, outcome.classes, scores, threshold)
    bins.insert(0, "model", model.name)
    return {
        "validation": pd.DataFrame([row | {"samples": len(external)} | line | intervals]),
        "predictions": pd.concat([names, label_columns(outcome), called], axis=1),
        "calibration": bins,
    }


def _with_intervals(summary: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    ends: dict[str, pd.Series] = {}
    for metric, rows in estimates.set_index("model").groupby("metric", sort=False):
        for name in (metric, "concordance") if metric in ("auc", "c_index") else (metric,):
            ends |= {f"{name}_{end}": summary["model"].map(rows[end]) for end in ("low", "high")}
    return summary.assign(**ends)


def _kendall(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> tuple[float, ...]:
    """(tau + 1) / 2, and its 95% interval by leaving out blocks of patients."""

    def concordance(among: np.ndarray) -> float:
        return (kendalltau(truth[among], scores[among]).statistic + 1) / 2

    codes, patients = pd.factorize(groups)
    count = min(len(patients), _JACKKNIFE_BLOCKS)
    if count < 3:
        return np.nan, np.nan, np.nan
    blocks = np.random.default_rng(0).permutation(len(patients))[codes] % count
    error = np.std([concordance(blocks != block) for block in range(count)]) * np.sqrt(count - 1)
    value, reach = concordance(blocks >= 0), t.ppf(0.975, count - 1) * error
    return value, max(value - reach, 0), min(value + reach, 1)


def _methods(trained: int, mapped: list[str]) -> str:
    harmonised = (
        f" The external {' and '.join(mapped)} values were mapped onto the training scale gene by "
        "gene, from their own means and standard deviations and without their labels."
    )
    return (
        f"Each model was fitted once on the training cohort of {trained:,} samples, using the "
        "features that both cohorts measured, and tested on the external patients who were not in "
        f"it.{harmonised if mapped else ''} Intervals are 95%, over the external patients."
    )


def _write(
    folder: StudyFolder, tables: Mapping[str, pd.DataFrame], manifest: dict[str, Any]
) -> None:
    from graphpath.report import write_report

    folder.create()
    if (folder.path / MANIFEST).exists():
        for name in set(Run(folder.path).manifest.get("tables", ())) - tables.keys():
            (folder.path / f"{Path(name).name}.csv").unlink(missing_ok=True)
    for name, table in tables.items():
        write_csv(table, folder.path / f"{name}.csv")
    manifest["tables"] = list(tables)
    write_manifest(folder.path, manifest)
    write_report(folder.path)
    write_manifest(folder.path, manifest)
