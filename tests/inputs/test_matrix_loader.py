import sys

import numpy as np
import pandas as pd
import pytest

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError

WRITERS = {
    "x.csv": lambda table, path: table.to_csv(path),
    "x.tsv.gz": lambda table, path: table.to_csv(path, sep="\t"),
    "x.txt": lambda table, path: table.to_csv(path, sep=";", decimal=","),
    "x.parquet": lambda table, path: table.to_parquet(path),
    "x.xlsx": lambda table, path: table.to_excel(path),
}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_and_orientation_gives_the_same_layer(
    load, frame, matrix, tmp_path, name, transposed
):
    shuffled = matrix.sample(frac=1, random_state=1).iloc[:, ::-1].rename_axis(None)
    WRITERS[name](shuffled.T if transposed else shuffled, tmp_path / name)
    found = frame(load(tmp_path / name))
    assert list(found.index) == list(matrix.index)
    np.testing.assert_allclose(found, matrix, rtol=1e-6)


def test_gene_names_outweigh_a_misleading_corner(load, frame, matrix):
    np.testing.assert_allclose(frame(load(matrix.T.rename_axis("sample"))), matrix, rtol=1e-6)


def test_row_numbers_saved_by_pandas_are_not_ids(load, frame, matrix):
    np.testing.assert_allclose(frame(load(matrix.reset_index())), matrix, rtol=1e-6)


def test_gistic_annotations_are_not_samples_and_their_ids_match(load, frame, matrix):
    table = matrix.T.rename_axis("Gene Symbol")
    table.insert(0, "Cytoband", "1p36")
    table.insert(0, "Locus ID", [367, 8085, 4609, -17, 7157])
    entrez = PathwayNetwork([("p", "P")], [("p", "367"), ("p", "7157")])
    found = frame(load(table, network=entrez))
    assert list(found) == ["367", "7157", "KMT2D", "MYC", "PTEN"]
    np.testing.assert_allclose(found["7157"], matrix["TP53"], rtol=1e-6)


def test_an_orientation_without_evidence_is_asked_for(load, frame, matrix, labels):
    ids = [str(number) for number in range(1, 11)]
    square = pd.DataFrame(np.arange(100).reshape(10, 10) / 7, ids, ids)
    network = PathwayNetwork([("p", "P")], [("p", "1")])
    with pytest.raises(InputError, match=r"matrix\.genes_in"):
        load(square, labels.set_axis(ids), network=network)
    dataset = load(square, labels.set_axis(ids), {"matrix.genes_in": "rows"}, network)
    assert frame(dataset).loc["2", "1"] == pytest.approx(1 / 7)


def test_a_label_left_in_the_matrix_is_not_a_feature(load, frame, matrix, labels):
    assert list(frame(load(matrix.join(labels)))) == list(matrix)
    assert "labels too" in load.told


def test_raw_counts_are_announced(load, matrix):
    counts = np.random.default_rng(0).poisson(300, (10, 60))
    load(pd.DataFrame(counts, matrix.index, ["AR", *(f"G{i}" for i in range(59))]))
    assert "raw counts or TPM, taken as log2(counts per million" in load.told


@pytest.mark.parametrize(("bad", "message"), [(np.inf, "an infinity"), ("high", "'high' is not")])
def test_a_bad_parquet_cell_is_named(load, matrix, tmp_path, bad, message):
    column = matrix["MYC"].astype(type(bad))
    column.iloc[2] = bad
    matrix.assign(MYC=column).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(InputError, match=f"row 3, column 'MYC': {message}"):
        load(tmp_path / "x.parquet")


@pytest.mark.filterwarnings("ignore")
def test_anndata_and_mudata(load, frame, matrix, labels, tmp_path):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    anndata.settings.allow_write_nullable_strings = True
    data = anndata.AnnData(matrix, obs=labels, layers={"doubled": matrix * 2})
    data.write_h5ad(tmp_path / "x.h5ad")
    mudata.MuData({"x": data, "part": data[2:].copy()}).write(tmp_path / "x.h5mu")
    doubled = load(tmp_path / "x.h5ad", settings={"anndata.layer": "doubled"})
    np.testing.assert_allclose(frame(doubled), matrix * 2, rtol=1e-6)
    dataset = load(cohort=tmp_path / "x.h5mu", target="response")
    np.testing.assert_allclose(frame(dataset), matrix, rtol=1e-6)
    assert dataset.outcome.values.tolist() == labels["response"].tolist()
    assert dataset.cohort.layers["part"].assayed.tolist() == [False] * 2 + [True] * 8


def test_anndata_without_the_extra_says_what_to_install(load, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match=r"pip install '.\[anndata\]"):
        load(write("x.h5ad", b"\x89HDF"))
