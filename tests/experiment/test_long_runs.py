import errno
import os
import signal
import subprocess
import sys
import time

import joblib
import psutil
import pytest

from graphpath.experiment import Run
from graphpath.experiment.local import share_cores

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def command(study, out):
    return ["run", *study.noise, "--repeats=6", "--out", str(out)]


@pytest.fixture
def expected(study, invoke, command, tmp_path):
    invoke(*command, "--out", tmp_path / "undisturbed")
    (study.folder / "fits").unlink()
    return Run(tmp_path / "undisturbed").predictions


@pytest.fixture
def start():
    started = []

    def popen(*arguments, **options):
        words = [sys.executable, "-m", *map(str, arguments)]
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        started.append(subprocess.Popen(words, start_new_session=True, text=True, **options))
        return started[-1]

    yield popen
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def fill_disk(monkeypatch, invoke, command):
    """Run until the third task cannot be stored."""

    def run(*options):
        room = iter(range(3))

        def fsync(descriptor):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            assert "No space left" in invoke(*command, *options, status=2)

    return run


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_carries_on(study, invoke, start, command, out, expected, stop):
    (study.folder / "hold").touch()
    process = start("graphpath", *command, "--jobs=2", stderr=subprocess.PIPE)
    wait_until(lambda: len(study.fits()) > 2 and any(out.glob("unfinished/tasks/*.zip")))
    assert "Another process is writing" in invoke(*command, "--overwrite", status=2)
    workers = psutil.Process(process.pid).children()
    # A terminal sends Ctrl-C to the whole group; the out-of-memory killer picks one process.
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    wait_until(lambda: all(map(has_ended, workers)))
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)

    (study.folder / "hold").unlink()
    (study.folder / "fits").unlink()
    stored = len(list(out.glob("unfinished/tasks/*.zip")))
    assert f"{stored} of 6 tasks were already finished" in invoke(*command)
    assert len(study.fits()) == 6 - stored
    assert Run(out).predictions.equals(expected)
    assert not (out / "unfinished").exists()


def test_a_full_disk_loses_only_one_task(study, invoke, command, out, expected, fill_disk):
    fill_disk()
    invoke(*command)
    assert len(study.fits()) == 7
    assert Run(out).predictions.equals(expected)


def test_changed_settings_and_inputs_are_refused(study, invoke, command, fill_disk):
    fill_disk()
    assert "epochs was not set and is now 3" in invoke(*command, "--epochs=3", status=2)
    study.cna.iloc[5, 5] += 1
    study.save()
    assert "cna.csv has changed" in invoke(*command, status=2)
    invoke(*command, "--overwrite")
    assert len(study.fits()) == 3 + 6


def test_an_earlier_run_stays_until_its_replacement_is_ready(invoke, command, out, fill_disk):
    invoke(*command, "--model=graphpath", "--epochs=1", "--repeats=1")
    (out / "notes.txt").write_text("mine")
    before = Run(out).manifest
    assert "--overwrite" in invoke(*command, status=2)
    invoke(*command, "--overwrite", "--target=absent", status=2)
    fill_disk("--overwrite")
    assert Run(out).manifest == before
    assert all((out / name).exists() for name in before["files"])

    assert "2 of 6 tasks" in invoke(*command, "--overwrite")
    assert len(Run(out).metrics) == 6
    assert not (out / "model").exists()
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.tex", "metrics.csv", "manifest.json", "unfinished/a.txt"])
def test_a_folder_that_is_not_a_run_is_left_alone(invoke, command, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text('{"name": "mine"}')
    invoke(*command, "--overwrite", status=2)
    assert [path.read_text() for path in out.rglob("*.*")] == ['{"name": "mine"}']


@pytest.mark.parametrize(
    ("jobs", "tasks", "shares"),
    [(None, 30, (8, 1)), (None, 1, (1, 8)), (1, 30, (1, 8)), (3, 30, (3, 2)), (99, 30, (8, 1))],
)
def test_cores_are_never_oversubscribed(monkeypatch, jobs, tasks, shares):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert share_cores(jobs, tasks) == shares


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_the_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert share_cores(4, 30) == (1, 1)
    finally:
        os.sched_setaffinity(0, allowed)


def test_dask_finishes_after_a_worker_is_killed(study, invoke, start, command, out, expected):
    distributed = pytest.importorskip("distributed")
    from concurrent.futures import ThreadPoolExecutor

    (study.folder / "hold").touch()
    cluster = distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp"
    )
    with cluster, ThreadPoolExecutor() as pool:
        address = cluster.scheduler_address
        options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        options += ["--dashboard-address=127.0.0.1:0", f"--local-directory={out.parent}"]
        victim, survivor = (start("dask", "worker", address, *options) for _ in range(2))
        cluster.wait_for_workers(2, timeout=180)

        def kill_one_mid_fit():
            try:
                wait_until(lambda: victim.pid in [pid for pid, _ in study.fits()[2:]])
                victim.kill()
            finally:
                (study.folder / "hold").unlink()

        killing = pool.submit(kill_one_mid_fit)
        invoke(*command, "--scheduler", address)
        killing.result()
        assert not [name for name in cluster.scheduler.worker_plugins if "graphpath" in name]
    assert len(study.fits()) > 6
    assert {pid for pid, _ in study.fits()} == {victim.pid, survivor.pid}
    assert Run(out).predictions.equals(expected)
