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
from graphpath.evaluation.metrics import evaluate, label_columns, score_columns

_JACKKNIFE_BLOCKS = 40


def assess_external(
    external: Dataset, scores: Mapping[str, np.ndarray], decisions: Mapping[str, Decision]
) -> dict[str, pd.DataFrame]:
    """The tables of `assess`, with ``validation``, ``predictions`` and ``calibration``."""
    tested = [_tested(model, decisions[model], each, external) for model, each in scores.items()]
    tables = {
        name: pd.concat((each[name] for each in tested), ignore_index=True) for name in tested[0]
    }
    tables |= assess(external, tables["predictions"])
    return tables | {"validation": _with_intervals(tables["validation"], tables["estimates"])}


def _tested(
    model: str, decision: Decision, scores: np.ndarray, external: Dataset
) -> dict[str, pd.DataFrame]:
    outcome, threshold = external.outcome, decision.threshold
    row: dict[str, Any] = {"model": model}
    intervals: dict[str, float] = {}
    if outcome.task == "binary":
        for rate, code in (("tpr", 1), ("tnr", 0)):
            among = outcome.values == code
            right = decision.calls(scores[among]) == code
            row[rate], *ends = share(right, len(set(external.groups[among])))
            intervals |= zip((f"{rate}_low", f"{rate}_high"), ends, strict=True)
    row |= evaluate(outcome, scores, threshold)
    if outcome.task == "regression":
        row["concordance"], *ends = _kendall(outcome.values, scores, external.groups)
        intervals |= zip(("concordance_low", "concordance_high"), ends, strict=True)
    else:
        row["concordance"] = row.get("auc", row.get("c_index"))
    if outcome.task in ("binary", "survival"):
        row["threshold"] = threshold
    if outcome.task == "binary":
        row["negatives"], row["positives"] = np.bincount(outcome.values, minlength=2)
    if baseline := decision.baseline:
        bins, line = survival_calibration(outcome, scores, baseline)
    else:
        bins, line = calibration(outcome, scores)
    names = pd.DataFrame({"model": model, "sample": external.cohort.samples})
    called = score_columns(outcome.task, outcome.classes, scores, threshold)
    bins.insert(0, "model", model)
    return {
        "validation": pd.DataFrame([row | {"samples": len(external)} | line | intervals]),
        "predictions": pd.concat([names, label_columns(outcome), called], axis=1),
        "calibration": bins,
    }


def _with_intervals(summary: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    ends: dict[str, pd.Series] = {}
    for metric, rows in estimates.set_index("model").groupby("metric", sort=False):
        for name in (metric, "concordance") if metric in ("auc", "c_index") else (metric,):
            ends |= {f"{name}_{end}": summary["model"].map(rows[end]) for end in ("low", "high")}
    return summary.assign(**ends)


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
