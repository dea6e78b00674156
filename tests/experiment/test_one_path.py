"""Every model and every entry point takes one path from a cohort to its scores."""

import shutil

import numpy as np
import pandas as pd
import pytest

import graphpath
from graphpath import GraphPathClassifier, GraphPathWarning, InputError
from graphpath.experiment import Run, RunConfig, predict, run
from graphpath.files.spreadsheet import read_csv
from graphpath.plugin import Context

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("no_report"),
    pytest.mark.filterwarnings("ignore:.*seen in"),
]

RENAMED = """
from graphpath.model import DefaultOptions, fit_default
from graphpath.plugin import Model, hookimpl

@hookimpl
def register_models(register):
    register(Model("mine", "The default, renamed", fit_default, DefaultOptions))
"""


def omics_of(study):
    return {name: study.folder / f"{name}.csv" for name in ("cna", "mutation")}


def test_the_default_model_loses_nothing_under_another_name(study, invoke, tmp_path, monkeypatch):
    monkeypatch.undo()
    (tmp_path / "mine.py").write_text(RENAMED)
    for name in ("graphpath", "mine"):
        options = [f"--plugin={tmp_path / 'mine.py'}", f"--model={name}", "--repeats=1"]
        invoke("run", *study.binary, *options, "--controls", "--epochs=3", "--out", tmp_path / name)
        invoke(
            "predict", tmp_path / name, *study.omics, "--explain", "--out", tmp_path / f"{name}.csv"
        )
    for table in ("{}/pathways.csv", "{}/controls.csv", "{}.csv", "{}.genes.csv"):
        ours, theirs = ((tmp_path / table.format(n)).read_text() for n in ("graphpath", "mine"))
        assert ours == theirs


def test_predict_takes_any_model_of_the_run(trained, study, invoke, tmp_path):
    arguments = ["predict", trained[0], *study.omics, "--out", tmp_path / "scores.csv"]
    scores = {}
    for model in ([], ["--model=graphpath"], ["--model=burden"]):
        invoke(*arguments, *model)
        scores["".join(model)] = read_csv(tmp_path / "scores.csv")["score"].tolist()
    assert scores[""] == scores["--model=graphpath"] != scores["--model=burden"]
    assert "'graphpath', 'burden'" in invoke(*arguments, "--model=lasso", status=2)
    assert "does not explain" in invoke(*arguments, "--model=burden", "--explain", status=2)


@pytest.mark.parametrize("name", ["graphpath/additive.safetensors", "training.json"])
def test_a_damaged_model_is_refused(trained, study, tmp_path, name):
    path = shutil.copytree(trained[0], tmp_path / "copy") / "model" / name
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(InputError, match="damaged"):
        predict(tmp_path / "copy", omics=omics_of(study))


def test_absolute_copy_number_is_not_scored_as_calls(trained, study):
    calls = predict(trained[0], omics=omics_of(study)).table
    study.cna = study.cna.replace({-1: 1, 0: 2, 2: 7})
    study.save()
    with pytest.raises(InputError, match=r"kind\.cna=copies"):
        predict(trained[0], omics=omics_of(study))
    declared = predict(trained[0], omics=omics_of(study), settings={"kind.cna": "copies"})
    pd.testing.assert_frame_equal(declared.table, calls)


def test_a_covariate_keeps_its_type_and_an_unseen_level_is_refused(study, invoke, tmp_path):
    study.labels["stage"] = np.where(study.labels["state"] == "sick", "4", "2a")
    study.labels.loc[study.labels.index[::2], "stage"] = "2b"
    study.save()
    options = ["--covariate=stage", "--model=lasso", "--repeats=1", "--out", tmp_path / "run"]
    invoke("run", *study.binary, *options)

    def scores():
        study.save()
        labels = study.folder / "labels.csv"
        table = predict(tmp_path / "run", omics=omics_of(study), labels=labels).table
        return table.set_index("sample")["score"]

    batch, patient = scores(), study.labels.query("stage == '4'").index[-1:]
    study.cna, study.mutation = study.cna.loc[patient], study.mutation.loc[patient]
    study.labels = study.labels.loc[patient, ["stage"]]
    assert scores().tolist() == pytest.approx(batch[patient].tolist())
    study.labels["stage"] = "5"
    with pytest.raises(InputError, match="'stage' has '5'"):
        scores()


def test_an_estimator_refuses_what_predict_refuses(study):
    X = study.cna.add_prefix("cna:").astype(float)
    classifier = GraphPathClassifier(epochs=3).fit(X, study.labels["state"])
    with pytest.raises(InputError, match="held calls values in training"):
        classifier.predict(X[:3] + np.random.default_rng(0).normal(8, 1, (3, 48)))
    X.iloc[:, :44] = np.nan
    with pytest.raises(InputError, match="min_measured"):
        classifier.predict(X)


def test_a_callers_settings_are_kept_and_used(study, tmp_path):
    context = Context({"kind.cna": "continuous"})
    inputs = {
        "pathways": study.folder,
        "omics": omics_of(study),
        "labels": study.folder / "labels.csv",
    }
    config = RunConfig(plugin="table", **inputs, target="state", models="lasso", repeats=1, jobs=1)
    finished = run(
        config.replace(settings={"genes.hgnc": "never"}), tmp_path / "run", context=context
    )
    assert context.settings == {"kind.cna": "continuous"}
    assert Run(finished.folder).manifest["settings"]["settings"].keys() == {
        "kind.cna",
        "genes.hgnc",
    }
    assert any("kind.cna=continuous" in note.text for note in context.notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gene.hgnc": "never"}, "Did you mean 'genes.hgnc'"),
        ({"kinds.cna": "calls"}, "Did you mean 'kind.cna'"),
        ({"kind.cnv": "calls"}, "Did you mean 'cna'"),
        ({"kind.cna": "call"}, "Did you mean 'calls'"),
    ],
)
def test_a_mistyped_setting_is_refused_in_python(settings, message):
    with pytest.raises(InputError, match=message):
        graphpath.load_dataset(graphpath.load_network(), Context(settings), cohort="simulated")


def test_a_loading_warning_is_a_python_warning(study):
    study.mutation = study.mutation.add_prefix("mouse")
    study.save()
    network = graphpath.load_network("table", study.folder)
    with pytest.warns(GraphPathWarning, match="No gene in"):
        graphpath.load_dataset(
            network, omics=omics_of(study), labels=study.folder / "labels.csv", target="state"
        )


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
@pytest.mark.parametrize("name", ["tasks/lasso_0_real.zip", "identity.json"])
def test_damaged_work_is_done_again_and_a_users_files_stay(
    study, invoke, tmp_path, monkeypatch, name, overwrite
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    command = ["run", *study.binary, "--model=lasso", "--repeats=2", "--out"]
    with monkeypatch.context() as patch:
        patch.setattr("graphpath.experiment.runner.write_outputs", interrupt)
        invoke(*command, tmp_path / "run", status=130)
    work = tmp_path / "run" / "unfinished"
    (work / name).write_bytes((work / name).read_bytes()[:99])
    mine = [work / "notes.txt", work / "tasks" / "backup.zip"]
    for path in mine:
        path.write_text("mine")
    invoke(*command, tmp_path / "run", *overwrite)
    invoke(*command, tmp_path / "clean")
    assert Run(tmp_path / "run").predictions.equals(Run(tmp_path / "clean").predictions)
    assert sorted(path for path in work.rglob("*") if path.is_file()) == mine
    assert not (tmp_path / "clean" / "unfinished").exists()
