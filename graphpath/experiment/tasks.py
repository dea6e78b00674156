"""One fit and its scoring. It needs nothing but its arguments, so it can run anywhere."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.errors import InputError
from graphpath.evaluation.controls import control_variant
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.metrics import evaluate, label_columns, score_columns
from graphpath.evaluation.splits import spawn_seeds
from graphpath.experiment.plan import Plan, TaskKey
from graphpath.experiment.results import pack_result
from graphpath.explain import embed, summarise
from graphpath.store.provenance import Entry
from graphpath.store.run import files_under, json_bytes
from graphpath.training import Training

Record = dict[str, Any]
Sections = dict[str, dict[str, Any]]


def training_for(
    plan: Plan, key: TaskKey, threads: int, progress: Callable[[float], None] = lambda share: None
) -> tuple[Training, Dataset]:
    """What the task's fit is given, and its test part."""
    config, split = plan.config, plan.split(key.repeat)
    seeds = spawn_seeds(config.seed, 1 + (key.repeat or 0))[-1]
    network, parts = plan.network, tuple(map(plan.dataset.take, split))
    if key.control:
        network, parts = control_variant(key.control, network, parts, seeds.control)
    training = Training(
        parts[0],
        parts[1],
        network,
        plan.options[key.model],
        seed=seeds.fit,
        epochs=config.epochs,
        trials=plan.trials,
        backend=config.backend,
        device=config.device,
        threads=threads,
        final=key.repeat is None,
        progress=progress,
    )
    return training, parts[2]


def run_task(
    plan: Plan, key: TaskKey, threads: int, progress: Callable[[float], None] = lambda share: None
) -> bytes:
    import sklearn  # noqa: F401  (the thread limit reaches only libraries that are loaded)

    from graphpath.ops import resolve_backend
    from graphpath.training import seeded

    started, config = time.perf_counter(), plan.config
    training, test = training_for(plan, key, threads, progress)
    with seeded(training.seed, threads), warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", RuntimeWarning)
        backend = resolve_backend(config.backend, config.device)
        fitted: Any = plan.models[key.model].fit(training)
        saved_as = key.model if plan.models[key.model].load else getattr(fitted, "saved_as", None)
        record = {
            "saves": bool(saved_as) and hasattr(fitted, "save"),
            "explains": hasattr(fitted, "explain"),
            "backend": getattr(fitted, "backend", None) or backend,
        }
        if not training.final:
            sections = _tested(fitted, training, test, key, record)
        elif saved_as and record["saves"]:
            decision = Decision.of(fitted, plan.dataset)
            entry = Entry(saved_as=saved_as, decision=decision, folders=[key.model])
            record["entry"], sections = entry.model_dump(), {"model": _saved(fitted)}
        else:
            raise InputError(
                f"The model {key.model!r} cannot be saved, so it cannot score another cohort. It "
                "needs a load function, and its fit must return something with a save method."
            )
    notable = (each for each in raised if issubclass(each.category, RuntimeWarning | UserWarning))
    record["warnings"] = sorted({str(each.message) for each in notable})
    record["seconds"] = round(time.perf_counter() - started, 3)
    return pack_result(sections | {"task": {"record.json": json_bytes(record)}})


def _tested(
    fitted: Any, training: Training, test: Dataset, key: TaskKey, record: Record
) -> Sections:
    """What is stored of a fit's test. Its metrics are added to ``record``."""
    outcome, decision = test.outcome, Decision.of(fitted, training.train)
    scores = np.asarray(fitted.predict(test.cohort), dtype=float) - decision.offset
    if not np.isfinite(scores).all():
        raise InputError(f"The model {key.model} gave scores that are not finite. Check the data.")
    record["metrics"] = evaluate(outcome, scores, decision.threshold)
    if outcome.task in ("binary", "survival"):
        record["metrics"]["threshold"] = decision.threshold
    scored = score_columns(outcome.task, outcome.classes, scores, decision.threshold)
    samples = pd.DataFrame({"sample": test.cohort.samples})
    tables = {"predictions": pd.concat([samples, label_columns(outcome), scored], axis=1)}
    if isinstance(history := getattr(fitted, "history", None), pd.DataFrame):
        tables["history"] = history
    if key.control or not record["explains"]:
        return {"tables": tables}
    summary = summarise(fitted, test)
    if key.repeat == 0:
        summary |= embed(fitted, training.everything, test)
    return {"tables": tables, "summary": summary}


def _saved(fitted: Any) -> dict[str, bytes]:
    with TemporaryDirectory() as scratch:
        fitted.save(Path(scratch))
        return {name: Path(scratch, name).read_bytes() for name in files_under(Path(scratch))}
