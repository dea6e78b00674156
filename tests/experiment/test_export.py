import gc
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load as load_arrays

import graphpath
from graphpath import InputError
from graphpath.data import Layer
from graphpath.experiment import Run
from graphpath.files.spreadsheet import read_csv
from graphpath.harmonising.scale import Scale

pytestmark = pytest.mark.slow
STORED = Path(__file__).parents[1] / "stored"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def numbers_in(files):
    """Every number in the JSON and the arrays."""
    found = []
    for name, content in files.items():
        if name.endswith(".json"):
            json.loads(content, parse_float=found.append)
        elif name.endswith(".safetensors"):
            found += [value for each in load_arrays(content).values() for value in each.ravel()]
    return np.array(found, float)


@pytest.fixture(scope="module")
def exported(trained, invoke, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.zip"
    return path, invoke("export", trained[0], "--out", path, "--platform=A made-up array")


def test_the_file_predicts_as_the_run_does(trained, exported, shared_study, invoke, tmp_path):
    tables = []
    for source in (trained[0], exported[0]):
        printed = invoke("predict", source, *shared_study.omics, "--out", tmp_path / "scores.csv")
        assert "better than chance" in printed
        tables.append(read_csv(tmp_path / "scores.csv"))
    assert tables[1]["seen_in_training"].isna().all()
    ours, theirs = (table.drop(columns="seen_in_training") for table in tables)
    pd.testing.assert_frame_equal(ours, theirs)
    loaded = graphpath.load(exported[0])
    columns = [shared_study.cna.add_prefix("cna:"), shared_study.mutation.add_prefix("mutation:")]
    scores = loaded.predict_proba(pd.concat(columns, axis=1).loc[ours["sample"]])[:, 1]
    np.testing.assert_allclose(scores, ours["score"])


def test_it_explains_by_gene_without_the_network(exported, shared_study, invoke, tmp_path):
    invoke("predict", exported[0], *shared_study.omics, "--explain", "--out", tmp_path / "s.csv")
    genes = read_csv(tmp_path / "s.genes.csv")
    sizes = genes["attribution"].abs().groupby(genes["gene"]).sum()
    assert set(sizes.nlargest(2).index) == {"G00", "G01"}
    assert "better than chance" in (tmp_path / "s.html").read_text("utf-8")


def test_the_card_and_what_is_left_out(trained, exported, shared_study):
    files = contents(exported[0])
    card = files["model_card.txt"].decode()
    estimates = Run(trained[0]).table("estimates").set_index(["model", "metric"])
    auc = f"AUC {estimates.loc[('graphpath', 'auc'), 'estimate']:.2f}"
    for fact in ("state", "150 samples of 75 patients", "made-up", "cna: 48", auc, "numpy"):
        assert fact in card
    assert card in exported[1]
    everything = b"".join(files.values())
    for secret in ("S001", "=1+1", '"P10"', "Pathway 1", '"p1"', str(shared_study.folder)):
        assert secret.encode() not in everything
    assert {name.split("/")[1] for name in files if name.count("/") > 1} == {"graphpath"}


def test_the_network_goes_only_when_asked(trained, invoke, tmp_path):
    invoke("export", trained[0], "--out", tmp_path / "m.zip", "--with-network")
    assert b"Pathway 1" in contents(tmp_path / "m.zip")["model/network.json"]
    assert "exists" in invoke("export", trained[0], "--out", tmp_path / "m.zip", status=2)
    invoke("export", trained[0], "--out", tmp_path / "m.zip", "--overwrite")
    assert b"Pathway 1" not in contents(tmp_path / "m.zip")["model/network.json"]


def test_no_number_is_a_patients_own(study, no_report, tmp_path):
    rng, ids = np.random.default_rng(1), study.labels.index
    expression = pd.DataFrame(rng.normal(8, 1, (150, 48)), ids, study.cna.columns)
    labels = study.labels.assign(age=rng.uniform(41, 87, 150), months=lambda t: t["months"] + 1 / 7)
    # Each of two patients alone has three mutations.
    lone = pd.DataFrame(0, ids, [f"L{i}" for i in range(6)])
    lone.iloc[3, :3] = lone.iloc[4, 3:] = 1
    (tmp_path / "names.tsv").write_text("symbol\tprev_symbol\talias_symbol\nG00\tOLD\t\n")
    omics = {"expression": expression, "mutation": study.mutation.join(lone), "cna": study.cna}
    network = graphpath.load_network("table", study.folder)
    outcome = {"labels": labels, "time": "months", "event": "died", "covariates": ["age"]}
    dataset = graphpath.load_dataset(network, omics=omics, **outcome)
    settings = {"maf.sequenced": "/home/drwho/S003.txt", "genes.hgnc": tmp_path / "names.tsv"}
    run = graphpath.run(dataset, network, "run", repeats=3, folds=3, jobs=1, settings=settings)
    files = contents(graphpath.export(run, "m.zip"))

    def is_in(values, found):
        return np.isclose(np.ravel(values)[:, None], found, 1e-9, 0).any()

    found = numbers_in(files)
    stored = {"training.json": (run.folder / "model/training.json").read_bytes()}
    assert is_in(labels["age"], numbers_in(stored))
    for values in (labels["age"], labels["months"], expression.astype("f").max()):
        assert not is_in(values, found)
    assert b"drwho" not in b"".join(files.values())
    assert b"names.tsv" not in b"".join(files.values())

    def lone_means(estimator):
        model, terms = estimator.model_.additive, estimator.coefficients_.reset_index()
        return model.means[terms["gene"].isin(lone) & (terms["term"] == "above 0")]

    assert len(set(lone_means(run.estimator()))) == 2
    assert not lone_means(graphpath.load("m.zip")).any()
    given = {"omics": omics, "labels": labels[["age"]], "at": [5, 20.5]}
    ours, theirs = (graphpath.predict(each, **given).table for each in (run, "m.zip"))
    pd.testing.assert_frame_equal(*(t.drop(columns="seen_in_training") for t in (ours, theirs)))


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_formats_are_exported(version):
    folder = STORED / f"format-{version}"
    with pytest.raises(InputError, match="need the genes of its pathways"):
        graphpath.export(folder / "graphpath", "m.zip")
    assert not Path("m.zip").exists()
    graphpath.export(folder / "graphpath", "m.zip", with_network=True)
    omics = {layer: folder / f"{layer}.csv" for layer in ("cna", "expression")}
    scored = graphpath.predict("m.zip", omics=omics, labels=folder / "labels.csv", explain=True)
    then = read_csv(folder / "graphpath-scores.csv")
    np.testing.assert_allclose(scored.table["score"], then["score"], atol=1e-5)
    assert scored.table["prediction_set"].notna().all()


def test_every_baseline_is_exported():
    folder = STORED / "format-2"
    omics = {layer: folder / f"{layer}.csv" for layer in ("cna", "expression")}
    for model, then in read_csv(folder / "baselines-scores.csv").groupby("model")["score"]:
        asked = {"model": model, "with_network": model == "pafe-mlp"}
        path = graphpath.export(folder / "baselines", f"{model}.zip", **asked)
        now = graphpath.predict(path, omics=omics, labels=folder / "labels.csv").table
        np.testing.assert_allclose(now["score"], then, atol=1e-5)


def test_a_saved_estimator_says_that_it_was_never_tested(shared_study):
    X, y = shared_study.cna, shared_study.labels["state"] == "sick"
    fitted = graphpath.GraphPathClassifier().fit(X, y)
    fitted.save("saved")
    loaded = graphpath.load(graphpath.export("saved", "m.zip"))
    assert loaded.predict(X).tolist() == fitted.predict(X).tolist()
    assert b"Held-out: not tested" in contents("m.zip")["model_card.txt"]
    with pytest.warns(graphpath.GraphPathWarning, match="Not tested"):
        assert graphpath.predict(loaded, omics={"cna": X}).table["prediction_set"].isna().all()


def test_a_plugin_that_may_store_patients_is_refused(shared_study):
    from sklearn.linear_model import LogisticRegression

    from graphpath.plugin import scikit_model

    context = graphpath.Context()
    context.registry.models["other"] = scikit_model("other", "", classifier=LogisticRegression())
    network = graphpath.load_network("table", shared_study.folder)
    given = {"omics": {"cna": shared_study.cna}, "labels": shared_study.labels["state"]}
    dataset = graphpath.load_dataset(network, **given, positive="sick")
    config = graphpath.experiment.RunConfig(models="other", jobs=1)
    graphpath.experiment.run_experiment(dataset, network, config, "r", context=context, splits=())
    with pytest.raises(InputError, match="may store its training patients"):
        graphpath.export("r", "m.zip", context=context)


def test_a_damaged_or_oversized_file_is_refused(exported, trained, tmp_path, monkeypatch):
    whole, files, path = exported[0].read_bytes(), contents(exported[0]), tmp_path / "m.zip"

    def refused(match):
        with pytest.raises(InputError, match=match) as raised:
            graphpath.load(path)
        assert str(path) in str(raised.value)

    for name, content in files.items():
        repacked(path, files | {name: content + b" "})
        refused("damaged")
        repacked(path, {other: files[other] for other in files if other != name})
        refused("damaged")
    repacked(path, files | {"model/extra.pkl": b"x"})
    refused("damaged")
    for content in (b"", whole[:-30], whole[:200] + bytes(50) + whole[250:], b"sample,G00\n"):
        path.write_bytes(content)
        refused("damaged|Cannot unpack")
    shutil.make_archive(path.with_suffix(""), "zip", trained[0])
    refused("not an exported model")
    monkeypatch.setattr("graphpath.store.archive._MOST_BYTES", 1000)
    path.write_bytes(whole)
    refused("too large")


def test_the_file_is_never_replaced_and_leaves_nothing_behind(exported, shared_study, invoke):
    printed = invoke("predict", exported[0], *shared_study.omics, "--out", exported[0], status=2)
    assert "is an input" in printed
    folder = Run(exported[0]).folder
    gc.collect()
    assert not folder.exists()


def test_no_stored_axis_is_an_outlying_patients_profile():
    values = np.random.default_rng(0).normal(size=(100, 600)).astype("f")
    values[7] *= 4
    values[:, 0] = 5 * (np.arange(100) == 9)
    ids, genes = [f"S{i}" for i in range(100)], [f"G{i:03}" for i in range(600)]
    scale = Scale.of(Layer.of(values, ids, genes, "continuous"))
    loadings = np.frombuffer(scale.loadings, "<f2").reshape(-1, 600).astype(float)
    assert abs(np.corrcoef(values[7], loadings)[0, 1:]).max() < 0.5
    assert not loadings[:, 0].any()


def test_other_names_of_genes_mean_what_they_did(shared_study, no_report):
    """OLD is G00. So is g99, but G99 is another gene's own symbol."""
    names = [("OLD", "G00"), ("g99", "G01"), ("7", "G99"), ("8", "ELSEWHERE")]
    network = graphpath.load_network("table", shared_study.folder).replace(gene_names=names)
    X, y = shared_study.cna, shared_study.labels["state"]
    graphpath.GraphPathClassifier(network).fit(X, y).save("saved")
    graphpath.export("saved", "m.zip")
    assert b"ELSEWHERE" not in contents("m.zip")["model/network.json"]
    new = {"cna": X.rename(columns={"G00": "OLD", "G01": "G99"})}
    given = {"omics": new, "settings": {"predict.min_measured": 0}}
    ours, theirs = (graphpath.predict(each, **given).table for each in ("saved", "m.zip"))
    assert 0.3 < ours["measured"][0] < 0.9
    pd.testing.assert_series_equal(ours["score"], theirs["score"])


def test_attention_goes_with_an_open_network_and_never_without_one():
    settings = {"pathways": 100, "crosstalk": "products", "effect": 2, "samples": 800}
    context = graphpath.Context({f"simulated.{key}": value for key, value in settings.items()})
    network = graphpath.load_network("simulated", context=context)
    dataset = graphpath.load_dataset(network, context, cohort="simulated")
    fitted = graphpath.GraphPathClassifier(network).fit(dataset.cohort, dataset.outcome.values)
    assert fitted.model_.share > 0
    fitted.save("open")
    scores = graphpath.load(graphpath.export("open", "m.zip")).predict_proba(dataset.cohort)
    np.testing.assert_allclose(scores, fitted.predict_proba(dataset.cohort), atol=1e-6)
    network.source = "kegg"
    fitted.save("closed")
    with pytest.raises(InputError, match="need the genes of its pathways"):
        graphpath.export("closed", "closed.zip")


def test_a_stored_file_scores_as_it_did():
    """Never regenerate it: add one of a new format."""
    folder = STORED / "format-3"
    omics = {layer: folder / f"{layer}.csv" for layer in ("cna", "expression")}
    now = graphpath.predict(
        folder / "exported.zip", omics=omics, labels=folder / "labels.csv"
    ).table
    then = read_csv(folder / "exported-scores.csv")
    np.testing.assert_allclose(now["score"], then["score"], atol=1e-5)
    for column in ("prediction", "prediction_set", "model_performance"):
        assert now[column].tolist() == then[column].tolist()
