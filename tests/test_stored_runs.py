"""Runs that a release stored, less their drawings. Never regenerate them: add a new version."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from graphpath.experiment import FORMAT_VERSION, Run, predict
from graphpath.files.spreadsheet import read_csv
from graphpath.report import write_report

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("model", ["graphpath", "graphpath-paper"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.slow
def test_a_stored_run_opens_whole_and_scores_as_it_did(tmp_path, version, model):
    folder = shutil.copytree(STORED / f"format-{version}", tmp_path / "stored")
    run = Run(folder / model)
    assert run.summary().index.tolist() == [model, *["covariates"] * (version > 1)]
    omics = {layer: str(folder / f"{layer}.csv") for layer in ("cna", "expression")}
    labels = str(folder / "labels.csv")
    scored = predict(run, omics=omics, labels=labels, explain=True, out=tmp_path / "new.csv").table
    then = read_csv(folder / f"{model}-scores.csv")
    np.testing.assert_allclose(scored["score"], then["score"], atol=1e-5)
    assert scored["prediction"].tolist() == then["prediction"].tolist()
    assert "relapse" in write_report(run.folder).read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_stored_baselines_score_as_they_did(version):
    folder = STORED / f"format-{version}"
    inputs = {"omics": {layer: folder / f"{layer}.csv" for layer in ("cna", "expression")}}
    scores = read_csv(folder / "baselines-scores.csv").groupby("model")["score"]
    assert len(scores) == {2: 9, 3: 10}[version]
    for model, then in scores:
        now = predict(folder / "baselines", model=model, labels=folder / "labels.csv", **inputs)
        np.testing.assert_allclose(now.table["score"], then, atol=1e-5)


def test_the_stored_default_model_has_a_network():
    """So that the scores above hold the network's format too."""
    final = Run(STORED / "format-3/graphpath").manifest["tasks"][-2]
    assert final["repeat"] is None and final["facts"]["attention_share"] > 0
