import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphpath import InputError, load_dataset, load_network
from graphpath.plugin import Context
from graphpath_plugins.loaders.simulated import planted_pathways


def simulate(cohort="simulated", network=None, **options):
    context = Context({f"simulated.{name}": value for name, value in options.items()}, network)
    network = network or load_network(context=context)
    return network, load_dataset(network, context, cohort=cohort), context


def alterations(dataset, network, ids):
    """Each sample's number of altered genes in each of those pathways."""
    layers = dataset.cohort.layers.values()
    counts = sum((layer.dense() != 0) @ network.incidence(layer.genes) for layer in layers)
    return counts[:, network.ids.get_indexer(ids)]


@pytest.mark.parametrize(
    ("family", "signature"),
    [
        ("erdos-renyi", lambda g: nx.transitivity(g) < 0.04 and max(dict(g.degree).values()) < 20),
        ("barabasi-albert", lambda g: max(dict(g.degree).values()) > 30),
        ("watts-strogatz", lambda g: nx.transitivity(g) > 0.3),
        ("stochastic-blocks", lambda g: np.mean([a // 60 == b // 60 for a, b in g.edges]) > 0.7),
    ],
)
def test_each_family_has_its_signature(load, family, signature):
    got = load("simulated", family=family, pathways=300)
    assert got.network.degrees.mean() == pytest.approx(6, rel=0.1)
    assert signature(nx.Graph(got.network.edge_index.T.tolist()))
    sizes = [len(genes) for genes in got.sets.values()]
    assert max(sizes) > 5 * min(sizes) and sum(sizes) > 1.2 * len(got.network.genes)
    assert got.edges != load("simulated", family=family, pathways=300, seed=1).edges


def test_pathways_given_without_a_source_are_not_ignored(load):
    with pytest.raises(InputError, match="--plugin"):
        load("simulated", "my.gmt")


def assert_signal_is_planted(network, dataset, context):
    planted, labels = planted_pathways(network), dataset.outcome.values
    assert any(", ".join(planted) in note.text for note in context.notes)
    signed = alterations(dataset, network, planted) * np.resize([1, -1], len(planted))
    assert min(roc_auc_score(labels, column) for column in signed.T) > 0.65
    assert roc_auc_score(labels, signed.sum(axis=1)) > 0.88
    cna, mutation = (dataset.cohort.layers[name].dense() for name in ("cna", "mutation"))
    for counted in (cna > 0, cna < 0, abs(cna) == 2, mutation):
        assert roc_auc_score(labels, counted.sum(axis=1)) == pytest.approx(0.5, abs=0.1)


def test_each_planted_pathway_has_signal_and_burden_has_none():
    assert_signal_is_planted(*simulate())


@pytest.mark.slow
def test_planting_works_on_real_gene_sets(real_data):
    network = load_network("reactome", str(real_data / "pathways/reactome_2021"))
    assert_signal_is_planted(*simulate(network=network))


def test_no_effect_means_no_signal():
    network, dataset, _ = simulate(effect=0)
    for column in alterations(dataset, network, planted_pathways(network)).T:
        assert roc_auc_score(dataset.outcome.values, column) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_other_tasks(task):
    assert simulate(task=task, samples=60)[1].outcome.task == task


def test_survival_shortens_with_severity():
    dataset = simulate(task="survival")[1]
    assert 0.3 < dataset.outcome.events.mean() < 0.9
    assert np.corrcoef(dataset.outcome.values, dataset.clinical["score"].astype(float))[0, 1] < -0.4


def test_too_many_planted_pathways_are_refused():
    with pytest.raises(InputError, match=r"simulated\.planted="):
        simulate(pathways=10, planted=11)


def test_the_paper_s_simulation():
    network, dataset, context = simulate("paper-simulation", pathways=800)
    layer = dataset.cohort.layers["expression"]
    membership = network.incidence(layer.genes).toarray()
    assert np.array_equal(membership @ membership.T, np.eye(800))
    features = layer.dense().astype(float) @ membership
    [note] = [note.text for note in context.notes if "Causal" in note.text]
    x = features[:, [id_ in note for id_ in network.ids]]
    y = (0.05 * x**2 + 0.01 * x**3 + np.exp(-(x**2) / 10)).sum(axis=1)
    labels = dataset.outcome.values
    assert x.shape == (943, 20) and labels.sum() == 566
    assert y[labels == 1].min() > y[labels == 0].max()
    assert features.std() == pytest.approx(5, rel=0.05)
    correlation = np.corrcoef(features.T)
    assert correlation[*network.edge_index].mean() > correlation.mean() + 0.1
