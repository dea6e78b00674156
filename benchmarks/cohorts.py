"""The cohorts on which the default model is measured: real ones, and large ones made from them."""

import os
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath import PathwayNetwork, load_dataset, load_network
from graphpath.data import Cohort, Dataset, Layer, Outcome

#: Files by name, beside those of benchmark/tasks.tsv.
_BRCA = {
    "omics": {
        "cna": "tcga_brca/all_thresholded.by_genes.txt.gz",
        "mutation": "tcga_brca/mc3.maf.gz",
    },
    "labels": "tcga_brca/labels.csv",
}
_OTHERS = {
    "p1000": ({"cohort": "p1000/_database.zip"}, {}),
    "prad_mskcc_2017": (
        {"cohort": "prad_mskcc_2017"},
        {"target": "SAMPLE_TYPE", "positive": "Metastasis"},
    ),
    "tcga_brca_subtype": (_BRCA, {"target": "label"}),
    "tcga_brca_survival": (_BRCA, {"time": "os_days", "event": "os_event"}),
}


def folder():
    return Path(os.environ["GRAPHPATH_TEST_DATA"]).resolve()


@cache
def tasks():
    return pd.read_csv(folder() / "benchmark/tasks.tsv", sep="\t", index_col="task")


@cache
def kegg():
    return load_network("table", str(folder() / "pathways/kegg511"))


@lru_cache(maxsize=2)
def cohort(name, side="train"):
    """A task's ``train`` or ``external`` side, or a single cohort."""
    if name in _OTHERS:
        files, outcome = _OTHERS[name]
        return load_dataset(kegg(), **_within(folder() / "cohorts", files), **outcome)
    task = tasks().loc[name].dropna()
    omics = {layer: f"{layer}.csv.gz" for layer in task["layers"].split(",")}
    files = _within(folder() / "benchmark" / task[side], {"omics": omics, "labels": "labels.csv"})
    outcome = task.filter(["target", "positive", "time", "event"])
    return load_dataset(kegg(), **files, **outcome, task=task["type"])


def _within(base, files):
    return {
        key: _within(base, name) if isinstance(name, dict) else str(base / name)
        for key, name in files.items()
    }


def wide_patients():
    """P1000, ten times over."""
    dataset = cohort("p1000")
    copies, ids = dataset.take(np.arange(10_000) % len(dataset)), _ids(10_000)
    layers = {
        name: Layer.of(each.values, ids, each.genes) for name, each in copies.cohort.layers.items()
    }
    return kegg(), _dataset(layers, copies.outcome)


def many_gene_sets():
    """Sizes as in MSigDB, whose 30,000 sets have about four million members."""
    rng, dataset, ids = np.random.default_rng(0), cohort("p1000"), _ids(30_000)
    genes = dataset.cohort.layers["cna"].genes.to_numpy()
    owners = ids.repeat(rng.lognormal(4.2, 1.2, len(ids)).clip(5, 2000).astype(int))
    members = pd.DataFrame({"pathway": owners, "gene": rng.choice(genes, len(owners))})
    return PathwayNetwork(zip(ids, ids, strict=True), members), dataset


def sparse_patients():
    """Exomes of 70 mutations, on average, in KEGG's genes. Twenty genes carry the signal."""
    rng, genes = np.random.default_rng(0), kegg().genes
    rates = np.r_[np.full(20, 100), np.ones(len(genes) - 20)]
    rows = np.arange(100_000).repeat(rng.lognormal(3.75, 1, 100_000).astype(int))
    cells = (
        rows.astype(np.int32),
        rng.choice(len(genes), len(rows), p=rates / rates.sum()).astype(np.int32),
    )
    calls = sparse.csr_array((np.ones(len(rows), np.float32), cells), (100_000, len(genes))).sign()
    labels = calls[:, :20] @ rng.normal(size=20) + rng.logistic(size=100_000) > 0
    layers = {"mutation": Layer.of(calls, _ids(100_000), genes)}
    return kegg(), _dataset(layers, Outcome("binary", labels * 1, ("no", "yes")))


def _ids(count):
    return pd.Index([f"N{number}" for number in range(count)])


def _dataset(layers, outcome):
    cohort = Cohort(layers, pd.DataFrame(index=_ids(len(outcome))))
    return Dataset(cohort, outcome, np.arange(len(outcome)))


#: Each gives a network and a dataset.
LARGE = {each.__name__: each for each in (wide_patients, many_gene_sets, sparse_patients)}
