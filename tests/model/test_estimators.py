import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import VarianceThreshold
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from graphpath import (
    GraphPathClassifier,
    GraphPathRegressor,
    GraphPathSurvival,
    GraphPathWarning,
    InputError,
    load,
)

pytestmark = pytest.mark.slow


class SurvivalOnPlainTargets(GraphPathSurvival):
    """scikit-learn's checks have no survival target, so read theirs as uncensored times."""

    def fit(self, X, y):
        return super().fit(X, y if y is None else as_times(y))

    def score(self, X, y):
        return super().score(X, as_times(y))


def as_times(y):
    y = np.asarray(y)
    return np.column_stack([y, np.ones(len(y))])


@parametrize_with_checks(
    [
        estimator(epochs=4)
        for estimator in (GraphPathClassifier, GraphPathRegressor, SurvivalOnPlainTargets)
    ],
    expected_failed_checks=lambda estimator: dict.fromkeys(
        ("check_transformer_general", "check_transformer_data_not_an_array"),
        "fit_transform is cross-fitted, and so differs from transform",
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def cohort(simulate):
    network, dataset = simulate()
    return network, dataset.cohort.to_frame(), dataset.clinical


@pytest.fixture(scope="module")
def classifier(cohort):
    network, X, clinical = cohort
    return GraphPathClassifier(network).fit(X, clinical["grade"])


def test_pipeline_search_and_cross_validation(cohort):
    network, X, clinical = cohort
    pipeline = make_pipeline(VarianceThreshold(), GraphPathClassifier(network, epochs=10))
    pipeline.set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"graphpathclassifier__width": [2, 4]}, cv=2, scoring="roc_auc")
    assert search.fit(X, clinical["response"]).best_score_ > 0.8
    survival = clinical[["event", "time"]].astype(float)
    for estimator, y, floor in (
        (GraphPathRegressor, clinical["score"].astype(float), 0.4),
        (GraphPathSurvival, survival, 0.65),
    ):
        assert cross_validate(estimator(network), X, y, cv=2)["test_score"].mean() > floor


def test_columns_are_aligned_by_name(cohort, classifier):
    X = cohort[1]
    shuffled = X.iloc[::-1, ::-1].assign(extra=1)
    wanted = classifier.predict_proba(X)
    np.testing.assert_allclose(classifier.predict_proba(shuffled)[::-1], wanted, atol=1e-6)
    assert set(classifier.predict(X)) == {"low", "middle", "high"}
    with pytest.warns(GraphPathWarning, match="lacks columns.*'cna:"):
        lacking = classifier.predict_proba(X.iloc[:, 1:])
    assert np.array_equal(lacking, classifier.predict_proba(X.assign(**{X.columns[0]: np.nan})))


def test_other_spellings_of_the_columns_give_the_same_model(cohort, classifier):
    network, X, clinical = cohort
    other = X.set_axis(X.columns.str.lower().str.split(":", expand=True), axis=1)
    refitted = GraphPathClassifier(network).fit(other, clinical["grade"])
    assert np.array_equal(refitted.predict_proba(other), classifier.predict_proba(X))


def test_a_text_covariate_is_used_and_explained(cohort):
    network, X, _ = cohort
    site = np.random.default_rng(0).choice(["north", "south"], len(X))
    X = pd.concat([X, pd.Series(site, X.index, name="site")], axis=1)
    fitted = GraphPathClassifier(network, covariates=["site"]).fit(X, site == "north")
    assert fitted.score(X, site == "north") == 1
    assert fitted.explain(X).covariates == ("site=north", "site=south")


def test_unnamed_columns_are_refused_with_the_mend(cohort):
    network, X, clinical = cohort
    with pytest.raises(InputError, match="set_output"):
        GraphPathClassifier(network).fit(X.to_numpy(), clinical["response"])


def test_rare_classes_get_their_own_probability_and_are_still_called():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 2400, p=[0.7, 0.25, 0.05])
    X = rng.normal(size=(2400, 12)) + np.eye(12)[y]
    fitted = GraphPathClassifier().fit(X[:600], y[:600])
    shares = np.bincount(y[:600]) / 600
    assert fitted.predict_proba(X[600:]).mean(axis=0) == pytest.approx(shares, abs=0.025)
    assert recall_score(y[600:], fitted.predict(X[600:]), average=None).min() > 0.4


def test_the_estimator_calls_as_the_command_does(cohort, invoke, tmp_path):
    network, X, clinical = cohort
    score = clinical["score"].astype(float)
    y = np.where(score > score.quantile(0.8), "yes", "no")
    fitted = GraphPathClassifier(network).fit(X[:200], y[:200])
    fitted.save(tmp_path / "model")
    layers = {name: X[200:].filter(like=f"{name}:") for name in ("cna", "mutation")}
    for name, values in layers.items():
        values.rename(columns=lambda column: column.split(":")[1]).to_csv(tmp_path / f"{name}.csv")
    omics = [f"--omics={name}={tmp_path / name}.csv" for name in layers]
    invoke("predict", tmp_path / "model", *omics, "--out", tmp_path / "calls.csv")
    table = pd.read_csv(tmp_path / "calls.csv", index_col="sample").loc[X.index[200:]]
    assert fitted.predict(X[200:]).tolist() == table["prediction"].tolist()
    assert ((table["prediction"] == "yes") & (table["score"] < 0.5)).any()


def test_shuffled_labels_separate_only_patients_that_the_model_saw(cohort):
    network, X, clinical = cohort
    y = np.random.default_rng(0).permutation(clinical["response"] == clinical["response"].iloc[0])

    def separated(values):
        return np.mean(stats.ttest_ind(values[y[:200]], values[~y[:200]]).pvalue < 0.01)

    estimator = GraphPathClassifier(network)
    with warnings.catch_warnings(action="error", category=GraphPathWarning):
        assert separated(estimator.fit_transform(X[:200], y[:200]).to_numpy()) < 0.15
        estimator.transform(X[200:].set_axis(X.index[:100]))
    for given in (X[:200], X[:200].to_numpy()):
        with pytest.warns(GraphPathWarning, match="200 of these 200.*graphpath.activity"):
            assert separated(estimator.transform(given).to_numpy()) > 0.6


def test_cross_fitted_values_keep_a_real_signal(cohort):
    network, X, clinical = cohort
    values = GraphPathClassifier(network).fit_transform(X, clinical["response"])
    assert roc_auc_score(clinical["response"], values.sum(axis=1)) > 0.8


def test_coefficients_follow_the_columns_of_x(cohort, classifier, tmp_path):
    rng, genes = np.random.default_rng(0), cohort[0].genes[:12]
    names = [f"{layer}:{gene.lower()}" for gene in genes[::-1] for layer in ("rna", "protein")]
    X = pd.DataFrame(rng.normal(size=(300, 24)), columns=names)
    X = X.assign(**{names[0]: 1.5}, sex=rng.choice(["f", "m"], 300))
    y = 2 * X[names[3]] - 2 * X[names[8]] + 4 * (X["sex"] == "m") + rng.normal(size=300)
    fitted = GraphPathRegressor(cohort[0], covariates=["sex"]).fit(X, y)
    assert fitted.coef_.shape == (25,)
    assert fitted.coef_.argsort()[[0, -2, -1]].tolist() == [8, 3, 24]
    assert fitted.coef_[0] == 0
    assert fitted.coefficients_["weight"]["protein", genes[-2], "value"] == fitted.coef_[3]
    fitted.save(tmp_path / "model")
    assert load(tmp_path / "model").coef_ == pytest.approx(fitted.coef_)
    assert classifier.coef_.shape == (3, cohort[1].shape[1])
    assert not hasattr(GraphPathClassifier(), "coef_")
