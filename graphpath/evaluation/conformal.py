"""Conformal prediction from held-out scores: sets of classes, and intervals for a number.

Each class has a bound of its own, so a rare class is covered as often as a common one. This is
Vovk's label-conditional predictor, with cross-validation's scores in place of a calibration set.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphpath.data import Outcome
from graphpath.evaluation.rounding import significant

COVERAGE = 0.9
#: The bounds are rounded outwards, so that none is a patient's own score.
_DIGITS = 3


class Conformal(BaseModel):
    """A class is in the set if its probability reaches its floor. A number is within ``reach``.

    ``means`` are the classes' mean held-out probabilities. A class with under 9 held-out patients
    has a floor of 0, and is in every set.
    """

    floors: list[float] = []
    means: list[float] = []
    reach: float | None = None

    @classmethod
    def fit(cls, tested: Outcome, scores: np.ndarray, patients: np.ndarray) -> Self | None:
        """None for survival, whose times are censored, and for a number in under 9 patients.

        ``patients`` says whose each held-out score is. A patient counts once, however many of her
        samples were tested, and however often.
        """
        if tested.task == "regression":
            least = _lowest_usual(-np.abs(tested.values - scores), patients)
            return (
                None if least is None else cls(reach=float(significant(-least, _DIGITS, np.ceil)))
            )
        if not tested.classes:
            return None
        table = by_class(scores)
        members = (tested.values == code for code in range(len(tested.classes)))
        floors = [_lowest_usual(table[own, c], patients[own]) or 0 for c, own in enumerate(members)]
        floors = significant(np.round(floors, 12), _DIGITS, np.floor).tolist()
        return cls(floors=floors, means=table.mean(axis=0).tolist())

    def sets(self, scores: np.ndarray, calls: np.ndarray) -> np.ndarray:
        """(samples, classes). A set always holds the call, which can only raise its coverage."""
        is_call = np.eye(len(self.floors), dtype=bool)[calls]
        return is_call | (by_class(scores) >= np.array(self.floors))

    def at_training_mix(self, scores: np.ndarray) -> np.ndarray:
        """A batch's probabilities, which follow its own prevalence, on the scale of the floors."""
        table = by_class(scores)
        table = table * self.means / table.mean(axis=0)
        table /= table.sum(axis=1, keepdims=True)
        return table if scores.ndim == 2 else table[:, 1]

    def columns(self, scores: np.ndarray, calls: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
        """``prediction_set``, or for a number ``prediction_low, prediction_high``."""
        if self.reach is not None:
            ends = {"prediction_low": scores - self.reach, "prediction_high": scores + self.reach}
            return pd.DataFrame(ends)
        classes = np.array(names, object)
        joined = ["|".join(classes[held]) for held in self.sets(scores, calls)]
        return pd.DataFrame({"prediction_set": joined})

    def check(self, outcome: Outcome, scores: np.ndarray, calls: np.ndarray) -> dict[str, float]:
        """``coverage``, each class's, and the share ``called`` by a set of one; or the width."""
        if self.reach is not None:
            is_covered = np.abs(outcome.values - scores) <= self.reach
            return {"coverage": is_covered.mean(), "interval_width": 2 * self.reach}
        sets = self.sets(scores, calls)
        is_covered = sets[np.arange(len(sets)), outcome.values]
        shares = pd.Series(is_covered).groupby(outcome.values).mean()
        own = {f"coverage_{name}": shares.get(c, np.nan) for c, name in enumerate(outcome.classes)}
        return {"coverage": is_covered.mean(), **own, "called": np.mean(sets.sum(axis=1) == 1)}


def by_class(scores: np.ndarray) -> np.ndarray:
    """(samples, classes) probabilities, for two classes too."""
    return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])


def _lowest_usual(values: np.ndarray, patients: np.ndarray) -> float | None:
    """The k-th lowest of n patients' values, which the next falls under with chance k / (n + 1)."""
    codes, everyone = pd.factorize(patients)
    if not (rank := int((1 - COVERAGE) * (len(everyone) + 1) + 1e-9)):
        return None
    order = np.argsort(values)
    patients_so_far = np.cumsum(1 / np.bincount(codes)[codes[order]])
    return float(values[order[np.searchsorted(patients_so_far, rank - 1 + 1e-9)]])
