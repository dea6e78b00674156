import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphpath.testing import check_model

NEURAL = ["mlp", "pafe-mlp", "pnet"]
GENE_MODELS = [*NEURAL, "lasso", "random-forest", "boosting"]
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


@pytest.mark.parametrize("name", ["mlp", "lasso", "random-forest", "boosting"])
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
