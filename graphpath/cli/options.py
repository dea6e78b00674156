"""The options that commands share, and how they become a ``RunConfig``."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphpath.errors import InputError

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig

Command = Callable[..., None]


def _panel(title: str) -> Callable[[str, str | None, str], Any]:
    return lambda flag, metavar, text: typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel=title, show_default=False
    )


_pathways, _data, _protocol, _machine, _files = map(
    _panel, ("Pathways", "Cohort", "Protocol", "Computing", "Settings and output")
)
_Text = str | None
_Texts = list[str] | None
_Number = int | None

Plugin = Annotated[
    _Texts,
    _pathways("--plugin", "SOURCE", "Pathway source (default: simulated), or a plugin's .py file."),
]
Pathways = Annotated[
    _Text, _pathways("--pathways", "LOCATION", "A file, folder or base URL for the source.")
]
Cohort = Annotated[
    _Texts,
    _data("--cohort", "NAME_OR_PATH", "A named cohort, or a study's files. Repeat it to pool."),
]
Omics = Annotated[
    _Texts, _data("--omics", "LAYER=FILE", "One omics layer. Repeatable; name one twice to pool.")
]
Labels = Annotated[
    _Texts,
    _data(
        "--labels",
        "FILE",
        "A table of outcomes by sample id; one for all studies, or one for each.",
    ),
]
Id = Annotated[_Text, _data("--id", "COLUMN", "The sample id in that table, if it is not first.")]
Target = Annotated[_Text, _data("--target", "COLUMN", "The outcome.")]
Positive = Annotated[_Text, _data("--positive", "VALUE", "The positive class (default: 1).")]
Task = Annotated[
    _Text,
    _data("--task", "TASK", "binary, multiclass, regression or survival (default: inferred)."),
]
Time = Annotated[_Text, _data("--time", "COLUMN", "Survival time.")]
Event = Annotated[_Text, _data("--event", "COLUMN", "Whether that time ends in an event.")]
Group = Annotated[_Text, _data("--group", "COLUMN", "The patient, whose samples stay together.")]
Covariates = Annotated[_Texts, _data("--covariate", "COLUMN", "A clinical input. Repeatable.")]
Splits = Annotated[_Text, _protocol("--splits", "FILE", "A splits.csv, in place of random splits.")]
Models = Annotated[_Texts, _protocol("--model", "NAME", "Repeatable (default: graphpath).")]
Repeats = Annotated[_Number, _protocol("--repeats", "N", "Random splits (default: 30).")]
Folds = Annotated[
    _Number, _protocol("--folds", "K", "Splits that test everyone once (default: 10).")
]
Holdout = Annotated[
    _Text, _protocol("--holdout", "COLUMN", "Leave out one site, study or period at a time.")
]
Seed = Annotated[_Number, _protocol("--seed", "N", "Seed of splits and fits (default: 0).")]
Epochs = Annotated[_Number, _protocol("--epochs", "N", "Exactly N epochs, with no early stopping.")]
Controls = Annotated[
    bool | None,
    _protocol("--controls", None, "Also fit on shuffled pathways, edges and labels."),
]
Backend = Annotated[_Text, _machine("--backend", "NAME", "auto (the default), native or torch.")]
Device = Annotated[_Text, _machine("--device", "DEVICE", "cpu (the default), cuda or cuda:N.")]
Jobs = Annotated[_Number, _machine("--jobs", "N", "Fits side by side (default: one on each core).")]
Scheduler = Annotated[_Text, _machine("--scheduler", "ADDRESS", "Fit on this Dask cluster.")]
Config = Annotated[
    Path | None, _files("--config", "FILE.toml", "Options from a file. The command line wins.")
]
Settings = Annotated[
    _Texts, _files("--set", "KEY=VALUE", "A setting that 'graphpath plugins' lists. Repeatable.")
]
Out = Annotated[
    Path,
    typer.Option(
        "--out", metavar="DIR", help="Where to write.", rich_help_panel="Settings and output"
    ),
]
Overwrite = Annotated[bool, _files("--overwrite", None, "Replace an earlier run in that folder.")]

_RUN_OPTIONS = {
    "plugin": Plugin,
    "pathways": Pathways,
    "cohort": Cohort,
    "omics": Omics,
    "labels": Labels,
    "id": Id,
    "target": Target,
    "positive": Positive,
    "task": Task,
    "time": Time,
    "event": Event,
    "group": Group,
    "covariates": Covariates,
    "splits": Splits,
    "models": Models,
    "repeats": Repeats,
    "folds": Folds,
    "holdout": Holdout,
    "seed": Seed,
    "epochs": Epochs,
    "controls": Controls,
    "backend": Backend,
    "device": Device,
    "jobs": Jobs,
    "scheduler": Scheduler,
    "config": Config,
    "settings": Settings,
}


#: The options that mean nothing to a command that fits no run.
OF_FITTING = (
    "splits",
    "repeats",
    "folds",
    "holdout",
    "seed",
    "epochs",
    "controls",
    "backend",
    "jobs",
    "scheduler",
)


def pairs(items: Iterable[str] | None, flag: str) -> dict[str, str]:
    """The ``NAME=VALUE`` arguments of a repeatable option."""
    found = _values_by_name(items, flag)
    for name, values in found.items():
        if len(set(values)) > 1:
            raise InputError(f"{flag} gives {name!r} two values. Keep one.")
    return {name: values[0] for name, values in found.items()}


def _values_by_name(items: Iterable[str] | None, flag: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for item in items or ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals):
            example = "batch=site" if flag.endswith("-set") else "cna=cna.csv"
            raise InputError(f"{flag} {item} needs a name and a value, as in {flag} {example}.")
        found.setdefault(name, []).append(value)
    return found


def build_config(arguments: Mapping[str, Any], **defaults: Any) -> RunConfig:
    """The command line, over the ``--config`` file, over ``defaults``."""
    from graphpath.experiment import RunConfig

    given = {
        name: arguments[name] for name in _RUN_OPTIONS if arguments.get(name) not in (None, [])
    }
    config = RunConfig(**defaults)
    if file := given.pop("config", None):
        stored = RunConfig.read(file)
        config = config.replace(**stored.model_dump(exclude_defaults=True))
    given["omics"] = _values_by_name(given.get("omics"), "--omics") or config.omics
    given["settings"] = config.settings | pairs(given.get("settings"), "--set")
    return config.replace(**given)


def takes_config(
    only: Collection[str] = _RUN_OPTIONS, without: Collection[str] = (), **defaults: Any
) -> Callable[[Command], Command]:
    """Give a command the options of ``run``, which reach it as its first argument, a RunConfig."""
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _RUN_OPTIONS.items()
        if name in only and name not in without
    ]

    def decorate(command: Command) -> Command:
        _, *declared = inspect.signature(command).parameters.values()
        own = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in declared]

        @wraps(command)
        def with_config(**arguments: Any) -> None:
            extra = {parameter.name: arguments.pop(parameter.name) for parameter in own}
            command(build_config(arguments, **defaults), **extra)

        with_config.__signature__ = inspect.Signature([*shared, *own])  # type: ignore[attr-defined]
        with_config.__annotations__ = {p.name: p.annotation for p in (*shared, *own)}
        return with_config

    return decorate
