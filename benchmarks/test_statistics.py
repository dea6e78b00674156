"""Estimates, intervals and tests for two models on 3 rounds of 10 folds."""

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Outcome
from graphpath.evaluation.assessment import assess
from graphpath.evaluation.metrics import score_columns
from graphpath.evaluation.splits import make_splits


@pytest.mark.parametrize(
    ("task", "patients"),
    [("binary", 200), ("multiclass", 7_000), ("binary", 100_000), ("survival", 100_000)],
)
def test_assessment(benchmark, task, patients):
    rng, ids = np.random.default_rng(0), pd.Index(np.arange(patients).astype(str))
    classes = tuple(map(str, range({"binary": 2, "multiclass": 27}.get(task, 0))))
    outcome = Outcome(task, rng.exponential(size=patients), (), rng.random(patients) < 0.5)
    if classes:
        outcome = Outcome(task, np.arange(patients) % len(classes), classes)
    dataset = Dataset(Cohort({}, pd.DataFrame(index=ids)), outcome, np.arange(patients))
    splits, tables = make_splits(dataset, 30, 0), []
    for model in "ab":
        for repeat, (_, _, test) in enumerate(splits):
            scores = rng.random((len(test), len(classes)) if task == "multiclass" else len(test))
            table = score_columns(task, classes, scores - 0.5 * (not classes), 0.5)
            tables.append(table.assign(model=model, repeat=repeat, sample=ids[test]))
    benchmark.pedantic(assess, (dataset, pd.concat(tables), splits), rounds=1)
