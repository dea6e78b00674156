"""Estimators on the objects of a notebook, and their form on disk."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from mudata import MuData
from scipy import sparse
from sklearn.model_selection import cross_val_score

import graphpath
from graphpath import GraphPathClassifier, GraphPathRegressor, GraphPathSurvival, InputError
from graphpath.files.spreadsheet import read_csv


@pytest.fixture(scope="module")
def data(simulate):
    network, dataset = simulate()
    return network, dataset.cohort, dataset.clinical


@pytest.fixture(scope="module")
def classifier(data):
    network, cohort, clinical = data
    return GraphPathClassifier(network).fit(cohort, clinical["response"].astype(int))


def annotated(layer, rows=slice(None)):
    obs, var = pd.DataFrame(index=layer.samples[rows]), pd.DataFrame(index=layer.genes)
    return AnnData(sparse.csr_matrix(layer.values[rows]), obs, var)


def test_every_form_of_the_samples_gives_the_same_model(data, classifier):
    network, cohort, clinical = data
    frame, wanted = cohort.to_frame(), classifier.predict_proba(cohort)
    modalities = MuData({name: annotated(layer) for name, layer in cohort.layers.items()})
    for X, names in ((frame, None), (modalities, None), (sparse.csr_array(frame), frame.columns)):
        fitted = GraphPathClassifier(network, feature_names=names).fit(X, clinical["response"])
        np.testing.assert_allclose(fitted.predict_proba(X), wanted, atol=1e-5)


def test_a_frame_of_probes_keeps_their_genes(data, classifier):
    network, cohort, clinical = data
    cna = cohort.layers["cna"]
    targets = {f"probe-{gene}": [gene] for gene in cna.genes}
    probes = replace(cna, genes=pd.Index(list(targets)), targets=targets)
    frame = replace(cohort, layers={**cohort.layers, "cna": probes}).to_frame()
    assert frame.iloc[:3].attrs["targets"] is frame.attrs["targets"]
    fitted = GraphPathClassifier(network).fit(frame, clinical["response"].astype(int))
    found, wanted = (each.pathways_.set_index("pathway") for each in (fitted, classifier))
    np.testing.assert_allclose(found["importance"][wanted.index], wanted["importance"], atol=1e-4)


def test_a_sample_that_a_modality_lacks_is_unmeasured_there(data, classifier):
    cohort = data[1]
    cna, mutation = cohort.layers["cna"], cohort.layers["mutation"]
    modalities = MuData({"cna": annotated(cna), "mutation": annotated(mutation, slice(5, None))})
    frame = cohort.to_frame()
    frame.loc[cohort.samples[:5], frame.columns.str.startswith("mutation")] = np.nan
    wanted = classifier.predict_proba(frame.loc[modalities.obs_names])
    np.testing.assert_allclose(classifier.predict_proba(modalities), wanted, atol=1e-6)


@pytest.mark.slow
def test_sparse_input_is_never_made_dense(data):
    network, shape = data[0], (4000, 30_000)
    calls = sparse.random_array(shape, density=0.001, rng=0, format="csr").sign()
    genes = [*network.genes, *(f"OTHER{n}" for n in range(shape[1] - len(network.genes)))]
    adata = AnnData(
        calls, pd.DataFrame(index=range(shape[0])).rename(str), pd.DataFrame(index=genes)
    )
    tracemalloc.start()
    GraphPathClassifier(network).fit(adata, np.arange(shape[0]) % 2).predict(adata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * np.prod(shape) / 3


def test_a_cohort_can_be_cross_validated(data):
    network, cohort, clinical = data
    scores = cross_val_score(GraphPathClassifier(network), cohort, clinical["response"], cv=2)
    assert scores.mean() > 0.7


def test_outcomes_in_another_order_are_refused(data):
    network, cohort, clinical = data
    with pytest.raises(InputError, match="another order"):
        GraphPathClassifier(network).fit(cohort, clinical["response"][::-1])


def test_transform_gives_each_pathways_contribution(data, classifier):
    network, cohort, _ = data
    scores, found = classifier.transform(cohort), classifier.explain(cohort)
    assert scores.index.equals(cohort.samples)
    assert scores.columns.equals(network.ids)
    np.testing.assert_allclose(scores, found.contributions[:, : len(network.ids), 0], atol=1e-6)
    ranked = classifier.pathways_.set_index("pathway")["importance"]
    np.testing.assert_allclose(scores.abs().mean()[ranked.index], ranked, atol=1e-5)
    assert {"gene", "importance", "direction"} <= set(classifier.genes_)


@pytest.mark.parametrize(
    ("kind", "columns", "model"),
    [
        (GraphPathClassifier, "response", "graphpath"),
        (GraphPathClassifier, "response", "ridge"),
        (GraphPathRegressor, "score", "graphpath"),
        (GraphPathSurvival, ["time", "event"], "graphpath"),
    ],
)
@pytest.mark.slow
def test_what_is_saved_scores_the_same_everywhere(data, invoke, tmp_path, kind, columns, model):
    network, cohort, clinical = data
    fitted = kind(network, model=model).fit(cohort, clinical[columns].astype(float))
    fitted.save(tmp_path / "model")
    again = graphpath.load(tmp_path / "model")
    assert type(again) is kind
    assert np.array_equal(again.predict(cohort), fitted.predict(cohort))
    assert again.pathways_["pathway"].tolist() == fitted.pathways_["pathway"].tolist()
    for name, layer in cohort.layers.items():
        pd.DataFrame(layer.dense(), layer.samples, layer.genes).to_csv(f"{name}.csv")
    omics = [f"--omics={name}={name}.csv" for name in cohort.layers]
    invoke("predict", tmp_path / "model", *omics, "--out=scores.csv")
    is_classifier = kind is GraphPathClassifier
    wanted = fitted.predict_proba(cohort)[:, 1] if is_classifier else fitted.predict(cohort)
    np.testing.assert_allclose(read_csv("scores.csv")["score"], wanted, atol=1e-6)


def test_saving_replaces_nothing_but_an_estimator(classifier, tmp_path):
    classifier.save(tmp_path / "model")
    with pytest.raises(InputError, match="not empty"):
        classifier.save(tmp_path / "model")
    classifier.save(tmp_path / "model", overwrite=True)
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        classifier.save(tmp_path / "model", overwrite=True)


def noise_with_gaps(columns):
    """Two layers of noise. In one class, most samples lack the ``columns``."""
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    names = [f"{layer}:G{number}" for layer in ("cna", "mutation") for number in range(30)]
    X = pd.DataFrame((rng.random((200, 60)) < 0.5) * 1.0, columns=names)
    X.iloc[(y == 1) & (rng.random(200) < 0.8), columns] = np.nan
    return X, y


def test_a_lacking_layer_that_predicts_the_outcome_stops_the_fit():
    X, y = noise_with_gaps(slice(30, None))
    with pytest.raises(InputError, match="Lacking the layer 'mutation' predicts the outcome"):
        GraphPathClassifier().fit(X, y)
    dropping = GraphPathClassifier(settings={"missing": "drop"})
    assert len(dropping.fit_transform(X, y)) == len(X)
    complete = X.notna().all(axis=1)
    wanted = GraphPathClassifier().fit(X[complete], y[complete])
    np.testing.assert_allclose(dropping.coef_, wanted.coef_, atol=1e-6)


def test_gaps_that_predict_the_outcome_are_not_learned():
    X, y = noise_with_gaps(slice(50, None))

    def auc(**settings):
        model = GraphPathClassifier(model="boosting", settings=settings)
        return cross_val_score(model, X, y, cv=3, scoring="roc_auc").mean()

    assert auc() < 0.62 < 0.75 < auc(missing="keep")
