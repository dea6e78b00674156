"""Turning a column of labels into classes."""

import re

import numpy as np
import pandas as pd

from graphpath.data import Outcome, Task
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, counted, examples, suggestion
from graphpath.plugin import Context

_FEWEST_PATIENTS = 3
_MOST_CLASSES = 100
_REST = "not {}"
_AFFIRMATIVE = re.compile(
    r"^(1|yes|y|true|case|high)\b|pos|\+$|metast|tumou?r|dead|deceased|died|mut|recur|relaps"
    r"|cancer|carcinoma|malignan|progress|respon|amplif|altered|benefit|^(pcr|msi)\b"
)
_NEGATED = re.compile(
    r"^no[nt]?(\b|_)|^non|^un|free\b|neg|without|absent|wild|^(wt|nr|low|rd|mss)\b"
    r"|\b(normal|control|healthy|benign|primary|stable|remission)"
)


def classify(
    labels: pd.Series, task: Task | None, positive: str | None, place: str, context: Context
) -> Outcome:
    """Binary if there are two labels or a ``positive`` one, and otherwise multiclass."""
    keys = labels.map(label_key)
    # Each class takes its commonest spelling.
    spellings = labels.value_counts().sort_index().sort_values(kind="stable").index
    names = {label_key(spelling): spelling for spelling in spellings}
    if rare := [spelling for spelling in spellings if spelling not in names.values()]:
        context.tell(f"{place}: labels read as another spelling of a class: {counted(rare)}.")
    order = sorted(names, key=lambda key: (int(key) if key.isdecimal() else 0, key))
    classes = tuple(names[key] for key in order)
    if len(classes) < 2:
        raise InputError(
            f"{place}: all samples have the one class {classes[0]!r}. "
            "Add samples of another class, or choose another --target."
        )
    if task == "multiclass" and positive is not None:
        raise InputError("--positive makes the task binary. Drop it, or drop --task multiclass.")
    if task == "multiclass" or (len(classes) > 2 and positive is None):
        if task == "binary" or len(classes) > _MOST_CLASSES:
            raise InputError(
                f"{place} has {counted(classes)} classes, too many for a {task or 'multiclass'} "
                "task. Name one with --positive, or choose another --target or --task."
            )
        return Outcome("multiclass", pd.Index(order).get_indexer(keys), classes)
    chosen = _likely_positive(order) if positive is None else label_key(positive)
    if chosen not in names:
        raise InputError(f"{place} has no value {positive!r}. {suggestion(str(positive), classes)}")
    rest = [names[key] for key in order if key != chosen]
    negative = rest[0] if len(rest) == 1 else _REST.format(names[chosen])
    return Outcome("binary", (keys == chosen).to_numpy(np.int64), (negative, names[chosen]))


def in_classes(
    labels: pd.Series, task: Task, classes: tuple[str, ...], positive: str | None, place: str
) -> Outcome:
    """Labels as positions in a fitted model's ``classes``."""
    keys, known = labels.map(label_key), [label_key(name) for name in classes]
    values = pd.Index(known).get_indexer(keys)
    if task == "binary" and positive is not None and (keys == label_key(positive)).any():
        values = (keys == label_key(positive)).to_numpy(np.int64)
    elif task == "binary" and classes[0] == _REST.format(classes[1]):
        values = (values == 1).astype(np.int64)
    if (values < 0).any():
        mend = "Name the positive one with --positive" if task == "binary" else "Rename them"
        raise InputError(
            f"{place}: the labels {examples(labels[values < 0].unique())} are not among the "
            f"model's classes ({examples(classes, 10)}). {mend}."
        )
    return Outcome(task, values, classes)


def require_enough(outcome: Outcome, groups: np.ndarray, place: str) -> None:
    """Training, validation and test each need a patient of every class, and an event."""
    if outcome.task == "regression" and np.ptp(outcome.values) == 0:
        raise InputError(f"{place}: all samples have the same value. Choose another --target.")
    parts = {f"class {name!r}": outcome.values == i for i, name in enumerate(outcome.classes)}
    if outcome.events is not None:
        parts = {"the event": outcome.events}
    for what, rows in (parts or {"the outcome": np.ones(len(outcome), bool)}).items():
        if (patients := len(set(groups[rows]))) < _FEWEST_PATIENTS:
            raise InputError(
                f"{place}: {what} has only {patients} patients or groups, and a split needs "
                f"{_FEWEST_PATIENTS}. Add more, merge it with another, or empty those labels."
            )


def _likely_positive(keys: list[str]) -> str:
    """The label that most says that something is there; of equals, the last."""

    def affirms(key: str) -> int:
        is_negated = bool(_NEGATED.search(key)) or any(_negates(key, other) for other in keys)
        return bool(_AFFIRMATIVE.search(key)) - is_negated

    return max(keys[::-1], key=affirms)


def _negates(key: str, other: str) -> bool:
    """Whether an abbreviation is N and some of another's letters, as NDB is of DCB, or NR of R."""
    is_short = re.fullmatch(r"n[a-z]{1,4}", key) and other[:1] != "n"
    return bool(is_short and re.search(".*".join(key[1:]), other))
