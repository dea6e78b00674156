"""The default model's time beside its peers', and the memory of whole runs on large inputs.

Times are of one thread. Compare their means within a group, with
``--benchmark-timer=time.process_time`` on a busy machine.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks import cohorts
from graphpath.evaluation.metrics import evaluate
from graphpath.evaluation.splits import make_splits
from graphpath.plugin import Context, Training
from graphpath.training import seeded

#: Each with its number of splits. The trees that LightGBM grows vary much between them.
COHORTS = {
    "prad_mskcc_2017": 10,
    "icb_os_mut": 10,
    "melanoma_icb_mut": 10,
    "nsclc_histology_mut": 5,
    "bladder_invasive_expr": 5,
    "crc_dfs_expr": 5,
    "breast_er_expr": 5,
    "drug_mek_expr": 3,
    "prostate_gleason_cna": 3,
    "p1000": 3,
    "tcga_brca_survival": 3,
    "tcga_brca_subtype": 1,
    "cancer_type_panel": 1,
}
REGISTRY = Context().registry


def fit_and_score(name, train, validation, test):
    """What one split of a run costs a model. Only the default has an explanation to make."""
    model = REGISTRY.model(name)
    fitted = model.fit(Training(train, validation, cohorts.kegg(), model.options()))
    if name == "graphpath":
        fitted.explain(test.cohort)
    return evaluate(test.outcome, fitted.predict(test.cohort))


def parts_of(dataset, split=0):
    return [dataset.take(rows) for rows in make_splits(dataset, split + 1, 0)[split]]


@pytest.fixture(scope="module")
def warm(real_data):
    """Imports and finding the plugins are paid for once in a process, and are left out."""
    with seeded(0, threads=1):
        for model in ("graphpath", "boosting"):
            fit_and_score(model, *parts_of(cohorts.cohort("prad_mskcc_2017")))
        yield


@pytest.mark.parametrize("model", ["graphpath", "boosting"])
@pytest.mark.parametrize("name", COHORTS)
def test_beside_boosting(benchmark, warm, name, model):
    benchmark.group = name
    splits = (((model, *parts_of(cohorts.cohort(name), n)), {}) for n in range(COHORTS[name]))
    found = benchmark.pedantic(fit_and_score, setup=splits.__next__, rounds=COHORTS[name])
    benchmark.extra_info.update(found)
    assert not np.isnan([*found.values()]).all()


@pytest.mark.parametrize("model", ["graphpath", "logistic-regression"])
def test_27_classes(benchmark, warm, model):
    train, validation, test = parts_of(cohorts.cohort("pancan_type_mut"))

    def logistic_regression():
        ours, theirs = (part.cohort.layers["mutation"].values for part in (train, test))
        fitted = LogisticRegression(max_iter=1000).fit(ours, train.outcome.values)
        return evaluate(test.outcome, fitted.predict_proba(theirs))

    def default():
        return fit_and_score(model, train, validation, test)

    benchmark.group = "pancan_type_mut"
    found = benchmark.pedantic(default if model == "graphpath" else logistic_regression)
    benchmark.extra_info.update(found)
    assert found["auc"] > 0.85


@pytest.mark.parametrize("share", [0.25, 0.5, 1])
@pytest.mark.parametrize("name", ["wide_patients", "sparse_patients"])
def test_growth(benchmark, warm, name, share):
    _, dataset = cohorts.LARGE[name]()
    parts = parts_of(dataset.take(np.arange(int(share * len(dataset)))))
    benchmark.group = name
    assert benchmark.pedantic(fit_and_score, ("graphpath", *parts))["auc"] > 0.7


@pytest.mark.parametrize(
    ("name", "gigabytes"), [("wide_patients", 2.5), ("many_gene_sets", 3), ("sparse_patients", 8)]
)
def test_memory(benchmark, real_data, name, gigabytes):
    benchmark.group = "large runs"
    command = [sys.executable, Path(__file__).with_name("large_run.py"), name]
    peak = float(benchmark.pedantic(subprocess.check_output, (command,)).split()[-1])
    benchmark.extra_info["peak_gigabytes"] = peak
    assert peak < gigabytes
