"""Subtypes against what had no part in finding them: survival, clinical columns and artefacts."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from graphpath.data import Cohort, Outcome, burden
from graphpath.evaluation.survival import kaplan_meier
from graphpath.findings.changes import readable

COLUMNS = ["column", "test", "patients", "effect", "p_value", "fdr"]
MOST_LEVELS = 30
#: The share of the variance in who has a subtype from which it may be an artefact.
_TELLING = 0.25
_BINS = 5
_TABLE_DRAWS = 9999
_TECHNICAL = re.compile(
    r"(?i)batch|plate(?!let)|platform|cent(er|re)|study|cohort|panel|assay|caller|sequencer|depth"
    r"|coverage|reads|librar|^(source.?)?site$|source.?site|(?<![a-z])(lab|run|lane|tss)(?![a-z])"
)


def survival_tables(subtypes: pd.Series, outcome: Outcome) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each subtype's Kaplan-Meier curve, and the log-rank test of them all."""
    assert outcome.events is not None
    times, events = outcome.values, outcome.events
    codes, names = pd.factorize(subtypes, sort=True)
    curves = {
        n: kaplan_meier(times[codes == at], events[codes == at]) for at, n in enumerate(names)
    }
    steps, position = np.unique(times, return_inverse=True)
    leaving, died = np.zeros((2, len(steps), len(names)))
    np.add.at(leaving, (position, codes), 1)
    np.add.at(died, (position, codes), events)
    at_risk = leaving[::-1].cumsum(axis=0)[::-1]
    everyone, deaths = at_risk.sum(axis=1), died.sum(axis=1)
    shares, weights = (
        at_risk / everyone[:, None],
        deaths * (everyone - deaths) / np.maximum(everyone - 1, 1),
    )
    excess = died.sum(axis=0) - deaths @ shares
    covariance = np.diag(weights @ shares) - (shares.T * weights) @ shares
    statistic = excess @ np.linalg.pinv(covariance, 1e-10) @ excess
    freedom = np.linalg.matrix_rank(covariance, 1e-10)
    test = {"patients": len(times), "events": events.sum(), "statistic": statistic}
    test |= {"freedom": freedom, "p_value": stats.chi2.sf(statistic, freedom)}
    return pd.concat(curves, names=["subtype"]).reset_index(0), pd.DataFrame([test])


def clinical_tables(
    subtypes: pd.Series, clinical: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A test of each column, and each subtype's median of it or count of each of its values.

    ``effect`` runs from 0 to 1: Cramér's V for categories, and the root of Kruskal and Wallis's
    epsilon squared for numbers.
    """
    tests, summaries = [], {}
    for name, column in clinical.items():
        values, groups = column.dropna(), subtypes[column.notna()]
        if values.nunique() < 2 or groups.nunique() < 2:
            continue
        if pd.api.types.is_numeric_dtype(values):
            statistic, p_value = stats.kruskal(*(own for _, own in values.groupby(groups)))
            test, effect = "Kruskal-Wallis", np.sqrt(statistic / (len(values) - 1))
            summaries[name] = values.groupby(groups).median().to_frame("median").T
        else:
            counts = summaries[name] = pd.crosstab(values.to_numpy(), groups.to_numpy())
            test, effect, p_value = "chi-squared", *_independence(counts.to_numpy())
        tests.append((name, test, len(values), effect, p_value))
    if not tests:
        return pd.DataFrame(columns=COLUMNS), pd.DataFrame(columns=["column", "value"])
    table = pd.DataFrame(tests, columns=COLUMNS[:-1]).sort_values("p_value", kind="stable")
    table["fdr"] = stats.false_discovery_control(table["p_value"])
    return table, pd.concat(summaries, names=["column", "value"]).reset_index()


def _independence(counts: np.ndarray) -> tuple[float, float]:
    """Cramér's V and the p-value, which is from random tables where many cells are nearly empty."""
    statistic, p_value, _, expected = stats.chi2_contingency(counts, correction=False)
    if np.mean(expected < 5) > 0.2 or expected.min() < 1:
        drawn = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0).rvs(_TABLE_DRAWS)
        as_far = ((drawn - expected) ** 2 / expected).sum(axis=(1, 2)) >= statistic * (1 - 1e-9)
        p_value = (as_far.sum() + 1) / (_TABLE_DRAWS + 1)
    return np.sqrt(statistic / counts.sum() / (min(counts.shape) - 1)), p_value


def technical_columns(clinical: pd.DataFrame) -> list[str]:
    return [name for name in clinical if _TECHNICAL.search(name)]


def technical_measures(cohort: Cohort) -> Iterator[tuple[str, np.ndarray]]:
    """What each sample's values say of how it was measured."""
    for name, (sort, layer) in readable(cohort).items():
        given, unknown = cohort.layers[name], np.where(layer.assayed, 0, np.nan)
        yield f"whether the layer {name} is missing", layer.assayed
        yield f"the number of genes measured in {name}", layer.gaps().sum(axis=1) + unknown
        if given.kind == "counts":
            yield f"the depth of sequencing in {name}", np.nansum(given.dense(), axis=1) + unknown
        if sort == "continuous":
            detected = np.count_nonzero(layer.dense(), axis=1) + unknown
            if np.nanstd(detected) > 0.01 * len(layer.genes):
                yield f"the number of genes detected in {name}, a sign of depth", detected
        elif sort != "copy number":
            about = f"the burden in {name}, which can be hypermutation or the depth of sequencing"
            yield about, burden(layer)[:, 0]


def artefacts(subtypes: pd.Series, suspects: Mapping[str, np.ndarray | pd.Series]) -> pd.DataFrame:
    """``cause, subtype, share`` wherever a suspect tells much of who has a subtype."""
    members, found = pd.get_dummies(subtypes.to_numpy(), dtype=float), []
    for cause, given in suspects.items():
        values = pd.Series(np.asarray(given)).dropna()
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > _BINS:
            values = np.ceil(values.rank(pct=True) * _BINS)
        if 1 < (levels := values.nunique()) <= len(values) / 2:
            own = members.loc[values.index]
            left = (own - own.groupby(values).transform("mean")).pow(2).sum() / (len(own) - levels)
            shares = 1 - left / own.var()
            found += [(cause, *each) for each in shares[shares >= _TELLING].items()]
    return pd.DataFrame(found, columns=["cause", "subtype", "share"])
