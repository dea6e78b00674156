"""What a validation comes to, in words: whether the result held, and whether it is calibrated."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from graphpath.evaluation.calibration import Z_95
from graphpath.evaluation.metrics import metric_name
from graphpath.report.results import RunView
from graphpath.report.words import interval, listed, number
from graphpath.store.performance import performance_of

#: A slope within this factor of 1 matters little, however clearly it differs.
_TOLERATED = 1.15
#: So does a gap between prediction and outcome of this share of a patient's deviation.
_TOLERATED_GAP = 0.1
#: Of the test of that gap. It is strict, since the slope is tested too.
_LEVEL = 0.01


class Verdict(NamedTuple):
    """``tone`` is ``yes`` for good news, ``no`` for bad, or empty."""

    tone: str
    answer: str
    evidence: str


def verdicts(results: RunView, model: str) -> list[Verdict]:
    found = (_against_training(results, model), _calibration(results, model))
    return [each for each in found if each]


def _against_training(results: RunView, model: str) -> Verdict | None:
    """The cohorts are independent, so the reaches of their intervals add in quadrature."""
    found = {
        each.tested_on: (each.estimate, each.low, each.high, each.beats_chance)
        for each in performance_of(results, model)
        if each.estimate is not None and each.low is not None and each.high is not None
    }
    if len(found) < 2:
        return None
    before, before_low, before_high, worked = found["held-out"]
    after, after_low, after_high, works = found["external"]
    change = after - before
    low = change - np.hypot(after - after_low, before_high - before)
    high = change + np.hypot(after_high - after, before - before_low)
    if not works:
        tone, answer = "no", "The result did not hold" if worked else "There was no result to hold"
        answer = "Cannot tell whether the result held" if worked and high >= 0 else answer
    elif high < 0:
        tone, answer = "no", "Worse than in training, though better than chance"
    else:
        tone, answer = (
            "yes",
            "Better than in training" if low > 0 else "The result held, within noise",
        )
    return Verdict(
        tone,
        answer,
        f"{metric_name(results.metric)} was {number(before)} ({interval(before_low, before_high)}) "
        "in cross-validation on the training cohort; "
        f"difference {number(change, '+.3f')} ({interval(low, high, '+.3f')}).",
    )


def _calibration(results: RunView, model: str) -> Verdict | None:
    if results["calibration"].empty:
        return None
    row = results.of_model("validation", model).iloc[0]
    fault, evidence = _level(results, results.of_model("calibration", model))
    faults, slope = [fault] if fault else [], row.get("calibration_slope", np.nan)
    low, high = (row.get(f"calibration_slope_{end}", slope) for end in ("low", "high"))
    if high < 1 and slope < 1 / _TOLERATED:
        faults.append("are too extreme" if slope > 0 else "do not rise with the outcome")
    elif low > 1 and slope > _TOLERATED:
        faults.append("are too cautious")
    if pd.notna(slope):
        span = f" ({interval(low, high, '.2f')})" if low < high else ""
        evidence += f" The slope is {number(slope, '.2f')}{span}, where 1 is ideal"
        if pd.notna(intercept := row.get("calibration_intercept")):
            evidence += f", and the intercept {number(intercept, '.2f')}, where 0 is"
        evidence += "."
    if faults:
        return Verdict("no", f"Not well calibrated: predictions {listed(faults)}", evidence)
    return Verdict("", "No clear fault in calibration", evidence)


def _level(results: RunView, bins: pd.DataFrame) -> tuple[str, str]:
    """Any clear gap between the mean prediction and what happened, and the two in a sentence.

    Of several classes it is the one with the largest gap, which must be clear among that many.
    """
    names = bins["class"].astype(object).fillna("")
    shares = bins["samples"] / bins["samples"].groupby(names).transform("sum")
    means = bins[["predicted", "observed"]].mul(shares, axis=0).groupby(names).sum()
    variances = ((bins["high"] - bins["low"]) / (2 * Z_95)) ** 2
    if results.classes:  # as it would be if the predictions were true
        variances = bins["predicted"] * (1 - bins["predicted"]) / bins["samples"]
    errors = (shares**2 * variances).groupby(names).sum() ** 0.5
    gaps = means["predicted"] - means["observed"]
    name = gaps.abs().idxmax()
    predicted, observed = means.loc[name]
    fault = ""
    tolerated = _TOLERATED_GAP * (bins["samples"].sum() / len(gaps)) ** 0.5
    if abs(gaps[name]) > max(-ndtri(_LEVEL / 2 / len(gaps)), tolerated) * errors[name]:
        fault = f"run too {'high' if gaps[name] > 0 else 'low'}{f' for {name}' if name else ''}"
    if results.task == "regression":
        return fault, (
            f"The mean prediction is {number(predicted, '.3g')}, "
            f"and the mean outcome {number(observed, '.3g')}."
        )
    observed = round(observed, 10)  # summing the bins must not tip a share such as 42.5%
    if results.task == "survival":
        what = f"have an event by {bins['time'].max():,.4g} {results.time_unit}"
        return fault, f"{predicted:.0%} were predicted to {what}, and {observed:.0%} did."
    what = name or results.classes[1]
    return fault, f"{predicted:.0%} were predicted to be {what}, and {observed:.0%} were."
