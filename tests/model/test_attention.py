"""The default model's network, and the test of crosstalk, on cohorts with and without any."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit

from graphpath import load_network
from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.evaluation.controls import control_variant
from graphpath.experiment import Run, evaluate
from graphpath.findings.crosstalk import crosstalk_table
from graphpath.findings.replication import replication_table
from graphpath.model import load
from graphpath.plugin import Saved
from graphpath_plugins.loaders.crosstalk import planted_edges

pytestmark = pytest.mark.slow
PRODUCTS = {"pathways": 100, "crosstalk": "products", "effect": 2, "seed": 1}


@pytest.fixture(scope="module")
def planted(simulate):
    return simulate(samples=1500, simulated=PRODUCTS)


@pytest.fixture(scope="module")
def fitted(planted, fit):
    return fit("graphpath", *planted, {"burden": False})


def auc(model, test):
    return evaluate(test.outcome, model.predict(test.cohort))["auc"]


def passing(dataset, network):
    table = crosstalk_table(dataset, network).query("fdr <= 0.05")
    return set(zip(table["source"], table["target"], strict=True))


@pytest.mark.parametrize(
    ("task", "metric", "layer"),
    [
        ("binary", "auc", "mutation"),
        ("multiclass", "auc", "expression"),
        ("regression", "r2", "expression"),
        ("survival", "c_index", "expression"),
    ],
)
def test_attention_learns_what_the_additive_part_cannot(simulate, fit, task, metric, layer):
    network, dataset = simulate(task, 1500, PRODUCTS | {"layer": layer})
    model, _, test = fit("graphpath", network, dataset)
    whole, additive = (
        evaluate(test.outcome, each.predict(test.cohort))[metric]
        for each in (model, model.additive)
    )
    assert whole > additive + 0.04
    assert passing(dataset, network) >= set(planted_edges(network, seed=1))


def test_the_gain_needs_the_true_edges(planted, fitted, fit):
    network, dataset = planted
    rewired, _ = control_variant("rewired-edges", network, [dataset], 0)
    for other in (rewired, network.replace(edges=())):
        model, _, test = fit("graphpath", other, dataset)
        assert auc(model, test) < auc(fitted[0], test) - 0.05


def test_training_learns_what_the_start_does_not_know(simulate, fit):
    """The network starts near a product, and a minimum is not one."""
    network, dataset = simulate("regression", 2000, PRODUCTS | {"crosstalk": "minima"})
    scores = []
    for options in ({}, {"learning_rate": 1e-12}):
        model, _, test = fit("graphpath", network, dataset, options)
        scores.append(evaluate(test.outcome, model.predict(test.cohort))["r2"])
    assert scores[0] > scores[1] + 0.02


def test_the_attention_weights_differ_between_patients_and_move_the_score(
    planted, fitted, tmp_path
):
    model, _, test = fitted
    one, other = (model.explain(test.cohort.take([n]), False).attention["weight"] for n in (0, 1))
    assert np.abs(one - other).max() > 0.02
    model.save(tmp_path)
    uniform = load(Saved(tmp_path, planted[0]))
    with torch.no_grad():
        uniform.attention.module.attention.att_src.zero_()
        uniform.attention.module.attention.att_dst.zero_()
    assert np.std(logit(uniform.predict(test.cohort)) - logit(model.predict(test.cohort))) > 0.05


def test_its_explanations_add_up_and_credit_the_neighbours_that_count(planted, fitted):
    (network, _), (model, train, test) = planted, fitted
    found = model.explain(test.cohort)
    by_pathway = found.contributions.sum(1)
    np.testing.assert_allclose(found.constant + by_pathway, found.logits, atol=1e-4)
    np.testing.assert_allclose(found.logits[:, 0], logit(model.predict(test.cohort)), atol=1e-4)
    assert (found.attributions.sum(1) - by_pathway).std() < 0.01 * by_pathway.std()
    assert np.abs(model.explain(train.cohort, genes=False).contributions.mean(0)).max() < 1e-4
    credited = found.nodes["pathway"][(found.contributions != found.own).any(axis=(0, 2))]
    assert (
        set(np.ravel(planted_edges(network, seed=1)))
        <= set(credited)
        == set(found.attention["target"])
    )
    np.testing.assert_allclose(found.attention.groupby(["target", "head"])["weight"].sum(), 1, 1e-5)


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_it_is_saved_whole_and_scores_each_patient_alone(planted, fitted, tmp_path, backend):
    model, _, test = fitted
    model.save(tmp_path)
    again, scores = load(Saved(tmp_path, planted[0], backend)), model.predict(test.cohort)
    assert again.share == model.share > 0
    np.testing.assert_allclose(again.predict(test.cohort), scores, atol=1e-5)
    np.testing.assert_allclose(again.predict(test.cohort.take([3])), scores[[3]], atol=1e-5)


@pytest.mark.parametrize("form", ["additive", "bent"])
def test_main_effects_earn_no_share_and_pass_no_edge(simulate, fit, form):
    for seed in range(3):
        network, dataset = simulate(
            samples=800, simulated=PRODUCTS | {"crosstalk": form, "seed": seed}
        )
        assert fit("graphpath", network, dataset)[0].share == 0
        assert not passing(dataset, network)


def two_pathways(cause):
    """A and B share ten genes, and the outcome depends on ``cause`` but on no product."""
    rng, count = np.random.default_rng(0), 1500
    genes = [f"G{number:03}" for number in range(400)]
    members = [("A", gene) for gene in genes[:30]] + [("B", gene) for gene in genes[20:50]]
    network = PathwayNetwork([("A", "A"), ("B", "B")], members, [("A", "B")])
    a, b, age = rng.standard_normal((3, count))
    values, covariates = rng.standard_normal((count, 400)), {}
    if cause == "covariate":  # it raises both pathways, and acts through its square
        a, b, covariates = a + age, b + age, {"age": age}
    values[:, :30] += a[:, None]
    values[:, 20:50] += b[:, None]
    if cause == "burden":
        rates = np.where(np.arange(400) < 50, 0.08, 0.02) * np.exp(age[:, None] / 1.5)
        values = rng.random(values.shape) < rates
    signal = {
        "shared gene": values[:, 25] ** 2 / 2,
        "covariate": age**2 + age * a / 2,
        "burden": np.abs(age),
        "product": a * b,
    }[cause]
    ids = pd.Index([f"S{number}" for number in range(count)])
    cohort = Cohort({"x": Layer.of(values, ids, genes)}, pd.DataFrame(covariates, ids))
    outcome = Outcome("binary", 1 * (signal + rng.logistic(size=count) > signal.mean()), ("0", "1"))
    return Dataset(cohort, outcome, np.arange(count)), network


@pytest.mark.parametrize("cause", ["shared gene", "covariate", "burden", "product"])
def test_only_a_product_passes(cause):
    (p_value,) = crosstalk_table(*two_pathways(cause))["p_value"]
    assert p_value < 1e-10 if cause == "product" else p_value > 0.01


def test_repeated_samples_are_not_more_evidence():
    dataset, network = two_pathways("product")
    once, thrice = (
        crosstalk_table(dataset.take(np.arange(200 * times) % 200), network)["z"].item()
        for times in (1, 3)
    )
    assert thrice == pytest.approx(once, rel=0.1)


def test_a_run_says_what_was_fitted(invoke, tmp_path):
    common = "run", "--repeats=1", "--folds=3", "--set=simulated.samples=1200"
    said = " ".join(
        invoke(
            *common, "--set=simulated.crosstalk=products", "--controls", "--out", tmp_path / "a"
        ).split()
    )
    run = Run(tmp_path / "a")
    assert "adds to the additive part" in said
    assert "Does the graph's own wiring matter? Yes" in said
    best = run.table("crosstalk").head(3)
    assert {*zip(best["source"], best["target"], strict=True)} == {
        *planted_edges(load_network("simulated"))
    }
    assert len(run.table("attention"))

    said = " ".join(invoke(*common[:3], "--out", tmp_path / "b").split())
    run = Run(tmp_path / "b")
    page = (run.folder / "report.html").read_text("utf-8")
    assert all("The model is additive here" in text for text in (said, page))
    assert "differs from that of Ma and Wang" in page
    assert run.table("attention").empty
    assert not run.table("pathways")["neighbour_share"].any()


def replicated(training, external, network):
    return replication_table(training, external, network).query("kind == 'crosstalk'")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "survival"])
def test_crosstalk_holds_in_other_patients_and_not_with_their_outcomes_shuffled(simulate, task):
    network, dataset = simulate(task, 2400, PRODUCTS)
    training, external = (dataset.take(rows) for rows in np.split(np.arange(2400), [1500]))
    rows = replicated(training, external, network).set_index("id")
    planted = rows.loc[["|".join(ends) for ends in planted_edges(network, seed=1)]]
    assert planted["held"].all()
    np.testing.assert_allclose(planted["effect"], planted["training_effect"], atol=0.12)
    shuffled = external.outcome.take(np.random.default_rng(0).permutation(900))
    rows = replicated(training, replace(external, outcome=shuffled), network)
    assert rows["p_value"].notna().all() and rows["held"].sum() <= 1


def test_crosstalk_of_the_other_sign_does_not_hold(simulate):
    network, dataset = simulate("regression", 1500, PRODUCTS)
    turned = replace(dataset.outcome, values=-dataset.outcome.values)
    rows = replicated(dataset, replace(dataset, outcome=turned), network)
    assert len(rows) >= 3 and (rows["p_value"] < 0.01).all() and not rows["held"].any()


@pytest.mark.parametrize("lacking", ["patients", "the layer", "a class", "all classes but one"])
def test_crosstalk_is_left_untested_in_a_cohort_that_lacks(simulate, lacking):
    network, dataset = simulate("multiclass", 1500, PRODUCTS)
    labels, (layer,) = dataset.outcome.values, dataset.cohort.layers.values()
    renamed = Cohort({"protein": layer}, dataset.cohort.covariates)
    external = {
        "patients": dataset.take(np.arange(40)),
        "the layer": replace(dataset, cohort=renamed),
        "a class": dataset.take(np.flatnonzero(labels > 0)),
        "all classes but one": dataset.take(np.flatnonzero(labels == 0)),
    }[lacking]
    rows = replicated(dataset, external, network)
    is_untestable = (rows["class"] == dataset.outcome.classes[0]) | (lacking != "a class")
    assert is_untestable.any() and (rows["held"].isna() == is_untestable).all()
