"""What a run will fit: its models, splits and tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple, get_args
from urllib.parse import quote

import numpy as np
import pandas as pd

from graphpath.data import Dataset, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.evaluation.batches import batch_warning, with_declared_batch
from graphpath.evaluation.controls import CONTROLS
from graphpath.evaluation.design import Design
from graphpath.evaluation.holdout import holdout_splits
from graphpath.evaluation.missingness import Policy, has_every_layer, screen_missing
from graphpath.evaluation.splits import (
    Split,
    make_splits,
    split_generators,
    what_is_lacking,
    with_validation,
)
from graphpath.evaluation.verdicts import COVARIATES
from graphpath.experiment.config import DEFAULT_REPEATS, RunConfig
from graphpath.experiment.preparing import prepared_options
from graphpath.features.plausibility import screened_rows
from graphpath.inputs import read_splits
from graphpath.plugin import Context, Model
from graphpath.plugin.settings import GeneralOptions, PredictOptions, TuneOptions

_AMPLE_EVENTS = 200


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
    design: Design
    missing: Policy

    @property
    def cross_fits(self) -> bool:
        """Whether prediction sets or survival probabilities need held-out scores of their own."""
        if (events := self.dataset.outcome.events) is None:
            wanted = PredictOptions(sets=self.config.settings.get("predict.sets", True)).sets
            return wanted and not self.splits
        tested = np.unique(np.concatenate([np.zeros(0, int), *(s.test for s in self.splits)]))
        return bool(events[tested].sum() < min(_AMPLE_EVENTS, events.sum() / 2))

    @cached_property
    def for_fits(self) -> Dataset:
        """The dataset, stored so that no fit need sort its calls again."""
        cohort = self.dataset.cohort
        layers = {name: layer.stored_by_name() for name, layer in cohort.layers.items()}
        return replace(self.dataset, cohort=replace(cohort, layers=layers))

    def split(self, repeat: int | None) -> Split:
        if repeat is not None:
            return self.splits[repeat]
        (rng,) = split_generators(self.config.seed, 1)
        return with_validation(self.dataset, np.arange(len(self.dataset)), np.zeros(0, int), rng)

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
    given = with_declared_batch(dataset, config.settings.get("batch"))
    dataset = screened_for_fits(given, context)[0]
    if splits is None:
        splits, design = _splits(config, given, dataset, context)
    else:
        splits, design = _renumbered(splits, given, dataset), Design()
    for column in dataset.batch_columns:
        if text := batch_warning(dataset, column):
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
        design,
        missing_policy(context),
    )


def screened_for_fits(dataset: Dataset, context: Context) -> tuple[Dataset, np.ndarray]:
    """`plausible`, and then screened for missing values that predict the outcome."""
    real, rows = plausible(dataset, context)
    kept = screen_missing(real, missing_policy(context), _warner(context))
    return kept, rows if len(kept) == len(real) else rows[has_every_layer(real)]


def plausible(dataset: Dataset, context: Context) -> tuple[Dataset, np.ndarray]:
    """The dataset less what cannot be real, unless the settings keep that, and its rows."""
    if (choice := context.settings.get("implausible", "guard")) == "keep":
        return dataset, np.arange(len(dataset))
    if choice != "guard":
        raise InputError(f"The setting implausible cannot be {choice!r}. Use 'guard' or 'keep'.")
    kept, rows = screened_rows(dataset, _warner(context))
    was_enough = len(kept) < len(dataset) and not what_is_lacking(dataset.outcome, every_class=True)
    if was_enough and (lacking := what_is_lacking(kept.outcome, every_class=True)):
        raise InputError(
            f"Without the samples that cannot be real there are {lacking}. Mend them, or keep "
            "them as they are with the setting implausible=keep."
        )
    return kept, rows


def missing_policy(context: Context) -> Policy:
    policy = context.settings.get("missing", GeneralOptions().missing)
    if policy not in get_args(Policy):
        raise InputError(
            f"The setting missing cannot be {policy!r}. Use {examples(get_args(Policy))}."
        )
    return policy


def _warner(context: Context) -> Callable[[str], None]:
    return partial(context.tell, warning=True)


def _models(config: RunConfig, dataset: Dataset, context: Context) -> dict[str, Model]:
    task = dataset.outcome.task
    able = {name: model for name, model in context.registry.models.items() if task in model.tasks}
    if unable := [name for name in config.models if name not in able]:
        raise InputError(
            f"The model {unable[0]!r} cannot fit a {task} outcome. "
            f"Choose from {examples(able, len(able))}."
        )
    has_covariates = not dataset.cohort.covariates.columns.empty
    if COVARIATES in config.models and not has_covariates:
        raise InputError(f"The model {COVARIATES!r} needs some. Add --covariate COLUMN.")
    wanted = {COVARIATES: has_covariates, "burden": config.controls}
    yardsticks = [name for name in wanted if wanted[name] and name in able]
    return {name: able[name] for name in (*config.models, *yardsticks)}


def _renumbered(splits: Sequence[Split], given: Dataset, kept: Dataset) -> list[Split]:
    """Splits of the ``given`` samples, as splits of those that were ``kept``."""
    if len(kept) == len(given):
        return list(splits)
    rows = kept.cohort.samples.get_indexer(given.cohort.samples)
    splits = [Split(*(rows[part][rows[part] >= 0] for part in split)) for split in splits]
    if not all(len(part) for split in splits for part in split):
        raise InputError("A part of a split holds only samples that were left out. Change it.")
    return splits


def _splits(
    config: RunConfig, given: Dataset, dataset: Dataset, context: Context
) -> tuple[list[Split], Design]:
    repeats, seed, warn = config.repeats, config.seed, _warner(context)
    if config.splits and config.holdout:
        raise InputError("--splits and --holdout each choose the test samples. Give one of them.")
    if config.holdout:
        splits, held_out = holdout_splits(dataset, config.holdout, repeats, seed, warn)
        return splits, Design("holdout", column=config.holdout, held_out=held_out)
    if config.splits:
        splits = read_splits(context.locate(config.splits), given, repeats, seed)
        splits = _renumbered(splits, given, dataset)
        if unused := len(dataset) - min(sum(map(len, split)) for split in splits):
            warn(f"{config.splits} leaves {unused} of {len(dataset)} samples out.")
        return splits, Design("file")
    folds = min(config.folds, len(pd.unique(dataset.groups)))
    if folds < config.folds:
        context.tell(f"There are only {folds} patients or groups, so each is a fold of its own.")
    if repeats and repeats < folds:
        context.tell(f"With {repeats} of the {folds} folds, not every patient is tested.")
    splits = make_splits(dataset, repeats or ceil(DEFAULT_REPEATS / folds) * folds, seed, folds)
    return splits, Design("folds", folds=folds)
