"""Memory, workers and progress."""

import os
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from graphpath.data import Dataset
from graphpath.experiment import RunConfig, local, resources, run
from graphpath.experiment.workers import Workers

pytestmark = pytest.mark.usefixtures("no_report")

GREEDY = """
import numpy as np
import torch
from graphpath.plugin import Model, hookimpl

@hookimpl
def register_models(register):
    register(Model("numpy", "Asks for a petabyte", lambda training: np.ones(2**47)))
    register(Model("torch", "Asks for a petabyte", lambda training: torch.ones(2**48)))
"""


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(resources.joblib, "cpu_count", lambda: 2)


def noise_run(study, tmp_path, **options):
    config = RunConfig(
        plugin=["table", str(study.folder / "plugin.py")],
        pathways=study.folder,
        omics={"cna": study.folder / "cna.csv"},
        labels=study.folder / "labels.csv",
        target="state",
        models="noise",
        **options,
    )
    return run(config, tmp_path / "run")


def test_the_jobs_are_as_many_as_the_memory_holds(study, tmp_path, monkeypatch, two_cores):
    monkeypatch.setattr(resources, "available_memory", lambda: 2**30)
    noise_run(study, tmp_path, repeats=3)
    assert {process for process, _ in study.fits()} == {os.getpid()}


@pytest.mark.slow
def test_a_worker_gets_the_cohort_once(study, tmp_path, monkeypatch, two_cores):
    sent, run_task = [], local.run_task

    def after_the_worker(*arguments):
        while len(study.fits()) < 3:
            local.time.sleep(0.05)
        return run_task(*arguments)

    monkeypatch.setattr(Dataset, "__getstate__", lambda self: sent.append(1) or vars(self), False)
    monkeypatch.setattr(local, "run_task", after_the_worker)
    noise_run(study, tmp_path, repeats=5, jobs=2)
    assert sum(process != os.getpid() for process, _ in study.fits()) >= 3
    assert len(sent) == 1


@pytest.mark.parametrize("model", ["numpy", "torch"])
def test_running_out_of_memory_is_a_clear_error(study, invoke, tmp_path, model):
    (tmp_path / "greedy.py").write_text(GREEDY)
    options = [f"--plugin={tmp_path / 'greedy.py'}", f"--model={model}", "--repeats=1"]
    assert "not enough memory" in invoke("run", *study.binary, *options, status=2)


def test_a_long_fit_says_how_far_it_is(study, invoke, monkeypatch):
    monkeypatch.setattr(local, "_SECONDS_OF_SILENCE", -1)
    assert "graphpath, repeat 0: 100% done" in invoke("run", *study.binary, "--repeats=1")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce ulimit -v")
def test_a_tight_limit_on_address_space_is_a_clear_error(tmp_path):
    command = f"ulimit -v 600000; exec {sys.executable} -m graphpath run --out {tmp_path / 'run'}"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: There is not enough memory: 'ulimit -v' allows 585 MB")


def test_a_library_that_cannot_be_mapped_is_the_same_error(invoke, monkeypatch, tmp_path):
    def fail(*arguments, **options):
        raise ImportError("libtorch_cuda.so: failed to map segment from shared object")

    monkeypatch.setattr("graphpath.cli.limit_in_mb", lambda: 3000)
    monkeypatch.setattr("graphpath.experiment.run", fail)
    assert "'ulimit -v' allows 3,000 MB" in invoke("run", "--out", tmp_path / "run", status=2)


@pytest.mark.slow
def test_a_worker_that_lacks_the_plan_is_sent_it_again():
    def forget(plan):
        from graphpath.experiment import workers

        return workers._held.pop("plan"), os.getpid()

    with closing(Workers()) as workers:
        assert workers.aside("plan", lambda plan: (plan, os.getpid()))() == ("plan", os.getpid())
        workers.resize(1)
        workers.on_each("plan", lambda on_worker: None)
        (first, process), (second, _) = (workers.aside("plan", forget)() for _ in range(2))
    assert first == second == "plan"
    assert process != os.getpid() and not psutil.pid_exists(process)
