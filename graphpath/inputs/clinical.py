"""The table of labels: its columns, covariates and patients."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphpath.data import Assay
from graphpath.errors import InputError
from graphpath.files import find_column, is_missing, to_numbers
from graphpath.inputs.samples import patient_of
from graphpath.plugin import Context

_PATIENT_COLUMN = re.compile(r"patient([ _.]?(id|identifier))?", re.IGNORECASE)
_NUMBER = "[-+\N{MINUS SIGN}]?[0-9.,]*[0-9]([eE][-+]?[0-9]+)?"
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

    def column(self, name: str) -> pd.Series:
        """The cells, with ``""`` for every spelling of a missing value."""
        name = find_column(self.table, name, self.source)
        if name in self.conflicts:
            raise InputError(self.conflicts[name])
        cells = self.table[name]
        return cells.mask(is_missing(cells), "")

    def numbers(self, name: str) -> np.ndarray:
        return to_numbers(self.column(name), self.source, row="sample")

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers, so that a word among them is a mistake."""
        cells = self.column(name)
        return bool(cells[cells != ""].str.fullmatch(_NUMBER).mean() > 0.5)

    def covariates(
        self, names: tuple[str, ...], context: Context, assay: Assay | None = None
    ) -> pd.DataFrame:
        """Numbers or categories: as in the ``assay`` of training, or else as the cells suggest."""
        frame = pd.DataFrame(index=self.table.index)
        for name in names:
            cells = self.column(name).str.lower()
            is_numeric = assay.covariates[name] is None if assay else self.is_numeric(name)
            frame[name] = self.numbers(name) if is_numeric else cells.mask(cells == "")
            if not is_numeric and cells.nunique() > _MOST_LEVELS:
                raise InputError(
                    f"{self.source}, column {name!r}: {cells.nunique()} different words are too "
                    f"many for a covariate. Group them into at most {_MOST_LEVELS}."
                )
            gaps = frame[name].isna().sum()
            context.tell(
                f"Covariate {name!r}: {'numbers' if is_numeric else 'categories'}"
                + (f"; {gaps:,} missing values enter as the training mean." if gaps else ".")
            )
        return frame

    def groups(self, named: list[str | None], context: Context) -> np.ndarray:
        """Samples linked by a ``named`` or patient column, or by TCGA barcode, are one group."""
        samples = self.table.index
        columns = [*filter(None, named), *filter(_PATIENT_COLUMN.fullmatch, self.table.columns)]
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
