"""Finding the outcome among the clinical columns, and reading it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphpath.data import Outcome, Study, Task
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, counted, examples
from graphpath.files import to_numbers
from graphpath.inputs.classes import classify, in_classes
from graphpath.inputs.clinical import Clinical
from graphpath.inputs.request import CohortRequest
from graphpath.plugin import Context

_USUAL_TARGETS = ("response", "label", "target", "class", "outcome")
_USUAL_SURVIVAL = (("OS_MONTHS", "OS_STATUS"), ("time", "event"))
_EVENTS = {
    **dict.fromkeys(["1", "true", "yes", "dead", "deceased", "died", "event"], True),
    **dict.fromkeys(["recurred", "progressed", "recurred/progressed"], True),
    **dict.fromkeys(["0", "false", "no", "alive", "living", "censored", "diseasefree"], False),
}


@dataclass(frozen=True)
class Target:
    """The outcome's ``columns``: one, or a time and an event."""

    columns: tuple[str, ...]
    task: Task | None
    positive: str | None

    @classmethod
    def find(cls, request: CohortRequest, study: Study, clinical: Clinical) -> "Target | None":
        """What the request names, or else the study's default, or else the obvious column."""
        request = _with_defaults(request, study)
        if request.time or request.event or request.task == "survival":
            return cls(_survival_columns(request, clinical), "survival", request.positive)
        offered = clinical.table.columns[: clinical.own]
        spare = [name for name in offered if name not in (request.group, *request.covariates)]
        usual = [name for wanted in _USUAL_TARGETS for name in spare if name.lower() == wanted]
        name = request.target or next(iter(spare if len(spare) == 1 else usual), None)
        return None if name is None else cls((name,), request.task, request.positive)

    def place(self, clinical: Clinical) -> str:
        return f"{clinical.source}, column {' and '.join(map(repr, self.columns))}"

    def known(self, clinical: Clinical, context: Context) -> np.ndarray:
        """Which samples have a usable outcome."""
        known = np.all([clinical.column(name) != "" for name in self.columns], axis=0)
        samples, place = clinical.table.index, f"No usable outcome in {self.place(clinical)}"
        if not known.all():
            context.tell(f"{place}: missing values: {counted(samples[~known])}.")
        if self.task == "survival":
            # R writes -Inf for the latest of no follow-up dates.
            times = clinical.column(self.columns[0]).replace("-Inf", "-1")
            early = known & (to_numbers(times, clinical.source, row="sample") <= 0)
            if early.any():
                context.tell(f"{place}: times that are not positive: {counted(samples[early])}.")
            known &= ~early
        return known

    def read(self, clinical: Clinical, context: Context, classes: tuple[str, ...] = ()) -> Outcome:
        """The outcome of samples that all have one, in a fitted model's ``classes`` if given."""
        name, place = self.columns[0], self.place(clinical)
        if self.task == "survival":
            events = self._events(clinical.column(self.columns[1]), clinical.source)
            return Outcome("survival", clinical.numbers(name), events=events)
        if self.task == "regression":
            return Outcome("regression", clinical.numbers(name))
        labels = clinical.column(name)
        if self.task and classes:
            return in_classes(labels, self.task, classes, self.positive, place)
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

    def _events(self, cells: pd.Series, source: str) -> np.ndarray:
        keys = cells.map(label_key)
        if self.positive is not None:
            return (keys == label_key(self.positive)).to_numpy(bool)
        events = keys.str.replace(r"^([01]):.*", r"\1", regex=True).map(_EVENTS)
        if events.isna().any():
            sample = events.isna().idxmax()
            raise InputError(
                f"{source}, sample {sample}, column {cells.name!r}: {cells[sample]!r} is neither "
                "an event (1) nor censored (0). Recode it, or name the event with --positive."
            )
        return events.to_numpy(bool)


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
