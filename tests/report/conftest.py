"""A few small runs, which between them have every outcome and optional part, and one browser."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.experiment import RunConfig, run_experiment
from graphpath.genes.positions import gene_positions
from graphpath.plugin import Context

ODD = "=</script><img src=x onerror=alert(1)>$\\x{$ 癌&"
NAMES = [
    "KEGG_Prostate_cancer",
    "KEGG_PI3K_Akt_signaling_pathway",
    "HALLMARK_ESTROGEN_RESPONSE_EARLY",
    "Regulation of Insulin-like Growth Factor transport and uptake by its binding proteins",
    *(f"Set {letter}" for letter in "ABCDEFGHIJKLMN"),
]
SAMPLES = 120


def network():
    places = gene_positions()
    others = places[places["arm"].isin(["1p", "8q", "10q", "17q"])].index[::70]
    genes = ["TP53", "ERBB2", *others.difference(["ERBB2"], sort=False)]
    ids = [f"P{number:02}" for number in range(len(NAMES))]
    members = [(ids[at % len(ids)], gene) for at, gene in enumerate(genes)]
    edges = [*pairwise(ids[:-1]), (ids[0], ids[5])]
    return PathwayNetwork(zip(ids, NAMES, strict=True), [*members, (ids[2], "TP53")], edges)


def dataset(task, seed=0):
    """Mutation of TP53 and gain of ERBB2 decide every outcome. OR4F5 never varies."""
    rng = np.random.default_rng(seed)
    samples = pd.Index([f"S{seed}-{number:03}" for number in range(SAMPLES)])
    genes = network().genes
    mutated, gained = rng.random((2, SAMPLES)) < 0.4
    cna = pd.DataFrame(
        rng.choice([-1, 0, 1], (SAMPLES, len(genes)), p=[0.1, 0.8, 0.1]), samples, genes
    )
    mutation = pd.DataFrame(rng.random(cna.shape) < 0.05, samples, genes)
    cna["ERBB2"], mutation["TP53"], mutation["OR4F5"] = 2 * gained, mutated, False
    tables = {"cna": cna, "mutation": mutation}
    layers = {name: Layer.of(each, samples, each.columns, "calls") for name, each in tables.items()}
    dose = 1.0 * mutated + gained + rng.normal(0, 0.3, SAMPLES)
    outcome = {
        "binary": Outcome(task, (dose > 0.6).astype(int), ("0", "1")),
        "multiclass": Outcome(task, np.where(gained, 1, 2 * mutated), ("Luminal", "Her2", "Basal")),
        "regression": Outcome(task, 10 + dose),
        "survival": Outcome(
            task, rng.exponential(900 / np.exp(dose)), events=rng.random(SAMPLES) < 0.7
        ),
    }[task]
    clinical = pd.DataFrame({"site": np.where(dose > 0.6, "metastatic", "primary")}, samples)
    clinical["centre"] = rng.choice(["north", "south"], SAMPLES)
    covariates = {"age": rng.normal(60, 9, SAMPLES).round(), "centre": clinical["centre"]}
    covariates = covariates if task == "survival" else {}
    cohort = Cohort(layers, pd.DataFrame(covariates, samples))
    target = ("days_to_event", "event") if task == "survival" else ("response",)
    return Dataset(cohort, outcome, np.arange(SAMPLES), clinical, (), target, "Test tumours")


def hostile(network, dataset):
    """Every name that a user chooses is awkward."""
    network = network.replace(
        pathways=network.pathways.assign(name=ODD + network.pathways["id"]),
        membership=network.membership.assign(gene=ODD + network.membership["gene"]),
    )
    samples = ODD + dataset.cohort.samples
    layers = {
        name: replace(layer, samples=samples, genes=ODD + layer.genes)
        for name, layer in dataset.cohort.layers.items()
    }
    return network, replace(
        dataset,
        cohort=Cohort(layers, pd.DataFrame(index=samples)),
        outcome=replace(dataset.outcome, classes=("_no\x01", ODD)),
        clinical=pd.DataFrame(index=samples),
        target=(ODD,),
        title=ODD,
    )


#: Each run's outcome, its options, and whether it has a warning.
RUNS = {
    "binary": ("binary", {"models": ("graphpath", "ridge"), "controls": True}, False),
    "multiclass": ("multiclass", {"repeats": 6}, True),
    "regression": ("regression", {"holdout": "centre", "repeats": 2}, False),
    "survival": ("survival", {"controls": True, "repeats": 1}, True),
    "baselines": ("multiclass", {"models": ("ridge", "burden")}, False),
    "hostile": ("binary", {"models": ("graphpath-paper",), "repeats": 1}, True),
}


@pytest.fixture(scope="session")
def odd_name():
    return ODD


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    @cache
    def run(name):
        task, options, warns = RUNS[name]
        inputs = network(), dataset(task)
        graph, data = hostile(*inputs) if name == "hostile" else inputs
        if name == "regression":
            graph = graph.replace(edges=())
        context = Context()
        context.cite("A cohort made for this test.")
        if warns:
            context.tell(f"Mind {ODD}", warning=True)
        folds = {} if "holdout" in options else {"folds": 3}
        config = RunConfig(**{"repeats": 3, "epochs": 3, "jobs": 1} | folds | options)
        return run_experiment(
            data, graph, config, tmp_path_factory.mktemp(name) / "run", context=context
        )

    return run


@pytest.fixture(scope="session")
def inputs():
    """The network, and a function from a task and a seed to a dataset."""
    return network(), dataset


@pytest.fixture(params=RUNS)
def each_run(request, runs):
    return runs(request.param)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("put chromium on PATH to test the page")
    api = pytest.importorskip("playwright.sync_api", reason="install playwright to test the page")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture(scope="session")
def opened(browser):
    """Open a page offline. Any error, dialog, request or injected image fails the test."""
    page, problems = browser.new_page(offline=True), []
    for event in ("pageerror", "console", "dialog", "requestfailed"):
        page.on(event, lambda problem: problems.append(problem))

    @contextmanager
    def open_page(source):
        problems.clear()
        path = source.folder / "report.html" if hasattr(source, "folder") else source
        page.set_viewport_size({"width": 1280, "height": 800})
        page.emulate_media(media="null")
        page.goto(path.as_uri())
        yield page
        assert not page.locator("img").count()
        assert not problems

    return open_page


@pytest.fixture(scope="session")
def printed():
    """The text of a page on paper."""

    def text(page):
        if not shutil.which("pdftotext"):
            pytest.skip("put pdftotext on PATH to read the printed page")
        found = subprocess.check_output(
            ["pdftotext", "-raw", "-", "-"], input=page.pdf(format="A4")
        )
        return " ".join(found.decode().split())

    return text
