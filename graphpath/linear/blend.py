"""Linear fits under several priors, weighed by how well they predict patients left out of them.

A cohort's signal may sit in a few genes or be spread over thousands. A hundred patients cannot
say which, so the fits are averaged, and only evidence moves the weight off the ridge.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from graphpath.data import Dataset, PathwayNetwork
from graphpath.evaluation.splits import deal_folds
from graphpath.features import Features
from graphpath.linear.additive import AdditiveModel
from graphpath.linear.candidates import Candidates
from graphpath.linear.ridge import fit_ridge
from graphpath.linear.solver import Fits, fista, one_thread
from graphpath.training import Loss, Objective
from graphpath.training.contract import unreported

_FOLDS = 5
#: A large cohort needs only this many patients left out, in as few as two folds.
_ENOUGH_LEFT_OUT = 800
#: Candidates screened in all, and the fewest for one output.
_SCREENED, _FEWEST_SCREENED = 300, 40
#: The logit's prior variance from screened candidates, and the lenient lasso's two penalties.
_SCREENED_VARIANCE, _L1, _L2 = 3.0, 2.5, 0.5
#: Multiples of the likeliest penalty, each with its expected share of a blend of ridges.
_RIDGE_STRENGTHS = {1: 0.4, 0.25: 0.25, 4: 0.25, 16: 0.3}


class _SharePrior(NamedTuple):
    """A normal prior on a fit's share of the blend, and a ``penalty`` in nats on its proportion.

    A penalty on the proportion, unlike one on the share, still tells when all shares are small.
    """

    mean: float
    deviation: float
    penalty: float = 0.0


#: The ridge, then the three fits of few genes, which transfer badly and so must earn their share.
_PRIORS = [_SharePrior(1.15, 0.5), *[_SharePrior(0, 0.5, penalty=8)] * 3]


class AdditiveFit(NamedTuple):
    """A model with the (samples, outputs) ``logits`` of its training samples.

    Those of the rows that a fold ``left_out`` come from the fit that did not see them.
    ``burdens`` has their counts of alterations above and below 0 in each layer, or 0 if unknown.
    """

    model: AdditiveModel
    logits: np.ndarray
    left_out: list[np.ndarray]
    burdens: np.ndarray


def fit_additive(
    features: Features,
    dataset: Dataset,
    network: PathwayNetwork | None,
    seed: int = 0,
    *,
    loads: bool = True,
    **options: Any,
) -> AdditiveFit:
    """The default model's additive part, or with no ``network`` the ``ridge`` baseline.

    ``options`` are those of `blend_priors`.
    """
    objective, readings = Objective.balanced(dataset.outcome), features.read(dataset.cohort)
    inputs = features.inputs(readings, training=True)
    with one_thread():
        candidates = Candidates.of(
            features, inputs, network and features.incidence(network), loads=loads
        )
        blended = blend_priors if network else blend_ridges
        blend = blended(candidates, dataset, objective, seed, **options)
    weights, left_out = blend.weights.mean(axis=0), np.concatenate(blend.left_out)
    intercept = blend.intercept - weights @ candidates.regressors.mean
    weights = candidates.basis @ weights.T
    logits = (inputs.times(weights.astype(np.float32)) + intercept).astype(np.float32)
    del candidates, inputs  # as large as the inputs that are made next
    model = AdditiveModel.of(features, objective, weights, intercept, features.inputs(readings))
    logits[left_out] = blend.logits
    burdens = np.nan_to_num(readings.burdens[:, :, 0, :2]).reshape(len(dataset), -1)
    return AdditiveFit(model, logits, blend.left_out, burdens)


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
    """A ridge of all candidates, a ridge of screened ones, and a lenient and a strict lasso.

    ``penalty`` multiplies all their penalties.
    """
    folds = _Folds(candidates, dataset, objective, seed)
    members = folds.ridge(np.array([penalty]), lambda share: progress(0.6 * share))
    if with_sparse:
        members += folds.screened(penalty, lambda share: progress(0.6 + 0.4 * share))
    return folds.blend(members, _PRIORS[: len(members)])


def blend_ridges(
    candidates: Candidates, dataset: Dataset, objective: Objective, seed: int
) -> Blend:
    """Ridges alone: at the likeliest penalty, and at a weaker and two stronger ones."""
    # With no sparse fit beside them, calls and burden do best held less tightly.
    groups = [
        group._replace(discount=1, base_l2=group.base_l2 / 10) if group.discount < 1 else group
        for group in candidates.groups
    ]
    folds = _Folds(replace(candidates, groups=groups), dataset, objective, seed)
    members = folds.ridge(np.array([*_RIDGE_STRENGTHS]), unreported)
    return folds.blend(members, [_SharePrior(share, 0.2) for share in _RIDGE_STRENGTHS.values()])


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
        kept = np.flatnonzero(candidates.base_l2)
        (self.base,) = self._fit(kept, candidates.base_l2[kept], 0.0, self.rows)

    def ridge(self, strengths: np.ndarray, progress: Callable[[float], None]) -> list[Fits]:
        rows, each = np.tile(self.rows, (len(strengths), 1)), strengths.repeat(len(self.rows))
        return self._apart(
            fit_ridge(self.candidates, self.outcome, self.loss, rows, each, progress)
        )

    def screened(self, penalty: float, progress: Callable[[float], None]) -> list[Fits]:
        """Three fits of the candidates that each fold's base leaves most to gain from."""
        regressors, base_l2 = self.candidates.regressors, self.candidates.base_l2
        grad = regressors.rmatvec(self.loss.summed(self.base.logits, self.rows)[1])
        # A score test divides by the deviation. Its root keeps rare calls from leading.
        scores = np.abs(grad) * ((base_l2 == 0) / (regressors.variance + 1e-9) ** 0.25)
        count = max(_FEWEST_SCREENED, _SCREENED // self.loss.outputs)
        if count < len(base_l2):
            scores -= np.partition(scores, -count - 1, axis=2)[..., -count - 1, None]
        chosen = np.flatnonzero((scores > 0).any(axis=(0, 1)) | (base_l2 > 0))
        excess, base_l2 = np.maximum(scores[..., chosen], 0), base_l2[chosen]
        # The screened ridge's prior variances follow the scores; the unscreened get next to none.
        spread = np.maximum(excess @ regressors.variance[chosen], 1e-12)[..., None]
        of_ridge = 1 / (excess / spread * _SCREENED_VARIANCE + 1e-9)
        of_lasso = np.where(excess > 0, _L2, of_ridge)
        l2 = np.concatenate([of_ridge, of_lasso, of_lasso]) * penalty
        # The strict penalty is twice the deviation of a fair indicator's gradient under the null.
        strict = max(np.sqrt(len(self.outcome) * self.loss.curvature), 2 * _L1)
        l1 = np.repeat([0, _L1, strict], len(self.rows))[:, None, None] * penalty * (base_l2 == 0)
        rows = np.tile(self.rows, (3, 1))
        return self._fit(chosen, np.where(base_l2 > 0, base_l2 / 2, l2), l1, rows, progress)

    def blend(self, members: list[Fits], priors: list[_SharePrior]) -> Blend:
        """The base, plus a share of what each member adds to it. This also calibrates."""
        base, rows = self._held(self.base), np.concatenate(self.left_out)
        terms = np.stack([base, *(self._held(member) - base for member in members)]).astype(float)
        loss, everyone = Loss(self.objective, self.outcome.take(rows)), np.ones((1, len(rows)))
        count, intercept = len(terms), self.base.intercept.mean(axis=0)
        of_intercepts = [_SharePrior(0, 1)] * len(intercept)
        start, deviations, penalties = np.transpose([_SharePrior(1, 0.2), *priors, *of_intercepts])

        def logits(values: np.ndarray) -> np.ndarray:
            return np.tensordot(values[:count], terms, 1) + values[count:, None] + intercept

        def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
            (value,), (grad_logits,) = loss.summed(logits(values)[None], everyone)
            grad = np.r_[np.tensordot(terms, grad_logits), grad_logits.sum(axis=1)]
            grad_prior, total = (values - start) / deviations**2, values[1:count].sum()
            penalty = penalties @ values / total
            grad[1:count] += (penalties[1:count] - penalty) / total
            return value + (values - start) @ grad_prior / 2 + penalty, grad + grad_prior

        # The first member always counts a little, so that even a null cohort has a ranking.
        least = np.r_[0, 0.05, np.zeros(count - 2), np.full(len(intercept), -np.inf)]
        bounds = optimize.Bounds(least, np.inf)
        best = optimize.minimize(objective, start, jac=True, bounds=bounds, tol=1e-6).x
        shares = [float(best[0] - best[1:count].sum()), *best[1:count].tolist()]
        parts = [a * fit.weights for a, fit in zip(shares, [self.base, *members], strict=True)]
        weights = np.sum(parts, axis=0)
        return Blend(weights, intercept[:, 0] + best[count:], self.left_out, logits(best).T)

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
        fits = fista(regressors, self.loss, rows, l2, l1, tolerance=3e-4, progress=progress)
        return self._apart(self.candidates.in_full(fits, chosen))

    def _apart(self, fits: Fits) -> list[Fits]:
        count = len(fits.weights) // len(self.rows)
        return [Fits(*parts) for parts in zip(*(np.split(a, count) for a in fits), strict=True)]


def _left_out(dataset: Dataset, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each fold that is fitted."""
    wanted = max(_FOLDS, 2 * len(dataset) // _ENOUGH_LEFT_OUT)
    fold_of = deal_folds(dataset.outcome, dataset.groups, wanted, rng)
    folds = fold_of.max() + 1
    count = np.clip(round(_ENOUGH_LEFT_OUT * folds / len(dataset)), min(2, folds), folds)
    return [np.flatnonzero(fold_of == fold) for fold in range(count)]
