"""One fit and its scoring. It needs nothing but its arguments, so it can run anywhere."""

import random
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from graphpath.data import Dataset, PathwayNetwork
from graphpath.errors import InputError
from graphpath.experiment.config import RunConfig
from graphpath.experiment.folder import json_bytes
from graphpath.experiment.metrics import evaluate, label_columns, score_columns
from graphpath.experiment.results import pack_result
from graphpath.experiment.saved import PROVENANCE, Provenance
from graphpath.experiment.seeds import Seeds
from graphpath.experiment.splits import Split
from graphpath.explain import CONTROLS, control_variant, summarise, summarise_null
from graphpath.model import GRAPHPATH_MODELS
from graphpath.plugin import Model, Training

NULL_CONTROL = "shuffled-labels"


class TaskKey(NamedTuple):
    model: str
    repeat: int
    control: str | None = None

    @property
    def name(self) -> str:
        return quote(f"{self.model}_{self.repeat}_{self.control or 'real'}", safe="")


@dataclass(frozen=True, eq=False)
class Plan:
    """All that the tasks of a run share. ``options`` are each model's, prepared."""

    config: RunConfig
    network: PathwayNetwork
    dataset: Dataset
    tested: Dataset
    splits: Sequence[Split]
    seeds: Sequence[Seeds]
    models: Mapping[str, Model]
    options: Mapping[str, Any]
    trials: int

    @property
    def explained(self) -> str | None:
        return explained_model(self.config.models)

    @property
    def test_over_train(self) -> float:
        return float(np.mean([len(split.test) / len(split.train) for split in self.splits]))

    def tasks(self) -> list[TaskKey]:
        """Repeat by repeat, so that a model that cannot work fails at once."""
        controls = CONTROLS if self.config.controls else ()
        fits: list[tuple[str, str | None]] = [(name, None) for name in self.models]
        fits += [(str(self.explained), control) for control in controls]
        return [
            TaskKey(model, repeat, control)
            for repeat in range(len(self.splits))
            for model, control in fits
        ]


def explained_model(models: Sequence[str]) -> str | None:
    """The model that is saved, and that the rankings describe."""
    return next((name for name in models if name in GRAPHPATH_MODELS), None)


def run_task(plan: Plan, key: TaskKey, threads: int) -> bytes:
    from graphpath.ops import resolve_backend

    started = time.perf_counter()
    with (
        _isolated(plan.seeds[key.repeat].fit, threads),
        warnings.catch_warnings(record=True) as raised,
    ):
        warnings.simplefilter("always", RuntimeWarning)
        backend = resolve_backend(plan.config.backend, plan.config.device)
        record, sections = _fit_and_score(plan, key, threads)
    record["backend"] = record["backend"] or backend
    notable = (each for each in raised if issubclass(each.category, RuntimeWarning | UserWarning))
    record["warnings"] = sorted({str(each.message) for each in notable})
    record["seconds"] = round(time.perf_counter() - started, 3)
    return pack_result(sections | {"task": {"record.json": json_bytes(record)}})


@contextmanager
def _isolated(seed: int, threads: int) -> Iterator[None]:
    """Seed the global generators, so that no task depends on what its process did before."""
    import sklearn  # noqa: F401  (the thread limit reaches only libraries that are loaded)
    import torch

    before = random.getstate(), np.random.get_state(), torch.get_num_threads()
    with torch.random.fork_rng(devices=[]), threadpool_limits(threads):
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
            torch.set_num_threads(before[2])


def _fit_and_score(
    plan: Plan, key: TaskKey, threads: int
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The task's metrics, and the sections of its stored result."""
    config, split, seeds = plan.config, plan.splits[key.repeat], plan.seeds[key.repeat]
    network = plan.network
    parts = (*map(plan.dataset.take, split[:2]), plan.tested.take(split.test))
    if key.control:
        network, parts = control_variant(key.control, network, parts, seeds.control)
    train, validation, test = parts
    fitted: Any = plan.models[key.model].fit(
        Training(
            train,
            validation,
            network,
            plan.options[key.model],
            seed=seeds.fit,
            epochs=config.epochs,
            trials=plan.trials,
            backend=config.backend,
            device=config.device,
            threads=threads,
        )
    )
    outcome = test.outcome
    scores = np.asarray(fitted.predict(test.cohort), dtype=float)
    if not np.isfinite(scores).all():
        raise InputError(f"The model {key.model} gave scores that are not finite. Check the data.")
    threshold = _threshold(fitted, train)
    metrics = evaluate(outcome, scores, threshold)
    if outcome.task in ("binary", "survival"):
        metrics["threshold"] = threshold
    record = {"metrics": metrics, "backend": getattr(fitted, "backend", None)}
    if key.control:
        null = summarise_null(fitted, test, seeds.control) if key.control == NULL_CONTROL else {}
        return record, {"summary": null}

    scored = score_columns(outcome.task, outcome.classes, scores, threshold)
    samples = pd.DataFrame({"sample": test.cohort.samples})
    tables = {"predictions": pd.concat([samples, label_columns(outcome), scored], axis=1)}
    if isinstance(history := getattr(fitted, "history", None), pd.DataFrame):
        tables["history"] = history
    sections = {"tables": tables}
    if key.model == plan.explained:
        sections["summary"] = summarise(fitted, test)
        sections["model"] = _saved(fitted, Provenance.of(train, validation, threshold))
    return record, sections


def _threshold(fitted: Any, train: Dataset) -> float:
    """A risk is high from the training median upwards."""
    if train.outcome.task == "survival":
        return float(np.median(fitted.predict(train.cohort)))
    threshold = getattr(fitted, "threshold", None)
    return 0.5 if threshold is None else float(threshold)


def _saved(fitted: Any, provenance: Provenance) -> dict[str, bytes]:
    with TemporaryDirectory() as scratch:
        fitted.save(Path(scratch))
        files = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
    return files | {PROVENANCE: provenance.model_dump_json().encode()}
