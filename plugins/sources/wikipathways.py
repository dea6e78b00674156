"""WikiPathways' monthly GMT file, whose genes are Entrez ids."""

import re
from pathlib import Path

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.plugin import Context, Download, PathwaySource, Register, hookimpl, is_url
from graphpath_plugins.sources.gene_sets import EdgeOptions, GeneSet, network_of, read_gmt

PUBLIC_FOLDER = "https://data.wikipathways.org/current/gmt/"
_DAYS_BETWEEN_RELEASES = 31
_RELEASE = re.compile(r"wikipathways-\d{8}-gmt-Homo_sapiens\.gmt")
_TITLE = re.compile(r"(?P<name>.+)%[^%]*%(?P<id>WP\d+)%[^%]*")


def load(location: str | None, options: EdgeOptions, context: Context) -> PathwayNetwork:
    location = location or PUBLIC_FOLDER
    path = context.locate(location, _release(location, context), check=_read)
    pathways, sets = _read(path)
    release = "".join(f", release {date}" for date in re.findall(r"-(\d{8})-gmt", path.name))
    context.cite(f"Pathways: WikiPathways (wikipathways.org){release}, CC0.")
    return network_of(pathways, sets, options, context)


def _release(location: str, context: Context) -> str:
    """The newest human file in a folder, local or served, or nothing if ``location`` is a file."""
    if is_url(location) and ".gmt" not in location.rpartition("/")[2]:
        # The server keeps only this month's file, so an old index may name one that is gone.
        index = Download(location)
        name = _newest_on_page(index.path) if index.retrieved() else None
        is_at_hand = name and Download(f"{location.rstrip('/')}/{name}").retrieved()
        days = _DAYS_BETWEEN_RELEASES if is_at_hand else 0
        return _newest_on_page(context.download(location, check=_newest_on_page, max_days=days))
    if (folder := Path(location).expanduser()).is_dir():
        return _newest(" ".join(path.name for path in folder.glob("*.gmt")), folder)
    return ""


def _newest_on_page(path: Path) -> str:
    return _newest(path.read_text(errors="replace"), path)


def _newest(listing: str, path: Path) -> str:
    if not (names := _RELEASE.findall(listing)):
        raise InputError(
            f"{path} lists no wikipathways-DATE-gmt-Homo_sapiens.gmt. Pass that file itself."
        )
    return max(names)


def _read(path: Path) -> tuple[list[tuple[str, str]], list[GeneSet]]:
    sets = read_gmt(path)
    pathways = []
    for each in sets:
        if not (title := _TITLE.fullmatch(each.name)):
            raise InputError(
                f"{path}: the set {each.name!r} is not named as WikiPathways does "
                "(name%version%id%species). Use --plugin gmt for other GMT files."
            )
        pathways.append((title["id"], title["name"].strip()))
    return pathways, sets


@hookimpl
def register_sources(register: Register) -> None:
    summary = "WikiPathways' human pathways, joined by overlap (CC0)"
    register(PathwaySource("wikipathways", summary, load, EdgeOptions))
