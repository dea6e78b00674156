"""The things that plugins register."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict

from graphpath.data import TASKS, Layer, PathwayNetwork, Study, Task
from graphpath.training import Fitted, Saved, Training

#: A `Context`. It holds the registry of these declarations, so this file cannot import it.
_Context: TypeAlias = Any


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
    load: Callable[[str | None, Any, _Context], PathwayNetwork]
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
    load: Callable[[Path, Any, _Context], Layer]
    options: type[Options] = Options
    fallback: bool = False


@dataclass(frozen=True)
class CohortLoader:
    """``load(location, options, context)``, for a ``--cohort`` that ``recognises`` accepts."""

    name: str
    summary: str
    recognises: Callable[[str], bool]
    load: Callable[[str, Any, _Context], Study]
    options: type[Options] = Options


@dataclass(frozen=True)
class Model:
    """``fit(training)`` runs once for each repeat, perhaps in another process.

    ``prepare(options, context)`` runs once beforehand, for downloads and the like, and its result
    takes the place of ``training.options``. ``load(saved)`` opens what a fitted model's ``save``
    wrote, so that ``graphpath predict`` can use it.
    """

    name: str
    summary: str
    fit: Callable[[Training], Fitted]
    options: type[Options] = Options
    tasks: tuple[Task, ...] = TASKS
    prepare: Callable[[Any, _Context], Any] | None = None
    load: Callable[[Saved], Fitted] | None = None


Spec = PathwaySource | OmicsLoader | CohortLoader | Model
