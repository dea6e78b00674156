"""Finding the outcome among the clinical columns, and reading it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphpath.data import Outcome, Study, Task
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, counted, examples
from graphpath.files.headers import names_ids
from graphpath.inputs.clinical.classes import classify, in_classes
from graphpath.inputs.clinical.survival import durations, read_events, with_both_times
from graphpath.inputs.clinical.table import Clinical
from graphpath.inputs.request import CohortRequest
from graphpath.plugin import Context

_USUAL_TARGETS = ("response", "label", "target", "class", "outcome")
_USUAL_SURVIVAL = (("OS_MONTHS", "OS_STATUS"), ("time", "event"))


@dataclass(frozen=True)
class Target:
    """The outcome's ``columns``: one, or a time and an event. ``classes`` are a fitted model's."""

    columns: tuple[str, ...]
    task: Task | None
    positive: str | None
    classes: tuple[str, ...] = ()

    @classmethod
    def find(cls, request: CohortRequest, study: Study, clinical: Clinical) -> "Target | None":
        """What the request names, or else the study's default, or else the obvious column."""
        request = _with_defaults(request, study)
        if request.time or request.event or request.task == "survival":
            return cls(_survival_columns(request, clinical), "survival", request.positive)
        offered = clinical.table.columns[: clinical.own]
        spare = [name for name in offered if name not in (request.group, *request.covariates)]
        spare = [name for name in spare if name and not names_ids(name)] or spare
        usual = [name for wanted in _USUAL_TARGETS for name in spare if name.lower() == wanted]
        name = request.target or next(iter(spare if len(spare) == 1 else usual), None)
        return None if name is None else cls((name,), request.task, request.positive)

    def place(self, clinical: Clinical) -> str:
        return f"{clinical.source}, column {' and '.join(map(repr, self.columns))}"

    def completed(self, clinical: Clinical, context: Context) -> Clinical:
        """The table with any survival times that stand in a second column."""
        if self.task != "survival":
            return clinical
        time, event = self.columns
        return with_both_times(clinical, time, event, self.positive, context)

    def cells(self, clinical: Clinical, name: str) -> pd.Series:
        kept = [*self.classes, *filter(None, [self.positive])]
        if self.task == "multiclass" and not self.classes:
            kept += ["indeterminate", "equivocal"]
        is_closed = bool(self.classes) or self.task in ("regression", "survival")
        return clinical.column(name, kept, only=is_closed)

    def known(self, clinical: Clinical, context: Context) -> np.ndarray:
        """Which samples have a usable outcome."""
        columns = [self.cells(clinical, name) for name in self.columns]
        known = np.all([cells != "" for cells in columns], axis=0)
        samples, place = clinical.table.index, f"No usable outcome in {self.place(clinical)}"
        if not known.all():
            said = {cell for each in columns for cell in clinical.table[each.name][each == ""]}
            spelled = f", written {examples(sorted(said - {''}), 12)}" if said - {""} else ""
            context.tell(f"{place}: missing values: {counted(samples[~known])}{spelled}.")
        if self.task == "survival":
            early = known & (durations(clinical, self.columns[0]) <= 0)
            if early.any():
                context.tell(f"{place}: times that are not positive: {counted(samples[early])}.")
            known &= ~early
        if self.task in ("survival", "regression"):
            clinical.tell_of_bounds(self.columns[0], context)
        return known

    def stray_normals(self, clinical: Clinical, context: Context) -> np.ndarray:
        """Normal tissue that only carries its patient's outcome, unlike a class of normals."""
        normal = clinical.normals()
        if not normal.any() or normal.mean() > 0.6:
            return np.zeros_like(normal)
        if self.task not in ("survival", "regression"):
            labels = self.cells(clinical, self.columns[0]).map(label_key)
            is_usual = labels == labels[normal].mode()[0]
            patients = pd.Series(clinical.groups([], context.given(notes=[], show=lambda _: None)))
            pairs = pd.Series(list(zip(patients, labels, strict=True)))
            copied = pairs[normal].isin(set(pairs[~normal])).mean() > 0.5
            if is_usual[normal].mean() >= 0.9 and is_usual[~normal].mean() < 0.5 and not copied:
                return np.zeros_like(normal)
        context.tell(
            f"{clinical.source}: left out normal tissue, which has its patient's outcome but is no "
            f"tumour: {counted(clinical.table.index[normal])}."
        )
        return normal

    def read(self, clinical: Clinical, context: Context) -> Outcome:
        """The outcome of samples that all have one."""
        outcome = self._read(clinical, context)
        if outcome.task == "binary":
            negatives = self.cells(clinical, self.columns[0])[outcome.values == 0]
            if negatives.map(label_key).nunique() > 1:
                pooled = ", ".join(
                    f"{n:,} {label!r}" for label, n in negatives.value_counts().items()
                )
                context.tell(f"{self.place(clinical)}: {outcome.classes[0]!r} pools {pooled}.")
        return outcome

    def _read(self, clinical: Clinical, context: Context) -> Outcome:
        name, place = self.columns[0], self.place(clinical)
        if self.task == "survival":
            events = read_events(clinical.column(self.columns[1]), self.positive, clinical.source)
            return Outcome("survival", clinical.numbers(name), events=events)
        if self.task == "regression":
            return Outcome("regression", clinical.numbers(name))
        labels = self.cells(clinical, name)
        if self.task and self.classes:
            return in_classes(labels, self.task, self.classes, self.positive, place)
        if clinical.is_numeric(name) and labels.map(label_key).nunique() > 2:
            if self.task != "multiclass" and self.positive is None:
                clinical.numbers(name)  # names a stray word, which is the likelier mistake
            if _is_continuous(clinical, name):
                raise InputError(
                    f"{place} is continuous ({examples(labels)}), so it has no classes. "
                    "Add --task regression, or choose another --target."
                )
            if self.task is None and self.positive is None:
                raise InputError(
                    f"{place} has more than two numbers ({examples(labels.unique())}). "
                    "Say which you mean: --task multiclass or --task regression."
                )
        return classify(labels, self.task, self.positive, place, context)


def summary(outcome: Outcome) -> str:
    if outcome.events is not None:
        return f"survival, {outcome.events.sum():,} events"
    if not outcome.classes:
        return f"regression, from {outcome.values.min():g} to {outcome.values.max():g}"
    sizes = np.bincount(outcome.values, minlength=len(outcome.classes))
    listed = ", ".join(f"{n:,} {name!r}" for name, n in zip(outcome.classes, sizes, strict=True))
    return f"{outcome.task}, {listed}" + (" (positive)" if outcome.task == "binary" else "")


def _is_continuous(clinical: Clinical, name: str) -> bool:
    """Many numbers, or numbers that seldom repeat, cannot be classes."""
    labels = clinical.column(name)
    distinct = labels.map(label_key)[labels != ""].nunique()
    return distinct > max(2, min(40, len(labels) / 3)) or (
        distinct > 10 and bool(labels.str.contains(r"[.,]\d*[1-9]").any())
    )


def _survival_columns(request: CohortRequest, clinical: Clinical) -> tuple[str, str]:
    if request.task not in (None, "survival") or (request.target and request.time):
        raise InputError("--time and --event ask for survival. Drop them, or --task and --target.")
    if (time := request.time or request.target) and request.event:
        return time, request.event
    for usual in _USUAL_SURVIVAL:
        if not (time or request.event) and set(usual) <= set(clinical.table):
            return usual
    raise InputError(
        "Survival needs both --time COLUMN and --event COLUMN. "
        f"{clinical.source} has {examples(clinical.table, 20)}."
    )


def _with_defaults(request: CohortRequest, study: Study) -> CohortRequest:
    """A study's defaults describe its own outcome, so they lapse if the user asks for another."""
    if request.time or request.event or request.target not in (None, study.target):
        return request
    task = request.task or study.task or ("survival" if study.time and not request.target else None)
    defaults = {"target": study.target, "task": task}
    if task == "survival":
        defaults |= {"target": request.target, "time": study.time, "event": study.event}
    elif task != "multiclass":
        defaults["positive"] = request.positive or study.positive
    return request.model_copy(update=defaults)
