"""One fit and its scoring. It needs nothing but its arguments, so it can run anywhere."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.errors import InputError
from graphpath.evaluation.assessment import estimates, tested
from graphpath.evaluation.controls import control_variant
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import evaluate, label_columns, score_columns
from graphpath.evaluation.missingness import without_telling_gaps
from graphpath.evaluation.random_signatures import concordant_pairs
from graphpath.evaluation.splits import make_splits, spawn_seeds
from graphpath.experiment.plan import Plan, TaskKey
from graphpath.experiment.results import pack_result
from graphpath.explain import embed, summarise
from graphpath.inputs.assembly.pooling import harmonised_from
from graphpath.store.provenance import Entry
from graphpath.store.run import files_under, json_bytes
from graphpath.training import Capabilities, Fitted, Training

Record = dict[str, Any]
Sections = dict[str, dict[str, Any]]
_CALIBRATION_FOLDS = 5


def training_for(
    plan: Plan, key: TaskKey, threads: int, progress: Callable[[float], None] = lambda share: None
) -> tuple[Training, Dataset]:
    """What the task's fit is given, and its test part."""
    config, split = plan.config, plan.split(key.repeat)
    seeds = spawn_seeds(config.seed, 1 + (key.repeat or 0))[-1]
    dataset = harmonised_from(plan.for_fits, np.r_[split.train, split.validation])
    network, parts = plan.network, tuple(map(dataset.take, split))
    if key.control:
        network, parts = control_variant(key.control, network, parts, seeds.control)
    if plan.missing != "keep":
        parts = without_telling_gaps(parts)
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
        fitted = plan.models[key.model].fit(training)
        can = Capabilities.of(fitted)
        saved_as = key.model if plan.models[key.model].load else can.saved_as
        record: Record = {
            "saves": bool(saved_as and can.save),
            "explains": bool(can.explain),
            "backend": can.backend or backend,
            "facts": can.facts or {},
            "genes": can.genes,
        }
        if not training.final:
            sections = _tested(fitted, training, test, key, record)
        elif saved_as and can.save:
            entry = Entry.of(fitted, training.everything, saved_as, key.model)
            record["entry"], sections = entry.model_dump(mode="json"), {"model": _saved(can.save)}
            sections["own"] = dict(can.tables or {})
            if plan.cross_fits:
                sections["tables"] = cross_fitted(plan, key.model, threads)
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
    fitted: Fitted, training: Training, test: Dataset, key: TaskKey, record: Record
) -> Sections:
    """What is stored of a fit's test. Its metrics are added to ``record``."""
    can, decision = Capabilities.of(fitted), Decision.of(fitted, training.train)
    scores = _scores(fitted, decision, test, key.model)
    record["metrics"] = evaluate(test.outcome, scores, decision.threshold, test.batches)
    if test.outcome.task in ("binary", "survival"):
        record["metrics"]["threshold"] = decision.threshold
    tables = {"predictions": _predictions(test, scores, decision)}
    if isinstance(can.history, pd.DataFrame):
        tables["history"] = can.history
    if can.sizes and not key.control:
        tables["sizes"] = _of_each_size(can.sizes(training), training.train, test, key.model)
    if can.random_scores and not key.control:
        scores = can.random_scores(training.everything, test.cohort)
        tables["random_signatures"] = concordant_pairs(test, scores)
    if key.control or not can.explain:
        return {"tables": tables}
    summary = summarise(can.explain, test, offset=decision.offset)
    if key.repeat == 0:
        summary |= embed(can.explain, training.everything, test)
    return {"tables": tables, "summary": summary}


def _of_each_size(
    fits: Mapping[int | None, Fitted], train: Dataset, test: Dataset, model: str
) -> pd.DataFrame:
    """Predictions, under their ``size``, which is missing for the model of all genes."""
    tables = []
    for size, fitted in fits.items():
        decision = Decision.of(fitted, train)
        table = _predictions(test, _scores(fitted, decision, test, model), decision)
        tables.append(table.assign(size=size or np.nan))
    return pd.concat(tables)


def cross_fitted(plan: Plan, model: str, threads: int) -> dict[str, pd.DataFrame]:
    """Held-out ``predictions`` of every sample and their ``estimates``, from folds of their own."""
    splits = make_splits(plan.dataset, _CALIBRATION_FOLDS, plan.config.seed, _CALIBRATION_FOLDS)
    plan, tables = replace(plan, splits=splits), []
    for repeat in range(len(splits)):
        training, test = training_for(plan, TaskKey(model, repeat), threads)
        fitted = plan.models[model].fit(training)
        decision = Decision.of(fitted, training.train)
        tables.append(_predictions(test, _scores(fitted, decision, test, model), decision))
    predictions = pd.concat(table.assign(repeat=repeat) for repeat, table in enumerate(tables))
    held = HeldOut(plan.dataset, splits)
    found = estimates(held, {model: tested(held, predictions)})
    return {"predictions": predictions, "estimates": found}


def _scores(fitted: Fitted, decision: Decision, test: Dataset, model: str) -> np.ndarray:
    scores = np.asarray(fitted.predict(test.cohort), dtype=float) - decision.offset
    if not np.isfinite(scores).all():
        raise InputError(f"The model {model} gave scores that are not finite. Check the data.")
    return scores


def _predictions(test: Dataset, scores: np.ndarray, decision: Decision) -> pd.DataFrame:
    outcome = test.outcome
    scored = score_columns(outcome.task, outcome.classes, scores, decision.threshold)
    samples = pd.DataFrame({"sample": test.cohort.samples})
    return pd.concat([samples, label_columns(outcome), scored], axis=1)


def _saved(save: Callable[[Path], None]) -> dict[str, bytes]:
    with TemporaryDirectory() as scratch:
        save(Path(scratch))
        return {name: Path(scratch, name).read_bytes() for name in files_under(Path(scratch))}
