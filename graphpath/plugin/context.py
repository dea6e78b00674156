"""What the framework does for a plugin while inputs are loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from graphpath.data import PathwayNetwork
from graphpath.plugin.specs import Options

if TYPE_CHECKING:
    from graphpath.plugin.registry import Registry

Item = TypeVar("Item")
Declared = TypeVar("Declared", bound=Options)


@dataclass(frozen=True)
class Note:
    """One line of the account of a run: printed, and kept in the manifest and the report."""

    text: str
    warning: bool = False


@dataclass
class Context:
    """Settings, the account of what was kept and lost, downloads, and other plugins.

    ``settings`` maps ``--set`` keys such as ``kegg.families`` to values. ``network`` is set once
    the pathway source has loaded. ``show`` and ``track`` are how a front end displays things.
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    network: PathwayNetwork | None = None
    notes: list[Note] = field(default_factory=list)
    show: Callable[[Note], None] = lambda note: None
    track: Callable[[Sequence[Any], str], Iterable[Any]] = lambda items, description: items

    @cached_property
    def registry(self) -> Registry:
        from graphpath.plugin.registry import Registry

        return Registry()

    def options(self, section: str, declared: type[Declared]) -> Declared:
        """The settings under ``section.``, validated."""
        prefix = f"{section}."
        given = {
            k.removeprefix(prefix): v for k, v in self.settings.items() if k.startswith(prefix)
        }
        return declared(**given)

    def tell(self, text: str, *, warning: bool = False) -> None:
        note = Note(text, warning)
        self.notes.append(note)
        self.show(note)

    def progress(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        yield from self.track(items, description)
