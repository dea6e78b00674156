"""Gathering the stored tasks into the files of a run folder."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from graphpath.evaluation.assessment import assess, calibrated, estimates, estimates_by_site, tested
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.random_signatures import against_random
from graphpath.evaluation.splits import spawn_seeds, splits_table
from graphpath.evaluation.verdicts import headline
from graphpath.experiment.identity import Identity
from graphpath.experiment.plan import Plan, TaskKey
from graphpath.experiment.results import StoredResult
from graphpath.experiment.workers import Workers
from graphpath.explain import brief, explanation_tables
from graphpath.explain.embedding import tsne_table
from graphpath.explain.summary import Summary
from graphpath.files.spreadsheet import write_csv
from graphpath.plugin import Context
from graphpath.store.description import describe
from graphpath.store.models import write_provenance
from graphpath.store.provenance import Entry, Provenance
from graphpath.store.run import MODEL, write_manifest

TaskResults = Mapping[TaskKey, StoredResult]
_PACKAGES = ("graphpath", "torch", "numpy", "pandas", "scipy", "scikit-learn")


def write_outputs(
    folder: Path,
    plan: Plan,
    results: TaskResults,
    identity: Identity,
    context: Context,
    workers: Workers,
) -> None:
    """With no split there is nothing to report, and only the models and estimates are written."""
    explained = plan.explained({key: result.record for key, result in results.items()})
    _write_models(folder, plan, results, explained)
    manifest = _manifest(plan, results, explained, identity, context)
    manifest["model_tables"] = list(own := _own_tables(plan, results))
    for name, table in own.items():
        write_csv(table, folder / f"{name}.csv")
    if plan.splits:
        from graphpath.report import write_report
        from graphpath.report.methods import what_was_fitted

        fitted = what_was_fitted(manifest)
        crosstalk = workers.aside(plan, _crosstalk) if fitted else lambda: None
        repeats = range(len(plan.splits) if explained else 0)
        summaries = [results[TaskKey(str(explained), r)].section("summary") for r in repeats]
        tsne = workers.aside(plan, partial(_tsne, summaries[0] if summaries else None))
        tables = _test_tables(plan, results)
        design = manifest["design"] = plan.design.describe(plan.dataset, plan.splits)
        manifest["methods"] = f"{design['text']} {design['intervals']}"
        manifest["headline"] = headline(tables, plan.dataset.outcome.task)
        manifest["headline"] += [fitted] if fitted else []
        if "controls" in tables:
            verdicts = tables["controls"].itertuples()
            manifest["verdicts"] = [f"{v.question} {v.answer}. {v.evidence}" for v in verdicts]
        tables |= explanation_tables(plan.dataset, plan.network, summaries, crosstalk, tsne)
        names = manifest["cohort"]["class_names"]
        manifest["findings"] = brief(tables, names) if "findings" in tables else []
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        write_manifest(folder, manifest)
        write_report(folder)
    elif plan.cross_fits:
        found = (result.section("tables")["estimates"] for result in results.values())
        write_csv(pd.concat(found), folder / "estimates.csv")
    write_manifest(folder, manifest)


def _crosstalk(plan: Plan) -> pd.DataFrame:
    from graphpath.findings.crosstalk import crosstalk_table

    return crosstalk_table(plan.for_fits, plan.network)


def _tsne(first: Summary | None, plan: Plan) -> pd.DataFrame:
    return tsne_table(plan.dataset, first)


def _test_tables(plan: Plan, results: TaskResults) -> dict[str, pd.DataFrame]:
    dataset, splits = plan.dataset, plan.splits
    real = [TaskKey(model, repeat) for model in plan.models for repeat in range(len(splits))]
    tables = {
        "metrics": _metrics_table(results, real, "model"),
        "splits": splits_table(splits, dataset.cohort.samples),
        **_gathered(results, real),
    }
    if "sizes" in tables:
        tables["sizes"] = _by_size(plan, tables["sizes"])
    if "random_signatures" in tables:
        by_model = tables["random_signatures"].groupby("model", sort=False)
        tables["random_signatures"] = against_random({str(name): rows for name, rows in by_model})
    controls, controlled = {}, ""
    if keys := [key for key in results if key.control]:
        tables["control_metrics"], controlled = (
            _metrics_table(results, keys, "control"),
            keys[0].model,
        )
        for name in {str(key.control) for key in keys}:
            own = [key for key in keys if key.control == name]
            controls[name] = _gathered(results, own)["predictions"]
    if sites := plan.design.held_out:
        tables["holdout"] = estimates_by_site(dataset, tables["predictions"], splits, sites)
    return tables | assess(dataset, tables["predictions"], splits, controls, controlled)


def _by_size(plan: Plan, predictions: pd.DataFrame) -> pd.DataFrame:
    """``model, size, metric, estimate, low, high, chance``."""
    held, tables = HeldOut(plan.dataset, plan.splits), []
    for (model, size), rows in predictions.groupby(["model", "size"], dropna=False):
        table = estimates(held, {str(model): tested(held, rows)}).assign(size=size)
        tables.append(table[["model", "size", "metric", "estimate", "low", "high", "chance"]])
    return pd.concat(tables).astype({"size": "Int64"})


def _own_tables(plan: Plan, results: TaskResults) -> dict[str, pd.DataFrame]:
    """Those of the final fits. A name is the model's, or follows it, so none replaces another."""
    tables = {}
    for model in plan.models:
        final = results.get(TaskKey(model, None))
        chosen = [results[TaskKey(model, r)].record.get("genes") for r in range(len(plan.splits))]
        for name, table in final.section("own").items() if final else ():
            if chosen and all(chosen) and {"layer", "gene"} <= set(table):
                rows = table[["layer", "gene"]].itertuples(index=False)
                shares = [
                    np.mean([gene in (each or {}).get(layer, ()) for each in chosen])
                    if layer in plan.dataset.cohort.layers
                    else np.nan
                    for layer, gene in rows
                ]
                table = table.assign(chosen=shares)
            tables[model if name == model else f"{model}_{quote(name, safe='')}"] = table
    return tables


def _gathered(results: TaskResults, keys: list[TaskKey]) -> dict[str, pd.DataFrame]:
    """The tasks' tables end to end, under ``model, repeat``."""
    stored, tables = {key[:2]: results[key].section("tables") for key in keys}, {}
    for name in ("predictions", "history", "sizes", "random_signatures"):
        if parts := {fit: each[name] for fit, each in stored.items() if name in each}:
            tables[name] = pd.concat(parts, names=["model", "repeat"]).reset_index([0, 1])
    return tables


def _metrics_table(results: TaskResults, keys: list[TaskKey], first: str) -> pd.DataFrame:
    return pd.DataFrame(
        {first: getattr(key, first), "repeat": key.repeat, **results[key].record["metrics"]}
        for key in keys
    )


def _write_models(folder: Path, plan: Plan, results: TaskResults, explained: str | None) -> None:
    entries = {}
    for name in sorted(plan.models, key=lambda name: name != explained):
        if result := results.get(TaskKey(name, None)):
            entries[name] = Entry(**result.record["entry"])
            if repeats := [None] if plan.cross_fits else range(len(plan.splits)):
                keys = [TaskKey(name, repeat) for repeat in repeats]
                held_out = pd.concat(results[key].section("tables")["predictions"] for key in keys)
                entries[name].decision = calibrated(entries[name].decision, plan.dataset, held_out)
            result.extract_model(folder / MODEL / name)
    if entries:
        config = plan.config
        provenance = Provenance.of(
            plan.dataset, entries, config.recipe()["settings"], config.positive
        )
        write_provenance(folder, provenance, plan.network)


def _manifest(
    plan: Plan, results: TaskResults, explained: str | None, identity: Identity, context: Context
) -> dict[str, Any]:
    network, dataset = plan.network, plan.dataset
    members, layers = set(network.genes), dataset.cohort.layers.values()
    genes_by_feature = (each.targets.get(name, [name]) for each in layers for name in each.genes)
    lead = explained or plan.config.models[0]
    backends = {results[key].record["backend"] for key in results if key.model == lead}
    return {
        "backend": "native" if backends == {"native"} else "torch",
        "samples": len(dataset),
        "features": sum(not members.isdisjoint(genes) for genes in genes_by_feature),
        "pathways": len(network.ids),
        "edges": network.edge_index.shape[1],
        "task": dataset.outcome.task,
        "classes": dataset.outcome.classes,
        "target": " and ".join(dataset.target),
        "outcome_columns": dataset.target,
        "models": list(plan.models),
        "model_summaries": {name: model.summary for name, model in plan.models.items()},
        "cohort": describe(dataset),
        "explained_model": explained,
        "repeats": len(plan.splits),
        "settings": identity.settings,
        "seeds": [seeds._asdict() for seeds in spawn_seeds(plan.config.seed, len(plan.splits))],
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "inputs": identity.inputs,
        "data_digest": identity.data,
        "downloads": context.downloads,
        "citations": context.citations,
        "notes": [asdict(note) for note in context.notes],
        "tasks": [
            key._asdict() | {name: result.record[name] for name in ("seconds", "facts")}
            for key, result in results.items()
        ],
    }
