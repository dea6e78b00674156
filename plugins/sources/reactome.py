"""Reactome's human pathways, joined by its hierarchy."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.files import is_archive, read_table, unpacked
from graphpath.plugin import Context, Options, PathwaySource, Register, hookimpl
from graphpath_plugins.sources.gene_sets import membership_of, read_gmt

PUBLIC_FOLDER = "https://reactome.org/download/current"
_SETS = "ReactomePathways.gmt"
_HUMAN = "R-HSA-"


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

    def human_pairs(name: str) -> pd.DataFrame:
        return _read_human_pairs(context.locate(base, name, check=_read_human_pairs, local=local))

    names = human_pairs("ReactomePathways.txt").set_axis(["id", "name"], axis=1)
    hierarchy = human_pairs("ReactomePathwaysRelation.txt").set_axis(["parent", "child"], axis=1)
    zipped = context.locate_if_present(base, f"{_SETS}.zip", check=_read_sets, local=local)
    titles, membership = _read_sets(
        zipped or context.locate(base, _SETS, check=_read_sets, local=local)
    )
    return Release(pd.concat([names, titles]).drop_duplicates("id"), membership, hierarchy)


def load(location: str | None, options: Options, context: Context) -> PathwayNetwork:
    pathways, membership, hierarchy = read_release(location, context)
    ids = membership["pathway"].unique().tolist()
    edges = hierarchy[hierarchy.isin(ids).all(axis=1)].set_axis(["source", "target"], axis=1)
    return PathwayNetwork(pathways[pathways["id"].isin(ids)], membership, edges)


def _read_human_pairs(path: Path) -> pd.DataFrame:
    table = read_table(path, header=False)
    human = table[table[0].str.startswith(_HUMAN)]
    if human.empty or table.shape[1] < 2:
        raise _not_reactome(path)
    return human[[0, 1]]


def _read_sets(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    with ExitStack() as stack:
        gmt = stack.enter_context(unpacked(path)) / _SETS if is_archive(path) else path
        sets = [each for each in read_gmt(gmt) if each.description.startswith(_HUMAN)]
    if not sets:
        raise _not_reactome(path)
    ids = [each.description for each in sets]
    titles = pd.DataFrame({"id": ids, "name": [each.name for each in sets]})
    return titles, membership_of(ids, sets)


def _not_reactome(path: Path) -> InputError:
    return InputError(
        f"{path} lists no human pathway by its {_HUMAN} id. Use the file as Reactome publishes it."
    )


@hookimpl
def register_sources(register: Register) -> None:
    register(PathwaySource("reactome", "Reactome's human pathways and their hierarchy (CC0)", load))
