"""Reactome's human pathways, joined by its hierarchy."""

import csv
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.files import is_archive, iter_lines, unpacked
from graphpath.plugin import Context, Options, PathwaySource, Register, hookimpl
from graphpath_plugins.sources.gene_sets import membership_of, read_gmt

PUBLIC_FOLDER = "https://reactome.org/download/current"
_SETS = "ReactomePathways.gmt"
_HUMAN = "R-HSA-"
_ID = re.compile(r"R-[A-Z]{3}-\d+(?:\.\d+)?")


class Release(NamedTuple):
    """Human pathways (``id, name``), their genes (``pathway, gene``) and ``parent, child`` pairs.

    ``pathways`` and ``hierarchy`` also hold the pathways that have no gene set.
    """

    pathways: pd.DataFrame
    membership: pd.DataFrame
    hierarchy: pd.DataFrame


def read_release(
    location: str | None, context: Context, local: str = "--pathways FOLDER"
) -> Release:
    """Reactome's three download files, from a folder, a base URL or the public address."""
    base = location or PUBLIC_FOLDER

    def human_pairs(name: str, columns: list[str], ids: int) -> pd.DataFrame:
        read = partial(_read_human_pairs, ids=ids)
        return read(context.locate(base, name, check=read, local=local)).set_axis(columns, axis=1)

    names = human_pairs("ReactomePathways.txt", ["id", "name"], ids=1)
    hierarchy = human_pairs("ReactomePathwaysRelation.txt", ["parent", "child"], ids=2)
    zipped = context.locate_if_present(base, f"{_SETS}.zip", check=_read_sets, local=local)
    titles, membership = _read_sets(
        zipped or context.locate(base, _SETS, check=_read_sets, local=local)
    )
    pathways = pd.concat([names, titles]).drop_duplicates("id")
    return Release(pathways, membership, hierarchy)


def load(location: str | None, options: Options, context: Context) -> PathwayNetwork:
    pathways, membership, hierarchy = read_release(location, context)
    context.cite("Pathways: Reactome (reactome.org), CC0.")
    if len(unknown := hierarchy[~hierarchy.isin(pathways["id"].tolist()).all(axis=1)]):
        context.tell(
            f"Reactome: {len(unknown):,} relations ({examples(unknown.agg(' to '.join, axis=1))}) "
            "name a pathway that its other files lack. Take all three from one release.",
            warning=True,
        )
    ids = membership["pathway"].unique().tolist()
    edges = hierarchy[hierarchy.isin(ids).all(axis=1)].set_axis(["source", "target"], axis=1)
    return PathwayNetwork(pathways[pathways["id"].isin(ids)], membership, edges)


def _read_human_pairs(path: Path, ids: int) -> pd.DataFrame:
    """The first two cells of the human rows. That many of each row's cells are ``ids``."""
    pairs = []
    for number, line in enumerate(iter_lines(path), 1):
        if line.startswith(("#", '"#')) or not (text := line.strip(' \t,;"\xa0')):
            continue
        if ids == 1:  # a name may hold any delimiter but the one that follows the id
            found = re.match(rf'({_ID.pattern})[" \xa0]*([\t,;|])', text)
            cells = (
                next(csv.reader([line], delimiter=found[2], skipinitialspace=True)) if found else []
            )
        else:
            cells = re.split(r'[\s,;|"]+', text)
        cells = [cell.strip() for cell in cells]
        if len(cells) >= 2 and all(map(_ID.fullmatch, cells[:ids])) and (ids == 1 or not cells[2:]):
            pairs.append(cells[:2])
        elif pairs or re.search(r"(?i)\bR.?HSA", line):  # a title or a header may come first
            needed = "a parent's id and a child's" if ids == 2 else "an id and a name"
            raise InputError(
                f"{path}, line {number}: {line[:60]!r} is not {needed}. Use the file as Reactome "
                "publishes it."
            )
    if not (human := [pair for pair in pairs if pair[0].startswith(_HUMAN)]):
        raise _not_reactome(path)
    return pd.DataFrame(human)


def _read_sets(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    with ExitStack() as stack:
        gmt = stack.enter_context(unpacked(path)) / _SETS if is_archive(path) else path
        sets = read_gmt(gmt)
    odd = [each.name for each in sets if not _ID.fullmatch(each.description)]
    if 0 < len(odd) < len(sets):
        raise InputError(
            f"{path}: the set {examples(odd)} has no id in its second column. Use the file as "
            "Reactome publishes it."
        )
    sets = [each for each in sets if each.description.startswith(_HUMAN)]
    if not sets:
        raise _not_reactome(path)
    ids = [each.description for each in sets]
    titles = pd.DataFrame({"id": ids, "name": [each.name for each in sets]})
    return titles, membership_of(ids, sets).astype(str)


def _not_reactome(path: Path) -> InputError:
    return InputError(
        f"{path} lists no human pathway by its {_HUMAN} id. Use the file as Reactome publishes it."
    )


@hookimpl
def register_sources(register: Register) -> None:
    register(PathwaySource("reactome", "Reactome's human pathways and their hierarchy (CC0)", load))
