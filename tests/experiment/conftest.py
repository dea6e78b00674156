from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

GENES = [f"G{i:02}" for i in range(48)]

PLUGIN = '''
import os
import time
from pathlib import Path

import numpy as np

from graphpath.plugin import Model, hookimpl


class Noise:
    """Its scores depend on the task's seed, through the global generator."""

    threshold = 0.3

    def __init__(self):
        self.weights = np.random.random(48)

    def predict(self, cohort):
        return (abs(cohort.layers["cna"].dense()) @ self.weights) % 1


def fit(training):
    """Log the fit. While the file `hold` exists, every fit after the second waits."""
    folder = Path(os.environ["FIT_LOG"])
    with (folder / "fits").open("a") as log:
        print(os.getpid(), training.threads, file=log)
    is_late = len((folder / "fits").read_text().splitlines()) > 2
    while is_late and (folder / "hold").exists():
        time.sleep(0.02)
    return Noise()


class Nonsense:
    def predict(self, cohort):
        return np.full(len(cohort), np.nan)


def elsewhere(action, parent=os.getpid()):
    return Noise() if os.getpid() == parent else action()


@hookimpl
def register_models(register):
    register(Model("noise", "Random scores", fit, tasks=("binary",)))
    register(Model("nonsense", "Not a number", lambda training: Nonsense()))
    register(Model("crash", "Divides by zero", lambda training: elsewhere(lambda: 1 / 0)))
    register(Model("die", "Ends its process", lambda training: elsewhere(lambda: os._exit(9))))
'''


@dataclass
class Study:
    """150 samples of 75 patients, in which G00 and G01 decide every outcome."""

    folder: Path

    def __post_init__(self):
        self.folder.mkdir(exist_ok=True)
        rng = np.random.default_rng(0)
        ids = pd.Index(["=1+1", "007", *(f"S{i:03}" for i in range(148))], name="id")
        calls = rng.choice([-1, 0, 2], (150, 48), p=[0.05, 0.85, 0.1])
        calls[:, :2] = 2 * (rng.random((150, 2)) < 0.3)
        self.cna = pd.DataFrame(calls, ids, GENES)
        self.mutation = pd.DataFrame((rng.random((150, 48)) < 0.06).astype(int), ids, GENES)
        dose = calls[:, :2].sum(axis=1)
        self.labels = pd.DataFrame(
            {
                "state": np.where((dose > 0) ^ (rng.random(150) < 0.05), "sick", "well"),
                "grade": np.array(["I", "II", "III"])[dose // 2],
                "size": (10 + dose + rng.normal(0, 0.3, 150)).round(3),
                "months": (1 + rng.exponential(60 * np.exp(-dose))).round(2),
                "died": (rng.random(150) < 0.8).astype(int),
                "patient": [f"P{i // 2}" for i in range(150)],
                "age": rng.integers(40, 80, 150),
            },
            ids,
        )
        self.save()
        members = [(f"p{p}", gene) for p in range(8) for gene in GENES[5 * p : 5 * p + 5]]
        tables = {
            "pathways": [("id", "name"), *((f"p{p}", f"Pathway {p}") for p in range(8))],
            "membership": [("pathway", "gene"), *members],
            "edges": [("source", "target"), *((f"p{p}", f"p{p + 1}") for p in range(6))],
        }
        for name, rows in tables.items():
            (self.folder / f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
        (self.folder / "plugin.py").write_text(PLUGIN)

    def save(self):
        for name in ("cna", "mutation", "labels"):
            getattr(self, name).to_csv(self.folder / f"{name}.csv")

    @property
    def omics(self):
        return [f"--omics={name}={self.folder / name}.csv" for name in ("cna", "mutation")]

    @property
    def inputs(self):
        network = ["--plugin=table", f"--pathways={self.folder}"]
        return [*network, *self.omics, f"--labels={self.folder / 'labels.csv'}"]

    @property
    def binary(self):
        return [*self.inputs, "--target=state", "--positive=sick"]

    @property
    def noise(self):
        return [*self.binary, f"--plugin={self.folder / 'plugin.py'}", "--model=noise"]

    def fits(self):
        """The process id and thread count of each fit of `noise` so far."""
        log = self.folder / "fits"
        lines = log.read_text().splitlines() if log.exists() else []
        return [tuple(map(int, line.split())) for line in lines]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("FIT_LOG", str(tmp_path / "study"))
    return Study(tmp_path / "study")


@pytest.fixture(scope="session")
def shared_study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def trained(shared_study, invoke, tmp_path_factory):
    """The folder of a whole run of two models, and what it printed."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    options = ["--model=graphpath", "--model=burden", "--repeats=3", "--group=patient"]
    return folder, invoke("run", *shared_study.binary, *options, "--out", folder)
