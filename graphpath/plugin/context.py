"""What the framework does for a plugin while inputs are loaded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError, suggestion
from graphpath.plugin.downloads import Download, Track, is_url
from graphpath.plugin.registry import Registry
from graphpath.plugin.specs import Options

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
    the pathway source has loaded, and ``samples`` once the labels have. ``show`` and ``track`` are
    how a front end displays things. ``downloads`` maps each address to its date of retrieval.
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    network: PathwayNetwork | None = None
    samples: Collection[str] = ()
    notes: list[Note] = field(default_factory=list)
    show: Callable[[Note], None] = lambda note: None
    track: Track = lambda items, description: items
    downloads: dict[str, str] = field(default_factory=dict)
    _recorded: set[Path] = field(default_factory=set, repr=False)

    @cached_property
    def registry(self) -> Registry:
        return Registry()

    @property
    def files(self) -> list[Path]:
        """Every input file read so far, plugin files included."""
        return sorted({*self._recorded, *self.registry.files})

    def options(self, section: str, declared: type[Declared]) -> Declared:
        """The settings under ``section.``, validated."""
        prefix = f"{section}."
        given = {
            k.removeprefix(prefix): v for k, v in self.settings.items() if k.startswith(prefix)
        }
        for name in given.keys() - declared.model_fields.keys():
            # A source and a loader of one name share a section, and each takes its own keys.
            self._require_known(prefix + name, {section: declared})
            del given[name]
        try:
            return declared(**given)
        except ValidationError as error:
            problems = (_explain(section, problem) for problem in error.errors())
            raise InputError(" ".join(problems)) from error

    def check_settings(self, core_sections: Mapping[str, type[Options]]) -> None:
        """Refuse a ``section.key`` that neither the core nor any plugin declares."""
        for key in self.settings:
            self._require_known(key, core_sections)

    def tell(self, text: str, *, warning: bool = False) -> None:
        note = Note(text, warning)
        self.notes.append(note)
        self.show(note)

    def progress(self, items: Sequence[Item], description: str) -> Iterator[Item]:
        yield from self.track(items, description)

    def record(self, path: str | Path) -> Path:
        """Count a file among the run's inputs, so that a change to it is noticed."""
        self._recorded.add(Path(path).resolve())
        return Path(path)

    def download(self, url: str, **requirements: Any) -> Path:
        """The cached copy of ``url``, fetched if need be. ``Download`` lists the requirements."""
        download = Download(url, **requirements)
        self.downloads[url] = download.ensure(self.track)
        return self.record(download.path)

    def locate(self, location: str | Path, name: str = "", **requirements: Any) -> Path:
        """The file at a path or URL, or the file ``name`` under a folder or base URL."""
        if is_url(url := str(location)):
            return self.download(f"{url.rstrip('/')}/{name}" if name else url, **requirements)
        path = Path(location, name).expanduser()
        if name and Path(location).expanduser().is_file():
            raise InputError(f"{location} is a file. Pass the folder that holds {name}.")
        if not path.is_file():
            problem = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise InputError(f"{path} {problem}. Check the path.")
        return self.record(path)

    def locate_if_present(self, location: str, name: str, **requirements: Any) -> Path | None:
        """As ``locate``, but None if the folder or the server has no such file."""
        if not is_url(location) and not Path(location, name).expanduser().is_file():
            return None
        path = self.locate(location, name, missing_ok=True, **requirements)
        return path if path.stat().st_size else None

    def resolve_genes(self, names: Iterable[str], targets: Iterable[str]) -> dict[str, str]:
        """The target that each name means, if any, by the rules that join cohort and network."""
        from graphpath.inputs import resolve_genes

        return resolve_genes(names, targets, self)

    def _require_known(self, key: str, core_sections: Mapping[str, type[Options]]) -> None:
        sections = [*core_sections.items(), *((spec.name, spec.options) for spec in self.registry)]
        known = [
            f"{section}.{name}" if section else name
            for section, declared in sections
            for name in declared.model_fields
        ]
        if key not in known:
            siblings = [name for name in known if name.split(".")[0] == key.split(".")[0]]
            raise InputError(f"There is no setting {key!r}. {suggestion(key, siblings or known)}")


def _explain(section: str, problem: Mapping[str, Any]) -> str:
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"The {section} settings do not fit together: {reason}."
    key = f"{section}.{problem['loc'][0]}"
    if problem["type"] == "missing":
        return f"The setting {key} is required. Add --set {key}=VALUE."
    return f"The setting {key}={problem['input']!r} is not valid: {reason}."
