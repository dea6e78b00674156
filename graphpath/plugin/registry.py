"""Finding plugins, and keeping a broken one from harming the rest."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import pluggy

from graphpath.errors import InputError, examples, suggestion
from graphpath.plugin import hooks
from graphpath.plugin.guards import check_declaration, describe, guarded
from graphpath.plugin.specs import CohortLoader, Model, OmicsLoader, PathwaySource, Spec

Found = TypeVar("Found")

DEFAULT_SOURCE = "simulated"
_OFFERED_BY_HOOK = {
    "register_sources": (PathwaySource,),
    "register_loaders": (OmicsLoader, CohortLoader),
    "register_models": (Model,),
}


@dataclass(frozen=True)
class Failure:
    """A plugin, or one part of it, that could not be used."""

    plugin: str
    reason: str

    def __str__(self) -> str:
        return f"The plugin {self.plugin} {self.reason}."


class Registry:
    """Everything that plugins offer, by name. Built-ins come first, and a name is never retaken."""

    def __init__(self) -> None:
        self.sources: dict[str, PathwaySource] = {}
        self.omics_loaders: dict[str, OmicsLoader] = {}
        self.cohort_loaders: dict[str, CohortLoader] = {}
        self.models: dict[str, Model] = {}
        self.failures: list[Failure] = []
        #: The names of the sources in each plugin file that was added.
        self.files: dict[Path, list[str]] = {}
        self._tables: dict[type, dict[str, Any]] = {
            PathwaySource: self.sources,
            OmicsLoader: self.omics_loaders,
            CohortLoader: self.cohort_loaders,
            Model: self.models,
        }
        self._origins: dict[tuple[type, str], str] = {}
        for point, built_in in _installed(tuple(sys.path)):
            self._add(f"{point.name!r} ({point.value})", point.load, built_in)

    def __iter__(self) -> Iterator[Spec]:
        for table in self._tables.values():
            yield from table.values()

    def origin(self, spec: Spec) -> str:
        """The plugin that offers ``spec``."""
        return self._origins[type(spec), spec.name]

    def source(self, *choices: str) -> PathwaySource:
        """The source that ``--plugin`` values select: the one named, or else a file's own."""
        named = [choice for choice in choices if not choice.endswith(".py")]
        in_files = [name for file in choices if file not in named for name in self.add_file(file)]
        first, *others = dict.fromkeys(named or in_files or [DEFAULT_SOURCE])
        if others:
            raise InputError(
                f"A run has one pathway source, but --plugin gives {examples([first, *others])}. "
                "Choose one with --plugin NAME."
            )
        return self._find(self.sources, "pathway source", first)

    def model(self, name: str) -> Model:
        return self._find(self.models, "model", name)

    def add_file(self, file: str | Path) -> list[str]:
        """Add the plugin in a Python file, and return the names of its sources."""
        path = Path(file).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"The plugin file {file} does not exist. Check the path.")
        if path not in self.files:
            known, failed = set(self.sources), len(self.failures)
            self._add(str(file), partial(_import_file, path), built_in=False)
            if self.failures[failed:]:
                raise InputError(" ".join(map(str, self.failures[failed:])))
            self.files[path] = [name for name in self.sources if name not in known]
        return self.files[path]

    def _find(self, table: Mapping[str, Found], noun: str, name: str) -> Found:
        if name not in table:
            hints = [suggestion(name, table), *map(str, self.failures)]
            raise InputError(f"There is no {noun} named {name!r}. {' '.join(hints)}")
        return table[name]

    def _add(self, plugin: str, load: Callable[[], object], built_in: bool) -> None:
        try:
            offered = _offered_by(load())
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(plugin, f"failed to load: {describe(error)}"))
            return
        for spec in offered:
            key = type(spec), spec.name
            if key in self._origins:
                clash = f"takes the name {spec.name!r}, which {self._origins[key]} already uses"
                self.failures.append(Failure(plugin, f"{clash}; rename it"))
                continue
            self._origins[key] = plugin
            if not built_in:
                spec = guarded(spec, plugin)
            self._tables[type(spec)][spec.name] = spec


@cache
def _installed(path: tuple[str, ...]) -> list[tuple[EntryPoint, bool]]:
    """Each plugin on the import path, and whether it is built in. Finding them is slow."""
    found = [
        (point, point.dist is not None and point.dist.name == "graphpath")
        for point in entry_points(group="graphpath")
    ]
    return sorted(found, key=lambda pair: (not pair[1], pair[0].name))


def _offered_by(module: object) -> list[Spec]:
    # A manager for each plugin, so that an exception has one owner and stops no other's hooks.
    manager = pluggy.PluginManager("graphpath")
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    offered: list[Spec] = []
    for hook, kinds in _OFFERED_BY_HOOK.items():
        specs: list[Any] = []
        getattr(manager.hook, hook)(register=specs.append)
        for spec in specs:
            if type(spec) not in kinds:
                wanted = " or ".join(kind.__name__ for kind in kinds)
                raise TypeError(f"{hook} registered a {type(spec).__name__}, not a {wanted}")
            check_declaration(spec)
        offered += specs
    if not offered:
        raise TypeError(
            "it registers nothing; mark a hook with @hookimpl and call register() in it"
        )
    return offered


def _import_file(path: Path) -> ModuleType:
    """It leaves ``sys.modules`` again, so that cloudpickle sends its code to the workers."""
    module = ModuleType(f"graphpath_plugin_file_{path.stem.replace('.', '_')}")
    module.__file__ = str(path)
    loader = SourceFileLoader(module.__name__, str(path))
    sys.modules[module.__name__] = module
    try:
        exec(loader.source_to_code(path.read_bytes(), path), vars(module))
    finally:
        del sys.modules[module.__name__]
    return module
