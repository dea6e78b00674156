"""The whole job from `import graphpath`."""

import inspect

import numpy as np
import pandas as pd
import pytest

import graphpath

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def frames():
    """Expression of 120 patients, in which the first gene set is raised in relapse."""
    rng, genes = np.random.default_rng(0), [f"G{number}" for number in range(200)]
    ids = [f"S{number}" for number in rng.permutation(120)]
    labels = pd.Series(np.tile(["relapse", "cured"], 60), ids, name="outcome")
    values = pd.DataFrame(rng.normal(8, 1, (120, 200)), ids, genes)
    values.loc[labels == "relapse", genes[:20]] += 1
    sets = pd.DataFrame({"source": np.repeat(list("ABCDEFGHIJ"), 20), "target": genes})
    return values, labels, graphpath.load_network(sets)


def dataset_of(values, labels, network):
    return graphpath.load_dataset(network, omics={"expression": values}, labels=labels)


@pytest.fixture(scope="module")
def results(frames, tmp_path_factory):
    out = tmp_path_factory.mktemp("api") / "run"
    options = {"models": ["graphpath", "ridge"], "repeats": 3, "folds": 3, "jobs": 1}
    first = graphpath.run(dataset_of(*frames), frames[2], out, **options)
    written = first.report.stat().st_mtime_ns
    again = graphpath.run(dataset_of(*frames), frames[2], out, **options)
    assert again.report.stat().st_mtime_ns == written
    return again


def test_the_namespace_holds_the_api_alone_and_explains_it():
    assert {"run", "validate", "predict", "load", "plots"} < set(dir(graphpath))
    assert not {"Any", "import_module", "lazy_loader"} & set(dir(graphpath))
    for name in ("run", "validate", "predict", "load", "load_dataset", "load_network"):
        function = getattr(graphpath, name)
        for parameter in inspect.signature(function).parameters.values():
            assert parameter.kind != parameter.VAR_KEYWORD
            assert parameter.name in function.__doc__


def test_a_run_gives_frames_and_shows_itself(frames, results):
    assert results.findings.query("kind == 'pathway'")["id"].tolist() == ["A"]
    assert results.pathways["pathway"][0] == "A"
    assert set(results.genes["gene"][:10]) < set(frames[0].columns[:20])
    assert set(results.estimates["model"]) == {"graphpath", "ridge"}
    assert "relapse" in results._repr_html_()
    assert len(repr(dataset_of(*frames))) < 200
    with pytest.raises(KeyError, match="Did you mean 'pathways'"):
        results.tables["pathway"]


def test_frames_datasets_and_estimators_get_the_same_scores(frames, results):
    values = frames[0].sort_index()
    table = graphpath.predict(results, omics={"expression": values}).table
    assert table.equals(graphpath.predict(results.folder, dataset_of(*frames).cohort).table)
    estimator = graphpath.load(results.folder).estimator()
    np.testing.assert_allclose(estimator.predict_proba(values)[:, 1], table["score"], atol=1e-6)


def test_validation_on_another_platform(frames, tmp_path):
    values, labels, network = frames
    ours = dataset_of(values[:60], labels[:60], network)
    theirs = dataset_of(2 * values[60:] - 16, labels[60:].eq("relapse").astype(int), network)
    with pytest.warns(graphpath.GraphPathWarning, match="'1', is taken to be training's 'relapse'"):
        found = graphpath.validate(ours, theirs, network, tmp_path / "out", jobs=1)
    assert found.estimates[["auc", "tpr", "tnr"]].min(axis=None) > 0.8
    assert "relapse" in found._repr_html_()
    assert "The model is additive here" in found.manifest["headline"][-1]
    again = graphpath.predict(found, theirs, reference={"expression": 2 * values[60:] - 16}).table
    np.testing.assert_allclose(again["score"], found.predictions["score"], atol=1e-6)


def test_arguments_in_the_wrong_order_are_named(frames):
    with pytest.raises(graphpath.InputError, match="Give the data first"):
        graphpath.run(frames[2], dataset_of(*frames))
