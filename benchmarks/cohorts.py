"""The real cohorts on which the default model is measured, from the folder of test data."""

import os
from functools import cache, lru_cache
from pathlib import Path

import pandas as pd

from graphpath import load_dataset, load_network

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
