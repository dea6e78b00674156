import gzip

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def run(cli, write, labels, tmp_path):
    pathways = write("sets.gmt", "first\t\tAR\tTP53\tMYC\nsecond\t\tPTEN\tMYC\n")
    options = ["--plugin", "gmt", "--pathways", pathways, "--labels", write("y.csv", labels)]
    options += ["--model", "lasso", "--repeats", 1, "--out", tmp_path / "run"]
    return lambda path, status: cli("run", *options, "--omics", f"x={path}", status=status)


def test_a_spreadsheets_export_runs_and_keeps_its_ids(run, write, matrix, tmp_path):
    text = "\ufeff# exported\r\n" + matrix.T.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    result = run(write("x.txt", text), 0)
    assert "4 of 5 genes matched" in " ".join((result.stdout + result.stderr).split())
    splits = pd.read_csv(tmp_path / "run/splits.csv", dtype=str)
    assert sorted(splits["sample"]) == list(matrix.index)


def test_a_cut_off_gzip_exits_before_any_training(run, write, matrix, tmp_path):
    result = run(write("x.csv.gz", gzip.compress(matrix.to_csv().encode())[:-20]), 2)
    assert "x.csv.gz is a cut-off" in " ".join(result.stderr.split())
    assert not (tmp_path / "run").exists()
