"""Survival as clinicians read it: risk groups, their curves, and AUC at chosen times."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from graphpath.data import Outcome
from graphpath.evaluation.influence import Measured
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import balancing_weights
from graphpath.evaluation.stratified import area_within
from graphpath.evaluation.survival import Z_95, cox, kaplan_meier, log_rank
from graphpath.evaluation.verdicts import COVARIATES
from graphpath.features.covariates import covariate_design

_EVENT_QUANTILES = (0.25, 0.5, 0.75)
_FEWEST_EVENTS_PER_COLUMN = 2
_DOUBT = 0.05
Row = dict[str, Any]


def survival_tables(held: HeldOut, risks: Mapping[str, np.ndarray]) -> dict[str, pd.DataFrame]:
    """``risk_groups``, ``survival_curves`` and ``time_auc``, from each model's centred risks."""
    groups, curves, areas = [], {}, []
    clinical = risks.get(COVARIATES)
    # The covariates' own model can add to them only through a bend or an interaction that the
    # adjustment misses. Then its groups are allowed for too, or the omics would get that credit.
    if clinical is not None and not risk_group_ratios(held, clinical)[-1]["p_value"] < _DOUBT:
        clinical = None
    for model, scores in risks.items():
        rows, is_high = _risk_groups(held, scores)
        outcome = held.dataset.outcome.take(rows)
        times, events = outcome.values, outcome.strata.astype(bool)
        for name, among in (("low", ~is_high), ("high", is_high)):
            if among.any():
                curves[model, name] = kaplan_meier(times[among], events[among])
        groups += [{"model": model, **row} for row in risk_group_ratios(held, scores, clinical)]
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


def risk_group_ratios(
    held: HeldOut, risks: np.ndarray, clinical: np.ndarray | None = None
) -> list[Row]:
    """The hazard ratio of the high-risk group, and its test: alone, and beside the covariates.

    The groups of the risks ``clinical`` count as one more covariate.
    """
    rows, is_high = _risk_groups(held, risks)
    ratios = [{"adjusted_for": ""} | _ratio(held, rows, is_high)]
    if names := ", ".join(map(str, covariates := held.dataset.cohort.covariates)):
        others, complete = covariate_design(covariates.iloc[rows])
        if clinical is not None:
            others = np.column_stack([others, _risk_groups(held, clinical)[1]])
            names += " and their own risk groups"
        adjusted = _ratio(held, rows[complete], is_high[complete], others[complete])
        ratios.append({"adjusted_for": names} | adjusted)
    return ratios


def _ratio(
    held: HeldOut, rows: np.ndarray, is_high: np.ndarray, others: np.ndarray | None = None
) -> Row:
    """With ``others`` the test is Wald's, and without it is the log-rank test."""
    outcome, batches = held.dataset.outcome.take(rows), held.dataset.batches[rows]
    times, events = outcome.values, outcome.strata.astype(bool)
    row: Row = dict.fromkeys(("hazard_ratio", "low", "high"), np.nan)
    statistic = log_rank(times, events, is_high, batches) if others is None else np.nan
    widening = 1 + held.reciprocity
    if events[is_high].any() and events[~is_high].any():
        columns = np.column_stack([is_high, *([] if others is None else [_independent(others)])])
        if events.sum() >= _FEWEST_EVENTS_PER_COLUMN * columns.shape[1]:
            fit = cox(times, events, columns, strata=batches)
            variance, effect = fit.covariance[0, 0], fit.coefficients[0]
            patients = pd.factorize(held.dataset.groups[rows])[0]
            if patients.max() + 1 < len(rows):  # groups that hold several outcomes, such as sites
                clustered = np.square(np.bincount(patients, fit.influence[:, 0])).sum()
                widening *= max(1, clustered / variance)
            if variance < 100:  # else the groups do not overlap in time, or repeat a covariate
                margin = Z_95 * np.sqrt(variance * widening)
                row = dict(
                    zip(row, np.exp([effect, effect - margin, effect + margin]), strict=True)
                )
                statistic = statistic if others is None else effect**2 / variance
    row["p_value"] = chdtrc(1, statistic / widening)
    for name, among in (("low", ~is_high), ("high", is_high)):
        row |= {f"patients_{name}": among.sum(), f"events_{name}": events[among].sum()}
    return row


def _independent(columns: np.ndarray) -> np.ndarray:
    """As few columns as span the same differences between samples."""
    vectors, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0, dtype=float), False)
    return vectors[:, sizes > 1e-5 * np.sqrt(len(columns))] * np.sqrt(len(columns))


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
            counts = {"cases": np.sum(events & (times <= time)), "controls": np.sum(times > time)}
            known = Outcome("binary", np.repeat([1, 0], [*counts.values()]), ("later", "by then"))
            auc, low, high = held.interval(area, "auc", known)
            yield {"time": time, "auc": auc, "low": low, "high": high, **counts}


def _area(held: HeldOut, is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> Measured:
    """Always pooled: an early time has few cases, however large the test parts."""
    known, balanced = weights > 0, weights.copy()
    balanced[known] *= balancing_weights(is_case[known], held.fits[known])
    return area_within(is_case, risks, balanced, held.batches)
