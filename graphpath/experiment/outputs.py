"""Gathering the stored tasks into the files of a run folder."""

import platform
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from graphpath.experiment.comparison import compare_models
from graphpath.experiment.folder import FORMAT_VERSION, MANIFEST, MODEL, json_bytes, repeat_folder
from graphpath.experiment.identity import Identity
from graphpath.experiment.results import StoredResult
from graphpath.experiment.splits import splits_table
from graphpath.experiment.tasks import NULL_CONTROL, Plan, TaskKey
from graphpath.experiment.workspace import files_under
from graphpath.explain import Summary, write_explanations, write_verdicts
from graphpath.explain.spreadsheet import write_csv
from graphpath.model import save_network
from graphpath.plugin import Context

Results = Mapping[TaskKey, StoredResult]
_PACKAGES = ("graphpath", "torch", "numpy", "pandas", "scipy", "scikit-learn")


def write_outputs(
    folder: Path, plan: Plan, results: Results, identity: Identity, context: Context
) -> None:
    from graphpath.report import write_report

    _write_tables(folder, plan, results)
    _write_model_and_explanations(folder, plan, results)
    manifest = _manifest(plan, results, identity, context)
    if plan.config.controls and plan.explained:
        task = plan.dataset.outcome.task
        manifest["verdicts"] = write_verdicts(folder, plan.explained, task, plan.test_over_train)
    (folder / MANIFEST).write_bytes(json_bytes(manifest))
    write_report(folder)
    (folder / MANIFEST).write_bytes(json_bytes(manifest | {"files": files_under(folder)}))


def _write_tables(folder: Path, plan: Plan, results: Results) -> None:
    real = [TaskKey(model, repeat) for model in plan.models for repeat in range(len(plan.splits))]
    metrics = _metrics_table(results, real, "model")
    write_csv(metrics, folder / "metrics.csv")
    write_csv(compare_models(metrics, plan.test_over_train), folder / "comparison.csv")
    if controls := [key for key in results if key.control]:
        write_csv(_metrics_table(results, controls, "control"), folder / "control_metrics.csv")
    splits = splits_table(plan.splits, plan.dataset.cohort.samples, plan.tested.cohort.samples)
    write_csv(splits, folder / "splits.csv")
    stored = {key[:2]: results[key].section("tables") for key in real}
    for name in ("predictions", "history"):
        if tables := {fit: each[name] for fit, each in stored.items() if name in each}:
            stacked = pd.concat(tables, names=["model", "repeat"]).reset_index([0, 1])
            write_csv(stacked, folder / f"{name}.csv")


def _metrics_table(results: Results, keys: list[TaskKey], first: str) -> pd.DataFrame:
    return pd.DataFrame(
        {first: getattr(key, first), "repeat": key.repeat, **results[key].record["metrics"]}
        for key in keys
    )


def _write_model_and_explanations(folder: Path, plan: Plan, results: Results) -> None:
    explained = [key for key in results if key.model == plan.explained]

    def summaries(control: str | None) -> Iterator[Summary]:
        return (results[key].section("summary") for key in explained if key.control == control)

    first = None
    if explained:
        from graphpath.model import GraphPathModel

        for key in explained:
            if not key.control:
                results[key].extract_model(repeat_folder(folder, key.repeat))
        save_network(plan.network, folder / MODEL)
        first = GraphPathModel.load(repeat_folder(folder, 0), plan.network, _backend(plan, results))
    write_explanations(
        folder, plan.dataset, plan.network, summaries(None), summaries(NULL_CONTROL), first
    )


def _backend(plan: Plan, results: Results) -> str:
    lead = plan.explained or plan.config.models[0]
    used = {results[key].record["backend"] for key in results if key.model == lead}
    return "native" if used == {"native"} else "torch"


def _manifest(plan: Plan, results: Results, identity: Identity, context: Context) -> dict[str, Any]:
    network, dataset = plan.network, plan.dataset
    layers = dataset.cohort.layers.values()
    return {
        "format_version": FORMAT_VERSION,
        "backend": _backend(plan, results),
        "samples": len(dataset),
        "features": sum(int(layer.genes.isin(network.genes).sum()) for layer in layers),
        "pathways": len(network.ids),
        "edges": network.edge_index.shape[1],
        "task": dataset.outcome.task,
        "classes": dataset.outcome.classes,
        "target": " and ".join(dataset.target),
        "outcome_columns": dataset.target,
        "models": list(plan.models),
        "explained_model": plan.explained,
        "repeats": len(plan.splits),
        "test_over_train": plan.test_over_train,
        "settings": identity.settings,
        "seeds": [seeds._asdict() for seeds in plan.seeds],
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "inputs": identity.inputs,
        "data_digest": identity.data,
        "downloads": context.downloads,
        "notes": [asdict(note) for note in context.notes],
        "tasks": [key._asdict() | {"seconds": results[key].record["seconds"]} for key in results],
    }
