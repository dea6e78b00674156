"""Ridge regression, with a variance for each group of inputs set by the marginal likelihood."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import linalg, sparse

from graphpath.data import Matrix, Outcome, as_dense
from graphpath.data.matrices import combined
from graphpath.linear.candidates import Candidates, PriorGroup
from graphpath.linear.products import product
from graphpath.linear.solver import Fits, Regressors, conjugate_gradient
from graphpath.training.array_loss import Loss

_NOISE_SHARE = 0.7
#: The groups' expected shares count for as much as this many well-measured weights.
_PRIOR_STRENGTH = 2
_EVIDENCE_ROUNDS = 4
#: Up to here, wide data are solved on the patients' inner products.
_MOST_GRAM_ROWS = 1500
#: Above this mean, a column's products are quicker dense.
_DENSE_ABOVE = 0.05
_ALWAYS_DENSE_CELLS = 2**19


def fit_ridge(
    candidates: Candidates,
    outcome: Outcome,
    loss: Loss,
    rows: np.ndarray,
    strength: np.ndarray | float,
    progress: Callable[[float], None],
) -> Fits:
    """One fit for each of ``rows``. ``strength`` multiplies the penalty, for each or for all."""
    grouped = slice(len(candidates.prior))
    regressors, sample, count = candidates.without_loads(), candidates.sample, len(outcome)
    blocks = regressors.blocks
    is_wide = count <= _MOST_GRAM_ROWS and sum(each.size for each in blocks) > count**2 / 2
    blocks = blocks if is_wide else tuple(block[sample] for block in blocks)
    grams, pieces, variances = [], [], candidates.prior.copy()
    for group in candidates.groups:
        own = variances[group.columns]
        own /= max(float(own @ regressors.variance[group.columns]), 1e-12)
        scaled = _scaled(candidates, group, blocks, np.sqrt(own))
        grams.append(_centred(reduce(np.add, (as_dense(each @ each.T) for _, each in scaled))))
        pieces += scaled if is_wide else []
    scales = np.sqrt(variances)
    sampled = [_centred(gram[sample][:, sample]) for gram in grams] if is_wide else grams
    expected = np.array([*(group.share for group in candidates.groups), _NOISE_SHARE])
    *shares, noise = likeliest_shares(sampled, _standardised(outcome)[sample], expected).tolist()
    shares = [share * each.discount for share, each in zip(shares, candidates.groups, strict=True)]

    # Least squares on a class or an event understates the logit by about the noise's share.
    l2 = loss.curvature * noise ** (1 if outcome.task == "regression" else 1.5) * strength
    l2 = np.reshape(l2, (-1, 1, 1))
    for group, share in zip(candidates.groups, shares, strict=True):
        variances[group.columns] *= share
    if not is_wide:
        fits = conjugate_gradient(regressors, loss, rows, l2 / variances, progress=progress)
        return candidates.in_full(fits, grouped)
    progress(0.5)
    total = sum(share * gram for share, gram in zip(shares, grams, strict=True))
    values, vectors = linalg.eigh(total, driver="evd", overwrite_a=True, check_finite=False)
    kept = values > 1e-5 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    # On uncorrelated components the solver takes a handful of steps.
    fits = conjugate_gradient(Regressors.of(vectors * roots), loss, rows, l2, axes=0)
    of_patients = (fits.weights / roots).reshape(-1, len(roots)) @ vectors.T
    sums = np.empty((len(variances), len(of_patients)), np.float32)
    for columns, values in pieces:
        sums[columns] = product(values.T, of_patients.T)
    weights = (
        sums.T / scales - of_patients.sum(axis=1, keepdims=True) * regressors.mean
    ) * variances
    weights = weights.reshape(*fits.weights.shape[:2], -1)
    return candidates.in_full(fits._replace(weights=weights), grouped)


def likeliest_shares(
    grams: list[np.ndarray], targets: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """The variance of each group and then of the noise, by MacKay's updates of a normal model."""
    targets = targets - targets.mean(axis=0)
    identity = np.eye(len(targets), dtype=np.float32)
    stacked, shares = np.stack([*grams, identity]), expected
    for _ in range(_EVIDENCE_ROUNDS):
        factor, _ = linalg.lapack.spotrf(np.tensordot(shares.astype(np.float32), stacked, 1).T)
        solved = linalg.lapack.spotrs(factor, targets)[0]
        half_inverse = linalg.lapack.spotri(factor, overwrite_c=True)[0].T
        np.fill_diagonal(half_inverse, half_inverse.diagonal() / 2)
        explained = np.maximum(((stacked @ solved) * solved).sum(axis=(1, 2)), 0)
        traces = 2 * (stacked.reshape(len(stacked), -1) @ half_inverse.ravel())
        spent = np.maximum(traces, 0) * targets.shape[1]
        shares = (shares**2 * explained + _PRIOR_STRENGTH * expected) / (
            shares * spent + _PRIOR_STRENGTH
        )
        shares[-1] = max(shares[-1], 0.02)  # keeps the matrix well away from singular
    return shares


def _standardised(outcome: Outcome) -> np.ndarray:
    scores = outcome.scores()
    return (scores / np.maximum(scores.std(axis=0), 1e-9)).astype(np.float32)


def _scaled(
    candidates: Candidates, group: PriorGroup, blocks: tuple[Matrix, ...], scales: np.ndarray
) -> list[tuple[np.ndarray, Matrix]]:
    """A group's values times ``scales``, in pieces: each has its candidates and their columns."""
    own = np.arange(group.columns.start, group.columns.stop)
    if group.calls is None:
        return [(own, as_dense(combined(blocks, candidates.basis[:, group.columns])) * scales)]
    calls: sparse.csr_array = blocks[1]
    is_common = candidates.regressors.mean[own] > _DENSE_ABOVE
    is_common |= calls.shape[0] * len(own) <= _ALWAYS_DENSE_CELLS
    common, rare = as_dense(calls[:, group.calls[is_common]]), calls[:, group.calls[~is_common]]
    common *= scales[is_common]
    rare.data *= scales[~is_common][rare.indices]
    return [(own[is_common], common), (own[~is_common], rare)]


def _centred(gram: np.ndarray) -> np.ndarray:
    means = gram.mean(axis=0)
    return gram - means - (means - means.mean())[:, None]
