"""External validation: models of one whole cohort, tested on another."""

import shutil
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.evaluation.batches import with_declared_batch
from graphpath.evaluation.external import assess_external
from graphpath.evaluation.random_signatures import against_random, concordant_pairs
from graphpath.evaluation.verdicts import COVARIATES, headline
from graphpath.experiment import Run, RunConfig, load_inputs
from graphpath.experiment.fitting import final_models
from graphpath.experiment.identity import Identity, digest_data, hash_files
from graphpath.experiment.plan import plausible
from graphpath.experiment.preparing import Loaded, configured
from graphpath.experiment.scoring import Scored, score
from graphpath.experiment.workspace import Workspace
from graphpath.files.spreadsheet import write_csv
from graphpath.findings.replication import replication_table
from graphpath.harmonising.correlations import OF_REAL_SAMPLES
from graphpath.harmonising.sharing import shared_layers, tell_shared
from graphpath.inputs import CohortRequest, Expected, NewSamples, load_new_samples
from graphpath.inputs.assembly.overlap import Roster, find_overlap, reasons
from graphpath.inputs.assembly.pooling import require_one_unit
from graphpath.plugin import Context
from graphpath.store.description import describe
from graphpath.store.models import SavedModel
from graphpath.store.run import MANIFEST, write_manifest
from graphpath.training import Capabilities

_MODELS = "runs/training"
_FROM_THE_RUN = ("versions", "citations", "model_summaries", "tasks")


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
    workspace = _workspace(Path(out))
    inputs = load_inputs(config, context)
    new = read_external(inputs, external, context, external_settings)
    source = external.model_dump(mode="json", include={"cohort", "omics"})
    return _validate(workspace, inputs, new, context, overwrite, source).tables["validation"]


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
    new = load_new_samples(network, context, Expected.of(training), cohort=external)
    inputs = Loaded(config, network, training)
    return _validate(_workspace(Path(out)), inputs, new, context, overwrite)


def read_external(
    inputs: Loaded,
    request: CohortRequest,
    context: Context,
    settings: Mapping[str, Any] | None = None,
) -> NewSamples:
    expected = Expected.of(inputs.dataset, inputs.config.positive)
    # A declared kind describes training's file. The assay passes it on if the values allow it.
    kept = {k: v for k, v in with_own_archive(inputs.config).items() if not k.startswith("kind.")}
    given = {key: value for key, value in {**kept, **(settings or {})}.items() if value != ""}
    context.tell("External cohort:")
    context = context.given(settings=given)
    return load_new_samples(inputs.network, context, expected, needs_outcome=True, **dict(request))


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


def _workspace(out: Path) -> Workspace:
    workspace = Workspace(out)
    workspace.check(may_be_finished=True)
    if (out / MANIFEST).exists() and "external_samples" not in Run(out).manifest:
        raise InputError(
            f"{out} holds files that 'graphpath validate' did not write, and they are never "
            "replaced. Give --out a new or empty folder."
        )
    return workspace


def _validate(
    workspace: Workspace,
    inputs: Loaded,
    new: NewSamples,
    context: Context,
    overwrite: bool,
    source: Mapping[str, Any] | None = None,
) -> Validation:
    """An earlier validation stays whole, with its models, until this one has finished."""
    config = inputs.config.replace(splits=None, holdout=None, controls=False)
    inputs, context = inputs._replace(config=config), context.given(settings=config.settings)
    external = new.labelled
    assert external is not None
    if external.outcome.events is not None and not external.outcome.events.any():
        raise InputError("No external patient has an event. Name it with --external-positive.")
    if external.outcome.task == "survival":
        timed = {"training": inputs.dataset, "the external cohort": external}
        require_one_unit({n: ("".join(d.target[:1]), d.outcome.values) for n, d in timed.items()})
    both = inputs.dataset, replace(external, cohort=new.everyone)
    data = [digest_data(each, inputs.network, ()) for each in both]
    identity = Identity(
        config.anchored(Path()).recipe(),
        hash_files([*context.files, *inputs.dataset.files, *external.files]),
        joblib.hash([*data, new.rows, pd.factorize(external.groups)[0]]),
    )
    with workspace.locked():
        if not (finished := workspace.begin(identity, overwrite=overwrite, reuse=True)):
            tables, manifest = _results(inputs, new, workspace.part, context)
            staged = workspace.stage()
            if manifest["run"]:
                shutil.copytree(workspace.part, staged / _MODELS)
            _write(staged, tables, manifest | {"external": source or {}}, identity)
            finished = workspace.publish(staged)
    return Validation(finished.folder, dict(finished.tables), finished.manifest)


def _results(
    inputs: Loaded, new: NewSamples, folder: Path, context: Context
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables and the manifest. The models are fitted in ``folder``."""
    assert new.labelled is not None
    batched = with_declared_batch(inputs.dataset, context.settings.get("batch"))
    whole = training = plausible(batched, context)[0]
    everyone = new.everyone
    measured = {"training": training.cohort.layers, "the external cohort": everyone.layers}
    shared = shared_layers(measured)
    external, dropped = without_overlap(training, new.labelled, context)
    external = _as_tested(external, context)
    accounts = tell_shared(measured, shared, context.tell)
    ours, theirs = ({name: pair[side] for name, pair in shared.items()} for side in (0, 1))
    training = replace(training, cohort=replace(training.cohort, layers=ours), pool=None)
    everyone = replace(everyone, layers=theirs)
    own_notes = context.given(notes=list(context.notes))
    models, run = final_models(inputs._replace(dataset=training), folder, own_notes)
    rows = everyone.samples.get_indexer(external.cohort.samples)
    scored = _scored(models, everyone, rows, context)
    scores = {name: each.scores for name, each in scored.items()}
    tables = assess_external(external, scores, {model.name: model.decision for model in models})
    tables |= _of_signatures(models, run, training, external, scored)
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
    second = _to_replicate_in(external, scored[models[0].name], context)
    tables["replication"] = replication_table(whole, second, inputs.network)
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
        "run": run and _MODELS,
        "methods": _methods(len(training), [n for n in changes if changes[n].action == "mapped"]),
        "headline": headline(tables, training.outcome.task),
        "notes": [asdict(note) for note in context.notes],
    }
    return tables, manifest


def _of_signatures(
    models: list[SavedModel],
    run: Run | None,
    training: Dataset,
    external: Dataset,
    scored: Mapping[str, Scored],
) -> dict[str, pd.DataFrame]:
    """The models' own tables, and how random signatures do in the external cohort."""
    pairs = {
        model.name: concordant_pairs(external, draw(training, scored[model.name].cohort))
        for model in models
        if (draw := Capabilities.of(model.fits[0]).random_scores)
    }
    own = {name: run.table(name) for name in run.manifest.get("model_tables", ())} if run else {}
    return own | ({"random_signatures": against_random(pairs)} if pairs else {})


def _as_tested(external: Dataset, context: Context) -> Dataset:
    """Without outcomes that cannot be real, and with the declared batch if the labels have it."""
    outcomes = replace(external, cohort=Cohort({}, external.cohort.covariates[[]]), pool=None)
    external = external.take(plausible(outcomes, context)[1])
    batch = str(context.settings.get("batch", "")).casefold()
    has_batch = batch in {str(column).casefold() for column in external.clinical}
    return with_declared_batch(external, batch) if has_batch else external


def _to_replicate_in(external: Dataset, scored: Scored, context: Context) -> Dataset:
    """The cohort's own values of all its genes, unless they are on two scales."""
    try:
        return plausible(external, context.given(notes=[], show=lambda note: None))[0]
    except InputError:
        return replace(external, cohort=scored.cohort)


def _scored(
    models: list[SavedModel], everyone: Cohort, rows: np.ndarray, context: Context
) -> dict[str, Scored]:
    """Everyone helps to harmonise, so that no label affects it. What models say alike is said once.

    The cohort may be of any tissue, is taken to be a usual mix, and has no call withheld, since
    the labels check all that.
    """
    settings: dict[str, Any] = {"predict.min_agreement": OF_REAL_SAMPLES, **context.settings}
    settings["predict.usual_mix"] = True
    scored, said_by = {}, defaultdict(list)
    for model in models:
        # The covariates' own model is only a yardstick, so what it lacks does not stop the others.
        lenient = {"predict.min_measured": 0} if model.name == COVARIATES else {}
        quiet = context.given(settings=settings | lenient, notes=[], show=lambda note: None)
        each = scored[model.name] = score(model, everyone, quiet, rows=rows)
        if each.coverage.share < 1:
            quiet.tell(each.coverage.account())
        if model is models[0]:
            for text in each.warnings("Here they count, but predict withholds them."):
                quiet.tell(text, warning=True)
        for note in quiet.notes:
            said_by[note].append(model.name)
    for note, names in said_by.items():
        whose = "" if models[0].name in names else f"For {' and '.join(names)}: "
        context.tell(whose + note.text, warning=note.warning)
    return scored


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
    folder: Path, tables: Mapping[str, pd.DataFrame], manifest: dict[str, Any], identity: Identity
) -> None:
    from graphpath.report import write_report
    from graphpath.report.methods import what_was_fitted

    if fitted := what_was_fitted(manifest):
        manifest["headline"].append(fitted)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    manifest = {"versions": {"graphpath": identity.version}} | manifest
    manifest |= {"settings": identity.settings, "inputs": identity.inputs}
    manifest |= {"data_digest": identity.data}
    write_manifest(folder, manifest)
    write_report(folder)
    write_manifest(folder, manifest)
