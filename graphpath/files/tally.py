"""Accounting for a file's records: each is kept, or left out for a reason that is told."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from graphpath.errors import InputError, counted

#: The loss of fewer records than this says little about the sample or file that had them.
_MANY = 10


@dataclass
class Tally:
    """Records with their ``samples`` and perhaps their ``files``. ``tell`` is a context's.

    The load stops if more than the share ``tolerated`` cannot be used, of all records or of one
    sample's, or if a sample or a file has none that can. A share of 1 never stops it.
    """

    source: str
    unit: str
    samples: pd.Series
    tell: Callable[..., None]
    tolerated: float = 0.5
    files: pd.Series | None = None
    kept: np.ndarray = field(init=False)
    lost: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.kept, self.lost = np.ones(len(self.samples), bool), np.zeros(len(self.samples), bool)

    def leave_out(self, which: np.ndarray | pd.Series, reason: str) -> None:
        """Records that were understood, and are not wanted."""
        if (which := self.kept & np.asarray(which, bool)).any():
            self.kept &= ~which
            self.tell(f"{self._account(which, reason)}.")

    def lose(self, which: np.ndarray | pd.Series, reason: str, mend: str) -> None:
        """Records that would be wanted, but cannot be used."""
        if not (which := self.kept & np.asarray(which, bool)).any():
            return
        self.kept &= ~which
        self.lost |= which
        owners = self.samples if self.files is None else self.files
        text = f"{self._account(which, reason)}, in {counted(owners[which].unique())}."
        if self.tolerated < 1 and (harm := self._harm()):
            raise InputError(f"{text} {harm}. {mend}")
        self.tell(text, warning=True)

    def only(self, which: np.ndarray, fewest: int = 1) -> list[str]:
        """The samples with at least ``fewest`` records, all of which are among these."""
        if not which.any():
            return []
        sizes = self.samples[which].value_counts()
        return sizes.index[sizes >= fewest].difference(self.samples[~which].unique()).tolist()

    def _harm(self) -> str | None:
        counts = pd.DataFrame({"lost": self.lost, "wanted": self.lost | self.kept, "all": 1})
        for owners in (self.samples, *([] if self.files is None else [self.files])):
            own = counts.groupby(owners.to_numpy()).sum()
            is_much = (own["lost"] > self.tolerated * own["wanted"]) & (own["lost"] >= _MANY)
            if len(harmed := own.index[is_much | (own["lost"] == own["all"])]):
                return f"That leaves little or nothing of {counted(harmed)}"
        is_much = counts["lost"].sum() > self.tolerated * counts["wanted"].sum()
        return "That is too many" if is_much else None

    def _account(self, which: np.ndarray, reason: str) -> str:
        return f"{self.source}: {which.sum():,} of {len(which):,} {self.unit} {reason}"
