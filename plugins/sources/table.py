"""A network written out as three tables."""

from pathlib import Path

import pandas as pd

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.files import read_table, require_columns, to_numbers
from graphpath.plugin import Context, Options, PathwaySource, Register, hookimpl


def load(location: str | None, options: Options, context: Context) -> PathwayNetwork:
    if location is None:
        raise InputError(
            "The source 'table' needs --pathways FOLDER, with pathways.tsv (id, name), "
            "membership.tsv (pathway, gene) and edges.tsv (source, target) in it."
        )
    if Path(location).expanduser().is_file():
        raise InputError(
            f"{location} is a file. Pass the folder that holds pathways.tsv or, for gene sets in "
            "one table such as PROGENy's, use --plugin gmt."
        )
    path = context.locate(location, "pathways.tsv")
    pathways = _read_columns(path, ["id", "name"], filled=["id"])
    pathways["name"] = pathways["name"].where(pathways["name"] != "", pathways["id"])
    ids = pd.Index(pathways["id"])
    if ids.empty or ids.has_duplicates:
        problem = (
            f"gives {examples(ids[ids.duplicated()])} several names" if len(ids) else "is empty"
        )
        raise InputError(f"{path} {problem}. List each pathway once.")
    path = context.locate(location, "membership.tsv")
    membership = _read_columns(
        path, ["pathway", "gene"], filled=["pathway", "gene"], optional="weight"
    )
    if membership.empty:
        raise InputError(f"{path} is empty. List the genes of each pathway.")
    if "weight" in membership:
        membership["weight"] = to_numbers(membership["weight"], path)
    _require_known(membership["pathway"], ids, path)
    return PathwayNetwork(
        pathways, membership, read_edges(context.locate(location, "edges.tsv"), ids)
    )


def read_edges(path: Path, ids: pd.Index) -> pd.DataFrame:
    """The columns ``source`` and ``target``, each of which must hold known pathway ids."""
    edges = _read_columns(path, ["source", "target"], filled=["source", "target"])
    for _, ends in edges.items():
        _require_known(ends, ids, path)
    return edges


def _read_columns(
    path: Path, columns: list[str], filled: list[str], optional: str | None = None
) -> pd.DataFrame:
    table = read_table(path)
    require_columns(table, columns, path)
    table = table.filter([*columns, optional]).drop_duplicates()
    for column in filled:
        if len(gaps := table.index[table[column] == ""]):
            raise InputError(f"{path}, line {gaps[0]}: the {column} is missing. Fill it in.")
    return table


def _require_known(values: pd.Series, ids: pd.Index, path: Path) -> None:
    if len(unknown := values[~values.isin(ids)].drop_duplicates()):
        raise InputError(
            f"{path}, line {unknown.index[0]}: unknown pathway {examples(unknown)}; "
            f"known ids look like {examples(ids)}. Correct or remove those rows."
        )


@hookimpl
def register_sources(register: Register) -> None:
    register(PathwaySource("table", "A folder of pathways.tsv, membership.tsv and edges.tsv", load))
