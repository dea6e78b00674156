"""Each model's fit on a whole cohort, ready to score another."""

from pathlib import Path

from graphpath.evaluation.assessment import calibrated
from graphpath.experiment.plan import TaskKey, make_plan
from graphpath.experiment.preparing import Loaded
from graphpath.experiment.runner import run_experiment
from graphpath.experiment.tasks import cross_fitted, training_for
from graphpath.plugin import Context
from graphpath.store.models import SavedModel, load_model
from graphpath.store.provenance import Entry, Provenance
from graphpath.store.run import Run


def final_models(
    inputs: Loaded, folder: Path, context: Context
) -> tuple[list[SavedModel], Run | None]:
    """The models, and the run in ``folder`` that keeps those that can be loaded again."""
    config, network, dataset = inputs
    registry, run, models = context.registry, None, {}
    if kept := [name for name in config.models if registry.model(name).load]:
        context.tell(f"Fitting {', '.join(kept)} on all {len(dataset):,} training samples.")
        saving = config.replace(models=kept)
        run = run_experiment(
            dataset, network, saving, folder, context=context, splits=(), reuse=True
        )
        for name in run.manifest["models"]:
            models[name] = load_model(run, registry, name, config.backend, config.device)
    for name in config.models:
        if name not in models:
            models[name] = _in_memory(name, inputs, context)
    return [models[name] for name in dict.fromkeys([*config.models, *models])], run


def _in_memory(name: str, inputs: Loaded, context: Context) -> SavedModel:
    from graphpath.training import seeded

    config, network, dataset = inputs
    plan = make_plan(dataset, network, config.replace(models=[name]), (), context)
    training, _ = training_for(plan, TaskKey(name, None), threads=1)
    with seeded(training.seed, training.threads):
        fitted = plan.models[name].fit(training)
        entry = Entry.of(fitted, training.everything, name, name)
        if plan.cross_fits:
            held_out = cross_fitted(plan, name, training.threads)["predictions"]
            entry.decision = calibrated(entry.decision, plan.dataset, held_out)
    return SavedModel(name, [fitted], Provenance.of(dataset, {name: entry}, {}), network)
