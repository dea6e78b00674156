from itertools import islice

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

from graphpath import load_dataset, load_network
from graphpath.data import Outcome
from graphpath.experiment import make_splits
from graphpath.features.duplicates import merge_duplicates
from graphpath.linear import l1_path, lasso
from graphpath.plugin import Context, Training
from graphpath.training import Loss, Objective


@pytest.fixture
def design():
    rng = np.random.default_rng(0)
    matrix = (rng.random((120, 300)) < 0.3).astype(np.float32)
    return matrix, matrix[:, :4] @ [3, -2, 2, 1] + rng.normal(0, 0.5, 120)


def test_regression_path_matches_scikit_learn(design):
    matrix, target = design
    loss = Loss(Objective(task="regression"), Outcome("regression", target))
    for penalty, weights in islice(l1_path(sparse.csc_array(matrix), loss), 10):
        oracle = Lasso(penalty, tol=1e-8).fit(matrix.astype(float), target)
        np.testing.assert_allclose(weights[:-1, 0], oracle.coef_, atol=0.03)


def test_logistic_path_meets_the_optimality_conditions(design):
    matrix, target = design
    labels = (target > np.median(target)).astype(int)
    loss = Loss(Objective(task="binary", classes=("a", "b")), Outcome("binary", labels, ("a", "b")))
    for penalty, weights in islice(l1_path(matrix, loss), 10):
        residual = labels - 1 / (1 + np.exp(-matrix @ weights[:-1, 0] - weights[-1]))
        grad, used = matrix.T @ residual / 120, weights[:-1, 0] != 0
        assert np.abs(grad).max() < 1.05 * penalty
        np.testing.assert_allclose(grad[used] * np.sign(weights[:-1, 0][used]), penalty, rtol=0.05)


def test_duplicate_columns_become_their_mean_and_rare_ones_go():
    training = sparse.csr_array(np.array([[1, 2, 1, 0], [0, 1, 0, 0], [2, 0, 2, 1]], np.float32))
    merged = np.array([[4, 7, 0, 9]]) @ merge_duplicates(training, fewest=2)
    assert merged.tolist() == [[2, 7]]


def test_a_tiny_cohort_keeps_its_fullest_columns():
    training = np.array([[1, 0], [2, 3]], np.float32)
    assert (training @ merge_duplicates(training, fewest=4)).tolist() == [[1], [2]]


@pytest.mark.slow
def test_the_path_does_not_cycle_on_a_split_where_columns_displace_each_other(
    real_data, monkeypatch
):
    network = load_network("table", str(real_data / "pathways/kegg511_ko_names"))
    dataset = load_dataset(network, cohort=str(real_data / "cohorts/p1000/_database.zip"))
    train, validation, _ = map(dataset.take, make_splits(dataset, 30, 0)[9])
    solve, solves = lasso.fista, []

    def counted(*arguments, **options):
        solves.append(1)
        assert len(solves) < 200
        return solve(*arguments, **options)

    monkeypatch.setattr(lasso, "fista", counted)
    model = Context().registry.model("lasso")
    model.fit(Training(train, validation, network, model.options()))
    assert solves
