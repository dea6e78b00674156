"""Linear fits under several priors, weighed by how well they predict patients left out of them.

A cohort's signal may sit in a few genes or be spread over thousands. A hundred patients cannot
say which, so the fits are averaged, and only evidence moves the weight off dense shrinkage.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from graphpath.data import Dataset
from graphpath.linear.candidates import Candidates
from graphpath.linear.ridge import fit_ridge
from graphpath.linear.solver import Fits, descend
from graphpath.training.array_loss import Loss
from graphpath.training.contract import unreported
from graphpath.training.objective import Objective

_FOLDS = 5
#: A large cohort needs only this many patients left out, in as few as two folds.
_ENOUGH_LEFT_OUT = 800
#: Candidates screened in all, and the fewest for one output.
_SCREENED, _FEWEST_SCREENED = 300, 40
#: The logit's prior variance from screened candidates, and the lenient lasso's two penalties.
_SCREENED_VARIANCE, _L1, _L2 = 3.0, 2.5, 0.5
#: Multiples of the likeliest penalty, each with its expected share of a blend of ridges.
_RIDGE_STRENGTHS = {1: 0.4, 0.25: 0.25, 4: 0.25, 16: 0.3}


class _Share(NamedTuple):
    """The prior of a fit's share in the blend: normal, less ``toll`` nats if it were the whole.

    The toll follows the proportions, so that a weak blend is not left to chance to divide.
    """

    mean: float
    deviation: float = 0.2
    toll: float = 0.0


#: A fit of few genes transfers badly to other cohorts, so it has to earn its place.
_EARNED = _Share(0, 0.5, toll=9)
_SHARES = [_Share(1.15, 0.45), _EARNED, _EARNED, _Share(0, 1, toll=7)]


@dataclass(frozen=True, eq=False)
class Blend:
    """A linear model for each fold, learned without that fold. Their mean is the model.

    Attributes
    ----------
    weights : (folds, outputs, candidates)
    intercept : (outputs,)
        The logit of a patient with mean values.
    left_out
        Each fold's rows.
    logits : (rows left out, outputs)
        Of those rows in that order, each from the model that did not see it.
    """

    weights: np.ndarray
    intercept: np.ndarray
    left_out: list[np.ndarray]
    logits: np.ndarray


def blend_priors(
    candidates: Candidates,
    dataset: Dataset,
    objective: Objective,
    seed: int,
    penalty: float = 1.0,
    with_sparse: bool = True,
    progress: Callable[[float], None] = unreported,
) -> Blend:
    """Dense shrinkage, shrinkage of screened candidates, and a lenient and a strict lasso.

    ``penalty`` multiplies all their penalties.
    """
    folds = _Folds(candidates, dataset, objective, seed)
    members = folds.ridge(np.array([penalty]), lambda share: progress(0.6 * share))
    if with_sparse:
        members += folds.screened(penalty, lambda share: progress(0.6 + 0.4 * share))
    return folds.blend(members, _SHARES[: len(members)])


def blend_ridges(
    candidates: Candidates, dataset: Dataset, objective: Objective, seed: int
) -> Blend:
    """Dense shrinkage alone: at the likeliest penalty, and at a weaker and two stronger ones."""
    # With no sparse fit beside them, calls and burden do best held less tightly.
    sources = [
        source._replace(trust=1, penalty=source.penalty / 10) if source.trust < 1 else source
        for source in candidates.sources
    ]
    folds = _Folds(replace(candidates, sources=sources), dataset, objective, seed)
    members = folds.ridge(np.array([*_RIDGE_STRENGTHS]), unreported)
    return folds.blend(members, [_Share(share) for share in _RIDGE_STRENGTHS.values()])


class _Folds:
    """The folds, and ``base``: their fits of burden and covariates alone."""

    def __init__(
        self, candidates: Candidates, dataset: Dataset, objective: Objective, seed: int
    ) -> None:
        self.candidates, self.outcome, self.objective = candidates, dataset.outcome, objective
        self.loss = Loss(objective, dataset.outcome)
        self.left_out = _left_out(dataset, np.random.default_rng(seed))
        self.rows = np.ones((len(self.left_out), len(dataset)), np.float32)
        for rows, left_out in zip(self.rows, self.left_out, strict=True):
            rows[left_out] = len(left_out) == len(dataset)
        # The penalties suit a logit, which spans about twice what a standardised target does.
        self.unit = 2 if objective.task == "regression" else 1
        kept = np.flatnonzero(candidates.penalties)
        (self.base,) = self._fit(kept, candidates.penalties[kept] * self.unit**2, 0.0, self.rows)

    def ridge(self, strengths: np.ndarray, progress: Callable[[float], None]) -> list[Fits]:
        rows, each = np.tile(self.rows, (len(strengths), 1)), strengths.repeat(len(self.rows))
        return self._apart(
            fit_ridge(self.candidates, self.outcome, self.loss, rows, each, progress)
        )

    def screened(self, penalty: float, progress: Callable[[float], None]) -> list[Fits]:
        """Three fits of the candidates that each fold's base leaves most to gain from."""
        regressors, kept = self.candidates.regressors, self.candidates.penalties
        pull = regressors.pull(self.loss.summed(self.base.logits, self.rows)[1])
        # Halfway to a score test, which alone would favour calls made in two or three patients.
        scores = np.abs(pull) * ((kept == 0) / np.sqrt(np.sqrt(regressors.variance) + 0.02))
        count = max(_FEWEST_SCREENED, _SCREENED // self.loss.outputs) + len(self.outcome) // 100
        if count < len(kept):
            scores -= np.partition(scores, -count - 1, axis=2)[..., -count - 1, None]
        chosen = np.flatnonzero((scores > 0).any(axis=(0, 1)) | (kept > 0))
        excess, kept = np.maximum(scores[..., chosen], 0), kept[chosen]
        spread = np.maximum(excess @ regressors.variance[chosen], 1e-12)[..., None]
        precision = 1 / (excess / spread * _SCREENED_VARIANCE + 1e-9)
        of_sparse = np.where(excess > 0, _L2, precision)
        l2 = np.where(
            kept > 0, kept / 2, np.concatenate([precision, of_sparse, of_sparse]) * penalty
        )
        # A fair indicator's pull is half of this by chance alone.
        strict = max(np.sqrt(len(self.outcome) * self.loss.curvature) / self.unit, 2 * _L1)
        l1 = np.repeat([0, _L1, strict], len(self.rows))[:, None, None] * penalty * (kept == 0)
        rows = np.tile(self.rows, (3, 1))
        return self._fit(chosen, l2 * self.unit**2, l1 * self.unit, rows, progress)

    def blend(self, members: list[Fits], priors: list[_Share]) -> Blend:
        """The base, plus a share of what each member adds to it. This also calibrates."""
        base, rows = self._held(self.base), np.concatenate(self.left_out)
        terms = np.stack([base, *(self._held(member) - base for member in members)]).astype(float)
        loss, everyone = Loss(self.objective, self.outcome.take(rows)), np.ones((1, len(rows)))
        count, level = len(terms), self.base.intercept.mean(axis=0)
        start, deviations, tolls = np.transpose([_Share(1), *priors, *[_Share(0, 1)] * len(level)])

        def logits(values: np.ndarray) -> np.ndarray:
            return np.tensordot(values[:count], terms, 1) + values[count:, None] + level

        def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
            (value,), (slope,) = loss.summed(logits(values)[None], everyone)
            pull, change = np.r_[np.tensordot(terms, slope), slope.sum(axis=1)], values - start
            prior, whole = change / deviations**2, values[1:count].sum()
            toll = tolls @ values / whole
            pull[1:count] += (tolls[1:count] - toll) / whole
            return value + change @ prior / 2 + toll, pull + prior

        # The first member always counts a little, so that even a null cohort has a ranking.
        least = np.r_[0, 0.05, np.zeros(count - 2), np.full(len(level), -np.inf)]
        bounds = optimize.Bounds(least, np.inf)
        best = optimize.minimize(cost, start, jac=True, bounds=bounds, tol=1e-6).x
        shares = [float(best[0] - best[1:count].sum()), *best[1:count].tolist()]
        parts = [a * fit.weights for a, fit in zip(shares, [self.base, *members], strict=True)]
        weights = np.sum(parts, axis=0)
        return Blend(weights, level[:, 0] + best[count:], self.left_out, logits(best).T)

    def _held(self, fits: Fits) -> np.ndarray:
        """(outputs, rows left out), less the intercept, which is biased against their labels."""
        centred = fits.logits - fits.intercept
        return np.hstack([each[:, rows] for each, rows in zip(centred, self.left_out, strict=True)])

    def _fit(
        self,
        chosen: np.ndarray,
        l2: np.ndarray,
        l1: np.ndarray | float,
        rows: np.ndarray,
        progress: Callable[[float], None] = unreported,
    ) -> list[Fits]:
        regressors = self.candidates.only(chosen)
        fits = descend(regressors, self.loss, rows, l2, l1, tolerance=3e-4, progress=progress)
        return self._apart(self.candidates.in_full(fits, chosen))

    def _apart(self, fits: Fits) -> list[Fits]:
        count = len(fits.weights) // len(self.rows)
        return [Fits(*parts) for parts in zip(*(np.split(a, count) for a in fits), strict=True)]


def _left_out(dataset: Dataset, rng: np.random.Generator) -> list[np.ndarray]:
    """Folds that keep each patient's samples together, dealt out stratum by stratum."""
    _, first, group = np.unique(dataset.groups, return_index=True, return_inverse=True)
    parts = min(max(_FOLDS, 2 * len(dataset) // _ENOUGH_LEFT_OUT), len(first))
    order = np.lexsort((rng.random(len(first)), dataset.outcome.strata[first]))
    part_of = (np.argsort(order) % parts)[group]
    count = np.clip(round(_ENOUGH_LEFT_OUT * parts / len(dataset)), min(2, parts), parts)
    return [np.flatnonzero(part_of == part) for part in range(count)]
