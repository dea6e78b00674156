"""The protocol: every model on every split, each task stored as it ends."""

from collections.abc import Generator, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from graphpath.data import Dataset, PathwayNetwork
from graphpath.errors import InputError
from graphpath.evaluation.splits import Split
from graphpath.experiment.config import RunConfig
from graphpath.experiment.identity import Identity, digest_data, hash_files
from graphpath.experiment.local import Store, run_locally
from graphpath.experiment.outputs import TaskResults, write_outputs
from graphpath.experiment.plan import Plan, TaskKey, make_plan
from graphpath.experiment.preparing import configured, load_inputs
from graphpath.experiment.resources import workers_to_expect
from graphpath.experiment.results import StoredResult
from graphpath.experiment.workers import Workers
from graphpath.experiment.workspace import Workspace
from graphpath.plugin import Context
from graphpath.store.run import Run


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
    config, context = configured(config, context)
    with closing(Workers()) as workers:
        workers.resize(*workers_to_expect(config))
        config, network, dataset = load_inputs(config, context)
        plan = make_plan(dataset, network, config, None, context)
        return _carry_out(plan, workspace, context, workers, overwrite, reuse, is_repeatable=True)


def run_experiment(
    dataset: Dataset,
    network: PathwayNetwork,
    config: RunConfig,
    out: Path | str,
    *,
    context: Context | None = None,
    splits: Sequence[Split] | None = None,
    overwrite: bool = False,
    reuse: bool = False,
) -> Run:
    """Fit and score the models, and write a run folder. An interrupted call carries on.

    Parameters
    ----------
    splits
        In place of those that ``config`` draws or reads. With none, only the final models are
        fitted and saved.
    overwrite
        Replace an earlier run in ``out``, once this one has finished.
    reuse
        Return a finished run of the same data and settings, where otherwise it is refused.
    """
    config, context = configured(config, context)
    workspace = Workspace(Path(out))
    workspace.check(may_be_finished=overwrite or reuse)
    plan = make_plan(dataset, network, config, splits, context)
    return _carry_out(plan, workspace, context, Workers(), overwrite, reuse, is_repeatable=False)


def _carry_out(
    plan: Plan,
    workspace: Workspace,
    context: Context,
    workers: Workers,
    overwrite: bool,
    reuse: bool,
    is_repeatable: bool,
) -> Run:
    """``is_repeatable`` says that the configuration alone leads to this plan."""
    if plan.config.scheduler and not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. In the checkout: pip install '.[dask]'")
    identity = Identity(
        plan.config.recipe(),
        hash_files([*context.files, *plan.dataset.files]),
        digest_data(plan.dataset, plan.network, plan.splits),
    )
    with workspace.locked(), closing(workers):
        if finished := workspace.begin(identity, overwrite=overwrite, reuse=reuse):
            return finished
        results = _finish_tasks(plan, workspace, context, workers)
        workers.resize(min(len(workers.pools), 1))  # one helps with the outputs
        staged = workspace.stage()
        if is_repeatable:
            plan.config.write(staged / "config.toml")
        write_outputs(staged, plan, results, identity, context, workers)
        return workspace.publish(staged)


def _finish_tasks(
    plan: Plan, workspace: Workspace, context: Context, workers: Workers
) -> TaskResults:
    results: dict[TaskKey, StoredResult] = {}
    while True:
        keys = plan.tasks({key: result.record for key, result in results.items()})
        new = {key: StoredResult(workspace.task_path(key)) for key in keys if key not in results}
        if not new:
            return {key: results[key] for key in keys}
        # A damaged result is as good as none.
        pending = [key for key, result in new.items() if not result.is_whole()]
        if done := [key for key in new if key not in pending]:
            context.tell(f"Carrying on: {len(done)} of {len(new)} tasks were already finished.")
        for key in done:
            _relay_warnings(new[key], context)
        with closing(_execute(plan, pending, workspace.store, context, workers)) as finishing:
            for _ in context.progress(pending, "Fitting"):
                _relay_warnings(new[next(finishing)], context)
        results |= new


def _relay_warnings(result: StoredResult, context: Context) -> None:
    for text in result.record["warnings"]:
        if all(note.text != text for note in context.notes):
            context.tell(text, warning=True)


def _execute(
    plan: Plan, keys: Sequence[TaskKey], store: Store, context: Context, workers: Workers
) -> Generator[TaskKey, None, None]:
    if not (keys and plan.config.scheduler):
        return run_locally(plan, keys, store, context.status, workers)
    from graphpath.experiment.cluster import run_on_cluster

    return run_on_cluster(plan, keys, plan.config.scheduler, store, context)
