import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from graphpath.data import Outcome
from graphpath.evaluation.assessment import assess
from graphpath.evaluation.influence import concordance
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import HEADLINE_METRIC, measure, score_columns
from graphpath.evaluation.splits import Split, make_splits
from graphpath.evaluation.verdicts import headline


def predictions(dataset, splits=None, **models):
    """Each model is an array of scores, or a function of the split that gives one."""
    outcome, tables = dataset.outcome, []
    for model, scores in models.items():
        for repeat, split in enumerate(splits or [Split([], [], np.arange(len(dataset)))]):
            own = (scores(split) if callable(scores) else scores)[split.test]
            table = score_columns(outcome.task, outcome.classes, own, 0.5)
            samples = dataset.cohort.samples[split.test]
            tables.append(table.assign(model=model, repeat=repeat, sample=samples))
    return pd.concat(tables)


def row(tables, name, metric="auc"):
    return tables[name][tables[name]["metric"] == metric].iloc[0]


@pytest.fixture(scope="module")
def simulate():
    return runpy.run_path(Path(__file__).parents[2] / "benchmarks/intervals.py")["simulate"]


@pytest.fixture(scope="module")
def binary():
    rng = np.random.default_rng(0)
    labels = (rng.random(120) < 0.4).astype(int)
    return labels, *stats.norm.cdf(rng.normal([[1.0], [0.5]] * labels - 0.4)).round(2)


def slopes(weighted, samples):
    return [(weighted(1 + step) - weighted(1 - step)) / 2e-5 for step in 1e-5 * np.eye(samples)]


def test_influences_are_the_slopes_of_scikit_learns_weighted_metrics(binary):
    labels, scores = binary[0][:14], binary[1][:14].round(1)
    calls = (scores >= 0.5).astype(int)
    ours = measure(Outcome("binary", labels, ("a", "b")), scores, calls)
    ours |= measure(Outcome("regression", labels * 1.0), scores, calls)
    oracles = {
        "auc": (metrics.roc_auc_score, scores),
        "aupr": (metrics.average_precision_score, scores),
        "f1": (metrics.f1_score, calls),
        "balanced_accuracy": (metrics.balanced_accuracy_score, calls),
        "r2": (metrics.r2_score, scores),
        "rmse": (metrics.root_mean_squared_error, scores),
    }
    for name, (oracle, given) in oracles.items():
        expected = slopes(lambda w, f=oracle, x=given: f(labels, x, sample_weight=w), 14)
        assert ours[name].value == pytest.approx(oracle(labels, given))
        assert ours[name].influence == pytest.approx(expected, abs=1e-6), name


def test_concordance_and_its_influence_follow_the_pairs():
    rng = np.random.default_rng(1)
    times, events, risks = rng.integers(12, size=40), rng.random(40) < 0.6, rng.integers(6, size=40)
    outlived = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    pairs = events[:, None] * outlived
    right = pairs * (1 + np.sign(risks[:, None] - risks)) / 2
    ours = concordance(times, events, risks)
    assert ours.value == pytest.approx(right.sum() / pairs.sum())
    assert ours.influence == pytest.approx(slopes(lambda w: w @ right @ w / (w @ pairs @ w), 40))


def test_one_cohort_gives_delongs_test(dataset_of, binary):
    labels, first, second = binary
    dataset = dataset_of(labels)
    found = row(assess(dataset, predictions(dataset, first=first, second=second)), "comparison")
    wins = [np.sign(each[labels == 1, None] - each[labels == 0]) / 2 for each in (first, second)]
    gap = wins[1] - wins[0]
    error = np.sqrt(sum(gap.mean(axis).var(ddof=1) / gap.shape[1 - axis] for axis in (0, 1)))
    assert found["difference"] == pytest.approx(gap.mean())
    assert found["high"] - found["difference"] == pytest.approx(1.98 * error, rel=0.02)
    assert found["p_corrected"] == pytest.approx(
        2 * stats.norm.sf(abs(gap.mean()) / error), abs=0.01
    )


def test_testing_a_patient_again_narrows_nothing(dataset_of, binary):
    labels, first, second = binary
    dataset, split = dataset_of(labels), Split(np.arange(50), np.arange(50, 60), np.arange(60, 120))
    once, often = (
        assess(dataset, predictions(dataset, splits, a=first, b=second), splits)
        for splits in ([split], [split] * 20)
    )
    rows = np.repeat(split.test, 3)
    tripled = dataset_of(labels[rows], groups=rows)
    thrice = assess(tripled, predictions(tripled, a=first[rows], b=second[rows]))
    for other in (often, thrice):
        for name in ("estimates", "comparison"):
            pd.testing.assert_frame_equal(once[name], other[name])


def test_a_model_that_knows_only_the_training_prevalence_is_at_chance(dataset_of):
    dataset = dataset_of((np.arange(55) < 23) * 1)
    splits = make_splits(dataset, 30, 0)
    table = predictions(
        dataset, splits, a=lambda split: np.full(55, 1 - dataset.outcome.values[split.test].mean())
    )
    truth = dataset.outcome.values[dataset.cohort.samples.get_indexer(table["sample"])]
    assert metrics.roc_auc_score(truth, table["score"]) < 0.45
    assert row(assess(dataset, table, splits), "estimates")["estimate"] == pytest.approx(0.5)


def test_small_test_parts_are_pooled_and_large_ones_averaged(dataset_of):
    rng = np.random.default_rng(2)
    for size, is_pooled in ((60, True), (400, False)):
        dataset = dataset_of(labels := np.arange(size) % 2)
        scores, splits = rng.normal(labels), make_splits(dataset, 10, 0)
        by_split = [metrics.roc_auc_score(labels[s.test], scores[s.test]) for s in splits]
        expected = metrics.roc_auc_score(labels, scores) if is_pooled else np.mean(by_split)
        tables = assess(dataset, predictions(dataset, splits, a=scores), splits)
        assert row(tables, "estimates")["estimate"] == pytest.approx(expected)


def test_undefined_metrics_are_counted_and_said(dataset_of):
    dataset = dataset_of(labels := (np.arange(60) < 3) * 1)
    splits = make_splits(dataset, 10, 0)
    tables = assess(dataset, predictions(dataset, splits, a=labels * 1.0), splits)
    auc = row(tables, "estimates")
    assert (auc["estimate"], auc["undefined"], auc["patients"]) == (1, 7, 60)
    # Three cases ranked first are no proof.
    assert auc["low"] < 0.5
    assert "AUC in 7" in headline(tables, "binary")[-1]


def test_a_gap_that_never_varies_is_not_certain(dataset_of):
    dataset = dataset_of(labels := np.array([0, 0, 0, 1, 1, 1]))
    tables = assess(dataset, predictions(dataset, a=labels * 1.0, b=np.zeros(6)))
    assert row(tables, "comparison")["p_corrected"] == pytest.approx(0.1, abs=0.01)


def test_reciprocity_is_one_for_whole_rounds_and_nothing_for_one_way_splits(dataset_of):
    dataset = dataset_of(np.arange(100) % 2)
    splits = make_splits(dataset, 20, 0)
    forward = [Split(np.arange(end), np.zeros(0, int), end + np.arange(20)) for end in (40, 60, 80)]
    found = [HeldOut(dataset, each).reciprocity for each in (splits, splits[:1] * 5, forward)]
    assert found == pytest.approx([1, 0, 0])


def test_verdicts_lead_with_the_covariates_and_follow_the_interval(dataset_of, binary):
    labels, first, _ = binary
    dataset = dataset_of(labels, covariates={"age": first})
    models = {"ours": first, "oracle": labels * 1.0, "coin": np.zeros(120), "covariates": first}
    tables = assess(dataset, predictions(dataset, **models))
    assert tables["verdicts"].set_index("rival")["answer"].to_dict() == {
        "covariates": "no clear difference",
        "oracle": "worse",
        "coin": "better",
    }
    result, omics, *_ = headline(tables, "binary")
    assert result.endswith("on 120 held-out patients, which is better than chance (0.5).")
    assert omics.startswith("The omics add nothing clear")
    assert "with age alone" in omics


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "task"),
    [
        ("3 rounds of 10 folds", "binary"),
        ("One hold-out, 10 seeds", "regression"),
        ("Each of 4 sites held out", "multiclass"),
    ],
)
def test_few_null_cohorts_pass_and_intervals_cover(simulate, design, task):
    shares = simulate(design, task, cohorts=120, features=12)
    assert shares["noise beats chance"] <= 0.06
    assert 0 < shares["two noises differ"] <= 0.1
    assert shares["interval covers"] >= 0.9
    assert shares["signal beats noise"] > 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "task"),
    [
        ("60 patients, 4 events or cases", "survival"),
        ("External, 3 cases of 40, tied scores", "binary"),
        ("Two studies, shifted, outcomes differ", "binary"),
    ],
)
def test_noise_does_not_beat_chance_with_few_cases_or_pooled_studies(simulate, design, task):
    shares = simulate(design, task, cohorts=100, features=12)
    assert shares["noise beats chance"] <= 0.04
    assert shares["interval covers"] >= 0.92


def test_three_cases_that_share_a_common_score_do_not_beat_chance(dataset_of):
    dataset = dataset_of((np.arange(40) < 3) * 1)
    tables = assess(dataset, predictions(dataset, a=1.0 * (np.arange(40) < 18)))
    # By chance all three would be among the 18 in 8% of cohorts.
    for metric in ("auc", "balanced_accuracy"):
        assert row(tables, "estimates", metric)["low"] < 0.5


def test_the_plain_test_is_students(dataset_of):
    dataset, rng = dataset_of(labels := np.arange(400) % 2), np.random.default_rng(4)
    splits, (a, b) = make_splits(dataset, 10, 0), rng.normal([labels, labels / 2])
    areas = [[metrics.roc_auc_score(labels[s.test], x[s.test]) for s in splits] for x in (a, b)]
    found = row(assess(dataset, predictions(dataset, splits, a=a, b=b), splits), "comparison")
    assert found["p_ttest"] == pytest.approx(stats.ttest_ind(*areas).pvalue)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "survival"])
def test_knowing_the_batch_earns_nothing_and_a_signal_within_it_still_counts(dataset_of, task):
    rng, study = np.random.default_rng(5), np.arange(400) % 2
    state = 2 * study - 1 + (own := rng.normal(size=400))
    outcome = {
        "binary": 1 * (state > 0),
        "multiclass": np.digitize(state, [-0.7, 0.7]),
        "regression": Outcome("regression", state),
        "survival": Outcome("survival", np.exp(-state), (), rng.random(400) < 0.7),
    }[task]
    mixed = dataset_of(outcome, study=study)
    pooled = replace(mixed, batch_columns=("study",))

    def result(dataset, guess):
        scores = np.eye(3)[np.digitize(guess, [-0.7, 0.7])] if task == "multiclass" else guess
        tables = assess(dataset, predictions(dataset, a=scores))
        return row(tables, "estimates", HEADLINE_METRIC[task]), headline(tables, task)[0]

    assert "is better than chance" in result(mixed, 2.0 * study - 1)[1]
    found, text = result(pooled, 2.0 * study - 1)
    assert found["estimate"] == pytest.approx(found["chance"])
    assert "within her own study, which is not clearly better" in text
    assert "is better than chance" in result(pooled, 2 * study - 1 + own / 2)[1]


def test_the_auc_within_batches_is_van_elterens_mean(binary):
    labels, scores, _ = binary
    batches = np.arange(120) // 50
    parts = [(labels[batches == b], scores[batches == b]) for b in range(3)]
    weights = [len(truth) * truth.var() for truth, _ in parts]
    outcome, calls = Outcome("binary", labels, ("a", "b")), 1 * (scores > 0.5)
    found = measure(outcome, scores, calls, batches=batches)
    areas = [metrics.roc_auc_score(*part) for part in parts]
    rates = [metrics.balanced_accuracy_score(truth, own > 0.5) for truth, own in parts]
    assert found["auc"].value == pytest.approx(np.average(areas, weights=weights))
    assert found["balanced_accuracy"].value == pytest.approx(np.average(rates, weights=weights))


def test_omics_that_only_reveal_a_missing_covariate_add_nothing(dataset_of):
    rng = np.random.default_rng(6)
    status, is_known = rng.normal(size=600), np.arange(600) < 300
    labels, filled = 1 * (rng.normal(2 * status) > 0), status * is_known
    dataset = dataset_of(labels, covariates={"status": np.where(is_known, status, np.nan)})
    tables = assess(dataset, predictions(dataset, omics=status, covariates=filled))
    assert row(tables, "comparison")["high"] < 0
    assert row(tables, "verdicts")["answer"] == "no clear difference"
    assert "among the 300 patients" in row(tables, "verdicts")["text"]
