import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from graphpath.errors import InputError
from graphpath.inputs import load_dataset

SHAPES = {
    "as it is": lambda table: table,
    "transposed": lambda table: table.T,
    "ids in a column": lambda table: table.reset_index(),
    "ids kept twice": lambda table: table.reset_index().set_index("sample", drop=False),
    "objects": lambda table: table.astype(object),
    "nullable": lambda table: table.convert_dtypes(),
    "long": lambda table: table.reset_index(names="sample_id").melt("sample_id", var_name="gene"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_frame_is_read_as_its_file_and_left_alone(network, matrix, labels, frame, shape):
    given = SHAPES[shape](matrix)
    before = given.copy()
    dataset = load_dataset(network, omics={"x": given}, labels=labels["response"][::-1])
    np.testing.assert_allclose(frame(dataset), matrix, rtol=1e-6)
    assert dataset.outcome.values.tolist() == labels["response"].tolist()
    dataset.cohort.layers["x"].values[:] = 0
    pd.testing.assert_frame_equal(given, before)


def test_a_frame_of_mutations_goes_to_its_loader(network, labels, frame):
    maf = pd.DataFrame({"Hugo_Symbol": ["AR", "MYC"] * 5, "Tumor_Sample_Barcode": labels.index})
    dataset = load_dataset(network, omics={"x": maf}, labels=labels.reset_index())
    assert frame(dataset)["MYC"].tolist() == [0, 1] * 5


@pytest.mark.parametrize("kind", ["frame", "anndata"])
@pytest.mark.slow
def test_sparse_data_is_never_dense(network, kind):
    samples, genes = [f"s{i}" for i in range(20_000)], ["AR", *(f"G{i}" for i in range(1199))]
    values = sparse.csr_matrix(sparse.eye(len(samples), len(genes), dtype=np.float32))
    if kind == "frame":
        given = pd.DataFrame.sparse.from_spmatrix(values, samples, genes)
    else:
        tables = pd.DataFrame(index=samples), pd.DataFrame(index=genes)
        given = pytest.importorskip("anndata").AnnData(values, *tables)
    labels = pd.Series([True, False] * 10, samples[:20])
    tracemalloc.start()
    dataset = load_dataset(network, omics={"x": given}, labels=labels, positive=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.cohort.layers["x"].values.nnz == 20
    assert peak < 4 * len(samples) * len(genes) / 2


@pytest.mark.filterwarnings("ignore")
def test_anndata_and_mudata_are_cohorts(network, matrix, labels, frame):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    data = anndata.AnnData(matrix, obs=labels.astype("category"))
    for cohort in (data, mudata.MuData({"expression": data, "part": data[2:].copy()})):
        dataset = load_dataset(network, cohort=cohort, target="response")
        np.testing.assert_allclose(frame(dataset, "expression"), matrix, rtol=1e-6)
        assert dataset.outcome.values.tolist() == labels["response"].tolist()


def test_an_object_without_names_is_refused(network, matrix, labels):
    with pytest.raises(InputError, match=r"omics\['x'\] takes a path, a frame or an AnnData"):
        load_dataset(network, omics={"x": matrix.to_numpy()}, labels=labels)
