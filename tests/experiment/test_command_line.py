import subprocess
import sys

import joblib
import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["run", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "graphpath", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy"}
    assert "graphpath" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model=graphpth"], "Did you mean 'graphpath'?"),
        (["--set=tune.trails=3"], "Did you mean 'tune.trials'?"),
        (["--set=tune.trials=many"], "tune.trials"),
        (["--set=batch"], "needs a name and a value"),
        (["--set=batch=site"], "no column 'site'"),
        (["--set=batch=a", "--set=batch=b"], "two values"),
        (["--repeats=0"], "--repeats cannot be 0"),
        (["--seed=-1"], "--seed cannot be -1"),
        (["--backend=cuda"], "'native'"),
        (["--device=gpu"], "gpu"),
        (["--model=covariates"], "Add --covariate"),
        (["--target=grade", "--positive=I", "--task=survival"], "--time"),
        (["--config=absent.toml"], "absent.toml: No such file"),
    ],
)
def test_a_mistake_exits_2_before_any_fit(study, invoke, tmp_path, options, message):
    assert message in invoke("run", *study.noise, *options, "--out", tmp_path / "run", status=2)
    assert not study.fits()


def test_a_model_that_cannot_fit_the_task_is_refused(study, invoke, tmp_path):
    options = ["--plugin", study.folder / "plugin.py", "--model=graphpath", "--model=noise"]
    out = tmp_path / "run"
    printed = invoke("run", *study.inputs, *options, "--target=grade", "--out", out, status=2)
    assert "'noise' cannot fit a multiclass outcome" in printed
    assert not out.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("repeats = ", "not valid TOML"), ("repeat = 2", "'repeats'"), ("seed = 'x'", "seed cannot")],
)
def test_a_bad_config_file_is_named(invoke, tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    printed = invoke("run", "--config", tmp_path / "mine.toml", status=2)
    assert message in printed
    assert "mine.toml" in printed


def test_a_model_that_returns_nonsense_is_named(study, invoke, tmp_path):
    printed = invoke("run", *study.noise, "--model=nonsense", "--out", tmp_path / "run", status=2)
    assert "'nonsense'" in printed
    assert len(study.fits()) == 1


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize(("model", "message"), [("crash", "'crash'"), ("die", "process died")])
def test_a_failure_in_a_worker_exits_2(study, invoke, tmp_path, model, message):
    options = ["--plugin", study.folder / "plugin.py", "--model", model, "--jobs=2", "--repeats=2"]
    assert message in invoke("run", *study.binary, *options, "--out", tmp_path / "run", status=2)


def test_an_out_folder_that_cannot_be_made_exits_2(study, invoke):
    out = study.folder / "cna.csv" / "run"
    assert str(out) in invoke("run", *study.noise, "--out", out, status=2)


def test_names_are_neither_markup_nor_escapes(study, invoke, tmp_path):
    printed = invoke("run", "--omics", "cna=[/bold]\x1b[2J[red]:smile:.csv", status=2)
    assert r"[/bold]\x1b[2J[red]:smile:.csv" in printed
    assert "\x1b" not in printed


def test_plugins_lists_names_and_settings(study, invoke):
    printed = invoke("plugins", "--plugin", study.folder / "plugin.py")
    for expected in ("kegg", "maf", "cbioportal", "graphpath-paper", "Random scores"):
        assert expected in printed
    assert "tune.trials (int, default 0) Settings to try" in printed
