"""A cohort with its outcome: what a run works on."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphpath.data.cohort import Cohort
from graphpath.data.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples with their outcome.

    Samples that share a value of ``groups`` (a patient) stay on one side of a split. ``clinical``
    is the whole labels table, as text, which models never see; ``files`` were read to make it,
    and ``target`` names the columns that hold the outcome.
    """

    cohort: Cohort
    outcome: Outcome
    groups: np.ndarray
    clinical: pd.DataFrame = field(default_factory=pd.DataFrame)
    files: tuple[Path, ...] = ()
    target: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.cohort)

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(
            self,
            cohort=self.cohort.take(rows),
            outcome=self.outcome.take(rows),
            groups=self.groups[rows],
            clinical=self.clinical.iloc[rows] if len(self.clinical) else self.clinical,
        )
