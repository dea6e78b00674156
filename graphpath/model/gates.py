"""How far each candidate input is let in: a prior variance, chosen by cross-validation.

A cohort's signal may sit in a few genes or be spread over hundreds, so there are two sources: the
size of each weight in a sparse fit, and each input's own association with the outcome.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

from graphpath.data import Dataset, Matrix, Outcome, as_dense
from graphpath.evaluation.splits import split_rows
from graphpath.training import Loss, Objective, l1_path, with_intercept

_FOLDS = 5
_PATIENCE = 2
_SCREENED = 120
#: The share of the sparse fit's variances, and the variance of the logit from screened inputs.
_MIXTURES: dict[str, list[tuple[float, float]]] = {
    "both": [(1, 0), (1, 0.3), (0.3, 2), (0, 3)],
    "sparse": [(1, 0)],
    "screened": [(0, 3)],
}
_FREE_VARIANCE = 100.0


class Gates(NamedTuple):
    """(columns, outputs) scales, and the squared penalty that suits weights scaled by them."""

    scales: np.ndarray
    penalty: float


class _Fold:
    """The training part less one fold. The last ``free`` columns are covariates and intercept."""

    def __init__(
        self,
        design: Matrix,
        free: int,
        outcome: Outcome,
        left_out: np.ndarray,
        objective: Objective,
    ) -> None:
        kept = np.setdiff1d(np.arange(len(outcome)), left_out)
        kept = kept if len(kept) else left_out
        self.design, self.loss = design[kept], Loss(objective, outcome.take(kept))
        if not isinstance(self.design, np.ndarray):
            self.design = self.design.tocsc()
        self.check_design, self.check = design[left_out], Loss(objective, outcome.take(left_out))
        self.free = free

    def sparse_path(self) -> Iterator[tuple[float, np.ndarray]]:
        return l1_path(self.design, self.loss, self.free)

    def screen(self) -> np.ndarray:
        """Variances for the inputs with the top score tests, giving the logit a variance of 1."""
        columns, outputs = self.design.shape[1], self.loss.objective.outputs
        without_genes = self.ridge(np.zeros((columns, outputs)))
        _, residuals = self.loss.with_gradient(self.design @ without_genes)
        spread = (self.design * self.design).mean(axis=0) - self.design.mean(axis=0) ** 2
        spread = np.maximum(spread, 1e-4)[:, None]
        scores = np.abs(self.design.T @ residuals) / np.sqrt(spread)
        scores[-self.free :] = 0
        excess = np.maximum(scores - np.sort(scores, axis=0)[-min(_SCREENED, columns)], 0)
        return excess / np.maximum((excess * spread).sum(axis=0), 1e-12)

    def ridge(self, variances: np.ndarray) -> np.ndarray:
        """The likeliest weights under a normal prior."""
        deviations = np.sqrt(variances)
        deviations[-self.free :] = _FREE_VARIANCE**0.5
        used = np.flatnonzero(deviations.any(axis=1))
        columns, scale = self.design[:, used], deviations[used]
        columns = as_dense(columns)

        def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.loss.with_gradient(columns @ (flat.reshape(scale.shape) * scale))
            pull = (columns.T @ gradient * scale).ravel()
            return len(columns) * value + flat @ flat / 2, len(columns) * pull + flat

        best = optimize.minimize(cost, np.zeros(scale.size), jac=True, method="L-BFGS-B", tol=1e-4)
        deviations[used] *= best.x.reshape(scale.shape)
        return deviations

    def error(self, weights: np.ndarray) -> float:
        return self.check(self.check_design @ weights)


@threadpool_limits.wrap(limits=1)  # the products are small, and one thread is exactly repeatable
def fit_gates(
    matrix: Matrix,
    covariates: np.ndarray,
    train: Dataset,
    objective: Objective,
    rng: np.random.Generator,
    source: str,
) -> Gates:
    stack = np.hstack if isinstance(matrix, np.ndarray) else sparse.hstack
    design, free = with_intercept(stack([matrix, covariates])), covariates.shape[1] + 1
    design = design if isinstance(design, np.ndarray) else design.tocsr()
    count = min(_FOLDS, len(np.unique(train.groups)))
    parts = split_rows(train.outcome, train.groups, [1] * count, rng)
    folds = [_Fold(design, free, train.outcome, part, objective) for part in parts]
    penalty, weights = _best_sparse_fits(folds)
    # Under this variance a normal prior shrinks a weight just as the L1 penalty did.
    sources = [
        (np.abs(w) / (penalty * len(train)), f.screen())
        for f, w in zip(folds, weights, strict=True)
    ]

    def error(mixture: tuple[float, float]) -> float:
        fits = zip(folds, np.tensordot(sources, mixture, axes=(1, 0)), strict=True)
        return sum(fold.error(fold.ridge(variances)) for fold, variances in fits)

    best = min(_MIXTURES[source], key=error)
    variances = np.tensordot(best, np.mean(sources, axis=0), axes=1)
    return Gates(np.sqrt(variances[:-free] * penalty * len(train)), penalty)


def _best_sparse_fits(folds: list[_Fold]) -> tuple[float, tuple[np.ndarray, ...]]:
    """The step of the L1 path that predicts the left-out folds best."""
    found, errors = [], []
    for step in zip(*(fold.sparse_path() for fold in folds), strict=True):
        penalties, weights = zip(*step, strict=True)
        found.append((max(float(np.mean(penalties)), 1e-8), weights))
        errors.append(sum(map(_Fold.error, folds, weights)))
        if len(errors) - np.argmin(errors) > _PATIENCE:
            break
    return found[np.argmin(errors)]
