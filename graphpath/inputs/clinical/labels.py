"""A user's table of labels, and which of its columns holds the sample ids."""

from collections.abc import Iterable

import pandas as pd

from graphpath.errors import InputError
from graphpath.files import TableSource, find_column, is_missing, read_table
from graphpath.files.headers import SEX, numbers_rows, says
from graphpath.inputs.clinical.table import Clinical
from graphpath.inputs.layouts.identifiers import likely_sample_ids, sample_column
from graphpath.plugin import Context

_SEXES = dict.fromkeys(["m", "male", "man", "xy"], "male")
_SEXES |= dict.fromkeys(["f", "female", "woman", "xx"], "female")


class Labels:
    """The table before it is known which samples have data."""

    def __init__(self, source: TableSource, id_column: str | None) -> None:
        if str(source).lower().endswith(".cls"):
            raise InputError(
                f"{source} is a CLS file, which has no sample ids. Give a table with each sample's "
                "id in one column and its class in another."
            )
        self._source, self._table = source, read_table(source).drop_duplicates()
        table = self._table
        if table.empty:
            raise InputError(f"{source} has a header but no rows. Add a row for each sample.")
        self._named = id_column and find_column(table, id_column, source)

    def possible_ids(self) -> frozenset[str]:
        return frozenset(self._table[self._id_columns()].to_numpy().ravel()) - {""}

    def sexes(self) -> dict[str, str]:
        """Each possible id's sex, where a column gives it in words."""
        return {
            sample: _SEXES[cell.lower()]
            for name in self._table
            if says(name, SEX)
            for ids in self._id_columns()
            for sample, cell in zip(
                self._table[ids].tolist(), self._table[name].tolist(), strict=True
            )
            if cell.lower() in _SEXES
        }

    def _id_columns(self) -> list[str]:
        return [self._named] if self._named else likely_sample_ids(self._table)

    def of(self, samples: Iterable[str], context: Context) -> Clinical:
        """The table by the column that names these samples."""
        table, source, samples = self._table, self._source, set(samples)
        name = self._named or sample_column(table, samples)
        if name in samples:
            raise InputError(
                f"{source} starts with the sample {name!r}. Add a header line above it."
            )
        first = table.iloc[:, 0]
        if name != first.name and not (self._named or numbers_rows(first)):
            context.tell(f"{source}: the sample ids are in the column {name!r} (--id).")
        ids = table[name]
        if (ids == "").all() or (name == first.name and (ids == "").any()):
            raise InputError(f"{source}, line {(ids == '').idxmax()}: no sample id. Add one.")
        table = table[ids != ""].drop(columns=[name, *[first.name] * numbers_rows(first)])
        return _one_row_each(table, ids[ids != ""], str(source))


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
