"""What the results and the controls say, in plain words."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Task
from graphpath.evaluation.conformal import COVERAGE
from graphpath.evaluation.influence import Measured
from graphpath.evaluation.intervals import Difference, HeldOut
from graphpath.evaluation.metrics import HEADLINE_METRIC, metric_name
from graphpath.evaluation.random_signatures import in_words

COVARIATES = "covariates"
#: For each rival of the real model: the question that it answers, and its name in a sentence.
_QUESTIONS = {
    "self-loops": ("Does the graph help here?", "self-loops only"),
    "rewired-edges": ("Does the graph's own wiring matter?", "rewired edges"),
    "shuffled-membership": ("Do the pathways help?", "shuffled membership"),
    "burden": ("Is it more than burden?", "alteration counts alone"),
    "shuffled-labels": ("Is it better than chance?", "shuffled labels"),
}
#: For each answer: the words against a control, another model, and the covariates alone.
_WORDS = {
    "better": ("Yes", "{0} does better than {1}", "The omics add to the covariates"),
    "worse": (
        "No, the control does better",
        "{0} does worse than {1}",
        "The covariates do better without the omics",
    ),
    "no clear difference": (
        "No clear difference",
        "No clear difference between {0} and {1}",
        "The omics add nothing clear to the covariates",
    ),
    "cannot tell": (
        "Cannot tell",
        "Too few patients were tested to compare {0} with {1}",
        "Too few patients were tested to tell what the omics add to the covariates",
    ),
}


def judge_controls(
    held: HeldOut, real: Measured, rivals: Mapping[str, Measured], metric: str
) -> pd.DataFrame:
    """The rows of controls.csv: the real model against its controls and against ``burden``."""
    verdicts = []
    for rival, (question, name) in _QUESTIONS.items():
        if rival not in rivals:
            continue
        gap, control = held.difference(real, rivals[rival]), rivals[rival].value
        verdicts.append(
            {
                "control": rival,
                "question": question,
                "answer": _WORDS[_answer(gap)][0],
                "evidence": _evidence(metric, real.value, control, f"with {name}", gap),
                "metric": metric,
                "model_score": real.value,
                "control_score": control,
                **gap._asdict(),
            }
        )
    return pd.DataFrame(verdicts)


def lead_model(models: Iterable[str]) -> str:
    """The first that uses the omics."""
    return min(models, key=lambda name: name == COVARIATES)


def judge_models(held: HeldOut, models: Mapping[str, Measured], metric: str) -> pd.DataFrame:
    """The rows of verdicts.csv: the first model of the omics against each other one."""
    lead = lead_model(models)
    rows = []
    for rival in sorted(models, key=lambda name: name != COVARIATES):
        if rival == lead:
            continue
        ours, theirs = models[lead].value, models[rival].value
        gap = held.difference(models[lead], models[rival])
        _, of_models, of_covariates = _WORDS[answer := _answer(gap)]
        words, whose = of_models.format(lead, rival), f"for {rival}"
        if rival == COVARIATES:
            words, whose = of_covariates, f"with {', '.join(held.dataset.cohort.covariates)} alone"
        text = f"{words}. {_evidence(metric, ours, theirs, whose, gap)}"
        rows.append((lead, rival, metric, ours, theirs, *gap, answer, text))
    scores = ["model", "rival", "metric", "model_score", "rival_score"]
    return pd.DataFrame(rows, columns=[*scores, *Difference._fields, "answer", "text"])


def headline(tables: Mapping[str, pd.DataFrame], task: Task) -> list[str]:
    """The first model's result, its verdicts and what is undefined, from the tables of `assess`."""
    estimates = tables["estimates"]
    lead = lead_model(estimates["model"])
    own = estimates[estimates["model"] == lead].set_index("metric")
    result = own.loc[metric := HEADLINE_METRIC[task]]
    tested = f"{result['patients']:,} held-out patients"
    if isinstance(within := result.get("within"), str) and within:
        tested += f", each compared within her own {within}"
    if np.isnan(result["estimate"]):
        sentences = [f"{lead}: {metric_name(metric)} is undefined on the {tested}."]
    else:
        better = "better" if result["low"] > result["chance"] else "not clearly better"
        sentences = [
            f"{lead}: {metric_name(metric)} {result['estimate']:.3f} "
            f"({_span(result['low'], result['high'], 'z.3f')}) on {tested}, which is {better} "
            f"than chance ({result['chance']:.3g})."
        ]
    sentences += tables["verdicts"]["text"].tolist()
    if "coverage" in tables.get("validation", ()):
        sentences += _coverage(tables["validation"].set_index("model").loc[lead].dropna())
    if "random_signatures" in tables:
        sentences += in_words(tables["random_signatures"])
    if "risk_groups" in tables:
        groups = tables["risk_groups"].fillna({"adjusted_for": ""})
        sentences += [_risk_groups(row) for _, row in groups[groups["model"] == lead].iterrows()]
    if (undefined := own["undefined"][own["undefined"] > 0]).any():
        counts = ", ".join(f"{metric_name(name)} in {n}" for name, n in undefined.items())
        sentences.append(
            f"Some test parts are too small or too uniform for a metric of their own ({counts}). "
            "Those cells of metrics.csv are empty; the estimates pool the held-out predictions."
        )
    return sentences


def _coverage(row: Any) -> list[str]:
    if "coverage" not in row:
        return []
    start = f"Its {COVERAGE:.0%} prediction"
    held = f"held the truth for {row['coverage']:.0%} of these samples"
    if "called" not in row:
        return [f"{start} intervals, {row['interval_width']:.3g} wide, {held}."]
    least = row.filter(regex="^coverage_").min()
    return [
        f"{start} sets {held} ({least:.0%} in the class covered least), and narrowed "
        f"{row['called']:.0%} to one class."
    ]


def _risk_groups(row: pd.Series) -> str:
    names = row["adjusted_for"]
    start = f"Adjusted for {names}" if names else "High against low risk"
    parts = ["no hazard ratio can be estimated"]
    if not np.isnan(row["hazard_ratio"]):
        parts = [
            f"hazard ratio {row['hazard_ratio']:.2f} ({_span(row['low'], row['high'], '.2f')})"
        ]
    if not np.isnan(row["p_value"]):
        parts.append(("" if names else "log-rank ") + _p(row["p_value"]))
    return f"{start}: {', '.join(parts)}."


def _answer(gap: Difference) -> str:
    if np.isnan(gap.low):
        return "cannot tell"
    return "better" if gap.low > 0 else "worse" if gap.high < 0 else "no clear difference"


def _evidence(metric: str, ours: float, theirs: float, whose: str, gap: Difference) -> str:
    if np.isnan(gap.difference):
        return f"{metric_name(metric)} is undefined on them."
    return (
        f"{metric_name(metric)} {ours:z.3f}, against {theirs:z.3f} {whose}: a difference of "
        f"{gap.difference:+z.3f} ({_span(gap.low, gap.high, '+z.3f')})."
    )


def _span(low: float, high: float, style: str) -> str:
    return "no interval" if np.isnan(low) else f"95% interval {low:{style}} to {high:{style}}"


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"
