import numpy as np
import pytest
from scipy import sparse

from graphpath.data import Layer
from graphpath.data.matrices import as_sparse


def calls(shape):
    return np.random.default_rng(0).choice(np.float32([0, 0, 0, 0, 1, -2, np.nan]), shape)


@pytest.mark.parametrize("shape", [(9, 14), (1, 5), (5, 1), (0, 3), (3, 0)])
@pytest.mark.parametrize("order", "CF")
def test_a_matrix_is_made_sparse_as_scipy_does_it(shape, order):
    values = np.array(calls(shape), order=order)
    ours, theirs = as_sparse(values), sparse.csr_array(values)
    assert ours.shape == shape
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(ours, part), getattr(theirs, part))


def test_storing_by_name_keeps_the_values_and_their_columns():
    layer = Layer.of(sparse.csr_array(calls((20, 6))), map(str, range(20)), list("DBFACE"))
    stored = layer.stored_by_name()
    np.testing.assert_array_equal(stored.dense(), layer.dense())
    rows = np.split(stored.genes[stored.values.indices].to_numpy(), stored.values.indptr[1:-1])
    assert all(list(row) == sorted(row) for row in rows)
