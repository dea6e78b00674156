"""What the framework does for a plugin while inputs are loaded."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from graphpath.data import Assay, PathwayNetwork
from graphpath.errors import GraphPathWarning, InputError, suggestion
from graphpath.files.hgnc import HGNC_URL, read_hgnc
from graphpath.genes.names import GeneNames, spellings, unlinked_kinds
from graphpath.plugin.downloads import Download, Track, is_url
from graphpath.plugin.registry import Registry
from graphpath.plugin.settings import CORE_SECTIONS, LAYER_SECTIONS, GeneOptions
from graphpath.plugin.specs import Options

Item = TypeVar("Item")
Declared = TypeVar("Declared", bound=Options)


@dataclass(frozen=True)
class Note:
    """One line of the account of a run: printed, and kept in the manifest and the report."""

    text: str
    warning: bool = False


def _warn(note: Note) -> None:
    if note.warning:
        warnings.warn(note.text, GraphPathWarning, stacklevel=3)


@dataclass(frozen=True)
class Context:
    """Settings, the account of what was kept and lost, downloads, and other plugins.

    A context never changes its settings. `given` makes another that adds to the same account.

    Attributes
    ----------
    settings
        ``--set`` keys, such as ``kegg.families``, and their values.
    network, samples
        For a loader or a model, the network and the labelled samples, once they have loaded.
    sexes
        ``male`` or ``female``, for each labelled sample whose labels say.
    show, track, status
        How a front end displays a note, a loop and a long fit. By default a note that is a
        warning is raised as a `GraphPathWarning`, and the rest is silent.
    downloads
        Each address and its date of retrieval.
    citations
        The sources of the data that were read, for the report's methods.
    assay
        While new samples are read for a saved model, how its own were measured.
    layer, features
        The layer that a loader is reading, and its features' names if a table maps them to genes.
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    network: PathwayNetwork | None = None
    samples: Collection[str] = ()
    notes: list[Note] = field(default_factory=list)
    show: Callable[[Note], None] = _warn
    track: Track = lambda items, description: items
    status: Callable[[str], None] = lambda text: None
    downloads: dict[str, str] = field(default_factory=dict)
    citations: list[str] = field(default_factory=list)
    assay: Assay | None = None
    layer: str = ""
    features: Collection[str] = ()
    sexes: Mapping[str, str] = field(default_factory=dict)
    _recorded: set[Path] = field(default_factory=set, repr=False)
    _registry: Callable[[], Registry] = field(default_factory=lambda: cache(Registry), repr=False)

    def given(self, **fields: Any) -> Context:
        """A context with other fields, which shares this one's account and plugins."""
        return replace(self, **fields)

    @property
    def registry(self) -> Registry:
        return self._registry()

    @property
    def files(self) -> list[Path]:
        """Every input file read so far, plugin files included."""
        return sorted({*self._recorded, *self.registry.files})

    def options(self, section: str, declared: type[Declared]) -> Declared:
        """The settings under ``section.``, validated."""
        given = self.section(section)
        for name in given.keys() - declared.model_fields.keys():
            # A source and a loader of one name share a section, and each takes its own keys.
            self._require_known(f"{section}.{name}", {section: declared})
            del given[name]
        try:
            return declared(**given)
        except ValidationError as error:
            problems = (_explain(section, problem) for problem in error.errors())
            raise InputError(" ".join(problems)) from error

    def section(self, section: str) -> dict[str, Any]:
        """The settings under ``section.``, as they were given."""
        split = ((*key.partition("."), value) for key, value in self.settings.items())
        return {name: value for first, _, name, value in split if first == section}

    def check_settings(self) -> None:
        """Refuse a ``section.key`` that nothing declares, and a wrong value in the core's."""
        for key in self.settings:
            section, _, layer = key.partition(".")
            if not (section in LAYER_SECTIONS and layer):
                self._require_known(key, CORE_SECTIONS)
        for section in filter(None, CORE_SECTIONS):
            self.options(section, CORE_SECTIONS[section])

    def tell(self, text: str, *, warning: bool = False) -> None:
        note = Note(text, warning)
        self.notes.append(note)
        self.show(note)

    def cite(self, source: str) -> None:
        """Credit a database or a study in the run's methods."""
        if source not in self.citations:
            self.citations.append(source)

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
        spelled, targets = {name: spellings(name) for name in names}, set(targets)
        return self.gene_names([spelled.values()], targets).match(spelled, targets)

    def gene_names(
        self, layers: Iterable[Iterable[list[str]]], targets: Iterable[str]
    ) -> GeneNames:
        """What the pathway source and HGNC say about names, for matching these to ``targets``.

        HGNC is fetched unasked only if nothing else links the kinds of id. That depends on the
        names alone, and a failed download is an error.
        """
        tables = [self.network.gene_names] if self.network else []
        location = self.options("genes", GeneOptions).hgnc
        listed = (name for table in tables for name in table["name"].tolist())
        if location is None and (kinds := unlinked_kinds(layers, targets, listed)):
            self.tell(
                f"The data name genes by {kinds[0]} and the pathways by {kinds[1]}, "
                "so HGNC's table is needed to match them."
            )
            location = "download"
        if location and location != "never":
            url = HGNC_URL if location == "download" else location
            tables.insert(0, read_hgnc(self.locate(url, local="--set genes.hgnc=FILE")))
        return GeneNames(tables)

    def _require_known(self, key: str, core_sections: Mapping[str, type[Options]]) -> None:
        sections = [*core_sections.items(), *((spec.name, spec.options) for spec in self.registry)]
        known = [
            f"{section}.{name}" if section else name
            for section, declared in sections
            for name in declared.model_fields
        ]
        if key not in known:
            known += [f"{section}.{key.partition('.')[2] or 'LAYER'}" for section in LAYER_SECTIONS]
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
