"""What predict and validate say about how far to trust a call."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphpath
from graphpath.experiment import Run
from graphpath.files.spreadsheet import read_csv

pytestmark = pytest.mark.slow


def test_a_model_of_noise_says_so_and_calls_few(study, invoke, no_report):
    study.labels["state"] = np.random.default_rng(1).permutation(study.labels["state"])
    study.save()
    invoke("run", *study.binary, "--repeats=3", "--folds=3", "--out=run")
    printed = invoke("predict", "run", *study.omics, "--explain", "--out=s.csv")
    table, page = read_csv("s.csv"), Path("s.html").read_text("utf-8")
    for text in (printed.splitlines()[0], table["model_performance"][0], page):
        assert "no better than chance" in text
    assert page.index("no better than chance") < page.index('id="patient"')
    unsure = (table["prediction_set"] == "well|sick").sum()
    assert f"Cannot call {unsure} of 150" in printed
    assert unsure > 75


def test_a_withheld_call_has_no_set(trained, study):
    study.cna = study.cna.astype(float)
    study.cna.iloc[5, :40] = np.nan
    with pytest.warns(graphpath.GraphPathWarning):
        result = graphpath.predict(trained[0], omics={"cna": study.cna, "mutation": study.mutation})
    table, (performance,) = result.table, result.performance
    assert table["prediction"].isna().sum() == 1
    assert table["prediction_set"].isna().equals(table["prediction"].isna())
    made = table.dropna(subset="prediction")
    assert all(row.prediction in row.prediction_set.split("|") for row in made.itertuples())
    estimates = Run(trained[0]).table("estimates").set_index(["model", "metric"])
    assert performance.estimate == estimates.loc[("graphpath", "auc"), "estimate"]


@pytest.mark.parametrize("target", ["grade", "size"])
def test_a_validation_checks_the_coverage_and_its_export_says_how_it_did(study, no_report, target):
    network = graphpath.load_network("table", study.folder)
    task = "regression" if target == "size" else "multiclass"
    ours, theirs = (
        graphpath.load_dataset(
            network, omics={"cna": study.cna[rows]}, labels=study.labels[target], task=task
        )
        for rows in (slice(100), slice(100, None))
    )
    results = graphpath.validate(ours, theirs, network, models="ridge", jobs=1)
    row, held = results.tables["validation"].iloc[0], results.tables["predictions"]
    if target == "size":
        truth = held["label"].astype(float)
        covered = truth.between(held["prediction_low"], held["prediction_high"])
    else:
        sets = held["prediction_set"].str.split("|")
        covered = pd.Series([label in own for label, own in zip(held["label"], sets, strict=True)])
        assert row["called"] == pytest.approx((sets.str.len() == 1).mean())
        assert row["coverage_II"] == pytest.approx(covered[held["label"] == "II"].mean())
    assert row["coverage"] == pytest.approx(covered.mean())
    assert row["coverage"] > 0.8
    assert f"truth for {covered.mean():.0%}" in " ".join(results.manifest["headline"])

    scored = graphpath.predict(graphpath.export(results, "m.zip"), omics={"cna": study.cna[100:]})
    columns = held.filter(like="prediction_").columns
    pd.testing.assert_frame_equal(scored.table[columns], held[columns])
    assert [(p.tested_on, p.patients) for p in scored.performance] == [
        ("held-out", 100),
        ("external", 50),
    ]


def test_an_additive_model_scores_without_the_slow_imports(trained, shared_study):
    command = [sys.executable, "-X", "importtime", "-m", "graphpath", "predict", trained[0]]
    done = subprocess.run([*command, *shared_study.omics, "--out=s.csv"], capture_output=True)
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr.decode(), re.M))
    assert done.returncode == 0
    assert imported & {"pandas", "torch", "sklearn", "scipy.stats", "matplotlib"} == {"pandas"}
