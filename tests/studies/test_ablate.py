import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]


def test_finds_the_layer_that_holds_the_signal(invoke, inputs, training, tmp_path):
    training.mutation = training.mutation.iloc[2:]
    training.options()
    out = tmp_path / "out"
    command = ["ablate", *inputs, "--model=lasso", "--repeats=3", "--out", out]
    invoke(*command)

    auc = pd.read_csv(out / "ablation.csv", index_col="layers")["auc"]
    assert auc["cna"] == auc["all layers"] == 1
    assert auc["mutation"] < 0.8
    tests = pd.read_csv(out / "comparison.csv").set_index(["layers", "metric"])
    estimates = pd.read_csv(out / "estimates.csv").set_index(["layers", "metric"])["estimate"]
    lost = tests.loc["mutation", "auc"]
    assert lost["difference"] == pytest.approx(estimates["mutation", "auc"] - 1)
    assert lost["high"] < 0
    assert tests.loc[("cna", "auc"), "p_corrected"] == 1
    splits = [path.read_text() for path in out.glob("runs/*/splits.csv")]
    assert splits == splits[:1] * 3

    assert "Fitting" not in invoke(*command)
    assert "seed was 0 and is now 1" in invoke(*command, "--seed=1", status=2)
    assert "Fitting" in invoke(*command, "--seed=1", "--overwrite")


def test_one_layer_is_refused(invoke, inputs, tmp_path):
    one = [option for option in inputs if "mutation" not in option]
    assert "only the layer 'cna'" in invoke("ablate", *one, "--out", tmp_path / "out", status=2)


def test_a_folder_of_other_files_is_left_alone(invoke, inputs, tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    assert "never replaced" in invoke("ablate", *inputs, "--out", tmp_path, "--overwrite", status=2)
    assert (tmp_path / "metrics.csv").read_text() == "mine"
