import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from graphpath.errors import InputError
from graphpath.inputs import load_cohort, sample_key
from graphpath.inputs.assembly.merging import gather

PATIENTS = [f"TCGA-AA-{number:04}" for number in range(10)]


def barcodes(suffix):
    return [patient + suffix for patient in PATIENTS]


def test_a_sample_that_lacks_one_layer_is_kept_and_told(load, frame, matrix):
    dataset = load({"x": matrix, "part": matrix.iloc[:1:-1]})
    found = frame(dataset, "part")
    assert found.iloc[:2].isna().all(axis=None)
    np.testing.assert_allclose(found.iloc[2:], matrix.iloc[2:], rtol=1e-6)
    assert "part: 8 samples; 5 of 5 genes" in load.told
    assert "no measured gene: 1 of 3 ('p3')" in load.told


def test_missing_values_are_counted_and_a_row_of_them_is_unmeasured(load, matrix):
    gappy = matrix.copy()
    gappy.iloc[0], gappy.iloc[1, :2] = np.nan, np.nan
    assert load({"x": matrix, "y": gappy}).cohort.layers["y"].assayed.sum() == 9
    assert "y: 2 values in 1 samples are unmeasured" in load.told


@pytest.mark.parametrize(
    ("in_labels", "in_matrix"),
    [("-01", "-01A-11D-A41E-01"), ("-01A-11D", "-01"), ("", "-03A"), ("-01", ""), ("-01", ".01B")],
)
def test_barcodes_join_at_the_sample_level(load, frame, matrix, labels, in_labels, in_matrix):
    normals = (matrix + 9).set_axis(barcodes("-11A"))
    table = pd.concat([normals, matrix.set_axis(barcodes(in_matrix))])
    found = frame(load(table, labels.set_axis(barcodes(in_labels))))
    assert list(found.index) == barcodes(in_labels)
    np.testing.assert_allclose(found, matrix, rtol=1e-6)
    assert "at the sample level" in load.told


@pytest.mark.parametrize(
    ("ours", "theirs"), [("-01", "-11A"), ("", "-10"), ("-11", ""), ("-01", "-06")]
)
def test_a_tumour_joins_no_normal_nor_another_tumour(load, matrix, labels, ours, theirs):
    with pytest.raises(InputError, match="No sample id"):
        load(matrix.set_axis(barcodes(theirs)), labels.set_axis(barcodes(ours)))


def test_a_patients_layers_come_from_one_tumour(load, matrix, labels):
    mixed = matrix.set_axis([f"{PATIENTS[0]}-06", *barcodes("-01")[1:]])
    dataset = load({"a": matrix.set_axis(barcodes("-01")), "b": mixed}, labels.set_axis(PATIENTS))
    assert dataset.cohort.layers["b"].assayed.tolist() == [False] + [True] * 9


def test_aliquots_are_merged(load, frame, matrix, labels):
    table = pd.concat([matrix.set_axis(barcodes("-01A")), (matrix + 1).set_axis(barcodes("-01B"))])
    found = frame(load(table, labels.set_axis(barcodes("-01"))))
    np.testing.assert_allclose(found, matrix + 0.5, atol=1e-6)
    assert "aliquots, merged by the mean: 10" in load.told


def test_without_labels_layers_join_each_other(network, write, matrix):
    omics = {
        "a": write("a.csv", matrix.set_axis(barcodes("-01A-1D")).iloc[1:]),
        "b": write("b.csv", matrix.set_axis(barcodes("-01A-2W")).iloc[:-1]),
    }
    cohort = load_cohort(network, omics=omics)
    assert [sample[:12] for sample in cohort.samples] == PATIENTS
    assert [layer.assayed.sum() for layer in cohort.layers.values()] == [9, 9]


def test_sample_keys_compare_across_cohorts():
    assert sample_key("TCGA-AA-0001") == sample_key("TCGA-AA-0001-01A")
    assert sample_key("TCGA-AA-0001") != sample_key("TCGA-AA-0001-11A")
    assert sample_key("007") != sample_key("7")


def test_ids_that_do_not_join_are_shown_from_both_sides(load, matrix):
    with pytest.raises(InputError, match=r"x\.csv \('S000'.*labels\.csv \('000'"):
        load(matrix.add_prefix("S", axis=0))


def test_no_gene_in_any_pathway_is_shown_from_both_sides(load, matrix):
    with pytest.raises(InputError, match=r"x\.csv \('xAR'.*any pathway \('AR'"):
        load(matrix.add_prefix("x"))


def test_labels_without_a_header_are_refused(load, labels):
    with pytest.raises(InputError, match="Add a header"):
        load(y=labels.to_csv(header=False))


def test_a_sample_twice_must_agree(load, matrix, labels):
    assert len(load(pd.concat([matrix, matrix[:1]]), pd.concat([labels, labels[:1]]))) == 10
    with pytest.raises(InputError, match=r"x\.csv: sample '000' appears 2 times"):
        load(pd.concat([matrix, matrix[:1] + 1]))
    with pytest.raises(InputError, match=r"labels\.csv, lines 2 and 12: sample '000'"):
        load(matrix, pd.concat([labels, 1 - labels[:1]]))


@pytest.mark.parametrize("order", [1, -1])
def test_a_gene_twice_is_merged_whatever_the_order(load, frame, matrix, order):
    twice = matrix.set_axis(["AR", "AR", "MYC", "PTEN", "TP53"], axis=1).iloc[:, ::order]
    np.testing.assert_allclose(frame(load(twice))["AR"], matrix.iloc[:, :2].mean(axis=1), atol=1e-6)
    calls = pd.DataFrame([[1, -2], [2, 0], [1, -1]] + [[0, 0]] * 7, matrix.index, ["AR", "ar"])
    assert frame(load(calls.iloc[:, ::order]))["AR"].tolist()[:4] == [-2, 2, -1, 0]
    assert "merged by the strongest call" in load.told


@given(
    arrays(np.float32, (6, 6), elements=st.sampled_from([0, 0, 1, -2, np.nan])),
    st.lists(st.integers(0, 4), min_size=6, max_size=6),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.integers(0, 1),
)
def test_gathering_agrees_with_pandas(values, targets, storage, axis):
    found = gather(storage(values), np.array([targets, range(6)]), 5, "mean", axis)
    found = found.toarray() if sparse.issparse(found) else found
    expected = pd.DataFrame(np.moveaxis(values, axis, 0)).groupby(np.array(targets)).mean()
    expected = expected.reindex(range(5), fill_value=0)
    np.testing.assert_allclose(np.moveaxis(found, axis, 0), expected, atol=1e-6)
