from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from graphpath import GraphPathRegressor, GraphPathWarning, InputError
from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.features import Features
from graphpath.features.covariates import covariate_design, encode_covariates, fit_covariates
from graphpath.features.encoding import robust_moments
from graphpath.features.plausibility import screened

IDS, GENES = pd.Index([f"s{n}" for n in range(80)]), [f"g{n}" for n in range(60)]


def logs():
    rng = np.random.default_rng(0)
    return rng.normal(rng.uniform(5, 12, 60), 0.7, (80, 60))


def screen(values=None, target=None, sites=None, **covariates):
    layer = Layer.of(logs() if values is None else values, IDS, GENES)
    outcome = Outcome("regression", logs()[:, 0] if target is None else target)
    cohort, said = Cohort({"rna": layer}, pd.DataFrame(covariates, IDS)), []
    dataset = Dataset(cohort, outcome, np.arange(80))
    if sites is not None:
        dataset = replace(dataset, clinical=pd.DataFrame({"site": sites}), batch_columns=("site",))
    return screened(dataset, said.append), " ".join(said)


@pytest.mark.parametrize("fault", [np.exp2, lambda row: 0 * row - 999, stats.zscore])
def test_a_sample_on_another_scale_is_named_and_left_out(fault):
    values = logs()
    values[7] = fault(values[7])
    dataset, said = screen(values)
    assert "'s7'" in said
    # Unlogged values had made the whole layer look like intensities.
    assert dataset.cohort.layers["rna"].kind == "continuous"
    np.testing.assert_allclose(dataset.cohort.layers["rna"].dense(), np.delete(logs(), 7, 0))


def test_many_samples_on_another_scale_stop_the_run_unless_they_are_a_batch():
    values, is_moved = logs(), np.arange(80) < 20
    values[is_moved] += 10
    with pytest.raises(InputError, match=r"two scales.*20 \('s0'"):
        screen(values)
    assert len(screen(values, sites=is_moved)[0]) == 80


@pytest.mark.parametrize("values", [logs(), np.exp2(logs()).round(), 1.0 * (logs() % 1 < 0.1)])
def test_a_code_for_missing_counts_as_unmeasured(values):
    is_coded = np.random.default_rng(1).random(values.shape) < 0.04
    (clean, silence), (dataset, said) = screen(values), screen(np.where(is_coded, -999, values))
    assert not silence
    assert f"unmeasured: {is_coded.sum()} (" in said
    assert dataset.cohort.layers["rna"].kind == clean.cohort.layers["rna"].kind
    assert np.array_equal(np.isnan(dataset.cohort.layers["rna"].dense()), is_coded)


@pytest.mark.parametrize("fault", [999, -999, -9, 650, 23_000])
def test_an_impossible_age_is_missing_and_an_impossible_target_is_left_out(fault):
    ages = np.r_[fault, np.linspace(30, 99, 79)]
    dataset, said = screen(age=ages)
    assert f"'s0: {fault}'" in said
    assert dataset.cohort.covariates["age"].isna().tolist() == [True] + [False] * 79
    assert screen(target=ages)[0].cohort.samples.equals(IDS[1:])


def test_what_is_only_extreme_stays():
    rng, values = np.random.default_rng(2), logs()
    values[:, 0], values[:, 1] = np.r_[18, np.zeros(79)], 50 * values[:, 1]
    psa = np.r_[4000, 999, rng.lognormal(2, 1.5, 78)]
    receptor = np.r_[0, 0, rng.choice([90, 95, 99, 100], 78)]
    assert not screen(values, psa, psa=psa, receptor=receptor, rare=1.0 * (psa > 2000))[1]


def test_an_estimator_fits_as_if_the_impossible_were_not_there():
    X, y = pd.DataFrame(logs(), IDS, GENES), logs()[:, :3].sum(axis=1)
    faulty, target = X.copy(), np.r_[-999, y[1:]]
    faulty.iloc[1] = 2 ** X.iloc[1]
    with pytest.warns(GraphPathWarning, match="cannot be real"):
        found = GraphPathRegressor(model="ridge").fit(faulty, target).predict(X)
    assert found == pytest.approx(GraphPathRegressor(model="ridge").fit(X[2:], y[2:]).predict(X))


def test_a_wild_value_hardly_moves_a_scale_and_ordinary_ones_give_the_usual_moments():
    values = logs().astype(np.float32)
    values[::7, 3] = np.nan
    usual = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    np.testing.assert_allclose(robust_moments(values), usual, rtol=1e-5)
    values[1] = 5000
    assert (robust_moments(values)[1] < 2 * usual[1]).all()
    ages = pd.DataFrame({"age": np.r_[400, np.linspace(40, 70, 79)]}, IDS)
    cohort = Cohort({"rna": Layer.of(values, IDS, GENES, "continuous")}, ages)
    inputs = Features.plain(cohort).transform(cohort)
    assert inputs.covariates[1:].std() > 0.6
    assert np.abs(inputs.dense).max() <= 10


def test_a_missing_covariate_is_estimated_from_the_others():
    grade = np.repeat(["low", "high"], 200)
    status = pd.Series(np.where((np.arange(400) % 10 == 0) ^ (grade == "low"), "mutant", "wild"))
    table = pd.DataFrame({"grade": grade, "idh": status.mask(np.arange(400) >= 250)})
    terms, design = fit_covariates(table), covariate_design(table)
    mutant = design.columns[:, 2] + terms[2].centre
    assert terms[2].name == "idh=mutant"
    assert design.complete.tolist() == [True] * 250 + [False] * 150
    assert mutant[250:] == pytest.approx(0.1, abs=0.02)
    stored = [term.model_copy(update={"imputation": []}) for term in terms]
    assert not encode_covariates(stored, table)[250:, 2:].any()
