import numpy as np
import pytest

from graphpath.experiment import Run
from graphpath.plugin import Context
from graphpath.store.models import load_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

OFFSET_RISK = """
import numpy as np

from graphpath.plugin import Model, hookimpl


class Offset:
    def __init__(self):
        self.offset = 100 * np.random.random()

    def predict(self, cohort):
        return self.offset + cohort.layers["cna"].dense()[:, :2].sum(axis=1)


@hookimpl
def register_models(register):
    register(Model("offset", "A shifted risk", lambda training: Offset(), tasks=("survival",)))
"""


def test_repeats_default_to_whole_rounds(study, invoke, tmp_path):
    invoke("run", *study.noise, "--folds=4", "--out", tmp_path / "run")
    run = Run(tmp_path / "run")
    assert run.predictions["sample"].value_counts().tolist() == [8] * 150
    assert "8 rounds of stratified 4-fold" in run.manifest["methods"]


def test_each_site_is_held_out_and_reported(study, invoke, tmp_path):
    study.labels["site"] = np.repeat(["007", "=north", "south"], 50)
    study.save()
    printed = invoke("run", *study.noise, "--holdout=site", "--out", tmp_path / "run")
    run = Run(tmp_path / "run")
    sites = run.predictions["sample"].map(study.labels["site"]).groupby(run.predictions["repeat"])
    assert sites.agg(set).tolist() == [{"007"}, {"=north"}, {"south"}]
    by_site = run.table("holdout.csv").query("metric == 'auc'")
    assert by_site["left_out"].tolist() == ["007", "=north", "south"]
    assert by_site["estimate"].tolist() == pytest.approx(run.metrics["auc"].tolist())
    assert "AUC for each site held out" in printed
    both = ["--holdout=site", "--splits", run.folder / "splits.csv", "--out", tmp_path / "both"]
    assert "Give one of them" in invoke("run", *study.noise, *both, status=2)


def test_a_layer_that_the_sick_lack_stops_the_run(study, invoke, tmp_path):
    study.mutation = study.mutation.drop(study.labels.query("state == 'sick'").index[:60])
    study.save()
    options = ["run", *study.noise, "--repeats=1", "--out", tmp_path / "run"]
    assert "Lacking the layer 'mutation' predicts" in invoke(*options, status=2)
    assert "Use 'guard'" in invoke(*options, "--set=missing=dorp", status=2)
    assert not study.fits()
    invoke(*options, "--set=missing=drop")
    assert Run(tmp_path / "run").manifest["samples"] == 90


def test_a_survival_run_is_centred_and_says_what_the_omics_add(study, invoke, tmp_path):
    (tmp_path / "offset.py").write_text(OFFSET_RISK)
    model = ["--plugin", tmp_path / "offset.py", "--model=offset", "--covariate=age"]
    outcome = ["--time=months", "--event=died", "--folds=3", "--repeats=6"]
    printed = invoke("run", *study.inputs, *model, *outcome, "--out", tmp_path / "run")
    run = Run(tmp_path / "run")
    assert run.manifest["models"] == ["offset", "covariates"]
    scores = run.predictions.query("model == 'offset'").groupby("repeat")["score"]
    assert scores.median().abs().max() <= 2
    assert "The omics add to the covariates" in printed
    assert "Adjusted for age: hazard ratio" in printed
    assert (run.table("risk_groups.csv").query("model == 'offset'")["low"] > 2).all()


@pytest.mark.parametrize("repeats", [1, 3])
def test_probabilities_of_survival_come_from_held_out_risks(study, invoke, tmp_path, repeats):
    """Trees fit their own patients' noise, which must not make them sure about new ones."""
    study.labels["months"] = np.random.default_rng(0).exponential(30, 150).round(2) + 1
    study.save()
    options = ["--time=months", "--event=died", "--model=boosting", "--epochs=60", "--folds=3"]
    invoke("run", *study.inputs, *options, f"--repeats={repeats}", "--out", tmp_path / "run")
    run = Run(tmp_path / "run")
    baseline = load_model(run, Context().registry, None, "auto", "cpu").decision.baseline
    chances = baseline.survival(run.predictions["score"].to_numpy(), [25])
    assert chances.mean() == pytest.approx(np.exp(-0.8 * 24 / 30), abs=0.1)
    assert chances.std() < 0.07


@pytest.mark.parametrize("has_own_splits", [False, True])
def test_a_run_leaves_out_what_cannot_be_real(study, invoke, tmp_path, no_report, has_own_splits):
    options = [*study.inputs, "--target=size", "--task=regression", "--covariate=age"]
    options += ["--model=ridge", "--folds=3", "--repeats=3"]
    invoke("run", *options, "--out", tmp_path / "clean")
    study.labels.loc["S001", "size"] = study.cna.loc["S002"] = -999
    study.labels.loc["S003", "age"] = 999
    study.save()
    options += ["--splits", tmp_path / "clean/splits.csv"] * has_own_splits
    printed = invoke("run", *options, "--out", tmp_path / "faulty")
    assert all(name in printed for name in ("'S001: -999'", "'S002'", "'S003: 999'"))
    clean, faulty = (Run(tmp_path / name) for name in ("clean", "faulty"))
    assert set(clean.predictions["sample"]) - set(faulty.predictions["sample"]) == {"S001", "S002"}
    before, after = (run.table("estimates.csv")["estimate"][0] for run in (clean, faulty))
    assert after == pytest.approx(before, abs=0.03)
    kept = ["--set=implausible=keep", "--out", tmp_path / "kept"]
    assert "cannot be real" not in invoke("run", *options, *kept)
