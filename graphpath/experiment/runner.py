"""The protocol: every model on every split, each task stored as it ends."""

from collections.abc import Generator, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from graphpath.data import Dataset, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.experiment.config import DEFAULT_REPEATS, RunConfig
from graphpath.experiment.folder import Run
from graphpath.experiment.identity import Identity, digest_data, hash_files
from graphpath.experiment.loading import check_names, context_for, load_inputs, prepared_options
from graphpath.experiment.local import Store, run_locally
from graphpath.experiment.outputs import Results, write_outputs
from graphpath.experiment.results import StoredResult
from graphpath.experiment.seeds import spawn_seeds
from graphpath.experiment.settings import TuneOptions
from graphpath.experiment.splits import Split, make_splits, read_splits
from graphpath.experiment.tasks import Plan, TaskKey, explained_model
from graphpath.experiment.workspace import Workspace
from graphpath.explain import batch_warning
from graphpath.plugin import Context, Model


def run(
    config: RunConfig,
    out: Path | str,
    *,
    context: Context | None = None,
    overwrite: bool = False,
    reuse: bool = False,
) -> Run:
    """Load the inputs that ``config`` names, and proceed as ``run_experiment`` does."""
    workspace = Workspace(Path(out))
    workspace.check(may_be_finished=overwrite or reuse)
    context = context_for(config, context)
    config, network, dataset = load_inputs(config, context)
    plan = _plan(dataset, network, config, None, None, context)
    return _carry_out(plan, workspace, context, overwrite, reuse, is_repeatable=True)


def run_experiment(
    dataset: Dataset,
    network: PathwayNetwork,
    config: RunConfig,
    out: Path | str,
    *,
    context: Context | None = None,
    splits: Sequence[Split] | None = None,
    external: Dataset | None = None,
    overwrite: bool = False,
    reuse: bool = False,
) -> Run:
    """Fit and score the models, and write a run folder. An interrupted call carries on.

    Parameters
    ----------
    splits
        In place of those that ``config`` draws or reads.
    external
        A second dataset, through which the rows of each split's test part then count.
    overwrite
        Replace an earlier run in ``out``, once this one has finished.
    reuse
        Return a finished run of the same data and settings, where otherwise it is refused.
    """
    context = context_for(config, context)
    workspace = Workspace(Path(out))
    workspace.check(may_be_finished=overwrite or reuse)
    plan = _plan(dataset, network, config, splits, external, context)
    return _carry_out(plan, workspace, context, overwrite, reuse, is_repeatable=False)


def _carry_out(
    plan: Plan,
    workspace: Workspace,
    context: Context,
    overwrite: bool,
    reuse: bool,
    is_repeatable: bool,
) -> Run:
    """``is_repeatable`` says that the configuration alone leads to this plan."""
    identity = Identity(
        plan.config.recipe(),
        hash_files([*context.files, *plan.dataset.files]),
        digest_data(dict.fromkeys([plan.dataset, plan.tested]), plan.network, plan.splits),
    )
    with workspace.locked():
        if finished := workspace.begin(identity, overwrite=overwrite, reuse=reuse):
            return finished
        results = _finish_tasks(plan, workspace, context)
        staged = workspace.stage()
        if is_repeatable:
            plan.config.write(staged / "config.toml")
        write_outputs(staged, plan, results, identity, context)
        return workspace.publish(staged)


def _plan(
    dataset: Dataset,
    network: PathwayNetwork,
    config: RunConfig,
    splits: Sequence[Split] | None,
    external: Dataset | None,
    context: Context,
) -> Plan:
    check_names(config, context)
    if config.scheduler and not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. In the checkout: pip install '.[dask]'")
    models = _models(config, dataset, context)
    splits = splits or _splits(config, dataset, context)
    if (batch := config.settings.get("batch")) and (text := batch_warning(dataset, str(batch))):
        context.tell(text, warning=True)
    return Plan(
        config.replace(repeats=len(splits)).anchored(Path()),
        network,
        dataset,
        external or dataset,
        splits,
        spawn_seeds(config.seed, len(splits)),
        models,
        {name: prepared_options(model, context) for name, model in models.items()},
        context.options("tune", TuneOptions).trials,
    )


def _models(config: RunConfig, dataset: Dataset, context: Context) -> dict[str, Model]:
    task = dataset.outcome.task
    able = {name: model for name, model in context.registry.models.items() if task in model.tasks}
    if unable := [name for name in config.models if name not in able]:
        raise InputError(
            f"The model {unable[0]!r} cannot fit a {task} outcome. "
            f"Choose from {examples(able, len(able))}."
        )
    if config.controls and not explained_model(config.models):
        raise InputError("--controls test a GraphPath model. Add --model graphpath.")
    yardstick = ["burden"] if config.controls and "burden" in able else []
    return {name: able[name] for name in (*config.models, *yardstick)}


def _splits(config: RunConfig, dataset: Dataset, context: Context) -> list[Split]:
    if not config.splits:
        return make_splits(dataset, config.repeats or DEFAULT_REPEATS, config.seed)
    splits = read_splits(context.locate(config.splits), dataset, config.repeats)
    if unused := len(dataset) - min(sum(map(len, split)) for split in splits):
        context.tell(
            f"{config.splits} leaves {unused} of {len(dataset)} samples out.", warning=True
        )
    return splits


def _finish_tasks(plan: Plan, workspace: Workspace, context: Context) -> Results:
    results = {key: StoredResult(workspace.task_path(key)) for key in plan.tasks()}
    pending = [key for key, result in results.items() if not result.path.exists()]
    if done := len(results) - len(pending):
        context.tell(f"Carrying on: {done} of {len(results)} tasks were already finished.")
    for result in results.values():
        if result.path.exists():
            _relay_warnings(result, context)
    with closing(_execute(plan, pending, workspace.store, context)) as finishing:
        for _ in context.progress(pending, "Fitting"):
            _relay_warnings(results[next(finishing)], context)
    return results


def _relay_warnings(result: StoredResult, context: Context) -> None:
    for text in result.record["warnings"]:
        if all(note.text != text for note in context.notes):
            context.tell(text, warning=True)


def _execute(
    plan: Plan, keys: Sequence[TaskKey], store: Store, context: Context
) -> Generator[TaskKey, None, None]:
    if not (keys and plan.config.scheduler):
        return run_locally(plan, keys, plan.config.jobs, store)
    from graphpath.experiment.cluster import run_on_cluster

    return run_on_cluster(plan, keys, plan.config.scheduler, store, context)
