"""Coverage of the 90% prediction sets and intervals on real cohorts.

    python benchmarks/conformal.py [--folds 3] [TASK ...]

Each cohort is dealt into folds. Each fold is the external cohort of a validation whose training
cohort is the rest, so the bounds never see it.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import graphpath
from graphpath.evaluation.splits import deal_folds
from graphpath.experiment import RunConfig
from graphpath.experiment.fitting import final_models
from graphpath.experiment.preparing import Loaded

DATA = Path(os.environ["GRAPHPATH_TEST_DATA"])
TASKS = pd.read_csv(DATA / "benchmark/tasks.tsv", sep="\t", index_col="task", dtype=str)
QUICK = ["breast_er_expr", "bladder_invasive_expr", "melanoma_pd1_expr", "melanoma_icb_mut"]
QUICK += ["nsclc_histology_mut", "prostate_gleason_cna", "drug_mek_expr"]


def cohort(task, network):
    row, folder = TASKS.loc[task].dropna(), DATA / "benchmark" / TASKS.loc[task, "train"]
    return graphpath.load_dataset(
        network,
        omics={layer: folder / f"{layer}.csv.gz" for layer in row["layers"].split(",")},
        labels=folder / "labels.csv",
        task=row["type"],
        **row.filter(["target", "positive"]),
    )


def coverage(dataset, network, folds):
    fold_of = deal_folds(dataset.outcome, dataset.groups, folds, np.random.default_rng(0))
    found = []
    for fold in range(folds):
        train, test = (dataset.take(np.flatnonzero(m)) for m in (fold_of != fold, fold_of == fold))
        with TemporaryDirectory() as scratch:
            inputs = Loaded(RunConfig(jobs=1), network, train)
            (model,), _ = final_models(inputs, Path(scratch, "run"), graphpath.Context())
        scores, decision = model.predict(test.cohort), model.decision
        found.append(decision.conformal.check(test.outcome, scores, decision.calls(scores)))
    return pd.DataFrame(found).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=QUICK)
    parser.add_argument("--folds", type=int, default=3)
    given = parser.parse_args()
    network = graphpath.load_network("reactome", DATA / "pathways/reactome_2021")
    for task in given.tasks:
        dataset = cohort(task, network)
        found = coverage(dataset, network, given.folds)
        print(
            task, len(dataset), *(f"{name} {value:.3f}" for name, value in found.items()), sep="; "
        )


if __name__ == "__main__":
    main()
