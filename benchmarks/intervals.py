"""How often the intervals cover, and how often noise passes the tests, in simulated cohorts.

    python benchmarks/intervals.py [--cohorts 300] [--patients 100] [--features 30]

Two ridge models each see their own features. With no signal both are at chance; with signal, the
truth is how their fits do on new patients.
"""

import argparse
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphpath.data import TASKS, Cohort, Dataset, Outcome
from graphpath.evaluation.assessment import Tested
from graphpath.evaluation.holdout import holdout_splits
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import HEADLINE_METRIC, chance_level, evaluate
from graphpath.evaluation.prognosis import risk_group_ratios
from graphpath.evaluation.splits import draw_splits, make_splits

_NEW_PATIENTS, _FITS_JUDGED, _COHORTS_PER_DEAL = 2000, 4, 5
_SIGNAL = 0.8


def _by_site(dataset, seed):
    return holdout_splits(dataset, "site", None, seed, print)[0]


def _folds(repeats, folds=10):
    return lambda dataset, seed: make_splits(dataset, repeats, seed, folds)


class Design(NamedTuple):
    """``cases`` fixes the patients of the rarest class, or the events, and ``tied`` makes scores
    0 or 1. ``shift`` moves every feature of a second study, which has the worse outcomes."""

    split: Callable
    copies: int = 1
    patients: int | None = None
    cases: int | None = None
    tied: bool = False
    shift: float = 0
    tasks: tuple[str, ...] = TASKS


_COUNTED = ("binary", "multiclass", "survival")
DESIGNS = {
    "3 rounds of 10 folds": Design(_folds(30)),
    "The same, 3 samples a patient": Design(_folds(30), copies=3),
    "4 of 10 folds": Design(_folds(4)),
    "3 rounds of 2 folds": Design(_folds(6, 2)),
    "30 independent draws": Design(lambda dataset, seed: draw_splits(dataset, 30, seed)),
    "Each of 4 sites held out": Design(_by_site),
    "Own splits: 2 of those": Design(lambda dataset, seed: _by_site(dataset, seed)[:2]),
    "One hold-out, 10 seeds": Design(lambda dataset, seed: _folds(1, 3)(dataset, seed) * 10),
    "External cohort": Design(_folds(1, 2)),
    "60 patients, 4 events or cases": Design(_folds(30), patients=60, cases=4, tasks=_COUNTED),
    "External, 3 cases of 40, tied scores": Design(
        _folds(1, 2), patients=80, cases=6, tied=True, tasks=_COUNTED
    ),
    "Two studies, shifted, outcomes differ": Design(_folds(30), shift=0.7),
}


def _with_cases(task, count, cases, rng):
    """As `_patients`, with just so many in the last class, or with an event."""
    outcome, states = _patients(task, 20 * count, rng)
    is_case = outcome.strata == outcome.strata.max()
    rows = np.r_[np.flatnonzero(is_case)[:cases], np.flatnonzero(~is_case)[: count - cases]]
    return outcome.take(rows), states[rows]


def _patients(task, count, rng):
    """Their outcome, and the (patients, 2) state that a signal reveals."""
    if task in ("binary", "multiclass"):
        shares = [0.65, 0.35] if task == "binary" else [0.45, 0.35, 0.2]
        values = rng.choice(len(shares), count, p=shares)
        states = np.array([[-0.7, -0.5], [1.3, -0.5], [0, 1.5]])[values]
        return Outcome(task, values, tuple("abc"[: len(shares)])), states
    state = rng.normal(size=(count, 1))
    if task == "regression":
        return Outcome(task, state[:, 0]), state * [1.5, 0]
    dying, leaving = rng.exponential(np.exp(-state[:, 0])), rng.exponential(1.5, count)
    return Outcome(task, np.minimum(dying, leaving), (), dying < leaving), state * [1.5, 0]


def _features(states, count, signal, rng):
    features = rng.normal(size=(len(states), count))
    features[:, :2] += signal * states[:, :count]
    return features


def _ridge(features, outcome, tied, rng):
    """A fit, with a little noise from its seed, as a function from features to scores."""
    targets = outcome.values[:, None] if outcome.task == "regression" else outcome.scores()
    centre, base = features.mean(axis=0), targets.mean(axis=0)
    centred = features - centre
    gram = centred.T @ centred + len(features) * np.eye(len(centre))
    weights = np.linalg.solve(gram, centred.T @ (targets - base))
    weights *= rng.normal(1, 0.1, weights.shape)
    if outcome.task == "binary":
        base = outcome.values.mean()

    def predict(new):
        scores = base + (new - centre) @ weights
        scores = 1.0 * (scores > base) if tied else scores
        return scores if outcome.task == "multiclass" else scores[:, 0]

    return predict


def _tested(held, splits, features, tied, rng):
    """The model's held-out results, and its fits."""
    outcome, learned = held.dataset.outcome, (np.r_[s.train, s.validation] for s in splits)
    fits = [_ridge(features[rows], outcome.take(rows), tied, rng) for rows in learned]
    scores = np.concatenate([fit(features[s.test]) for fit, s in zip(fits, splits, strict=True)])
    chosen = scores.argmax(axis=1) if scores.ndim == 2 else (scores >= 0.5).astype(int)
    return Tested(held, held.outcome, scores, chosen), fits


def simulate(design, task, cohorts, patients=100, features=30, seed=0):
    """The share of cohorts in which each thing happened."""
    rng, metric, rows = np.random.default_rng(seed), HEADLINE_METRIC[task], []
    split, copies, size, cases, tied, shift, _ = DESIGNS[design]
    patients = size or patients
    groups = np.repeat(np.arange(patients), copies)

    def study_of(states):
        return 1 * (rng.normal(states[:, 0] / 2) > 0) if shift else np.zeros(len(states), int)

    unseen, unseen_states = _patients(task, _NEW_PATIENTS, rng)
    studies = study_of(unseen_states)
    new = _features(unseen_states, features, _SIGNAL, rng) + shift * studies[:, None]

    def model(signal):
        own = (_features(states, features, signal, rng) + shift * study[:, None])[groups]
        return _tested(held, splits, own + rng.normal(0, 0.2 * (copies > 1), own.shape), tied, rng)

    def truth(fits):
        judged = fits[:: -(-len(fits) // _FITS_JUDGED)]
        return np.mean([evaluate(unseen, fit(new), 0.5, studies)[metric] for fit in judged])

    for number in range(cohorts):
        if number % _COHORTS_PER_DEAL == 0:  # dealing takes longer than fitting
            outcome, states = (
                _with_cases(task, patients, cases, rng) if cases else _patients(task, patients, rng)
            )
            study = study_of(states)
            cohort = Cohort({}, pd.DataFrame(index=np.arange(len(groups)).astype(str)))
            sites = pd.DataFrame({"site": (groups % 4).astype(str), "study": study[groups]})
            dataset = Dataset(cohort, outcome.take(groups), groups, sites, batch_columns=("study",))
            splits = split(dataset, int(rng.integers(2**31)))
            held = HeldOut(dataset, splits)
        (noise, _), (other, _), (real, fits) = model(0), model(0), model(_SIGNAL)
        nothing, found, true = noise.overall[metric], real.overall[metric], truth(fits)
        null, interval = held.interval(nothing, metric), held.interval(found, metric)
        chance, lead = chance_level(metric, outcome), held.difference(found, nothing)
        row = {
            "noise beats chance": null.low > chance,
            "two noises differ": held.difference(nothing, other.overall[metric]).p_value < 0.05,
            "interval covers": interval.low <= true <= interval.high,
            "signal beats noise": lead.low > 0,
        }
        if task == "survival":
            row["noise passes log-rank"] = (
                risk_group_ratios(held, noise.scores)[0]["p_value"] < 0.05
            )
        rows.append(row)
    return pd.DataFrame(rows).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"cohorts": 300, "patients": 100, "features": 30}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--design", action="append", choices=DESIGNS)
    parser.add_argument("--task", action="append", choices=TASKS)
    given = parser.parse_args()
    cases = product(given.design or DESIGNS, given.task or TASKS)
    cases = [(design, task) for design, task in cases if task in DESIGNS[design].tasks]
    sizes = given.cohorts, given.patients, given.features
    shares = {case: simulate(*case, *sizes, seed) for seed, case in enumerate(cases)}
    table = 100 * pd.DataFrame(shares).T
    for shown in (table, *(table.groupby(level=level, sort=False).mean() for level in (0, 1))):
        print(shown.round(1).to_string(na_rep=""), end="\n\n")


if __name__ == "__main__":
    main()
