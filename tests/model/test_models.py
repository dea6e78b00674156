import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from graphpath.data import Layer
from graphpath.experiment import evaluate
from graphpath.model import SPECIFICATIONS, load
from graphpath.plugin import Context, Saved, Training
from graphpath_plugins.loaders.simulated import planted_pathways

GRAPHPATH_MODELS = [spec.name for spec in SPECIFICATIONS]


@pytest.mark.parametrize(
    ("task", "metric", "floor"),
    [
        ("binary", "auc", 0.85),
        ("multiclass", "balanced_accuracy", 0.55),
        ("regression", "r2", 0.5),
        ("survival", "c_index", 0.65),
    ],
)
def test_the_default_model_learns_each_task(simulate, fit, task, metric, floor):
    model, _, test = fit("graphpath", *simulate(task))
    assert evaluate(test.outcome, model.predict(test.cohort))[metric] > floor


def test_the_papers_model_learns(simulate, fit):
    model, _, test = fit("graphpath-paper", *simulate(), {"weight_decay": 0.005})
    assert evaluate(test.outcome, model.predict(test.cohort))["auc"] > 0.75


@pytest.mark.parametrize("penalty", [1, 8])
def test_scores_are_calibrated(simulate, fit, penalty):
    """A penalty of 8 leaves the logits far too small, unless the shares of the blend mend them."""
    model, _, test = fit("graphpath", *simulate(samples=3000), {"penalty": penalty})
    logits = logit(model.predict(test.cohort))[:, None]
    slope = LogisticRegression(C=1e6).fit(logits, test.outcome.values).coef_.item()
    assert 0.75 < slope < 1.33


@pytest.mark.parametrize("name", ["graphpath", "ridge", "lasso"])
def test_coefficients_times_inputs_are_the_logit(simulate, name):
    network, dataset = simulate(covariates=("time",))
    model = Context().registry.model(name)
    train, validation = dataset.take(np.arange(250)), dataset.take(np.arange(250, 300))
    fitted = model.fit(Training(train, validation, network, model.options()))
    weights = fitted.coefficients()["weight"]
    logits = fitted.features.transform(dataset.cohort).matrix() @ weights.to_numpy()
    assert np.ptp(logit(fitted.predict(dataset.cohort)) - logits) < 1e-4 < logits.std()
    by_gene = fitted.coefficients(by_gene=True)["weight"]
    assert by_gene["", "time"] == weights["", "time", "covariate"] < 0
    mutated = weights["mutation"].xs("above 0", level="term")
    np.testing.assert_allclose(by_gene["mutation"][mutated.index], mutated, atol=1e-6)


def test_an_additive_model_credits_no_neighbour_and_no_empty_pathway(simulate, fit):
    network, dataset = simulate()
    pathways = [*network.pathways.itertuples(index=False), ("empty", "No gene")]
    edges = [*network.edges.itertuples(index=False), *(("empty", id_) for id_ in network.ids)]
    model, _, test = fit("graphpath", network.replace(pathways=pathways, edges=edges), dataset)
    assert model.facts == {"attention_tried": True, "attention_share": 0, "attention_edges": 0}
    found = model.explain(test.cohort)
    assert found.attention.empty
    assert np.array_equal(found.own, found.contributions)
    assert not found.contributions[:, found.nodes["pathway"] == "empty"].any()


@pytest.mark.slow
def test_the_loads_find_a_signal_that_is_spread_over_a_pathway(simulate, fit):
    settings = {"crosstalk": "additive", "layer": "mutation", "pathways": 1000, "effect": 2}
    network, dataset = simulate(samples=700, simulated=settings)
    areas = []
    for loads in (True, False):
        model, _, test = fit("graphpath", network, dataset, {"loads": loads})
        areas.append(evaluate(test.outcome, model.predict(test.cohort))["auc"])
    assert areas[0] > areas[1] + 0.01


@pytest.mark.slow
def test_the_sparse_fits_find_a_lone_gene_among_many(simulate, fit):
    network, dataset = simulate(samples=200)
    values = np.random.default_rng(0).normal(size=(200, len(network.genes)))
    values[:, 0] += 2 * dataset.outcome.values
    layer = Layer.of(values, dataset.cohort.samples, network.genes, "continuous")
    dataset, areas = replace(dataset, cohort=replace(dataset.cohort, layers={"rna": layer})), []
    for is_sparse in (True, False):
        model, _, test = fit("graphpath", network, dataset, {"sparse": is_sparse})
        areas.append(evaluate(test.outcome, model.predict(test.cohort))["auc"])
    assert areas[0] > areas[1] + 0.05


def test_planted_pathways_lead(simulate, fit):
    network, dataset = simulate(samples=600)
    model, _, test = fit("graphpath", network, dataset)
    found = model.explain(test.cohort, genes=False)
    ranked = found.nodes["pathway"][np.argsort(-np.abs(found.contributions).mean((0, 2)))]
    assert len(set(ranked[:7]) & set(planted_pathways(network))) >= 5


def test_a_cohort_of_private_mutations_gives_the_prevalence(simulate, fit):
    network, dataset = simulate(samples=40)
    layer = Layer.of(np.eye(40), dataset.cohort.samples, network.genes[:40], "calls")
    cohort = replace(dataset.cohort, layers={"mutation": layer})
    model, train, test = fit("graphpath", network, replace(dataset, cohort=cohort))
    np.testing.assert_allclose(model.predict(test.cohort), train.outcome.values.mean(), atol=0.02)
    assert not model.explain(test.cohort).contributions.any()


@pytest.mark.slow
def test_fitting_does_not_import_torchs_compiler():
    """That would cost each worker two seconds, which is ten fits of a small cohort."""
    program = (
        "import graphpath, sys; network = graphpath.load_network('simulated'); "
        "data = graphpath.load_dataset(network, cohort='simulated'); "
        "graphpath.GraphPathClassifier(network).fit(data.cohort, data.outcome.values); "
        "print('torch._dynamo' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True).split()[-1] == "False"
    )


def test_a_fit_reports_its_progress(simulate, fit):
    shares = []
    fit("graphpath", *simulate(), progress=shares.append)
    assert shares == sorted(shares)
    assert (len(set(shares)) > 5, shares[-1]) == (True, 1)


@pytest.mark.parametrize("name", GRAPHPATH_MODELS)
def test_a_cohort_in_pieces_is_scored_and_explained_as_a_whole(simulate, fit, monkeypatch, name):
    model, _, test = fit(name, *simulate("multiclass"), epochs=3)
    scores, whole = model.predict(test.cohort), model.explain(test.cohort)
    monkeypatch.setattr("graphpath.features.inputs._VALUES_AT_ONCE", 500)
    monkeypatch.setattr("graphpath.model.input_map.DENSE_CELLS", 1)
    monkeypatch.setattr("graphpath.training.explanation._MOST_ATTRIBUTIONS", 30)
    np.testing.assert_allclose(model.predict(test.cohort), scores, atol=1e-5)
    pieces = model.explain(test.cohort)
    np.testing.assert_allclose(pieces.contributions, whole.contributions, atol=1e-5)
    np.testing.assert_allclose(pieces.attention["weight"], whole.attention["weight"], atol=1e-5)
    kept = whole.features.reset_index().merge(model.reliance().nlargest(10, "weight"))["index"]
    np.testing.assert_allclose(pieces.attributions, whole.attributions[:, kept], atol=1e-5)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("name", GRAPHPATH_MODELS)
@pytest.mark.slow
def test_explanations_add_up(simulate, fit, name, task):
    options = {"burden": False} if name == "graphpath" else {}
    model, train, test = fit(name, *simulate(task, covariates=("time",)), options, epochs=10)
    found = model.explain(test.cohort)
    by_pathway = found.contributions.sum(1)
    total = found.constant + by_pathway + found.covariate_contributions.sum(1)
    np.testing.assert_allclose(total, found.logits, atol=1e-4)
    assert np.abs(found.covariate_contributions).max() > 1e-3
    assert np.abs(model.explain(train.cohort, genes=False).contributions.mean(0)).max() < 1e-5
    # Integrated gradients are complete: they differ from the logits by one constant.
    gap = found.attributions.sum(1) - by_pathway
    assert gap.std(0).max() < 0.01 * by_pathway.std(0).min()
    totals = found.attention.groupby(["target", "head"])["weight"].sum()
    np.testing.assert_allclose(totals, 1, atol=1e-5)


def test_without_edges_all_of_a_contribution_is_the_pathways_own(simulate, fit):
    network, dataset = simulate()
    for edges, same in ((network.edges, False), ((), True)):
        model, _, test = fit("graphpath-paper", network.replace(edges=edges), dataset, epochs=5)
        found = model.explain(test.cohort, genes=False)
        assert np.allclose(found.own, found.contributions, atol=1e-6) == same


@pytest.mark.parametrize("name", GRAPHPATH_MODELS)
def test_a_reloaded_model_scores_alike_on_both_back_ends(simulate, fit, tmp_path, name):
    network, dataset = simulate()
    model, _, test = fit(name, network, dataset, epochs=3)
    model.save(tmp_path)
    scores = model.predict(test.cohort)
    assert np.array_equal(load(Saved(tmp_path, network)).predict(test.cohort), scores)
    fallback = load(Saved(tmp_path, network, backend="torch"))
    np.testing.assert_allclose(fallback.predict(test.cohort), scores, atol=1e-5)


@pytest.mark.parametrize("name", GRAPHPATH_MODELS)
def test_both_back_ends_train_to_the_same_model(simulate, fit, name):
    scores = []
    for backend in ("auto", "torch"):
        model, _, test = fit(name, *simulate(), epochs=2, backend=backend)
        scores.append(model.predict(test.cohort))
    np.testing.assert_allclose(*scores, atol=1e-3)


@pytest.mark.slow
def test_tuning_mends_poor_settings_and_leaves_given_ones(simulate, fit):
    options = {"max_epochs": 30, "dropout": 0.1}
    plain, tuned = (fit("graphpath-paper", *simulate(), options, trials=n)[0] for n in (0, 4))
    assert tuned.history["validation_loss"].min() < plain.history["validation_loss"].min()
    assert tuned.blueprint.dropout == 0.1


@pytest.mark.slow
def test_early_stopping_and_exact_epochs(simulate, fit):
    options = {"min_epochs": 0, "patience": 2}
    losses = fit("graphpath-paper", *simulate(), options)[0].history["validation_loss"]
    assert losses.idxmin() == len(losses) - 3
    assert len(fit("graphpath-paper", *simulate(), options, epochs=150)[0].history) == 150


@pytest.mark.slow
def test_the_default_model_on_p1000(real_data, fit):
    from graphpath import load_dataset, load_network

    network = load_network("table", str(real_data / "pathways/kegg511"))
    dataset = load_dataset(network, cohort=str(real_data / "cohorts/p1000/_database.zip"))
    model, _, test = fit("graphpath", network, dataset)
    assert evaluate(test.outcome, model.predict(test.cohort))["auc"] > 0.93
    assert model.reliance().nlargest(1, "weight")["gene"].item() == "AR"
    assert model.facts["attention_tried"]


def test_a_fit_says_why_attention_was_not_tried(simulate, fit):
    network, dataset = simulate()
    fits = {
        "switched off": (network, dataset, {"attention": False}),
        "patients": (network, dataset.take(np.arange(100))),
        "edges": (network.replace(edges=()), dataset),
    }
    for obstacle, arguments in fits.items():
        assert fit("graphpath", *arguments)[0].facts["attention_obstacle"] == obstacle
