"""The pathway test on sets and labels for which its answer should be no, and at scale.

python benchmarks/findings.py nulls $DATA
python benchmarks/findings.py scale
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, stats

from graphpath import load_dataset, load_network
from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork, burden
from graphpath.explain import FDR, pathway_test
from graphpath.genes.positions import gene_positions

SETS = 200
#: Each cohort's folder, its one layer and that layer's file, and its outcome.
COHORTS = {
    "P1000": ("cohorts/p1000", "cna", "cna.csv.gz", {"target": "response"}),
    "Breast subtypes": (
        "cohorts/tcga_brca", "cna", "all_thresholded.by_genes.txt.gz", {"target": "label"},
    ),
    "Lung histology": (
        "benchmark/tcga_nsclc_mut", "mutation", "mutation.csv.gz",
        {"target": "histology", "positive": "LUSC"},
    ),
    "Immunotherapy survival": (
        "benchmark/icb_samstein", "mutation", "mutation.csv.gz",
        {"time": "os_months", "event": "os_event"},
    ),
    "Breast ER": (
        "benchmark/breast_gse3143", "expression", "expression.csv.gz",
        {"target": "er", "positive": "positive"},
    ),
    "MEK inhibitor": (
        "benchmark/gdsc2_lines", "expression", "expression.csv.gz",
        {"target": "pd0325901_auc", "task": "regression"},
    ),
    "Colorectal relapse": (
        "benchmark/crc_gse24549", "expression", "expression.csv.gz",
        {"time": "dfs_months", "event": "dfs_event"},
    ),
}  # fmt: skip


def network_of(sets):
    names = [f"set{number}" for number in range(len(sets))]
    membership = pd.DataFrame(
        {"pathway": np.repeat(names, [len(each) for each in sets]), "gene": np.concatenate(sets)}
    )
    return PathwayNetwork(zip(names, names, strict=True), membership)


def null_sets(dataset, rng):
    """Sets of up to 300 genes that are no pathways, by how they were made."""
    (layer,) = dataset.cohort.layers.values()
    genes = layer.genes.to_numpy()
    sizes = np.geomspace(5, min(300, len(genes) // 4), SETS).astype(int)
    values = np.nan_to_num(layer.dense())
    variable = genes[np.argsort(-values.std(axis=0))[: len(genes) // 10]]
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    strongest = genes[np.abs(values.T @ dataset.outcome.scores()).max(axis=1).argmax()]
    along = gene_positions().index.intersection(genes, sort=False).to_numpy()
    random = [rng.choice(genes, size, replace=False) for size in sizes]
    starts = rng.integers(len(along) - sizes)
    likeness = values[:, rng.integers(len(genes), size=SETS)].T @ values
    return {
        "random": random,
        "one gene": [np.append(each, strongest) for each in random],
        "one gene, small": [
            np.append(each[: 1 + n % 4], strongest) for n, each in enumerate(random)
        ],
        "variable": [
            rng.choice(variable, min(n, len(variable) // 4), replace=False) for n in sizes
        ],
        "neighbours": [along[at : at + size] for at, size in zip(starts, sizes, strict=True)],
        "correlated": [genes[np.argsort(-r)[:n]] for r, n in zip(likeness, sizes, strict=True)],
    }


def burden_outcome(dataset, rng):
    """Labels that follow the number of alterations, and nothing else."""
    (layer,) = dataset.cohort.layers.values()
    ranks = stats.rankdata(np.nan_to_num(burden(layer)[:, :2]).sum(axis=1)) / len(dataset)
    return Outcome("binary", (rng.random(len(ranks)) < ranks).astype(int), ("low", "high"))


def passing(dataset, network):
    return int((pathway_test(dataset, network)["fdr"] <= FDR).sum())


def nulls(data, shuffles):
    reactome = load_network("reactome", str(data / "pathways/reactome_2021"))
    rows = {}
    for name, (folder, layer, file, outcome) in COHORTS.items():
        rng = np.random.default_rng(1)
        omics, labels = {layer: str(data / folder / file)}, str(data / folder / "labels.csv")
        dataset = load_dataset(reactome, omics=omics, labels=labels, **outcome)
        sets = null_sets(dataset, rng)
        row = {"layer": layer, "outcome": dataset.outcome.task}
        for kind in ("random", "one gene", "one gene, small", "variable", "neighbours"):
            row[kind] = passing(dataset, network_of(sets[kind]))
        start = time.process_time()
        row["Reactome"] = passing(dataset, reactome)
        row["seconds"] = round(time.process_time() - start, 1)
        if layer != "expression":
            row["burden labels"] = passing(
                replace(dataset, outcome=burden_outcome(dataset, rng)), reactome
            )
        for kind, network in (
            ("Reactome", reactome),
            ("correlated", network_of(sets["correlated"])),
        ):
            shuffled = (
                dataset.outcome.take(rng.permutation(len(dataset))) for _ in range(shuffles)
            )
            tables = [pathway_test(replace(dataset, outcome=each), network) for each in shuffled]
            row[f"shuffles with a pass: {kind}"] = sum(t["fdr"].min() <= FDR for t in tables)
            if kind == "Reactome":
                row["the same, by activity"] = sum(t["activity_fdr"].min() <= FDR for t in tables)
                tested = [each.query("size > 1")["size"] for each in tables]
                places = [stats.spearmanr(each.index, each)[0] for each in tested]
                row["place and size"] = round(np.mean(places), 2)
        rows[name] = row
    print(pd.DataFrame(rows).to_string())


def scale(patients=100_000, genes=20_000, mutations=50, sets=30_000):
    """One planted set among random ones, in sparse mutations."""
    rng = np.random.default_rng(0)
    names = gene_positions().index.to_numpy()[rng.permutation(genes)]
    cells = np.arange(patients).repeat(mutations), rng.integers(genes, size=patients * mutations)
    values = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), (patients, genes))
    labels = rng.random(patients) < 0.3 + 0.1 * values[:, :30].sum(axis=1)
    samples = pd.Index(np.arange(patients).astype(str))
    layers = {"mutation": Layer.of(values, samples, names, "calls")}
    cohort = Cohort(layers, pd.DataFrame(index=samples))
    dataset = Dataset(cohort, Outcome("binary", labels * 1, ("no", "yes")), samples.to_numpy())
    sizes = np.geomspace(5, 300, sets - 1).astype(int)
    network = network_of([names[:30], *(names[rng.choice(genes, n, False)] for n in sizes)])
    start = time.process_time()
    table = pathway_test(dataset, network)
    print(f"{patients:,} patients, {genes:,} genes, {sets:,} sets")
    print(f"{time.process_time() - start:.1f} s of CPU time")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at the peak, in all")
    print(table.query("fdr <= @FDR")[["pathway", "size", "p_value", "fdr"]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["nulls", "scale"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--shuffles", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.check == "scale":
        scale()
    elif arguments.data:
        nulls(arguments.data, arguments.shuffles)
    else:
        parser.error("name the folder of real data")
