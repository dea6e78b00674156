"""Survival as clinicians read it: risk groups, their curves, and AUC at chosen times."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from graphpath.evaluation.influence import Measured, ranking
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import balancing_weights
from graphpath.evaluation.survival import Z_95, cox, kaplan_meier, log_rank

_EVENT_QUANTILES = (0.25, 0.5, 0.75)
_FEWEST_EVENTS_PER_COLUMN = 2
Row = dict[str, Any]


def survival_tables(held: HeldOut, risks: Mapping[str, np.ndarray]) -> dict[str, pd.DataFrame]:
    """``risk_groups``, ``survival_curves`` and ``time_auc``, from each model's centred risks."""
    groups, curves, areas = [], {}, []
    for model, scores in risks.items():
        rows, is_high = _risk_groups(held, scores)
        outcome = held.dataset.outcome.take(rows)
        times, events = outcome.values, outcome.strata.astype(bool)
        counts: Row = {}
        for name, among in (("low", ~is_high), ("high", is_high)):
            counts |= {f"patients_{name}": among.sum(), f"events_{name}": events[among].sum()}
            if among.any():
                curves[model, name] = kaplan_meier(times[among], events[among])
        groups += [{"model": model, **row, **counts} for row in risk_group_ratios(held, scores)]
        areas += [{"model": model, **row} for row in _areas(held, scores, times, events)]
    return {
        "risk_groups": pd.DataFrame(groups),
        "survival_curves": pd.concat(curves, names=["model", "group"]).reset_index([0, 1]),
        "time_auc": pd.DataFrame(
            areas, columns=["model", "time", "auc", "low", "high", "cases", "controls"]
        ),
    }


def _risk_groups(held: HeldOut, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of the dataset for each patient, and whether her mean held-out risk is high."""
    keys = [held.dataset.groups[held.rows], held.outcome.values, held.outcome.strata]
    patients = pd.Series(held.rows).groupby(keys, sort=False).ngroup().to_numpy()
    return held.rows[np.unique(patients, return_index=True)[1]], np.bincount(patients, risks) >= 0


def risk_group_ratios(held: HeldOut, risks: np.ndarray) -> list[Row]:
    """The hazard ratio of the high-risk group, and its test: alone, and beside the covariates."""
    rows, is_high = _risk_groups(held, risks)
    outcome, covariates = held.dataset.outcome.take(rows), held.dataset.cohort.covariates
    times, events = outcome.values, outcome.strata.astype(bool)
    patients = pd.factorize(held.dataset.groups[rows])[0]
    adjustments = {"": np.zeros((len(rows), 0))}
    if len(covariates.columns):
        adjustments[", ".join(map(str, covariates))] = _numbers(covariates.iloc[rows])
    ratios = []
    for names, others in adjustments.items():
        row: Row = {"adjusted_for": names} | dict.fromkeys(("hazard_ratio", "low", "high"), np.nan)
        statistic = np.nan if names else log_rank(times, events, is_high)
        widening = 1 + held.reciprocity
        is_estimable = events[is_high].any() and events[~is_high].any()
        if is_estimable and events.sum() >= _FEWEST_EVENTS_PER_COLUMN * (1 + others.shape[1]):
            fit = cox(times, events, np.column_stack([is_high, others]))
            variance, effect = fit.covariance[0, 0], fit.coefficients[0]
            if patients.max() + 1 < len(rows):  # groups that hold several outcomes, such as sites
                clustered = np.square(np.bincount(patients, fit.influence[:, 0])).sum()
                widening *= max(1, clustered / variance)
            if variance < 100:  # else the groups do not overlap in time, or repeat a covariate
                margin = Z_95 * np.sqrt(variance * widening)
                ends = np.exp([effect, effect - margin, effect + margin])
                row |= dict(zip(("hazard_ratio", "low", "high"), ends, strict=True))
                statistic = effect**2 / variance if names else statistic
        ratios.append(row | {"p_value": chdtrc(1, statistic / widening)})
    return ratios


def _numbers(covariates: pd.DataFrame) -> np.ndarray:
    """Standardised, with an indicator for each category but the first, and the mean for a gap."""
    columns = [
        pd.get_dummies(values.to_frame(), drop_first=True, dtype=float).mask(values.isna(), axis=0)
        for _, values in covariates.reset_index(drop=True).items()
    ]
    table = pd.concat(columns, axis=1, ignore_index=True)
    table = table.loc[:, table.std() > 0]
    return ((table - table.mean()) / table.std()).fillna(0).to_numpy(float)


def _areas(
    held: HeldOut, risks: np.ndarray, times: np.ndarray, events: np.ndarray
) -> Iterator[Row]:
    """Those with an event by a time against those who outlived it, weighted for censoring."""
    if not events.any():
        return
    follow_up = kaplan_meier(times, ~events)
    when, failed = held.outcome.values, held.outcome.strata.astype(bool)
    just_before = np.maximum(follow_up["time"].searchsorted(when) - 1, 0)
    still_followed = follow_up["survival"].to_numpy()[just_before]
    for time in sorted({float(f"{t:.2g}") for t in np.quantile(times[events], _EVENT_QUANTILES)}):
        is_case, is_control = failed & (when <= time), when > time
        weights = is_case / still_followed + is_control
        area = _area(held, is_case, risks, weights)
        if not np.isnan(area.value):
            auc, low, high = held.interval(area, "auc")
            counts = {"cases": np.sum(events & (times <= time)), "controls": np.sum(times > time)}
            yield {"time": time, "auc": auc, "low": low, "high": high, **counts}


def _area(held: HeldOut, is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> Measured:
    """Always pooled: an early time has few cases, however large the test parts."""
    known, balanced = weights > 0, weights.copy()
    balanced[known] *= balancing_weights(is_case[known], held.fits[known])
    return ranking(is_case, risks, balanced)[1]
