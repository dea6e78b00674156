"""Protein interaction files: two columns of genes, STRING's links, or BioGRID's tab3."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from graphpath.errors import InputError, examples
from graphpath.files import (
    is_archive,
    iter_lines,
    read_header,
    read_table,
    require_columns,
    to_numbers,
    unpacked,
    zip_names,
)
from graphpath.plugin import Context

_STRING_ID = re.compile(r"\d+\.ENSP\d+")
_STRING_SCORE = "combined_score"
_STRING_TOP_SCORE = 1000
_BIOGRID_GENES = ["Official Symbol Interactor A", "Official Symbol Interactor B"]
#: The cells that are kept, and all that may be there.
_BIOGRID_KEPT = {
    "Organism ID Interactor A": (r"9606(\.0)?", r"[0-9]+(\.0)?|-"),
    "Organism ID Interactor B": (r"9606(\.0)?", r"[0-9]+(\.0)?|-"),
    "Experimental System Type": ("physical", "physical|genetic"),
}


def read_interactions(
    location: str, names: str | None, min_score: int, context: Context
) -> pd.DataFrame:
    """Two columns of interacting genes. ``names`` is STRING's table of protein names."""
    path = context.locate(location, local="--set ppi.interactions=FILE")
    if not is_archive(path):
        return _read_pairs(path, names or _string_names_beside(location), min_score, context)
    entries = [n for n in zip_names(path) if not re.search(r"(^|/)(\.|__MACOSX)|/$", n)]
    # BioGRID's archive by organism has a file for each species.
    entries = [name for name in entries if "Homo_sapiens" in name] or entries
    if len(entries) != 1:
        raise InputError(f"{path} is not a zip of one table. Unpack it, and give the human one.")
    with unpacked(path, entries.__contains__) as folder:
        return _read_pairs(folder / entries[0], names or "", min_score, context)


def _read_pairs(path: Path, names: str, min_score: int, context: Context) -> pd.DataFrame:
    header = read_header(path)
    if _BIOGRID_GENES[0].lower() in map(str.lower, header):
        return _read_biogrid(path, context)
    if any("BioGRID Interaction ID" in line for line in islice(iter_lines(path, whole=False), 40)):
        raise InputError(
            f"{path} looks like BioGRID's, but its header ({examples(header)}) lacks "
            f"{_BIOGRID_GENES[0]!r}. Use the tab3 file as BioGRID publishes it."
        )
    if len(header) < 2:
        raise InputError(f"{path} has one column. Give two columns of interacting genes.")
    if scores := [name for name in header if name.lower().replace(" ", "_") == _STRING_SCORE]:
        pairs = _read_scored(path, header[:2], scores[0], min_score)
        context.tell(f"STRING: {len(pairs):,} rows reach ppi.min_score={min_score}.")
        context.cite("Protein interactions: STRING (string-db.org), CC BY 4.0.")
    else:
        # A header, if there is one, is just a pair that matches no gene.
        pairs = read_table(path, header=False)[[0, 1]]
    if any(_STRING_ID.fullmatch(cell) for cell in pairs.iloc[-1:, 0]):
        symbols = _read_string_names(names, context)
        return pairs.apply(lambda ids: ids.map(symbols)).dropna()
    return pairs


def _read_biogrid(path: Path, context: Context) -> pd.DataFrame:
    columns = [*_BIOGRID_GENES, *_BIOGRID_KEPT]
    table = read_table(path, columns=columns)
    require_columns(table, columns, path)
    kept = pd.Series(True, table.index)
    for name, (wanted, allowed) in (
        dict.fromkeys(_BIOGRID_GENES, (".+", ".+")) | _BIOGRID_KEPT
    ).items():
        cells = table[name].astype("category")
        if (wrong := ~cells.str.fullmatch(allowed, case=False)).any():
            raise InputError(
                f"{path}, line {wrong.idxmax()}: {name} is {cells[wrong].iloc[0]!r}. Use the file "
                "as BioGRID publishes it; if it was cut off, copy it again."
            )
        kept &= cells.str.fullmatch(wanted, case=False)
    context.cite("Protein interactions: BioGRID (thebiogrid.org).")
    context.tell(f"BioGRID: kept the {kept.sum():,} human physical rows of {len(table):,}.")
    return table.loc[kept, _BIOGRID_GENES]


def _read_scored(path: Path, ends: list[str], score: str, min_score: int) -> pd.DataFrame:
    first_line = next(iter_lines(path, whole=False))
    if first_line.startswith("protein1 protein2 ") and score == _STRING_SCORE:
        with suppress(pa.ArrowException, OSError):  # the general reader then places the fault
            return _stream_string_links(path, ends, min_score)
    table = read_table(path, columns=[*ends, score])
    scores = to_numbers(table[score], path)
    if not (scores > 1).any():  # STRING's web site exports fractions
        scores = (scores * _STRING_TOP_SCORE).round(6)
    return table.loc[scores >= min_score, ends]


def _stream_string_links(path: Path, ends: list[str], min_score: int) -> pd.DataFrame:
    """The human file has 14 million rows, which as a table of text would take over 3 GB."""
    types = {**dict.fromkeys(ends, pa.string()), _STRING_SCORE: pa.int16()}
    columns = csv.ConvertOptions(column_types=types, include_columns=list(types))
    with csv.open_csv(path, None, csv.ParseOptions(delimiter=" "), columns) as batches:
        kept = [batch.filter(batch[_STRING_SCORE].to_numpy() >= min_score) for batch in batches]
        return pa.Table.from_batches(kept, batches.schema).select(ends).to_pandas()


def _string_names_beside(links: str) -> str:
    return re.sub(r"protein\.(physical\.)?links(\.detailed|\.full)?", "protein.info", links)


def _read_string_names(location: str, context: Context) -> dict[str, str]:
    columns = ["string_protein_id", "preferred_name"]
    try:
        path = context.locate(location, local="--set ppi.names=FILE")
        table = read_table(path, columns=columns)
        require_columns(table, columns, path)
    except InputError as error:
        raise InputError(
            "STRING's protein ids need its table of names, such as "
            f"9606.protein.info.v12.0.txt.gz: add --set ppi.names=FILE. {error}"
        ) from error
    return dict(table[columns].itertuples(index=False))
