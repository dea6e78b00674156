import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from graphpath import (
    GraphPathClassifier,
    GraphPathRegressor,
    GraphPathSurvival,
    GraphPathWarning,
    InputError,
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
