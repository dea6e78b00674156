import hashlib
import json
import os
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from graphpath.experiment import Run, RunConfig, Split, load_inputs, predict, run, run_experiment

pytestmark = pytest.mark.slow


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_the_folder_holds_what_the_manifest_says(trained, shared_study):
    folder, printed = trained
    manifest = Run(folder).manifest
    assert [manifest[key] for key in ("samples", "features", "pathways", "edges")] == [
        150,
        80,
        8,
        6,
    ]
    assert manifest["format_version"] == 3
    assert [task["seconds"] > 0 for task in manifest["tasks"]] == [True] * 8
    labels = shared_study.folder / "labels.csv"
    assert manifest["inputs"][str(labels)] == hashlib.sha256(labels.read_bytes()).hexdigest()
    assert all(note["text"] in printed for note in manifest["notes"])
    files = [name for name in contents(folder) if not name.startswith(".")]
    assert sorted(files) == sorted(manifest["files"])
    assert {"report.html", "pathways.csv", "genes.csv", "comparison.csv"} < set(files)
    assert sum(name.endswith(".safetensors") for name in files) == 2


def test_metrics_agree_with_predictions_in_the_users_labels(trained, shared_study):
    result = Run(trained[0])
    metrics, splits = result.metrics.set_index(["model", "repeat"]), result.table("splits.csv")
    for (model, repeat), rows in result.predictions.groupby(["model", "repeat"]):
        expected = metrics.loc[model, repeat]
        tested = splits.query("repeat == @repeat and part == 'test'")["sample"]
        assert rows["sample"].tolist() == tested.tolist()
        assert rows["label"].tolist() == shared_study.labels["state"][tested].tolist()
        assert roc_auc_score(rows["label"] == "sick", rows["score"]) == pytest.approx(expected.auc)
        assert (rows["prediction"] == "sick").equals(rows["score"] >= expected.threshold)
    auc = result.table("estimates.csv").set_index(["model", "metric"]).loc["graphpath", "auc"]
    assert auc.estimate > 0.8
    assert f"graphpath: AUC {auc.estimate:.3f} (95% interval {auc.low:.3f} to" in trained[1]


def test_splits_keep_patients_together_and_differ(trained, shared_study):
    splits = Run(trained[0]).table("splits.csv")
    splits["patient"] = splits["sample"].map(shared_study.labels["patient"])
    assert splits.groupby(["repeat", "patient"])["part"].nunique().max() == 1
    shares = splits["part"].value_counts(normalize=True)[["train", "validation", "test"]]
    assert shares.tolist() == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    assert splits.query("part == 'test'").groupby("repeat")["sample"].agg(tuple).is_unique


def test_neighbouring_seeds_share_no_split(study, invoke, tmp_path, no_report):
    tested = set()
    for seed in (0, 1):
        invoke("run", *study.noise, "--repeats=3", f"--seed={seed}", "--out", tmp_path / str(seed))
        tested |= set(Run(tmp_path / str(seed)).predictions.groupby("repeat")["sample"].agg(tuple))
    assert len(tested) == 6


def test_a_run_repeats_from_its_config_in_two_processes(trained, cli, tmp_path):
    cli("run", "--config", trained[0] / "config.toml", "--jobs=2", "--out=again", cwd=tmp_path)
    for name in ("splits.csv", "predictions.csv", "metrics.csv", "pathways.csv"):
        first, again = Run(trained[0]).table(name), Run(tmp_path / "again").table(name)
        pd.testing.assert_frame_equal(first, again, atol=1e-4)


def test_relative_paths_are_stored_absolute(study, invoke, tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(study.folder)
    relative = [word.replace(f"{study.folder}{os.sep}", "") for word in study.noise]
    invoke("run", *relative, "--repeats=1", "--out", tmp_path / "first")
    monkeypatch.chdir(tmp_path)
    invoke("run", "--config=first/config.toml", "--out=second")
    assert Run("first").predictions.equals(Run("second").predictions)


def test_the_command_line_overrides_a_config_file(study, invoke, tmp_path, no_report):
    (study.folder / "mine.toml").write_text(
        'plugin = ["table", "plugin.py"]\npathways = "."\nlabels = "labels.csv"\nmodel = "noise"\n'
        'target = "died"\npositive = 1\nrepeats = 5\nomics.cna = "cna.csv"\n'
        '[set]\ntune.trials = 2\nbatch = "state"\n'
    )
    options = ["--repeats=2", "--set=tune.trials=0", "--out", tmp_path / "run"]
    invoke("run", "--config", study.folder / "mine.toml", *options)
    stored = tomllib.loads((tmp_path / "run" / "config.toml").read_text())
    assert (stored["repeats"], stored["set"]) == (2, {"tune.trials": "0", "batch": "state"})


def test_shuffled_labels_give_chance(study, invoke, tmp_path, no_report):
    study.labels["state"] = np.random.default_rng(0).permutation(study.labels["state"])
    study.save()
    invoke("run", *study.binary, "--repeats=10", "--epochs=15", "--out", tmp_path / "run")
    assert Run(tmp_path / "run").metrics["auc"].mean() == pytest.approx(0.5, abs=0.13)


def test_test_samples_never_reach_the_model(study, invoke, tmp_path, no_report):
    options = [*study.binary, "--covariate=age"]
    invoke("run", *options, "--repeats=1", "--out", tmp_path / "first")
    first = Run(tmp_path / "first")
    kept, *tested = first.predictions["sample"].unique()
    study.labels.loc[tested, "state"] = study.labels["state"].map({"sick": "well", "well": "sick"})
    study.labels.loc[tested, "age"] = 999
    study.cna.loc[tested] = -2
    study.mutation.loc[tested] = 1
    study.save()
    invoke("run", *options, "--splits", first.folder / "splits.csv", "--out", tmp_path / "second")
    before, after = (
        run.predictions.set_index("sample")["score"] for run in (first, Run(tmp_path / "second"))
    )
    assert before[kept].tolist() == after[kept].tolist()
    assert not np.allclose(before, after)


@pytest.mark.parametrize(
    ("outcome", "metric", "least", "columns"),
    [
        (["--target=grade"], "balanced_accuracy", 0.6, {"score_I", "score_II", "score_III"}),
        (["--target=size", "--task=regression"], "r2", 0.5, {"score"}),
        (["--time=months", "--event=died"], "c_index", 0.6, {"score", "event"}),
    ],
)
def test_other_outcomes_train_and_predict(
    study, invoke, tmp_path, no_report, outcome, metric, least, columns
):
    invoke("run", *study.inputs, *outcome, "--repeats=1", "--out", tmp_path / "run")
    result = Run(tmp_path / "run")
    assert result.metrics[metric].item() > least
    assert columns < set(result.predictions)
    omics = {name: study.folder / f"{name}.csv" for name in ("cna", "mutation")}
    labels = f"--labels={study.folder / 'labels.csv'}"
    printed = invoke("predict", result.folder, *study.omics, labels, "--out", result.folder / "new")
    again = result.table("new").set_index("sample").loc[result.predictions["sample"]]
    stored = result.predictions.set_index("sample").drop(columns=["model", "repeat"])
    assert set(stored) < set(again)
    # The final model has seen every sample, so it does at least as well.
    assert metric in printed
    assert (
        predict(result, omics=omics, labels=study.folder / "labels.csv").metrics[metric].item()
        > least
    )
    if metric != "r2":
        assert again["label"].equals(stored["label"])


def test_controls_add_burden_and_answer_three_questions(study, invoke, tmp_path):
    options = ["--controls", "--repeats=2", "--epochs=5", "--set=batch=grade"]
    printed = invoke("run", *study.binary, *options, "--out", tmp_path / "run")
    result = Run(tmp_path / "run")
    assert result.metrics["model"].unique().tolist() == ["graphpath", "burden"]
    assert result.table("control_metrics.csv").groupby("control").size().tolist() == [2] * 4
    assert "burden" in result.table("controls.csv")["control"].tolist()
    assert "more than burden?" in printed
    assert "Batch predicts the label" in printed


def test_the_python_api_takes_a_dataset_and_its_splits(shared_study, tmp_path, no_report):
    folder = shared_study.folder
    config = RunConfig(
        plugin="table",
        pathways=folder,
        omics={"cna": folder / "cna.csv"},
        labels=folder / "labels.csv",
        target="died",
        models="burden",
        jobs=1,
    )
    config, network, dataset = load_inputs(config)
    split = Split(np.arange(100), np.arange(100, 120), np.arange(120, 150))
    result = run_experiment(dataset, network, config, tmp_path, splits=[split])
    assert result.predictions["sample"].tolist() == dataset.cohort.samples[120:].tolist()
    assert not (tmp_path / "config.toml").exists()


def test_reuse_returns_only_the_same_run(study, invoke, tmp_path, no_report):
    invoke("run", *study.noise, "--repeats=2", "--out", tmp_path / "run")
    config = RunConfig.read(tmp_path / "run" / "config.toml")
    assert len(run(config, tmp_path / "run", reuse=True).metrics) == len(study.fits()) == 2
    with pytest.raises(ValueError, match="seed was 0 and is now 1"):
        run(config.replace(seed=1), tmp_path / "run", reuse=True)


def test_the_default_cohort_is_announced(invoke, tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    assert "default cohort simulated" in invoke("run", "--repeats=1", "--epochs=1")
    manifest = json.loads((tmp_path / "graphpath-run" / "manifest.json").read_text())
    assert manifest["models"] == ["graphpath"]
