import numpy as np
import pytest
from scipy import sparse

from graphpath.data.matrices import as_dense, column_sums, combined, filled
from graphpath.linear.products import product


@pytest.mark.parametrize("width", [0, 3, 300])
@pytest.mark.parametrize("drawn_on", [(), (0,), (1,), (0, 1), (1, 2), (0, 1, 2)])
def test_blocks_combine_as_one_matrix_would_and_calls_stay_sparse(width, drawn_on):
    rng = np.random.default_rng(0)
    calls = sparse.random_array((9, 20), density=0.3, rng=rng, format="csr")
    blocks = rng.normal(size=(9, width)), calls, rng.normal(size=(9, 2))
    weights = np.vstack(
        [rng.normal(size=(each.shape[1], 4)) * (n in drawn_on) for n, each in enumerate(blocks)]
    )
    whole = np.hstack([*map(as_dense, blocks)])
    found = combined(blocks, sparse.csc_array(weights))
    np.testing.assert_allclose(as_dense(found), whole @ weights, atol=1e-12)
    assert sparse.issparse(found) == (2 not in drawn_on and not (width and 0 in drawn_on))


@pytest.mark.parametrize("indices", [np.int32, np.int64])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 13, 162])
def test_a_large_sparse_product_is_the_dense_one(width, kind, indices):
    rng = np.random.default_rng(0)
    whole = (rng.normal(size=(400, 300)) * (rng.random((400, 300)) < 0.4)).astype(kind)
    whole[[0, 17, -1]] = 0
    matrix = sparse.csr_array(whole)
    matrix.indices, matrix.indptr = matrix.indices.astype(indices), matrix.indptr.astype(indices)
    matrix.data.flags.writeable = False
    columns = rng.normal(size=(width, 300)).astype(kind).T
    found = product(matrix, columns)
    assert found.dtype == kind
    np.testing.assert_allclose(found, whole.astype(float) @ columns, atol=1e-4)


@pytest.mark.parametrize("rows", [0, 7, 3000])
def test_columns_are_summed_whole_however_many_cells_they_have(rows):
    whole = np.random.default_rng(0).integers(-2, 3, (rows, 1000)).astype(np.float32)
    np.testing.assert_array_equal(
        column_sums(sparse.csr_array(whole), np.square), (whole**2).sum(axis=0)
    )
    expected = np.count_nonzero(whole, axis=0) - (whole == 2).sum(axis=0)
    whole[whole == 2] = np.nan
    np.testing.assert_array_equal(filled(sparse.csr_array(whole)), expected)
