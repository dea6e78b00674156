"""The paper's kind of network, from KEGG's REST service or a folder of its saved replies."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from graphpath.data import PathwayNetwork
from graphpath.errors import examples
from graphpath.plugin import Context, Download, Options, PathwaySource, Register, hookimpl, is_url
from graphpath_plugins.sources import kegg_replies as replies

Parsed = TypeVar("Parsed")

PUBLIC_SERVICE = "https://rest.kegg.jp"
_PUBLIC_HOST = re.compile(r"https?://([\w-]+\.)*(kegg|genome)\.jp\b", re.IGNORECASE)
_SECONDS_BETWEEN_PUBLIC_CALLS = 0.35
_LARGEST_REPLY = 64 * 2**20
_MAP_LIST = "list/pathway/hsa"
_OVERVIEW_MAPS = ("hsa011", "hsa012", "hsa013")
_TERMS = (
    "KEGG is for academic use only, and its data may not be redistributed "
    "(https://www.kegg.jp/kegg/legal.html). --plugin reactome is an open alternative."
)


class KeggOptions(Options):
    families: bool = True
    """Add the BRITE protein families as nodes, as the paper does."""


@dataclass(frozen=True)
class _Service:
    base: str
    context: Context

    def read(self, name: str, parse: Callable[[Path], Parsed]) -> Parsed:
        def check(path: Path) -> None:
            parse(path)
            replies.require_last_line(path)

        return parse(self.context.locate(self.base, name, check=check, **self._requirements))

    def linked_maps(self, id_: str) -> set[str] | None:
        parse = replies.read_linked_maps
        name = f"get/{id_}/kgml"
        path = self.context.locate_if_present(self.base, name, check=parse, **self._requirements)
        return None if path is None else parse(path)

    @property
    def _requirements(self) -> dict[str, Any]:
        return {
            "pause": _SECONDS_BETWEEN_PUBLIC_CALLS if _PUBLIC_HOST.match(self.base) else 0,
            "max_bytes": _LARGEST_REPLY,
            "local": "--pathways FOLDER, a folder of saved replies laid out by URL path",
        }


def load(location: str | None, options: KeggOptions, context: Context) -> PathwayNetwork:
    base = (location or PUBLIC_SERVICE).rstrip("/")
    if not (is_url(base) and Download(f"{base}/{_MAP_LIST}").retrieved()):
        context.tell(_TERMS)
    service = _Service(base, context)
    maps = service.read(_MAP_LIST, replies.read_maps)
    maps = {id_: name for id_, name in maps.items() if not id_.startswith(_OVERVIEW_MAPS)}
    symbols = service.read("list/hsa", replies.read_symbols)
    members = service.read("link/hsa/pathway", replies.read_members)
    pathways = dict(maps)
    if options.families:
        for (id_, name), genes in service.read("get/br:hsa00001", replies.read_families).items():
            if id_ not in maps and not symbols.keys().isdisjoint(genes):
                pathways[id_] = name
                members += [(id_, entrez) for entrez in genes]
    edges = _map_links(service, maps)
    dates = sorted({date for url, date in context.downloads.items() if url.startswith(base)})
    origin = f"retrieved {' and '.join(dates)}" if dates else f"from {base}"
    context.tell(f"KEGG: {len(maps)} maps and {len(pathways) - len(maps)} families, {origin}.")
    context.cite(f"Pathways: KEGG (kegg.jp){f', {origin}' if dates else ''}.")
    return PathwayNetwork(
        pathways.items(),
        [(id_, symbols[gene][0]) for id_, gene in members if id_ in pathways and gene in symbols],
        edges,
        [(name, names[0]) for entrez, names in symbols.items() for name in (entrez, *names)],
    )


def _map_links(service: _Service, maps: Iterable[str]) -> list[tuple[str, str]]:
    ids = service.context.progress(list(maps), "Reading KEGG maps")
    linked = {id_: service.linked_maps(id_) for id_ in ids}
    if missing := [id_ for id_, targets in linked.items() if targets is None]:
        service.context.tell(
            f"{service.base} has no KGML for {len(missing)} of {len(linked)} maps "
            f"({examples(missing)}), so they have only the edges that other maps give them.",
            warning=True,
        )
    return [
        (id_, other) for id_, others in linked.items() for other in others or () if other in linked
    ]


@hookimpl
def register_sources(register: Register) -> None:
    summary = "KEGG's human maps and protein families, joined by map links (academic use)"
    register(PathwaySource("kegg", summary, load, KeggOptions))
