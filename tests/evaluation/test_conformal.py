import numpy as np
import pytest
from scipy.special import softmax

from graphpath.data import Outcome
from graphpath.evaluation.conformal import Conformal
from graphpath.experiment.withholding import at_prevalence


def drawn(rng, count, shares, signal=1.0):
    """Classes, and overconfident probabilities that take no heed of how rare a class is."""
    truth = rng.choice(len(shares), count, p=shares)
    scores = softmax(3 * rng.normal(signal * np.eye(len(shares))[truth]), axis=1)
    is_binary = len(shares) == 2
    outcome = Outcome("binary" if is_binary else "multiclass", truth, tuple("abc"[: len(shares)]))
    return outcome, scores[:, 1] if is_binary else scores


def calls(scores):
    return scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0.5).astype(int)


@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.7, 0.2, 0.1)])
@pytest.mark.parametrize("signal", [0, 1])
def test_every_class_is_covered_nine_times_in_ten(shares, signal):
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        conformal = Conformal.fit(*drawn(rng, 300, shares, signal), np.arange(300))
        outcome, scores = drawn(rng, 300, shares[::-1], signal)
        found.append(conformal.check(outcome, scores, calls(scores)))
    for name in "abc"[: len(shares)]:
        assert 0.893 < np.mean([each[f"coverage_{name}"] for each in found]) < 0.935
    called = np.mean([each["called"] for each in found])
    assert called > 0.15 if signal else called < 0.21


def test_a_patient_counts_once_however_often_she_is_tested():
    outcome, scores = drawn(np.random.default_rng(0), 60, (0.9, 0.1))
    once = Conformal.fit(outcome, scores, np.arange(60))
    rows = np.r_[np.tile(np.arange(60), 3), [0] * 50]
    assert Conformal.fit(outcome.take(rows), scores[rows], rows).floors == once.floors
    assert (outcome.values == 1).sum() < 9
    assert once.sets(scores, calls(scores))[:, 1].all()


def test_intervals_cover_a_skewed_number():
    rng, found = np.random.default_rng(0), []
    for _ in range(400):
        old, new = (Outcome("regression", rng.lognormal(size=count)) for count in (29, 100))
        conformal = Conformal.fit(old, np.ones(29), np.arange(29))
        assert conformal.reach == pytest.approx(np.sort(abs(old.values - 1))[26], rel=0.01)
        found.append(conformal.check(new, np.ones(100), np.ones(100))["coverage"])
    assert np.mean(found) == pytest.approx(0.9, abs=0.01)
    assert Conformal.fit(old.take(np.arange(8)), np.ones(8), np.arange(8)) is None


def test_sets_hold_for_each_class_at_another_prevalence():
    rng = np.random.default_rng(0)

    def batch(share, offset):
        truth = (rng.random(4000) < share).astype(int)
        logits = 1.5 * rng.normal(1.5 * truth - 0.75) + offset
        return Outcome("binary", truth, ("a", "b")), 1 / (1 + np.exp(-logits))

    conformal = Conformal.fit(*batch(0.5, 0), np.arange(4000))
    outcome, shifted = batch(0.1, 2)
    scores, made = at_prevalence(shifted, np.array([0.9, 0.1]))
    assert conformal.check(outcome, scores, made)["coverage_b"] < 0.6
    restored = conformal.check(outcome, conformal.at_training_mix(scores), made)
    assert min(restored["coverage_a"], restored["coverage_b"]) > 0.87
