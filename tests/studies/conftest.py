import numpy as np
import pandas as pd
import pytest

GENES = [f"G{number:02}" for number in range(60)]


class Tables:
    """A cohort's files. A third of its samples are sick, and only they have a gain of G00."""

    def __init__(self, folder, prefix, samples, seed):
        rng = np.random.default_rng(seed)
        ids = pd.Index([f"{prefix}{number:03}" for number in range(samples)], name="id")
        sick = np.arange(samples) % 3 == 0
        calls = rng.choice([-1, 0, 1], (samples, 60), p=[0.1, 0.8, 0.1])
        calls[:, 0] = 2 * sick
        self.folder = folder
        self.cna = pd.DataFrame(calls, ids, GENES)
        self.mutation = pd.DataFrame((rng.random((samples, 60)) < 0.06).astype(int), ids, GENES)
        self.labels = pd.DataFrame({"state": np.where(sick, "sick", "well")}, ids)

    def options(self, flag="--"):
        """Save the tables, and return the options that name them."""
        self.folder.mkdir(exist_ok=True)
        for name in ("cna", "mutation", "labels"):
            getattr(self, name).to_csv(self.folder / f"{name}.csv")
        omics = [f"{flag}omics={name}={self.folder / name}.csv" for name in ("cna", "mutation")]
        return [*omics, f"{flag}labels={self.folder / 'labels.csv'}"]


@pytest.fixture
def training(tmp_path):
    return Tables(tmp_path / "training", "S", 150, seed=0)


@pytest.fixture
def external(tmp_path):
    return Tables(tmp_path / "external", "X", 45, seed=1)


@pytest.fixture
def inputs(training, tmp_path):
    """Twelve overlapping pathways in a chain, and the training cohort."""
    folder = tmp_path / "network"
    folder.mkdir()
    ids = [f"hsa{5200 + number:05}" for number in range(12)]
    members = [(id_, gene) for p, id_ in enumerate(ids) for gene in GENES[4 * p : 4 * p + 6]]
    tables = {
        "pathways": [("id", "name"), *((id_, f"Map | <b>{id_}") for id_ in ids)],
        "membership": [("pathway", "gene"), *members],
        "edges": [("source", "target"), *zip(ids, ids[1:], strict=False)],  # noqa: RUF007
    }
    for name, rows in tables.items():
        (folder / f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
    network = ["--plugin=table", f"--pathways={folder}"]
    return [*network, *training.options(), "--target=state", "--positive=sick", "--jobs=1"]
