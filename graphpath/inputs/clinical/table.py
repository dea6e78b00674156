"""The table of labels: its columns, covariates and patients."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphpath.data import Assay
from graphpath.errors import InputError, counted
from graphpath.files import find_column, is_missing, to_numbers
from graphpath.files.headers import PATIENT, says, words
from graphpath.inputs.samples import is_normal, patient_of
from graphpath.plugin import Context

_DOUBTFUL = r"[-\u2013\u2014]|n[./]?d\.?|indeterminate|equivocal|inconclusive"
_TISSUE = re.compile(r"(.* )?(sample|tissue|specimen) (type|class)|tissue|definition")
_SAMPLE = re.compile(r"(sample|specimen|tumou?r) ?(id|name)?|orig ident")
_NORMAL = r"((solid|blood|adjacent|matched|tissue|derived)[ _-])*normal([ _-](tissue|adjacent))*"
_NUMBER = "[-+\N{MINUS SIGN}]?[0-9.,]*[0-9]([eE][-+]?[0-9]+)?"
#: Registries hide the ages of the old and the young as >89 and <18.
_BOUND = "^[<>\u2264\u2265]=? ?([0-9][0-9.,]*)$"
#: GENIE writes those bounds in the place of a calendar year too.
_CALENDAR_YEAR = re.compile(r"birth year|year (of )?(birth|death|contact)")
_MOST_LEVELS = 50


@dataclass(frozen=True, eq=False)
class Clinical:
    """Text indexed by sample id, with the ``source`` that messages name.

    The first ``own`` columns are the user's labels file, if a study's columns follow them.
    ``conflicts`` has the message for each column in which a sample's rows disagree.
    """

    table: pd.DataFrame
    source: str
    own: int | None = None
    conflicts: Mapping[str, str] = field(default_factory=dict)

    def of(self, samples: pd.Index) -> "Clinical":
        return replace(self, table=self.table.reindex(samples, fill_value=""))

    def column(self, name: str, kept: Iterable[str] = (), *, only: bool = False) -> pd.Series:
        """The cells, with ``""`` for every spelling of a missing value that is not ``kept``.

        Words such as ``ND`` and ``-`` can be classes too. They are missing if two other values
        remain, or if ``only`` the ``kept`` ones are known to be classes.
        """
        name = find_column(self.table, name, self.source)
        if name in self.conflicts:
            raise InputError(self.conflicts[name])
        cells = self.table[name].str.normalize("NFC")
        is_kept = cells.str.lower().isin([each.lower() for each in kept])
        cells = cells.mask(is_missing(cells) & ~is_kept, "")
        is_doubtful = cells.str.fullmatch(_DOUBTFUL, case=False) & ~is_kept
        others = set(cells[~is_doubtful]) - {""}
        if "+" in others and not only:
            is_doubtful &= cells != "-"
        return cells.mask(is_doubtful, "") if only or len(others) > 1 else cells

    def numbers(self, name: str) -> np.ndarray:
        """A number that is given only by a bound is taken to be at it."""
        at_bound = "" if says(name, _CALENDAR_YEAR) else r"\1"
        cells = self.column(name, only=True).str.replace(_BOUND, at_bound, regex=True)
        return to_numbers(cells, self.source, row="sample")

    def tell_of_bounds(self, name: str, context: Context) -> None:
        if len(bounds := self.column(name)[lambda cells: cells.str.fullmatch(_BOUND)]):
            how = "missing" if says(name, _CALENDAR_YEAR) else "the bound itself"
            context.tell(
                f"{self.source}, column {name!r}: bounds read as {how}: {counted(bounds)}."
            )

    def normals(self) -> np.ndarray:
        """Which samples are normal tissue, by TCGA barcode or by a column such as sample_type."""
        found = np.array([is_normal(sample) for sample in self.table.index], bool)
        for name, cells in self.table.items():
            if says(name, _TISSUE):
                found |= cells.str.fullmatch(_NORMAL, case=False).to_numpy(bool)
        return found

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers, so that a word among them is a mistake."""
        cells = self.column(name)[lambda cells: cells != ""]
        is_number = cells.str.fullmatch(_NUMBER)
        if cells[is_number].nunique() > 1:  # bounds alone, such as <50 and >=50, are categories
            is_number |= cells.str.fullmatch(_BOUND)
        return bool(is_number.mean() > 0.5)

    def covariates(
        self, names: tuple[str, ...], context: Context, assay: Assay | None = None
    ) -> pd.DataFrame:
        """Numbers or categories: as in the ``assay`` of training, or else as the cells suggest."""
        frame = pd.DataFrame(index=self.table.index)
        for name in names:
            levels = assay.covariates[name] if assay else None
            cells = self.column(name, levels or (), only=bool(assay)).str.lower()
            is_numeric = assay.covariates[name] is None if assay else self.is_numeric(name)
            frame[name] = self.numbers(name) if is_numeric else cells.mask(cells == "")
            if is_numeric:
                self.tell_of_bounds(name, context)
            if not is_numeric and cells.nunique() > _MOST_LEVELS:
                raise InputError(
                    f"{self.source}, column {name!r}: {cells.nunique()} different words are too "
                    f"many for a covariate. Group them into at most {_MOST_LEVELS}."
                )
            gaps = frame[name].isna().sum()
            context.tell(
                f"Covariate {name!r}: {'numbers' if is_numeric else 'categories'}"
                + (f"; {gaps:,} values are missing." if gaps else ".")
            )
        return frame

    def _names_patients(self, name: str) -> bool:
        """Rows that share a sample, as a pseudobulk's cell types do, share a patient too.

        A column called ``patient`` or ``sample`` may instead tell patients from controls.
        """
        is_sample = says(name, _SAMPLE)
        if not (is_sample or says(name, PATIENT)) or (is_sample and name in self.conflicts):
            return False
        cells = self.column(name)[lambda cells: cells != ""]
        if not is_sample:
            return cells.nunique() > 2 or len(cells) < 6
        are_ids = [cell in str(row) or any(map(str.isdecimal, cell)) for row, cell in cells.items()]
        return cells.nunique() > 2 and (all(are_ids) or words(name).endswith(" id"))

    def groups(self, named: list[str | None], context: Context) -> np.ndarray:
        """Samples linked by a ``named`` or patient column, or by TCGA barcode, are one group."""
        samples = self.table.index
        columns = [*filter(None, named), *filter(self._names_patients, self.table.columns)]
        keys = {name: self.column(name).str.lower() for name in columns}
        keys["TCGA barcode"] = pd.Series([patient_of(sample) for sample in samples])
        links, used = sparse.eye_array(len(samples), format="csr"), []
        for name, cells in keys.items():
            rows = np.flatnonzero(cells != "")
            _, first, codes = np.unique(cells.to_numpy()[rows], True, True)
            links += sparse.csr_array((np.ones(len(rows)), (rows, rows[first[codes]])), links.shape)
            used += [name] if len(first) < len(rows) else []
        count, components = connected_components(links, directed=False)
        if used:
            context.tell(
                f"The {len(samples):,} samples form {count:,} groups by {' and '.join(used)}; "
                "a group never straddles a split."
            )
        return samples.to_numpy(str)[np.unique(components, return_index=True)[1][components]]
