import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.plugin import Context, Training

GENES = [f"G{number:02}" for number in range(40)]


@pytest.fixture(scope="session")
def network():
    """Eight pathways of four genes; the last eight genes are in none."""
    members = [(f"R-HSA-{index // 4}", gene) for index, gene in enumerate(GENES[:32])]
    return PathwayNetwork([(f"R-HSA-{p}", f"Pathway {p}") for p in range(8)], members)


@pytest.fixture(scope="session")
def reactome(network, tmp_path_factory):
    """A release in which the network's pathways hang from two top pathways."""
    folder = tmp_path_factory.mktemp("reactome")
    sets = network.membership.groupby("pathway")["gene"].agg("\t".join)
    files = {
        "ReactomePathways.gmt": [f"Set {id_}\t{id_}\t{genes}" for id_, genes in sets.items()],
        "ReactomePathways.txt": [f"{id_}\tSet {id_}\tHomo sapiens" for id_ in sets.index],
        "ReactomePathwaysRelation.txt": [f"R-HSA-{100 + p % 2}\tR-HSA-{p}" for p in range(8)],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture(scope="session")
def make_dataset():
    """300 samples whose outcome follows ``cause``: a gene's gain or expression, or the age."""

    def make(cause, layers=("cna", "mutation")):
        rng = np.random.default_rng(0)
        ids = [f"S{number:03}" for number in range(300)]
        values = {
            "cna": rng.choice([-2, -1, 0, 1, 2], (300, 40), p=[0.03, 0.05, 0.84, 0.05, 0.03]),
            "mutation": rng.random((300, 40)) < 0.05,
            "expression": rng.normal(8, 1, (300, 40)),
        }
        positive = np.arange(300) % 2
        covariates = pd.DataFrame(index=ids)
        if cause == "age":
            covariates["age"] = 50 + 20 * positive + rng.normal(0, 3, 300)
        else:
            values["cna"][:, GENES.index(cause)] = 2 * positive
            values["expression"][:, GENES.index(cause)] += 5 * positive
        cohort = Cohort({name: Layer.of(values[name], ids, GENES) for name in layers}, covariates)
        return Dataset(cohort, Outcome("binary", positive, ("no", "yes")), np.arange(300))

    return make


@pytest.fixture(scope="session")
def fit(network, reactome):
    """Fit a registered model to the first 200 samples, with the next 50 for validation."""
    context = Context({"pnet.reactome": str(reactome)}, network)

    def run(name, dataset, **fields):
        model = context.registry.model(name)
        options = context.options(name, model.options)
        options = model.prepare(options, context) if model.prepare else options
        parts = dataset.take(np.arange(200)), dataset.take(np.arange(200, 250))
        return model.fit(Training(*parts, network, options, **fields))

    return run
