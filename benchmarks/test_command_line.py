"""Whole commands, start-up included."""

import subprocess
import sys

import pytest


def graphpath(*arguments):
    command = [sys.executable, "-m", "graphpath", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("argument", ["--help", "plugins"])
def test_start_up(benchmark, argument):
    assert "pathway" in benchmark(graphpath, argument).lower()


@pytest.fixture(params=["small", "p1000"])
def inputs(request):
    """The options for the network, and those for the cohort."""
    if request.param == "small":
        return [], ["--cohort", "simulated"]
    data = request.getfixturevalue("real_data")
    network = ["--plugin", "table", "--pathways", data / "pathways/kegg511"]
    return network, ["--cohort", data / "cohorts/p1000/_database.zip"]


@pytest.mark.parametrize("command", ["run", "predict"])
def test_two_repeats(benchmark, tmp_path, inputs, command):
    network, cohort = inputs
    run = ["run", *network, *cohort, "--repeats", 2, "--out", tmp_path / "run"]
    if command == "run":
        benchmark.pedantic(graphpath, run)
        assert (tmp_path / "run/report.html").exists()
    else:
        graphpath(*run)
        benchmark.pedantic(graphpath, ["predict", run[-1], *cohort, "--out", tmp_path / "s.csv"])
        assert (tmp_path / "s.csv").exists()
