"""Loading, fitting and predicting through the Python API."""

import zipfile

import pandas as pd
import pytest

from graphpath import GraphPathClassifier, load_dataset, load_network


@pytest.fixture(scope="module", params=[1, 10], ids=["p1000", "tenfold"])
def tables(request, real_data, tmp_path_factory):
    """P1000's two 58 MB tables and its labels, with each patient repeated under new ids."""
    folder = tmp_path_factory.mktemp("tables")
    names = {
        "cna": "P1000_data_CNA_paper.csv",
        "mutation": "P1000_final_analysis_set_cross_important_only.csv",
        "labels": "response_paper.csv",
    }
    with zipfile.ZipFile(real_data / "cohorts/p1000/_database.zip") as archive:
        for name, member in names.items():
            header, *rows = archive.read(f"_database/prostate/processed/{member}").splitlines(True)
            with (folder / f"{name}.csv").open("wb") as out:
                out.write(header)
                out.writelines(b"%d-" % copy + row for copy in range(request.param) for row in rows)
    yield request.param, {name: str(folder / f"{name}.csv") for name in names}
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize("reader", ["graphpath", "pandas"])
def test_loading(benchmark, real_data, tables, reader):
    copies, paths = tables
    omics = {name: paths[name] for name in ("cna", "mutation")}
    network = load_network("table", str(real_data / "pathways/kegg511"))
    readers = {
        "graphpath": lambda: len(load_dataset(network, omics=omics, labels=paths["labels"])),
        "pandas": lambda: max(len(pd.read_csv(path, index_col=0)) for path in omics.values()),
    }
    benchmark.group = f"loading {copies} x P1000"
    assert benchmark.pedantic(readers[reader], rounds=3 if copies == 1 else 1) == 1013 * copies


@pytest.mark.parametrize("step", ["fit", "predict"])
def test_default_estimator(benchmark, problem, step):
    name, network, dataset = problem
    X, y = dataset.cohort.to_frame(), dataset.outcome.values
    estimator = GraphPathClassifier(network)
    benchmark.group = f"{name}: GraphPathClassifier"
    if step == "fit":
        assert benchmark.pedantic(estimator.fit, (X, y)).n_features_in_ == X.shape[1]
    else:
        estimator.fit(X[:800], y[:800])
        assert len(benchmark.pedantic(estimator.predict_proba, (X,))) == len(X)
