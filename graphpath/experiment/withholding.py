"""Which calls cannot be stood behind, and how a known prevalence restores some of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from graphpath.data import Cohort
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, examples
from graphpath.evaluation.conformal import by_class
from graphpath.harmonising.doubts import Doubt
from graphpath.store.models import SavedModel

#: The share of the positive class, or of each class by name.
Prevalence = float | Mapping[str, float]

_SUREST = 1e-9
_SCALING_STEPS = 500


def affected(doubt: Doubt, model: SavedModel, cohort: Cohort, scores: np.ndarray) -> np.ndarray:
    """The doubt's rows; or, if it has other readings, those whose call they could change."""
    if doubt.readings is None:
        return doubt.rows
    if model.provenance.task == "regression":
        return doubt.rows[:0]
    others = cohort.take(doubt.rows)
    others = Cohort({**others.layers, doubt.source: doubt.readings}, others.covariates)
    changes = model.predict(others) - scores[doubt.rows]
    # The readings move a sample along separate axes, so their effects add in squares.
    rises, falls = np.zeros((2, *scores.shape))
    np.add.at(rises, doubt.rows, changes.clip(min=0) ** 2)
    np.add.at(falls, doubt.rows, changes.clip(max=0) ** 2)
    calls = model.decision.calls(scores)
    is_called = calls == 1 if scores.ndim == 1 else np.eye(scores.shape[1], dtype=bool)[calls]
    worst = np.where(is_called, scores - np.sqrt(falls), scores + np.sqrt(rises))
    return np.flatnonzero(model.decision.calls(worst) != calls)


def class_shares(prevalence: Prevalence, classes: Sequence[str]) -> np.ndarray:
    """Each class's share. Those that are not named divide what is left evenly."""
    if not classes:
        raise InputError("--prevalence is for a model of classes. Give --reference instead.")
    if not isinstance(prevalence, Mapping):
        if len(classes) > 2:
            raise InputError(
                f"Give --prevalence CLASS=SHARE for each of {examples(classes, len(classes))}."
            )
        prevalence = {classes[1]: prevalence}
    given = {label_key(str(name)): float(share) for name, share in prevalence.items()}
    keys = [label_key(name) for name in classes]
    if unknown := sorted(given.keys() - keys):
        raise InputError(
            f"--prevalence names {examples(unknown)}, and the model's classes are "
            f"{examples(classes, len(classes))}."
        )
    left, unnamed = 1 - sum(given.values()), len(keys) - len(given)
    is_whole = left > -0.02 and (unnamed or left < 0.02)
    if not (is_whole and all(0 <= share <= 1 for share in given.values())):
        raise InputError(
            "--prevalence takes shares from 0 to 1 that sum to 1, such as 0.3 for 30%."
        )
    return np.array([given.get(key, max(left, 0) / (unnamed or 1)) for key in keys])


def at_prevalence(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities that average to ``shares``, by one factor on each class's odds, and the calls.

    Of two classes, the given share is called positive. Of more, each sample gets its likeliest.
    """
    # No class is impossible: each is given half a patient at least.
    table, wanted = by_class(scores).clip(_SUREST), shares.clip(0.5 / len(scores))
    for _ in range(_SCALING_STEPS):
        table = table * wanted / table.mean(axis=0)
        table /= table.sum(axis=1, keepdims=True)
    if scores.ndim == 2:
        return table, table.argmax(axis=1)
    ranks = pd.Series(scores).rank(ascending=False).to_numpy()
    return table[:, 1], (ranks <= round(shares[1] * len(scores))).astype(int)
