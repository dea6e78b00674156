"""The things that plugins register."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from graphpath.data import TASKS, Cohort, Dataset, Layer, PathwayNetwork, Study, Task

if TYPE_CHECKING:
    from graphpath.plugin.context import Context

Backend = Literal["auto", "native", "torch"]


class Options(BaseModel):
    """Subclass this with typed fields; each becomes ``--set NAME.field=VALUE``."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


@dataclass(frozen=True)
class PathwaySource:
    """``load(location, options, context)``; ``location`` is ``--pathways``, or None."""

    name: str
    summary: str
    load: Callable[[str | None, Any, Context], PathwayNetwork]
    options: type[Options] = Options
    default_cohort: str = "p1000"


@dataclass(frozen=True)
class OmicsLoader:
    """``load(path, options, context)``, for a file that ``recognises`` accepts.

    A ``fallback`` loader is asked only after all the others have declined.
    """

    name: str
    summary: str
    recognises: Callable[[Path], bool]
    load: Callable[[Path, Any, Context], Layer]
    options: type[Options] = Options
    fallback: bool = False


@dataclass(frozen=True)
class CohortLoader:
    """``load(location, options, context)``, for a ``--cohort`` that ``recognises`` accepts."""

    name: str
    summary: str
    recognises: Callable[[str], bool]
    load: Callable[[str, Any, Context], Study]
    options: type[Options] = Options


@dataclass(frozen=True, eq=False)
class Training:
    """All that one fit may use. It never holds a test sample.

    ``options`` are the model's own, or what its ``prepare`` made of them. ``epochs`` asks for
    exactly that many, with no early stopping. ``trials`` is ``--set tune.trials``.
    """

    train: Dataset
    validation: Dataset
    network: PathwayNetwork
    options: Any
    seed: int = 0
    epochs: int | None = None
    trials: int = 0
    backend: Backend = "auto"
    device: str = "cpu"
    threads: int = 1


class Fitted(Protocol):
    """A fitted model. It may also have ``threshold`` (else 0.5) and ``history``."""

    def predict(self, cohort: Cohort) -> np.ndarray:
        """The positive class's probability, a (samples, classes) matrix, a value, or a risk."""


@dataclass(frozen=True)
class Model:
    """``fit(training)`` runs once for each repeat, perhaps in another process.

    ``prepare(options, context)`` runs once beforehand, for downloads and the like, and its result
    takes the place of ``training.options``.
    """

    name: str
    summary: str
    fit: Callable[[Training], Fitted]
    options: type[Options] = Options
    tasks: tuple[Task, ...] = TASKS
    prepare: Callable[[Any, Context], Any] | None = None


Spec = PathwaySource | OmicsLoader | CohortLoader | Model
