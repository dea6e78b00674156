import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from graphpath.data import PathwayNetwork
from graphpath.inputs import load_dataset
from graphpath.plugin import Context

GENES = ["AR", "KMT2D", "MYC", "PTEN", "TP53"]


@pytest.fixture
def network():
    members = [("p1", "AR"), ("p1", "TP53"), ("p1", "KMT2D"), ("p2", "PTEN"), ("p2", "MYC")]
    return PathwayNetwork([("p1", "A"), ("p2", "B"), ("p3", "C")], [*members, ("p3", "FAS")])


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or a frame under the test's folder, and return the path."""

    def save(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(**options)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def matrix():
    values = np.random.default_rng(0).normal(size=(10, len(GENES))).round(2)
    return pd.DataFrame(values, pd.Index([f"{i:03}" for i in range(10)], name="sample"), GENES)


@pytest.fixture
def labels(matrix):
    return pd.DataFrame({"response": [0, 1] * 5}, matrix.index)


@pytest.fixture
def load(write, network, matrix, labels):
    """Load a dataset from frames or paths. ``load.told`` is then the account that it gave."""

    def run(x=matrix, y=labels, settings=None, network=network, **fields):
        def path(name, table):
            return write(name, table) if isinstance(table, pd.DataFrame | str) else table

        if "cohort" not in fields:
            layers = x if isinstance(x, dict) else {"x": x}
            fields["omics"] = {name: path(f"{name}.csv", each) for name, each in layers.items()}
            fields["labels"] = path("labels.csv", y)
        context = Context(settings or {})
        dataset = load_dataset(network, context, **fields)
        run.told = "\n".join(note.text for note in context.notes)
        return dataset

    return run


@pytest.fixture
def frame():
    """One layer of a dataset or cohort as a frame, NaN where unmeasured."""

    def of(dataset, name="x"):
        layer = getattr(dataset, "cohort", dataset).layers[name]
        values = np.where(layer.assayed[:, None], layer.dense(), np.nan)
        return pd.DataFrame(values, layer.samples, list(layer.genes)).sort_index(axis=1)

    return of


@pytest.fixture
def server(tmp_path):
    """Serves the test's folder on loopback."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        running.url = f"http://127.0.0.1:{running.server_port}"
        yield running
        running.shutdown()
