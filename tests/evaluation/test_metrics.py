import numpy as np
import pandas as pd
import pytest

from graphpath.data import Outcome
from graphpath.experiment import evaluate


def by_definition(truth, scores, called):
    positives, negatives = scores[truth], scores[~truth]
    hits = (truth & called).sum()
    return {
        "auc": np.mean([(p > n) + (p == n) / 2 for p in positives for n in negatives]),
        "aupr": np.mean([truth[scores >= p].mean() for p in positives]),
        "recall": hits / truth.sum(),
        "precision": hits / max(called.sum(), 1),
        "f1": 2 * hits / (truth.sum() + called.sum()),
    }


@pytest.mark.parametrize("threshold", [0.3, 0.5, 2.0])
def test_binary_metrics_follow_their_definitions(threshold):
    rng = np.random.default_rng(1)
    truth = rng.random(60) < 0.3
    scores = (0.3 * truth + 0.7 * rng.random(60)).round(1)
    expected = by_definition(truth, scores, scores >= threshold)
    expected["accuracy"] = np.mean((scores >= threshold) == truth)
    expected["balanced_accuracy"] = (expected["recall"] + np.mean(scores[~truth] < threshold)) / 2
    expected["brier"] = np.mean((scores - truth) ** 2)
    outcome = Outcome("binary", truth.astype(int), ("no", "yes"))
    assert evaluate(outcome, scores, threshold) == pytest.approx(expected)


def test_multiclass_metrics_are_means_over_classes():
    rng = np.random.default_rng(2)
    truth, scores = rng.choice(3, 80, p=[0.6, 0.3, 0.1]), rng.dirichlet([1, 1, 1], 80)
    chosen = scores.argmax(axis=1)
    each = pd.DataFrame(by_definition(truth == c, scores[:, c], chosen == c) for c in range(3))
    expected = each.mean().to_dict() | {
        "accuracy": np.mean(chosen == truth),
        "balanced_accuracy": each["recall"].mean(),
        "brier": ((scores - np.eye(3)[truth]) ** 2).sum(axis=1).mean(),
    }
    assert evaluate(Outcome("multiclass", truth, ("a", "b", "c")), scores) == pytest.approx(
        expected
    )


def test_regression_and_survival_metrics():
    regression = Outcome("regression", np.array([1.0, 2, 3, 6]))
    assert evaluate(regression, np.array([1.0, 3, 3, 4])) == pytest.approx(
        {"r2": 1 - 5 / 14, "rmse": 1.25**0.5}
    )
    # Four pairs start with an event; the risks order three of them correctly.
    survival = Outcome("survival", np.array([1.0, 2, 3, 4]), events=np.array([1, 0, 1, 0], bool))
    assert evaluate(survival, np.array([9.0, 5, 1, 2])) == {"c_index": 0.75}


def test_one_class_has_a_recall_but_no_auc():
    metrics = evaluate(Outcome("binary", np.ones(4, int), ("0", "1")), np.array([0.1, 0.6, 0.7, 1]))
    assert metrics["recall"] == 0.75
    assert np.isnan(metrics["auc"])
