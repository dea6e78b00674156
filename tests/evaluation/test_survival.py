from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from graphpath.data import Outcome
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.prognosis import survival_tables
from graphpath.evaluation.survival import Baseline, cox, kaplan_meier, log_rank


def patients(count, seed=0):
    """Their outcome, with tied times, and their true log hazards."""
    rng = np.random.default_rng(seed)
    risks = rng.normal(size=count)
    dying, leaving = np.ceil(rng.exponential([30 * np.exp(-risks), np.full(count, 60)]))
    return Outcome("survival", np.minimum(dying, leaving), (), dying <= leaving), risks


def censored(outcome):
    return stats.CensoredData.right_censored(outcome.values, ~outcome.events)


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
def test_the_curve_its_band_and_the_log_rank_test_are_scipys():
    outcome, risks = patients(150)
    ours, theirs = kaplan_meier(outcome.values, outcome.events), stats.ecdf(censored(outcome)).sf
    band = theirs.confidence_interval(method="log-log")
    assert ours.iloc[0].tolist() == [0, 150, 0, 0, 1, 1, 1]
    for name, curve in {"survival": theirs, "low": band.low, "high": band.high}.items():
        np.testing.assert_allclose(ours[name][1:], curve.probabilities)
    assert ours["at_risk"].tolist() == [np.sum(outcome.values >= time) for time in ours["time"]]
    expected = stats.logrank(*(censored(outcome.take(g)) for g in (risks > 0, risks <= 0)))
    assert log_rank(outcome.values, outcome.events, risks > 0) == pytest.approx(
        expected.statistic**2
    )


@pytest.mark.slow
def test_hazard_ratios_are_those_of_statsmodels(dataset_of):
    from statsmodels.duration.hazard_regression import PHReg

    outcome, risks = patients(200)
    age, stage = (
        60 + 5 * risks + np.arange(200) % 20,
        np.array(["I", "II", "III"])[np.arange(200) % 3],
    )
    dataset = dataset_of(outcome, covariates={"age": age, "stage": stage})
    table = survival_tables(HeldOut(dataset), {"model": risks})["risk_groups"]
    assert table["adjusted_for"].tolist() == ["", "age, stage"]
    columns = np.column_stack([risks >= 0, age, stage == "II", stage == "III"])
    for found, used in zip(table.itertuples(), (1, 4), strict=True):
        model = PHReg(outcome.values, columns[:, :used], outcome.events, ties="efron")
        fit = model.fit()
        expected = np.exp([fit.params[0], *fit.conf_int()[0]])
        assert (found.hazard_ratio, found.low, found.high) == pytest.approx(expected, rel=1e-4)
    assert found.p_value == pytest.approx(fit.pvalues[0], rel=1e-3)


def test_influence_on_a_cox_coefficient_is_what_leaving_the_patient_out_does():
    outcome, risks = patients(120)

    def fit(rows):
        return cox(outcome.values[rows], outcome.events[rows], risks[rows, None])

    whole = fit(np.arange(120))
    left_out = [fit(np.arange(120) != row).coefficients[0] for row in range(30)]
    assert whole.influence[:30, 0] == pytest.approx(whole.coefficients - left_out, abs=2e-3)


def test_a_patient_counts_once_and_a_group_without_events_has_no_ratio(dataset_of):
    outcome, risks = patients(80)
    twice = np.repeat(np.arange(80), 2)
    once, again = (
        survival_tables(HeldOut(dataset_of(outcome.take(rows), rows)), {"a": risks[rows]})
        for rows in (np.arange(80), twice)
    )
    for name, table in once.items():
        pd.testing.assert_frame_equal(table, again[name])
    models = {"oracle": outcome.events - 0.5, "flat": np.zeros(80)}
    groups = survival_tables(HeldOut(dataset_of(outcome)), models)["risk_groups"]
    assert groups["hazard_ratio"].isna().all()
    assert groups["p_value"].isna().tolist() == [False, True]


def test_time_dependent_auc_is_what_it_would_be_without_censoring(dataset_of):
    rng = np.random.default_rng(3)
    risks = rng.normal(size=20_000)
    dying, leaving = rng.exponential(np.exp(-risks)), rng.exponential(0.4, 20_000)
    outcome = Outcome("survival", np.minimum(dying, leaving), (), dying < leaving)
    table = survival_tables(HeldOut(dataset_of(outcome)), {"a": risks})["time_auc"]
    expected = [roc_auc_score(dying <= time, risks) for time in table["time"]]
    assert len(expected) == 3
    assert table["auc"].tolist() == pytest.approx(expected, abs=0.007)


@pytest.mark.parametrize("scale", [lambda x: x, lambda x: 1e-4 * x, np.exp, np.tanh])
def test_probabilities_are_right_for_new_patients_on_any_scale_of_risk(scale):
    outcome, risks = patients(3000)
    baseline = Baseline.fit(outcome, scale(risks), outcome)
    new, times = np.linspace(-2, 2, 9), [0, 10, 40]
    truth = np.exp(-np.outer(np.exp(new) / 30, times))
    np.testing.assert_allclose(baseline.survival(scale(new), times), truth, atol=0.04)
    assert np.isnan(baseline.survival(new, [outcome.values.max() + 1])).all()


def test_a_risk_that_knows_nothing_gives_everyone_the_cohorts_curve():
    outcome, _ = patients(1000)
    expected = stats.ecdf(censored(outcome)).sf.evaluate(20)
    for risks in (np.random.default_rng(5).normal(0, 10, 1000), np.zeros(1000)):
        found = Baseline.fit(outcome, risks, outcome).survival(np.array([-10, 10]), [20])
        np.testing.assert_allclose(found, expected, atol=0.04)


@pytest.mark.slow
def test_batches_have_their_own_baselines_as_in_statsmodels(dataset_of):
    from statsmodels.duration.hazard_regression import PHReg
    from statsmodels.duration.survfunc import survdiff

    outcome, risks = patients(200)
    site = np.digitize(risks + np.arange(200) % 3, [0.5, 1.5])
    dataset = replace(dataset_of(outcome, site=site), batch_columns=("site",))
    found = survival_tables(HeldOut(dataset), {"a": risks})["risk_groups"].iloc[0]
    times, events, is_high = outcome.values, outcome.events, 1.0 * (risks >= 0)
    fit = PHReg(times, is_high[:, None], events, strata=site, ties="efron").fit()
    expected = np.exp([fit.params[0], *fit.conf_int()[0]])
    assert found[["hazard_ratio", "low", "high"]].tolist() == pytest.approx(expected, rel=1e-4)
    assert found["p_value"] == pytest.approx(survdiff(times, events, is_high, strata=site)[1])


def adjusted(dataset, **risks):
    table = survival_tables(HeldOut(dataset), risks)["risk_groups"]
    return table[table["adjusted_for"] != ""].set_index("model")


def test_a_status_that_is_missing_in_one_grade_makes_no_independent_factor(dataset_of):
    rng = np.random.default_rng(0)
    grade = rng.integers(2, size=800)
    is_wild, other = rng.random(800) < 0.2 + 0.5 * grade, rng.normal(size=800)
    times = rng.exponential(np.exp(-1.5 * is_wild - 0.5 * grade - 0.5 * other))
    is_missing = rng.random(800) < 0.05 + 0.7 * grade
    idh = pd.Series(np.where(is_wild, "wild", "mutant")).mask(is_missing).to_numpy()
    outcome = Outcome("survival", times, (), np.ones(800, bool))
    dataset = dataset_of(outcome, covariates={"grade": grade, "idh": idh})
    found = adjusted(dataset, proxy=rng.normal(is_wild - 0.5, 0.4), real=other)
    assert found.loc["proxy", "low"] < 1 < found.loc["proxy", "high"]
    assert found.loc["real", "low"] > 1.5
    assert found.loc["real", ["patients_low", "patients_high"]].sum() == (~is_missing).sum()


def test_the_covariates_own_model_never_adds_to_them(dataset_of):
    rng = np.random.default_rng(0)
    age, other = rng.normal(size=(2, 800))
    outcome = Outcome("survival", rng.exponential(np.exp(-2.0 * (age > 0) - other)), (), age < 9)
    dataset, echo = dataset_of(outcome, covariates={"age": age}), rng.normal(age, 0.2)
    # A straight line in age misses the step, and whatever follows age would get the credit.
    assert adjusted(dataset, echo=echo).loc["echo", "low"] > 1
    found = adjusted(dataset, echo=echo, real=other, covariates=age)
    assert (found["low"] > 1).to_dict() == {"echo": False, "real": True, "covariates": False}
