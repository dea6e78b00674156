"""A validation's verdicts, where the truth is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from graphpath.data import Outcome
from graphpath.evaluation.calibration import calibration
from graphpath.report import summary, validation
from graphpath.store.performance import Performance


class Results(dict):
    task, metric, classes = "binary", "auc", ("no", "yes")

    def of_model(self, name, model):
        return self[name]


def calibrated(distort, samples, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 1.5, samples)
    outcome = Outcome("binary", (rng.random(samples) < expit(truth)).astype(int), Results.classes)
    bins, line = calibration(outcome, scores := expit(distort(truth)))
    verdict = validation._calibration(
        Results(calibration=bins, validation=pd.DataFrame([line])), ""
    )
    shares = f"{scores.mean():.0%} were predicted to be yes, and {outcome.values.mean():.0%} were."
    assert verdict.evidence.startswith(shares)
    return verdict, line


@pytest.mark.parametrize(
    ("distort", "fault"),
    [
        (lambda x: x + 1, "run too high"),
        (lambda x: x - 1, "run too low"),
        (lambda x: 2 * x, "are too extreme"),
        (lambda x: x / 5, "are too cautious"),
    ],
)
def test_each_fault_of_calibration_is_named(distort, fault):
    assert calibrated(distort, 4000)[0].answer == f"Not well calibrated: predictions {fault}"


def test_true_probabilities_are_seldom_faulted_and_the_slopes_interval_covers():
    verdicts, lines = zip(*(calibrated(lambda x: x, 120, seed) for seed in range(60)), strict=True)
    assert sum(each.tone == "no" for each in verdicts) <= 9
    slope, low, high, _ = pd.DataFrame(lines).to_numpy().T
    assert np.mean(high - low) / 3.92 == pytest.approx(slope.std(), rel=0.25)


@pytest.mark.parametrize(
    ("training", "external", "answer"),
    [
        ((0.9, 0.05), (0.87, 0.05), "The result held"),
        ((0.9, 0.05), (0.7, 0.05), "Worse than in training"),
        ((0.7, 0.05), (0.9, 0.05), "Better than in training"),
        ((0.9, 0.05), (0.52, 0.05), "The result did not hold"),
        ((0.7, 0.05), (0.65, 0.2), "Cannot tell"),
        ((0.52, 0.05), (0.5, 0.05), "There was no result to hold"),
    ],
)
def test_the_external_result_is_set_against_trainings(training, external, answer, monkeypatch):
    found = [
        Performance(
            tested_on=on, metric="auc", estimate=x, low=x - reach, high=x + reach, chance=0.5
        )
        for on, (x, reach) in (("held-out", training), ("external", external))
    ]
    monkeypatch.setattr(validation, "performance_of", lambda run, model: found)
    assert validation._against_training(Results(), "").answer.startswith(answer)


def test_cohorts_without_titles_are_named_by_their_files():
    manifest = {
        "settings": {"omics": {"rna": "/data/north/rna.csv"}},
        "external": {"cohort": "/data/south_2020"},
    }
    results = SimpleNamespace(manifest=manifest, is_validation=True, cohort={}, trained={})
    names = [summary.cohort_name(results, each) for each in (results.trained, results.cohort)]
    assert names == ["north/rna.csv", "south_2020"]
