"""How a run's patients were split and its results estimated, in words fit for a manuscript."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.splits import Split


@dataclass(frozen=True)
class Design:
    """``held_out`` has the value of ``column`` that each repeat tests."""

    kind: Literal["folds", "holdout", "file", "given"] = "given"
    folds: int | None = None
    column: str | None = None
    held_out: Sequence[str] = ()

    def describe(self, dataset: Dataset, splits: Sequence[Split]) -> dict[str, Any]:
        """The fields, ``pooled``, ``within``, and the sentences ``text`` and ``intervals``."""
        held = HeldOut(dataset, splits)
        sizes = np.mean([[len(part) for part in split] for split in splits], axis=0) / len(dataset)
        text = (
            f"Models were tested {self._how(len(splits))}, with on average {sizes[0]:.0%} of the "
            f"samples for training, {sizes[1]:.0%} for validation and {sizes[2]:.0%} for testing."
        )
        if len(pd.unique(dataset.groups)) < len(dataset):
            text += " No patient had samples in more than one part of a split."
        source = "from the pooled held-out predictions" if held.pooled else "on each test part"
        intervals = (
            f"Metrics were computed {source}"
            + (" and averaged" if len(splits) > 1 and not held.pooled else "")
            + ". Their 95% intervals, and paired tests between models, used the infinitesimal "
            "jackknife over patients"
            + (", widened for the overlap of training and test parts." if held.reciprocity else ".")
        )
        if within := " and ".join(dataset.batch_columns) if np.ptp(held.batches) else "":
            intervals += f" Comparisons with chance and between models were stratified by {within}."
        facts = {"pooled": held.pooled, "within": within}
        return asdict(self) | facts | {"text": text, "intervals": intervals}

    def _how(self, repeats: int) -> str:
        if self.folds:
            rounds, left = divmod(repeats, self.folds)
            scheme = f"stratified {self.folds}-fold cross-validation"
            if left:
                return f"on {_counted(repeats, 'fold')} of {scheme}"
            return f"by {_counted(rounds, 'round')} of {scheme}"
        if self.column:
            values = _counted(len(set(self.held_out)), "value")
            return f"by holding out each of {values} of {self.column} in turn"
        return f"on {_counted(repeats, 'split')} fixed beforehand"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
