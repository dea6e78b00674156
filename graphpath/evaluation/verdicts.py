"""What the controls say, in plain words."""

import numpy as np
import pandas as pd

from graphpath.data import Task
from graphpath.evaluation.comparison import Difference, corrected_test
from graphpath.evaluation.metrics import HEADLINE_METRIC, metric_name

#: For each rival of the real model: the question that it answers, and its name in a sentence.
_QUESTIONS = {
    "self-loops": ("Does the graph help here?", "self-loops only"),
    "rewired-edges": ("Does the graph's own wiring matter?", "rewired edges"),
    "shuffled-membership": ("Do the pathways help?", "shuffled membership"),
    "burden": ("Is it more than burden?", "alteration counts alone"),
    "shuffled-labels": ("Is it better than chance?", "shuffled labels"),
}


def judge_controls(
    metrics: pd.DataFrame, controls: pd.DataFrame, model: str, task: Task, test_over_train: float
) -> pd.DataFrame:
    """The rows of controls.csv: ``model`` against its controls and against ``burden``."""
    metric = HEADLINE_METRIC[task]
    rows = pd.concat([metrics, controls.assign(model=controls["control"])])
    scores = rows.pivot(index="repeat", columns="model", values=metric)
    verdicts = []
    for rival, (question, name) in _QUESTIONS.items():
        if rival not in scores:
            continue
        difference = corrected_test(scores[model] - scores[rival], test_over_train)
        real, control = scores[model].mean(), scores[rival].mean()
        verdicts.append(
            {
                "control": rival,
                "question": question,
                "answer": _answer(difference),
                "evidence": f"{metric_name(metric)} {real:.3f}, against {control:.3f} with {name}: "
                + _in_words(difference),
                "metric": metric,
                "model_score": real,
                "control_score": control,
                **dict(zip(("difference", "low", "high", "p_value"), difference, strict=True)),
            }
        )
    return pd.DataFrame(verdicts)


def _answer(difference: Difference) -> str:
    if np.isnan(difference.low):
        return "Cannot tell"
    if difference.low > 0:
        return "Yes"
    return "No, the control does better" if difference.high < 0 else "No clear difference"


def _in_words(difference: Difference) -> str:
    mean, low, high, _ = difference
    interval = f"95% interval {low:+.3f} to {high:+.3f}"
    if np.isnan(low):
        interval = "an interval needs two repeats or more"
    return f"a difference of {mean:+.3f} ({interval})."
