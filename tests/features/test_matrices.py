import numpy as np
import pytest
from scipy import sparse

from graphpath.data.matrices import as_dense, combined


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
