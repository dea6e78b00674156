"""The inputs of the benchmarks. Those that need real data skip without GRAPHPATH_TEST_DATA."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest

from graphpath import load_dataset, load_network
from graphpath.plugin import Context


def data_folder():
    if "GRAPHPATH_TEST_DATA" not in os.environ:
        pytest.skip("set GRAPHPATH_TEST_DATA to the folder of real cohorts and pathways")
    return Path(os.environ["GRAPHPATH_TEST_DATA"]).resolve()


@lru_cache(maxsize=1)
def load(name):
    """The kernel was tuned on `p1000` alone."""
    if name == "small":
        network = load_network("simulated", context=(context := Context()))
        return network, load_dataset(network, context, cohort="simulated")
    data = data_folder()
    source, location, settings = "table", data / "pathways/kegg511", {}
    if name == "reactome":
        source, location = "reactome", data / "pathways/reactome_2021"
    if name == "ppi":
        source = "ppi"
        settings = {"ppi.interactions": str(data / "pathways/string_v12_score800.tsv.gz")}
    network = load_network(source, str(location), Context(settings))
    if name == "expression":
        folder = data / "cohorts/gse3143"
        omics, labels = (
            {"expression": str(folder / "expression.csv.gz")},
            str(folder / "labels.csv"),
        )
        dataset = load_dataset(network, omics=omics, labels=labels, positive="ER_pos")
        return network, repeated(dataset, 1013)
    dataset = load_dataset(network, cohort=str(data / "cohorts/p1000/_database.zip"))
    return network, repeated(dataset, 10_000) if name == "10000-patients" else dataset


def repeated(dataset, patients):
    copies = dataset.take(np.arange(patients) % len(dataset))
    return type(dataset)(copies.cohort, copies.outcome, np.arange(patients))


@pytest.fixture(scope="session")
def real_data():
    return data_folder()


@pytest.fixture(
    scope="session", params=["small", "p1000", "expression", "reactome", "ppi", "10000-patients"]
)
def problem(request):
    return request.param, *load(request.param)
