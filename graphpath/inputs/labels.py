"""A user's table of labels, and which of its columns holds the sample ids."""

import re
from collections.abc import Iterable

import pandas as pd

from graphpath.errors import InputError
from graphpath.files import Source, find_column, is_missing, read_table
from graphpath.inputs.clinical import Clinical
from graphpath.inputs.headers import names_ids, numbers_rows
from graphpath.inputs.samples import Joiner
from graphpath.plugin import Context


class Labels:
    """The table before it is known which samples have data."""

    def __init__(self, source: Source, id_column: str | None) -> None:
        self._source, self._table = source, read_table(source).drop_duplicates()
        table = self._table
        if table.empty:
            raise InputError(f"{source} has a header but no rows. Add a row for each sample.")
        named = [find_column(table, id_column, source)] if id_column else []
        self._likely = named or _likely_ids(table)
        self._others = [] if named else [name for name in table if name not in self._likely]

    def possible_ids(self) -> frozenset[str]:
        return frozenset(self._table[self._likely].to_numpy().ravel())

    def of(self, samples: Iterable[str], context: Context) -> Clinical:
        """The table by the column that names these samples."""
        table, source, samples = self._table, self._source, set(samples)
        name = self._id_column(samples)
        if name in samples:
            raise InputError(
                f"{source} starts with the sample {name!r}. Add a header line above it."
            )
        first = table.iloc[:, 0]
        if name != first.name:
            context.tell(f"{source}: the sample ids are in the column {name!r} (--id).")
        ids = table[name]
        if (ids == "").all() or (name == first.name and (ids == "").any()):
            raise InputError(f"{source}, line {(ids == '').idxmax()}: no sample id. Add one.")
        table = table[ids != ""].drop(columns=[name, *[first.name] * numbers_rows(first)])
        return _one_row_each(table, ids[ids != ""], str(source))

    def _id_column(self, samples: set[str]) -> str:
        """The likeliest column that names nearly as many of the samples as any does."""
        table = self._table
        # A column of ages can match samples that are numbered, so numbers need an id's header.
        words = [n for n in self._others if not table[n].str.fullmatch(r"[-\d.]*").all()]
        key = Joiner([samples]).key
        keys = set(map(key, samples))
        found = {n: len(keys.intersection(map(key, set(table[n])))) for n in self._likely + words}
        return next(name for name in found if found[name] >= max(found.values()) / 2)


def _likely_ids(table: pd.DataFrame) -> list[str]:
    """The first column, unless it numbers the rows or names the patient; then any named as ids."""
    first, *others = table.columns
    named = sorted(filter(names_ids, others), key=lambda name: "sample" not in name.lower())
    if numbers_rows(table[first]):
        return [*named, first]
    if re.search("patient|case|study|subject|donor", first, re.IGNORECASE):
        return sorted([first, *named], key=lambda name: "sample" not in name.lower())
    return [first, *named]


def _one_row_each(table: pd.DataFrame, ids: pd.Series, source: str) -> Clinical:
    """A sample may have several rows, as for its treatments, if the columns in use agree."""
    merged = table[~ids.duplicated()].set_axis(pd.Index(ids.unique(), dtype=str, name=ids.name))
    merged, conflicts, repeated = merged.copy(), {}, ids.duplicated(keep=False)
    for name, cells in table[repeated].items() if repeated.any() else ():
        given = pd.DataFrame({"id": ids[repeated], "cell": cells})[~is_missing(cells)]
        given = given.drop_duplicates()
        if (again := given["id"].duplicated()).any():
            sample = given["id"][again].iloc[0]
            lines = " and ".join(map(str, given.index[given["id"] == sample][:2]))
            conflicts[name] = (
                f"{source}, lines {lines}: sample {sample!r} appears twice with different values "
                f"of {name!r}. Keep one row for each sample, or name the column of ids with --id."
            )
            given = given.sort_values("cell").groupby("id", as_index=False).agg(" / ".join)
        merged.loc[given["id"].to_numpy(), name] = given["cell"].to_numpy()
    return Clinical(merged, source, conflicts=conflicts)
