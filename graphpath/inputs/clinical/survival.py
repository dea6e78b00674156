"""Reading a survival outcome: which samples had the event, and when each was last seen."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data.outcome import label_key
from graphpath.errors import InputError
from graphpath.files.headers import words
from graphpath.inputs.clinical.table import Clinical
from graphpath.plugin import Context

_YES_OR_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_YES_OR_NO |= {"y": True, "t": True, "n": False, "f": False}
_EVENTS = {
    **_YES_OR_NO,
    **dict.fromkeys(["dead", "deceased", "died", "death", "event", "relapse", "relapsed"], True),
    **dict.fromkeys(["recurred", "recurrence", "progressed", "recurred/progressed"], True),
    **dict.fromkeys(["alive", "living", "censored", "censor", "diseasefree", "no event"], False),
    **dict.fromkeys(["disease free", "no relapse", "no recurrence"], False),
}
#: Under these headers a 1 may mean that nothing happened.
_NO_EVENT = re.compile(r"\b(cens|cnsr|alive|living|survived|survivor)|free$")
_FOLLOW_UP = re.compile(r"follow|\bfu\b|last (contact|(known )?alive|seen)")
_UNIT = re.compile(r"\b(day|week|month|year)s?\b")
_DATE = (
    r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T].*)?|\d{4}-\d\d|[A-Za-z]{3,9}[- ]\d.*"
)
#: Where dates lie when they are numbers. As days, the first range would start at 90 years.
_DATES_AS_NUMBERS = {
    "a spreadsheet's number for a date": (32_874, 60_000),
    "a date written as YYYYMMDD": (19_000_101, 21_000_101),
    "a calendar year": (1950, 2050),
}
_FEWEST_DATES = 3
#: Fifty years, which as a spreadsheet's date is 1950.
_LONGEST_DAYS = 18_263


def durations(clinical: Clinical, name: str) -> np.ndarray:
    """A column of times as numbers. Dates are refused, however they are written."""
    cells = clinical.column(name, only=True)

    def refuse(dates: pd.Series, what: str) -> None:
        raise InputError(
            f"{clinical.source}, sample {dates.index[0]}, column {cells.name!r}: {dates.iloc[0]!r} "
            f"is {what}, and --time needs a duration. Subtract the date of diagnosis or entry."
        )

    if (is_date := cells.str.fullmatch(_DATE)).any():
        refuse(cells[is_date], "a date")
    # R writes -Inf for the latest of no follow-up dates.
    times = replace(clinical, table=cells.replace("-Inf", "-1").to_frame()).numbers(name)
    if "date" in words(name).split() and (is_late := times > _LONGEST_DAYS).any():
        refuse(cells[is_late], "a spreadsheet's number for a date")
    for what, (low, high) in _DATES_AS_NUMBERS.items():
        fits = (times >= low) & (times <= high)
        # A few patients' times could lie together by chance.
        if fits.sum() >= max(_FEWEST_DATES, 0.8 * np.sum(times > 0)):
            refuse(cells[fits], what)
    return times


def read_events(cells: pd.Series, positive: str | None, source: str) -> np.ndarray:
    keys = cells.map(label_key)
    if positive is not None:
        return (keys == label_key(positive)).to_numpy(bool)
    if _NO_EVENT.search(words(cells.name)) and len(unclear := cells[keys.isin(_YES_OR_NO)]):
        raise InputError(
            f"{source}, column {cells.name!r}: under this name, {unclear.max()!r} could mean "
            "censored or the event. Say which value is the event with --positive, such as "
            f"--positive {unclear.min()}."
        )
    events = keys.str.replace(r"^([01]):.*", r"\1", regex=True).map(_EVENTS)
    if events.isna().any():
        sample = events.isna().idxmax()
        raise InputError(
            f"{source}, sample {sample}, column {cells.name!r}: {cells[sample]!r} is neither "
            "an event (1) nor censored (0). Recode it, or name the event with --positive."
        )
    return events.to_numpy(bool)


def with_both_times(
    clinical: Clinical, time: str, event: str, positive: str | None, context: Context
) -> Clinical:
    """The table with a time for everyone, where deaths and follow-up have a column each.

    Leaving out those without one would keep only the dead, or only the living.
    """
    times, status = clinical.column(time, only=True), clinical.column(event, only=True)
    given, died = status != "", pd.Series(False, status.index)
    died[given] = read_events(status[given], positive, clinical.source)
    unit = _UNIT.findall(words(times.name))
    alike = [n for n in clinical.table if n != times.name and _UNIT.findall(words(n)) == unit]
    needy, partners = died, []
    if _FOLLOW_UP.search(words(times.name)):
        deaths = [name for name in alike if "death" in words(name)]
        partners = [name for name in deaths if _times_events(clinical, name, died, given)]
    elif (times[given & ~died] == "").mean() > 0.5:
        needy = given & ~died & (times == "")
        partners = [n for n in alike if _FOLLOW_UP.search(words(n)) and clinical.is_numeric(n)]
    if partners:
        latest = np.fmax.reduce([durations(clinical, name) for name in partners])
        filled = needy & ~np.isnan(latest)
        times = times.mask(filled, latest.astype(str))
        context.tell(
            f"{clinical.source}: {filled.sum():,} samples "
            f"{'with' if needy is died else 'without'} the event are timed by {partners[0]!r}."
        )
    for who, rows in (("without", given & ~died), ("with", died)):
        if not context.assay and (times[rows] == "").mean() > 0.9 and (times != "").any():
            raise InputError(
                f"{clinical.source}: samples {who} the event have no {times.name!r}, so "
                f"{'nobody would be censored' if who == 'without' else 'there would be no event'}"
                ". Give one column with the time of the event, or else of the last follow-up."
            )
    table = clinical.table.assign(**{str(times.name): times})
    return replace(clinical, table=table) if partners else clinical


def _times_events(clinical: Clinical, name: str, died: pd.Series, given: pd.Series) -> bool:
    """Whether a column has a number for most samples with the event, and for no others."""
    has_value = clinical.column(name, only=True) != ""
    fits = has_value[died].mean() > 0.5 and not has_value[given & ~died].mean() > 0.05
    return bool(fits) and clinical.is_numeric(name)
