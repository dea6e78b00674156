"""How well fixed models do in a cohort that they never saw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau, t

from graphpath.data import Dataset
from graphpath.evaluation.assessment import assess
from graphpath.evaluation.calibration import calibration, share, survival_calibration
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.metrics import label_columns, score_columns

_JACKKNIFE_BLOCKS = 40


def assess_external(
    external: Dataset, scores: Mapping[str, np.ndarray], decisions: Mapping[str, Decision]
) -> dict[str, pd.DataFrame]:
    """The tables of `assess`, with ``validation``, ``predictions`` and ``calibration``."""
    predictions = pd.concat(
        (_predictions(model, decisions[model], each, external) for model, each in scores.items()),
        ignore_index=True,
    )
    tables = assess(external, predictions)
    rows, bins = [], {}
    for model, estimates in tables["estimates"].groupby("model", sort=False):
        model, outcome = str(model), external.outcome
        if baseline := decisions[model].baseline:
            bins[model], line = survival_calibration(outcome, scores[model], baseline)
        else:
            bins[model], line = calibration(outcome, scores[model])
        values, ends = _summary(decisions[model], scores[model], external, estimates)
        rows.append({"model": model} | values | line | ends)
    return tables | {
        "validation": pd.DataFrame(rows),
        "predictions": predictions,
        "calibration": pd.concat(bins, names=["model"]).reset_index(0),
    }


def _predictions(
    model: str, decision: Decision, scores: np.ndarray, external: Dataset
) -> pd.DataFrame:
    outcome = external.outcome
    names = pd.DataFrame({"model": model, "sample": external.cohort.samples})
    called = score_columns(outcome.task, outcome.classes, scores, decision.threshold)
    if decision.conformal:
        called = called.join(
            decision.conformal.columns(scores, decision.calls(scores), outcome.classes)
        )
    return pd.concat([names, label_columns(outcome), called], axis=1)


def _summary(
    decision: Decision, scores: np.ndarray, external: Dataset, estimates: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, float]]:
    """One model's results, and the ends of their intervals."""
    outcome, found = external.outcome, dict[str, tuple[float, ...]]()
    if outcome.task == "binary":
        for rate, code in (("tpr", 1), ("tnr", 0)):
            among = outcome.values == code
            right = decision.calls(scores[among]) == code
            found[rate] = share(right, len(set(external.groups[among])))
    for metric, *interval in estimates[["metric", "estimate", "low", "high"]].to_numpy():
        found[metric] = tuple(interval)
    ranking = found.get("auc") or found.get("c_index")
    found["concordance"] = ranking or _kendall(outcome.values, scores, external.groups)
    values: dict[str, Any] = {name: each[0] for name, each in found.items()}
    if outcome.task in ("binary", "survival"):
        values["threshold"] = decision.threshold
    if outcome.task == "binary":
        values["negatives"], values["positives"] = np.bincount(outcome.values, minlength=2)
    if decision.conformal:
        values |= decision.conformal.check(outcome, scores, decision.calls(scores))
    ends = {
        f"{name}_{end}": value
        for name, each in found.items()
        for end, value in zip(("low", "high"), each[1:], strict=True)
    }
    return values | {"samples": len(external)}, ends


def _kendall(truth: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> tuple[float, ...]:
    """(tau + 1) / 2, and its 95% interval by leaving out blocks of patients."""

    def concordance(among: np.ndarray) -> float:
        return (kendalltau(truth[among], scores[among]).statistic + 1) / 2

    codes, patients = pd.factorize(groups)
    count = min(len(patients), _JACKKNIFE_BLOCKS)
    if count < 3:
        return np.nan, np.nan, np.nan
    blocks = np.random.default_rng(0).permutation(len(patients))[codes] % count
    error = np.std([concordance(blocks != block) for block in range(count)]) * np.sqrt(count - 1)
    value, reach = concordance(blocks >= 0), t.ppf(0.975, count - 1) * error
    return value, max(value - reach, 0), min(value + reach, 1)
