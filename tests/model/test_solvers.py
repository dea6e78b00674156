"""The additive part's parts, against torch, scikit-learn and plain algebra."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import ElasticNet, LogisticRegression

from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.features import Features
from graphpath.linear import Candidates, ConvergenceWarning, blend_priors
from graphpath.linear.ridge import fit_ridge, likeliest_shares
from graphpath.linear.solver import Regressors, conjugate_gradient, fista
from graphpath.training import Loss, Objective

RNG = np.random.default_rng(0)
X = (RNG.random((80, 12)) < 0.3) * RNG.normal(1, 0.5, (80, 12))
SIGNAL = X[:, :3] @ [2, -2, 1] + RNG.normal(size=80)
OUTCOMES = {
    "binary": Outcome("binary", 1 * (SIGNAL > 0), ("a", "b")),
    "multiclass": Outcome("multiclass", np.digitize(SIGNAL, [-1, 0.5]), ("a", "b", "c")),
    "regression": Outcome("regression", SIGNAL),
    "survival": Outcome("survival", np.exp(-SIGNAL / 2).round(1), events=RNG.random(80) < 0.6),
}
HALVES = np.array([np.arange(80) % 2, np.ones(80)])


@pytest.mark.parametrize("task", OUTCOMES)
def test_a_fit_that_leaves_rows_out_has_the_loss_of_the_rest(task):
    outcome, kept = OUTCOMES[task], np.flatnonzero(HALVES[0])
    objective = Objective.balanced(outcome)
    logits = np.random.default_rng(1).normal(size=(80, objective.outputs))
    leaf = torch.tensor(logits, requires_grad=True)
    wanted = objective.loss(leaf[kept], objective.targets(outcome.take(kept)))
    wanted.backward()
    part = Loss(objective, outcome.take(kept))
    value, gradient = Loss(objective, outcome).summed(logits.T[None], HALVES[:1])
    assert part(logits[kept]) == pytest.approx(wanted.item()) == value[0] / part.total
    np.testing.assert_allclose(gradient[0].T / part.total, leaf.grad, atol=1e-7)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("solve", [fista, conjugate_gradient, partial(conjugate_gradient, axes=0)])
def test_each_fold_is_scikit_learns_logistic_regression(task, solve):
    outcome = OUTCOMES[task]
    loss, regressors = Loss(Objective.fit(outcome), outcome), Regressors.of(sparse.csr_array(X))
    fits = solve(regressors, loss, HALVES, l2=2.0, tolerance=1e-12, max_steps=500)
    for weights, rows in zip(fits.weights, HALVES > 0, strict=True):
        oracle = LogisticRegression(C=0.5, tol=1e-10).fit(X[rows], outcome.values[rows])
        np.testing.assert_allclose(weights, oracle.coef_, atol=1e-3)


@pytest.mark.parametrize("task", OUTCOMES)
@pytest.mark.parametrize("l2", [1e-3, 2.0, 1e4])
def test_the_two_solvers_reach_one_cost(task, l2):
    loss, regressors = Loss(Objective.balanced(OUTCOMES[task]), OUTCOMES[task]), Regressors.of(X)
    costs = [
        loss.summed(fits.logits, HALVES)[0] + l2 / 2 * np.sum(fits.weights**2, axis=(1, 2))
        for solve in (fista, conjugate_gradient)
        for fits in [solve(regressors, loss, HALVES, l2, tolerance=1e-10, max_steps=2000)]
    ]
    np.testing.assert_allclose(*costs, rtol=1e-3)


def test_leading_axes_spare_most_steps_on_correlated_genes():
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(2000, 12)) * np.geomspace(1, 0.1, 12)
    genes = arms @ rng.normal(size=(12, 300)) + 0.05 * rng.normal(size=(2000, 300))
    outcome = Outcome("regression", arms @ np.geomspace(1, 10, 12) + rng.normal(size=2000))
    loss, taken = Loss(Objective.fit(outcome), outcome), {0: [], 24: []}
    for axes, steps in taken.items():
        conjugate_gradient(
            Regressors.of(genes), loss, np.ones((1, 2000)), 50, axes=axes, progress=steps.append
        )
    assert len(taken[24]) < len(taken[0]) / 2


def test_both_penalties_give_scikit_learns_elastic_net():
    loss = Loss(Objective(task="regression"), OUTCOMES["regression"])
    fits = fista(Regressors.of(X), loss, HALVES[1:], l2=2.0, l1=6.0, tolerance=1e-12, max_steps=500)
    oracle = ElasticNet(8 / 80, l1_ratio=0.75, tol=1e-10).fit(X, SIGNAL)
    np.testing.assert_allclose(fits.logits[0, 0], oracle.predict(X), atol=1e-3)
    assert ((fits.weights[0, 0] == 0) == (oracle.coef_ == 0)).all()


def test_the_marginal_likelihood_finds_which_source_carries_the_signal():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(2, 300, 100)).astype(np.float32) / 10
    target = 0.6**0.5 * sources[1] @ rng.normal(size=(100, 4)) + 0.4**0.5 * rng.normal(
        size=(300, 4)
    )
    shares = likeliest_shares(
        [*sources @ sources.swapaxes(1, 2)], target, np.array([0.2, 0.2, 0.7])
    )
    np.testing.assert_allclose(shares, [0, 0.6, 0.4], atol=0.07)


def candidates_of(values, kind):
    ids, genes = ([f"N{number}" for number in range(size)] for size in values.shape)
    cohort = Cohort({"x": Layer.of(values, ids, genes, kind)}, pd.DataFrame(index=ids))
    features = Features.fit(cohort)
    return cohort, Candidates.of(features, features.transform(cohort, training=True), None)


@pytest.mark.parametrize("task", OUTCOMES)
def test_inner_products_and_the_matrix_itself_give_one_ridge(task, monkeypatch):
    calls = np.hstack(
        [X > 0, np.random.default_rng(0).random((80, 400)) < np.geomspace(0.02, 0.4, 400)]
    )
    _, candidates = candidates_of(calls, "calls")
    loss, fits = Loss(Objective.balanced(OUTCOMES[task]), OUTCOMES[task]), []
    for most in (80, 0):
        monkeypatch.setattr("graphpath.linear.ridge._MOST_GRAM_ROWS", most)
        fits.append(fit_ridge(candidates, OUTCOMES[task], loss, HALVES.astype("f"), 1, float))
    wide, tall = (candidates.regressors.matvec(each.weights) for each in fits)
    assert 0 < (wide - tall).std() < 0.05 * wide.std()  # both stop a little early


def test_a_call_has_a_wider_prior_in_a_gene_of_many_pathways_and_less_so_on_a_panel():
    def widening(genes):
        calls = np.random.default_rng(0).random((60, genes)) < 0.3
        cohort, plain = candidates_of(calls, "calls")
        features = Features.fit(cohort)
        members = np.zeros((genes, 8))
        members[:, 0] = members[0] = 1
        inputs = features.transform(cohort, training=True)
        informed = Candidates.of(features, inputs, sparse.csr_array(members), loads=False)
        hub, *others = (informed.prior / plain.prior)[-genes:]
        assert np.ptp(others) < 1e-5
        return hub / others[0]

    assert widening(6000) > 4 and 1 < widening(100) < 2


def test_left_out_logits_know_nothing_where_there_is_nothing_to_know():
    """Each patient has two identical samples, and there are enough genes to fit any labels."""
    rng, patients = np.random.default_rng(0), np.arange(300) // 2
    cohort, candidates = candidates_of(rng.normal(size=(150, 1000))[patients], "continuous")
    outcome = Outcome("binary", patients % 2, ("a", "b"))
    blend = blend_priors(candidates, Dataset(cohort, outcome, patients), Objective.fit(outcome), 0)
    labels = outcome.values[np.concatenate(blend.left_out)]
    assert len(labels) == 300
    assert np.corrcoef(blend.logits[:, 0], labels)[0, 1] < 0.2
    assert blend.logits.std() < 0.4


@pytest.mark.parametrize("solve", [fista, conjugate_gradient])
def test_a_solver_says_when_it_reaches_its_cap(solve):
    loss = Loss(Objective.fit(OUTCOMES["binary"]), OUTCOMES["binary"])
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        solve(Regressors.of(X), loss, HALVES, 0.1, max_steps=2)
    with warnings.catch_warnings(action="error"):
        solve(Regressors.of(X), loss, HALVES, 0.1)
