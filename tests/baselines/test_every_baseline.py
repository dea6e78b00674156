from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score

from graphpath.testing import check_model
from graphpath_plugins.models.baselines.forest import Forest, as_arrays

pytestmark = pytest.mark.slow

NEURAL = ["mlp", "pafe-mlp", "pnet"]
TABULAR = ["lasso", "ridge", "random-forest", "boosting"]
GENE_MODELS = [*NEURAL, *TABULAR]
TEST = np.arange(250, 300)


def held_out_auc(fitted, dataset):
    return roc_auc_score(dataset.outcome.values[TEST], fitted.predict(dataset.cohort.take(TEST)))


@pytest.mark.parametrize("name", [*GENE_MODELS, "burden"])
def test_conforms_on_each_of_its_tasks(name, network, reactome):
    settings = {"pnet.reactome": str(reactome)}
    check_model(name, network=network, settings=settings, epochs=30 if name in NEURAL else None)


@pytest.mark.parametrize("name", GENE_MODELS)
def test_learns_from_expression(name, fit, make_dataset):
    dataset = make_dataset("G05", ["expression", "mutation"])
    assert held_out_auc(fit(name, dataset), dataset) > 0.9


@pytest.mark.parametrize("name", [*GENE_MODELS, "burden"])
def test_learns_from_a_covariate(name, fit, make_dataset):
    dataset = make_dataset("age")
    assert held_out_auc(fit(name, dataset, epochs=30), dataset) > 0.85


@pytest.mark.parametrize("name", ["mlp", *TABULAR])
def test_sees_a_gene_in_no_pathway(name, fit, make_dataset):
    dataset = make_dataset("G39")
    assert held_out_auc(fit(name, dataset, epochs=10), dataset) > 0.95


def test_pafe_mlp_does_not_see_a_gene_in_no_pathway(fit, make_dataset):
    dataset = make_dataset("G39")
    assert held_out_auc(fit("pafe-mlp", dataset, epochs=10), dataset) < 0.7


@pytest.mark.parametrize("name", GENE_MODELS)
def test_threads_do_not_change_the_scores(name, fit, make_dataset):
    dataset = make_dataset("G05", ["mutation"])
    one, two = (fit(name, dataset, epochs=1, threads=n).predict(dataset.cohort) for n in (1, 2))
    np.testing.assert_allclose(one, two, atol=1e-5)


@pytest.mark.parametrize("name", NEURAL)
def test_trains_exactly_the_epochs_asked_for(name, fit, make_dataset):
    assert fit(name, make_dataset("G05"), epochs=2).history["epoch"].tolist() == [1, 2]


@pytest.mark.parametrize("name", TABULAR)
def test_a_final_fit_learns_from_the_validation_part_too(name, fit, make_dataset):
    """G39 is altered in that part alone, and G05 only hints at the outcome."""
    dataset = make_dataset("G39", ["mutation", "cna"])
    calls = dataset.cohort.layers["cna"].dense()
    calls[:200, 39], calls[:, 5] = 0, np.where(np.arange(300) % 3, calls[:, 5], np.arange(300) % 2)
    layer = replace(dataset.cohort.layers["cna"], values=calls)
    dataset = replace(dataset, cohort=replace(dataset.cohort, layers={"cna": layer}))
    assert held_out_auc(fit(name, dataset, final=True), dataset) > 0.9
    if name != "ridge":  # which always does
        assert held_out_auc(fit(name, dataset), dataset) < 0.85


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_a_forest_in_arrays_scores_as_scikit_learn_does(kind):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 6)).round(1).astype(np.float32)
    trees = kind(10, random_state=0).fit(
        matrix[:150], np.digitize(matrix[:150, :2].sum(1), [-1, 1])
    )
    expected = getattr(trees, "predict_proba", trees.predict)(matrix[150:]).reshape(50, -1)
    np.testing.assert_allclose(Forest(None, as_arrays(trees)).leaf_means(matrix[150:]), expected)


def test_a_forests_scores_of_a_rare_class_are_probabilities(fit, make_dataset):
    dataset = make_dataset("G05", ["expression"])
    rare = np.random.default_rng(1).random(300) < 0.15
    dataset = replace(dataset, outcome=replace(dataset.outcome, values=rare.astype(int)))
    forest, test = fit("random-forest", dataset), dataset.cohort.take(TEST)
    arrays = {name: each for name, each in forest.arrays.items() if name != "log_odds"}
    earlier = replace(forest, arrays=arrays)
    assert forest.predict(test).mean() < 0.2 < earlier.predict(test).mean()
    calls = [each.predict(test) >= each.threshold for each in (forest, earlier)]
    np.testing.assert_array_equal(*calls)
