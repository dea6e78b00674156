"""Kaplan and Meier's curve, the log-rank test, Cox's model, and from a risk to a probability."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import ndtri

from graphpath.data import Outcome
from graphpath.evaluation.rounding import leading_unit, rounded, significant
from graphpath.evaluation.stratified import rows_by_batch

Z_95 = float(ndtri(0.975))
_NEWTON_STEPS = 50
_RISK_KNOTS, _TIME_KNOTS = 100, 500
_MOST_STEPS = 125
#: The prior precision of the log hazard ratio for a standard deviation of risk.
_SLOPE_PENALTY = 1.0


def kaplan_meier(times: np.ndarray, events: np.ndarray) -> pd.DataFrame:
    """``time, at_risk, events, censored, survival, low, high``, at 0 and at every time.

    The 95% band is Greenwood's, on the log(-log) scale; it is NaN once the curve reaches 0.
    """
    steps, position = np.unique(np.r_[0, times], return_inverse=True)
    at_risk, died = _risk_table(position[1:], events, len(steps))
    survival = np.cumprod(1 - died / at_risk)
    with np.errstate(all="ignore"):
        spread = np.sqrt(np.cumsum(died / at_risk / (at_risk - died))) / np.log(survival)
        low, high = survival ** np.exp([-Z_95 * spread, Z_95 * spread])
    censored = -np.diff(at_risk, append=0) - died
    counts = {"time": steps, "at_risk": at_risk, "events": died, "censored": censored}
    return pd.DataFrame(counts | {"survival": survival, "low": low, "high": high})


def log_rank(
    times: np.ndarray, events: np.ndarray, in_group: np.ndarray, strata: np.ndarray | None = None
) -> float:
    """The statistic, which is chi-squared with one degree of freedom; NaN with one group."""
    excess, variance = 0.0, 0.0
    for rows in rows_by_batch(np.zeros(len(times), int) if strata is None else strata):
        steps, position = np.unique(times[rows], return_inverse=True)
        own, theirs = events[rows], in_group[rows]
        at_risk, died = _risk_table(position, own, len(steps))
        theirs_at_risk, theirs_died = _risk_table(position[theirs], own[theirs], len(steps))
        share, spared = theirs_at_risk / at_risk, (at_risk - died) / np.maximum(at_risk - 1, 1)
        excess += np.sum(theirs_died - died * share)
        variance += np.sum(died * share * (1 - share) * spared)
    return float(excess**2 / variance) if variance else np.nan


def _risk_table(
    position: np.ndarray, events: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    at_risk = np.bincount(position, minlength=steps)[::-1].cumsum()[::-1]
    return at_risk, np.bincount(position[events.astype(bool)], minlength=steps)


class Cox(NamedTuple):
    """``influence`` is each sample's on the coefficients."""

    coefficients: np.ndarray
    covariance: np.ndarray
    influence: np.ndarray
    log_likelihood: float


def cox(
    times: np.ndarray,
    events: np.ndarray,
    columns: np.ndarray,
    penalty: float = 1e-6,
    strata: np.ndarray | None = None,
) -> Cox:
    """Cox's model of (samples, columns) numbers, with Efron's rule for tied times.

    Each of the ``strata`` has its own baseline hazard. The slight ridge ``penalty`` keeps a column
    that separates the events, or repeats another, from spoiling the rest.
    """
    strata = np.zeros(len(times), int) if strata is None else strata
    places = strata * len(times) + np.unique(times, return_inverse=True)[1]
    order = np.lexsort((~events.astype(bool), places))
    places, strata, died = places[order], strata[order], np.flatnonzero(events[order])
    x = (columns - columns.mean(axis=0))[order]
    first = places.searchsorted(places[died])
    tied = np.bincount(first)[first]
    gone = ((died - first) / tied)[:, None]
    # Where the tied events end their stratum, no one is at risk after them.
    goes_on = (np.r_[strata, -1][first + tied] == strata[died])[:, None]
    after, bounds = np.minimum(first + tied, len(x) - 1), np.flatnonzero(np.diff(strata)) + 1
    ridge = penalty * np.eye(x.shape[1])

    def over_risk_sets(values: np.ndarray) -> np.ndarray:
        later = np.vstack([own[::-1].cumsum(axis=0)[::-1] for own in np.split(values, bounds)])
        return (1 - gone) * later[first] + gone * goes_on * later[after]

    def over_events(values: np.ndarray) -> np.ndarray:
        """The transpose: for each sample, a sum over the risk sets that hold it."""
        starting = np.zeros((len(x), values.shape[1]))
        np.add.at(starting, first, (1 - gone) * values)
        np.add.at(starting, after, gone * goes_on * values)
        return np.vstack([own.cumsum(axis=0) for own in np.split(starting, bounds)])

    coefficients, step, best = np.zeros(x.shape[1]), np.zeros(x.shape[1]), -np.inf
    for _ in range(_NEWTON_STEPS):
        risks = x @ (trial := coefficients + step)
        risks -= risks.max()
        hazards = np.exp(np.maximum(risks, -500))[:, None]
        totals = over_risk_sets(hazards)
        likelihood = float(risks[died].sum() - np.log(totals).sum() - trial @ ridge @ trial / 2)
        if likelihood < best - 1e-9:
            step /= 2
            continue
        means, exposure = over_risk_sets(hazards * x) / totals, hazards * over_events(1 / totals)
        covariance = np.linalg.inv(x.T @ (exposure * x) - means.T @ means + ridge)
        residuals = hazards * over_events(means / totals) - exposure * x
        residuals[died] += x[died] - pd.DataFrame(means).groupby(first).transform("mean").to_numpy()
        coefficients, gain, best = trial, likelihood - best, likelihood
        step = covariance @ (residuals.sum(axis=0) - ridge @ coefficients)
        if gain < 1e-9:
            break
    return Cox(coefficients, covariance, (residuals @ covariance)[order.argsort()], best)


class Baseline(BaseModel):
    """From a centred risk to the probability of surviving, whatever scale the risk is on.

    ``log_hazards`` are relative, at the knots ``risks``. ``hazards`` are cumulative, for a log
    hazard of 0, at even steps from 0 to ``last_time``, by when follow-up had ended. Before format 3
    they were those from each of the ``times`` of events on.
    """

    risks: list[float]
    log_hazards: list[float]
    times: list[float] = []
    hazards: list[float]
    last_time: float

    @classmethod
    def fit(cls, tested: Outcome, risks: np.ndarray, everyone: Outcome, rounds: float = 1) -> Self:
        """Learn from held-out risks, since a fit overrates what it knows of its own patients.

        Parameters
        ----------
        tested, risks
            Outcomes, and the centred risks that fits gave them without having seen them.
        everyone
            The whole cohort. The mean predicted curve is its Kaplan-Meier curve.
        rounds
            How often the average sample is in ``tested``.
        """
        assert tested.events is not None
        assert everyone.events is not None
        levels = (np.arange(_RISK_KNOTS) + 0.5) / _RISK_KNOTS
        quantiles = np.quantile(risks, levels)
        knots, position = np.unique(quantiles, return_inverse=True)
        normal = np.bincount(position, ndtri(levels)) / np.bincount(position)
        # The log hazard is linear in the risk or in its normal score, whichever fits better.
        fits = []
        for scale in (knots / (quantiles.std() or 1), normal):
            column = np.interp(risks, knots, scale)[:, None]
            fit = cox(tested.values, tested.events, column, _SLOPE_PENALTY * rounds)
            fits.append((fit.log_likelihood, max(fit.coefficients[0], 0) * (scale - column.mean())))
        log_hazards = max(fits, key=lambda fit: fit[0])[1]

        curve = kaplan_meier(everyone.values, everyone.events).query("events > 0")
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _TIME_KNOTS).astype(int))]
        # Where the last patient's event takes the curve to 0, half of her is taken to remain.
        target = np.maximum(curve["survival"].to_numpy(), 0.5 / len(everyone))
        relative, hazards = np.exp(log_hazards[position]), np.zeros(len(target))
        for _ in range(_NEWTON_STEPS):
            surviving = np.exp(-np.outer(hazards, relative))
            hazards += (surviving.mean(axis=1) - target) / (surviving * relative).mean(axis=1)
        return cls(
            risks=knots.tolist(),
            log_hazards=log_hazards.tolist(),
            times=curve["time"].tolist(),
            hazards=hazards.tolist(),
            last_time=float(everyone.values.max()),
        ).on_a_grid()

    def on_a_grid(self) -> Self:
        """At round times and risks, so that it holds no patient's own."""
        if not self.times:
            return self
        least = self.last_time / _MOST_STEPS
        step = next(each for each in leading_unit(least) * np.array([1, 2, 5, 10]) if each >= least)
        last_time = float(rounded(self.last_time, step, np.ceil))
        grid = np.linspace(0, last_time, round(last_time / step) + 1)
        risks = np.unique(significant(self.risks, 2))
        return type(self)(
            risks=risks.tolist(),
            log_hazards=np.interp(risks, self.risks, self.log_hazards).tolist(),
            hazards=self._hazards(grid * (1 + 1e-12)).tolist(),
            last_time=last_time,
        )

    def survival(self, risks: np.ndarray, times: Sequence[float] | np.ndarray) -> np.ndarray:
        """A (samples, times) matrix of probabilities; NaN past the end of follow-up."""
        hazards = self._hazards(times)
        hazards[np.asarray(times) > self.last_time] = np.nan
        relative = np.exp(np.interp(risks, self.risks, self.log_hazards))
        return np.exp(-np.outer(relative, hazards))

    def _hazards(self, times: Sequence[float] | np.ndarray) -> np.ndarray:
        if self.times:
            return np.r_[0, self.hazards][np.searchsorted(self.times, times, side="right")]
        grid = np.linspace(0, self.last_time, len(self.hazards))
        return np.asarray(np.interp(times, grid, self.hazards))
