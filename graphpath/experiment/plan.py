"""What a run will fit: its models, splits and tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from graphpath.data import Dataset, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.evaluation.batches import batch_warning
from graphpath.evaluation.controls import CONTROLS
from graphpath.evaluation.splits import Split, make_splits, spawn_seeds, split_rows
from graphpath.experiment.config import DEFAULT_REPEATS, RunConfig
from graphpath.experiment.preparing import prepared_options
from graphpath.inputs import read_splits
from graphpath.plugin import Context, Model
from graphpath.plugin.settings import TuneOptions

_FINAL_FRACTIONS = (0.9, 0.1)


class TaskKey(NamedTuple):
    """With no ``repeat`` it is the final fit, on all samples, which is saved and never tested."""

    model: str
    repeat: int | None
    control: str | None = None

    @property
    def name(self) -> str:
        repeat = "final" if self.repeat is None else self.repeat
        return quote(f"{self.model}_{repeat}_{self.control or 'real'}", safe="")


#: Each finished task's record, which says whether its model ``saves`` and ``explains`` itself.
Records = Mapping[TaskKey, Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Plan:
    """All that the tasks of a run share. ``options`` are each model's, prepared."""

    config: RunConfig
    network: PathwayNetwork
    dataset: Dataset
    splits: Sequence[Split]
    models: Mapping[str, Model]
    options: Mapping[str, Any]
    trials: int

    @property
    def test_over_train(self) -> float:
        return float(np.mean([len(split.test) / len(split.train) for split in self.splits]))

    def split(self, repeat: int | None) -> Split:
        if repeat is not None:
            return self.splits[repeat]
        dataset, rng = (
            self.dataset,
            np.random.default_rng(spawn_seeds(self.config.seed, 1)[0].split),
        )
        train, validation = split_rows(dataset.outcome, dataset.groups, _FINAL_FRACTIONS, rng)
        return Split(train, validation, np.zeros(0, int))

    def explained(self, records: Records) -> str | None:
        """The first model that explains itself: the one that the rankings describe."""
        able = {key.model for key, record in records.items() if record["explains"]}
        return next((name for name in self.models if name in able), None)

    def tasks(self, records: Records) -> list[TaskKey]:
        """Repeat by repeat, so that a model that cannot work fails at once.

        What a model can do shows only once it is fitted, so ``records`` may lead to more tasks.
        """
        repeats = range(len(self.splits))
        saving = {key.model for key, record in records.items() if record["saves"]}
        tested = [TaskKey(name, repeat) for repeat in repeats for name in self.models]
        final = [
            TaskKey(name, None)
            for name, model in self.models.items()
            if model.load or name in saving or not repeats
        ]
        if not (self.config.controls and records.keys() >= set(tested)):
            return tested + final
        lead = self.explained(records) or self.config.models[0]
        return tested + final + [TaskKey(lead, r, each) for r in repeats for each in CONTROLS]


def make_plan(
    dataset: Dataset,
    network: PathwayNetwork,
    config: RunConfig,
    splits: Sequence[Split] | None,
    context: Context,
) -> Plan:
    models = _models(config, dataset, context)
    splits = _splits(config, dataset, context) if splits is None else splits
    if (batch := config.settings.get("batch")) and (text := batch_warning(dataset, str(batch))):
        context.tell(text, warning=True)
    context = context.given(network=network)
    return Plan(
        config.replace(repeats=len(splits) or None).anchored(Path()),
        network,
        dataset,
        splits,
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
    if "covariates" in config.models and dataset.cohort.covariates.columns.empty:
        raise InputError("The model 'covariates' needs some. Add --covariate COLUMN.")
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
