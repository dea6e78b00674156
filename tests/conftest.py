import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from graphpath.cli import app

# Test workers fill the cores already, and OpenMP threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time of day, and parallel workers must agree on every id."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GRAPHPATH_TEST_DATA")
    if not folder:
        pytest.skip("set GRAPHPATH_TEST_DATA to the folder of real cohorts and pathways")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path_factory, monkeypatch):
    """A command's default --out is in the working folder, where the user may have a run."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("GRAPHPATH_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the real command line in its own process and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "graphpath", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def invoke():
    """Run the command line in this process, check its status, and return what it printed."""

    def run(*arguments, status=0):
        serial = ["--jobs=1"] if arguments[0] == "run" else []
        words = [arguments[0], *serial, *map(str, arguments[1:])]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def no_report(monkeypatch):
    """Most of a tiny run's time goes to drawing, which most of these tests do not look at."""
    monkeypatch.setattr("graphpath.report.write_report", lambda folder: None)
    monkeypatch.setattr(
        "graphpath.experiment.outputs.explanation_tables", lambda *given, **named: {}
    )
