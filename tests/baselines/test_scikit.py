import copy

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from graphpath import InputError
from graphpath.plugin import Saved, Training, scikit_model
from graphpath.testing import check_model


@pytest.mark.parametrize(
    "estimators",
    [
        pytest.param({"classifier": RidgeClassifier(), "regressor": Ridge}, id="no-probabilities"),
        pytest.param({"classifier": LinearDiscriminantAnalysis()}, id="dense-only"),
        pytest.param({"classifier": make_pipeline(ExtraTreesClassifier(20))}, id="nested-seed"),
    ],
)
def test_estimators_conform(estimators):
    check_model(scikit_model("mine", "An estimator", **estimators))


def test_the_grid_is_judged_on_the_validation_part(network, make_dataset):
    dataset = make_dataset("G05")
    train, validation = dataset.take(np.arange(200)), dataset.take(np.arange(200, 300))
    grid = {"min_samples_leaf": [150, 1]}  # with 150, a tree cannot split
    model = scikit_model("tree", "A tree", classifier=DecisionTreeClassifier(), grid=grid)

    def chosen():
        return model.fit(Training(train, validation, network, None)).estimator.min_samples_leaf

    assert chosen() == 1
    validation.outcome.values[:] = 1 - validation.outcome.values
    assert chosen() == 150


def test_tasks_follow_the_estimators_given():
    assert scikit_model("ridge", "Ridge", regressor=Ridge()).tasks == ("regression",)
    with pytest.raises(TypeError, match="needs a classifier"):
        scikit_model("nothing", "No estimator")


@pytest.mark.slow
def test_a_saved_estimator_may_hold_only_what_its_plugin_declares(network, make_dataset, tmp_path):
    dataset = make_dataset("G05")
    training = Training(
        dataset.take(np.arange(200)), dataset.take(np.arange(200, 300)), network, None
    )
    sneaky = make_pipeline(FunctionTransformer(copy.copy), DecisionTreeClassifier())
    declaring = scikit_model("tree", "A tree", classifier=sneaky)
    fitted = declaring.fit(training)
    fitted.save(tmp_path)
    reopened = declaring.load(Saved(tmp_path, network))
    np.testing.assert_array_equal(reopened.predict(dataset.cohort), fitted.predict(dataset.cohort))
    plain = scikit_model("tree", "A tree", classifier=DecisionTreeClassifier())
    with pytest.raises(InputError, match=r"holds 'copy\.copy'"):
        plain.load(Saved(tmp_path, network))
