from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from graphpath import load_dataset, load_network
from graphpath.data import Cohort
from graphpath.experiment import RunConfig, run_experiment
from graphpath.plugin import Context


@pytest.fixture(scope="session")
def odd_name():
    return "=</script><img src=x onerror=alert(1)>$\\x{$ 癌&"


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """Run on a small simulated cohort, after ``change`` has had the network and the dataset."""

    def run(change=lambda *inputs: inputs, outcome=None, **options):
        context = Context({"simulated.pathways": 30, "simulated.samples": 120})
        network = load_network("simulated", context=context)
        dataset = load_dataset(network, context, cohort="simulated", **(outcome or {}))
        network, dataset = change(network, dataset)
        config = RunConfig(**{"repeats": 2, "epochs": 3, "jobs": 1} | options)
        out = tmp_path_factory.mktemp("report") / "run"
        return run_experiment(dataset, network, config, out, context=context)

    return run


@pytest.fixture(scope="session")
def odd_run(small_run, odd_name):
    """A run with controls, in which pathways, genes, samples and a class have awkward names."""

    def rename(network, dataset):
        network = network.replace(
            pathways=network.pathways.assign(name=odd_name + network.pathways["id"]),
            membership=network.membership.assign(gene=odd_name + network.membership["gene"]),
        )
        samples = odd_name + dataset.cohort.samples
        layers = {
            name: replace(layer, samples=samples, genes=odd_name + layer.genes)
            for name, layer in dataset.cohort.layers.items()
        }
        sites = np.where(dataset.outcome.values, "north", "south")
        return network, replace(
            dataset,
            cohort=Cohort(layers, pd.DataFrame(index=samples)),
            outcome=replace(dataset.outcome, classes=("_no\x01", odd_name)),
            clinical=pd.DataFrame({odd_name: sites}, samples),
        )

    return small_run(rename, controls=True, settings={"batch": odd_name})
