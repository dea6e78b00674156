"""From held-out predictions to the tables of estimates and comparisons."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from graphpath.data import Dataset, Outcome
from graphpath.evaluation.conformal import Conformal
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.influence import Measured
from graphpath.evaluation.intervals import HeldOut, Interval
from graphpath.evaluation.metrics import (
    HEADLINE_METRIC,
    chance_level,
    measure,
    outcome_of,
    scores_of,
)
from graphpath.evaluation.prognosis import survival_tables
from graphpath.evaluation.splits import Split
from graphpath.evaluation.survival import Baseline
from graphpath.evaluation.verdicts import COVARIATES, judge_controls, judge_models, lead_model
from graphpath.features.covariates import covariate_design


@dataclass(frozen=True, eq=False)
class Tested:
    """One model's scores and chosen classes, with their outcomes, in the order of ``held.rows``."""

    held: HeldOut
    outcome: Outcome
    scores: np.ndarray
    chosen: np.ndarray

    @cached_property
    def overall(self) -> dict[str, Measured]:
        if (held := self.held).pooled:
            return measure(self.outcome, self.scores, self.chosen, held.fits, held.batches)
        splits = self._splits
        return {
            name: Measured(
                float(np.mean([each[name].value for each in splits])),
                np.concatenate([each[name].influence for each in splits]) / len(splits),
            )
            for name in splits[0]
        }

    @cached_property
    def by_split(self) -> pd.DataFrame:
        return pd.DataFrame({name: m.value for name, m in each.items()} for each in self._splits)

    @cached_property
    def _splits(self) -> list[dict[str, Measured]]:
        return [
            measure(
                self.outcome.take(p), self.scores[p], self.chosen[p], None, self.held.batches[p]
            )
            for p in self.held.parts
        ]


def assess(
    dataset: Dataset,
    predictions: pd.DataFrame,
    splits: Sequence[Split] = (),
    controls: Mapping[str, pd.DataFrame] | None = None,
    controlled: str = "",
) -> dict[str, pd.DataFrame]:
    """The tables ``estimates``, ``comparison``, ``verdicts`` and those of survival and controls.

    Parameters
    ----------
    predictions
        As in predictions.csv. Every model has a row for each test sample of each split.
    splits
        Without them, every sample was scored once by models that saw none of them.
    controls, controlled
        The predictions of each control, and the model whose controls they are.
    """
    held = HeldOut(dataset, splits)
    models = {str(m): tested(held, rows) for m, rows in predictions.groupby("model", sort=False)}
    metric = HEADLINE_METRIC[dataset.outcome.task]
    headlines = {name: each.overall[metric] for name, each in models.items()}
    tables = {
        "estimates": estimates(held, models),
        "comparison": comparison(held, models),
        "verdicts": judge_models(held, headlines, metric),
    }
    complete = covariate_design(dataset.cohort.covariates).complete
    if COVARIATES in models and len(models) > 1 and not complete[held.rows].all():
        fair = _against_covariates(held, splits, complete, predictions, lead_model(models))
        tables["verdicts"] = pd.concat([fair, tables["verdicts"][1:]])
    if dataset.outcome.task == "survival":
        tables |= survival_tables(held, {name: each.scores for name, each in models.items()})
    if controls:
        rivals = {name: tested(held, rows).overall[metric] for name, rows in controls.items()}
        tables["controls"] = judge_controls(held, headlines[controlled], headlines | rivals, metric)
    return tables


def calibrated(decision: Decision, dataset: Dataset, held_out: pd.DataFrame) -> Decision:
    """With what one model's ``held_out`` rows of predictions.csv say about reading its scores."""
    outcome, scores = outcome_of(held_out, dataset.outcome), scores_of(held_out, dataset.outcome)
    if outcome.task == "survival":
        rounds = len(held_out) / held_out["sample"].nunique()
        baseline = Baseline.fit(outcome, scores, dataset.outcome, rounds)
        return decision.model_copy(update={"baseline": baseline})
    patients = dataset.groups[dataset.cohort.samples.get_indexer(held_out["sample"])]
    return decision.model_copy(update={"conformal": Conformal.fit(outcome, scores, patients)})


def _against_covariates(
    held: HeldOut,
    splits: Sequence[Split],
    complete: np.ndarray,
    predictions: pd.DataFrame,
    lead: str,
) -> pd.DataFrame:
    """Their verdict among those who lack none: elsewhere the omics may only reveal the gap."""
    metric = HEADLINE_METRIC[held.outcome.task]
    pair = dict.fromkeys((lead, COVARIATES), Measured.undefined(len(held.rows)))
    if not complete[held.rows].any():
        return judge_models(held, pair, metric)
    held, by_model = HeldOut(held.dataset, splits, complete), predictions.groupby("model")
    pair = {name: tested(held, by_model.get_group(name)).overall[metric] for name in pair}
    verdict = judge_models(held, pair, metric)
    among = f" That is among the {held.patients:,} patients who lack no covariate."
    return verdict.assign(text=verdict["text"] + among)


def tested(held: HeldOut, predictions: pd.DataFrame) -> Tested:
    """Score one model's rows of predictions.csv against their own labels, which may be shuffled."""
    outcome = held.outcome
    row = held.dataset.cohort.samples.get_indexer(predictions["sample"])
    keys = pd.MultiIndex.from_arrays([predictions.get("repeat", 0 * row), row])
    table = predictions.set_index(keys).loc[pd.MultiIndex.from_arrays([held.fits, held.rows])]
    chosen = pd.Index(outcome.classes).get_indexer(table["prediction"])
    if "label" in table:
        outcome = outcome_of(table, outcome)
    return Tested(held, outcome, scores_of(table, outcome), chosen)


def estimates(held: HeldOut, models: Mapping[str, Tested]) -> pd.DataFrame:
    """``model, metric, estimate, low, high, chance, patients, undefined, within``."""
    rows = [
        (
            *(model, metric, *held.interval(measured, metric)),
            *(
                chance_level(metric, held.outcome),
                held.patients,
                each.by_split[metric].isna().sum(),
            ),
        )
        for model, each in models.items()
        for metric, measured in each.overall.items()
    ]
    columns = ["model", "metric", *Interval._fields, "chance", "patients", "undefined"]
    table = pd.DataFrame(rows, columns=columns)
    batches = " and ".join(held.dataset.batch_columns) if np.ptp(held.batches) else ""
    return table.assign(within=np.where(table["chance"].notna(), batches, ""))


def comparison(held: HeldOut, models: Mapping[str, Tested]) -> pd.DataFrame:
    """The rows of comparison.csv: each model minus the first."""
    (reference, theirs), *others = models.items()
    rows = []
    for model, ours in others:
        for metric, measured in ours.overall.items():
            *interval, p_value = held.difference(measured, theirs.overall[metric])
            plain = _plain_p_value(ours.by_split[metric], theirs.by_split[metric])
            rows.append((model, reference, metric, *interval, plain, p_value))
    gaps = ["difference", "low", "high", "p_ttest", "p_corrected"]
    return pd.DataFrame(rows, columns=["model", "reference", "metric", *gaps])


def _plain_p_value(ours: pd.Series, theirs: pd.Series) -> float:
    """The paper's test: Student's two-sample t-test, as if repeats were independent."""
    ours, theirs = ours.dropna(), theirs.dropna()
    if max(ours.nunique(), theirs.nunique()) < 2:
        return np.nan
    summaries = [(each.mean(), each.std(), len(each)) for each in (ours, theirs)]
    with warnings.catch_warnings(action="ignore"):  # a single repeat on one side gives NaN
        return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1]).pvalue)


def estimates_by_site(
    dataset: Dataset, predictions: pd.DataFrame, splits: Sequence[Split], sites: Sequence[str]
) -> pd.DataFrame:
    """`estimates` for each of the ``sites`` that the splits hold out, under ``left_out``."""
    tables = {}
    for site, repeats in pd.Series(range(len(sites))).groupby(list(sites), sort=False):
        held = HeldOut(dataset, [splits[repeat] for repeat in repeats])
        rows = predictions[predictions["repeat"].isin(repeats)]
        by_model = rows.assign(repeat=repeats.searchsorted(rows["repeat"])).groupby(
            "model", sort=False
        )
        tables[site] = estimates(held, {str(name): tested(held, each) for name, each in by_model})
    return pd.concat(tables, names=["left_out"]).reset_index(0)
