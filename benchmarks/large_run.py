"""A whole run of one split and the final model on a large input; prints its peak memory in GB.

python benchmarks/large_run.py wide_patients | many_gene_sets | sparse_patients  (Linux only)
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cohorts
import numpy as np
import pandas as pd
from scipy import sparse

from graphpath import PathwayNetwork
from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.experiment import RunConfig, run_experiment


def wide_patients():
    """P1000, ten times over."""
    dataset = cohorts.cohort("p1000")
    copies, ids = dataset.take(np.arange(10_000) % len(dataset)), _ids(10_000)
    layers = {
        name: Layer.of(each.values, ids, each.genes) for name, each in copies.cohort.layers.items()
    }
    return cohorts.kegg(), _dataset(layers, copies.outcome)


def many_gene_sets():
    """Sizes as in MSigDB, whose 30,000 sets have about four million members."""
    rng, dataset, ids = np.random.default_rng(0), cohorts.cohort("p1000"), _ids(30_000)
    genes = dataset.cohort.layers["cna"].genes.to_numpy()
    owners = ids.repeat(rng.lognormal(4.2, 1.2, len(ids)).clip(5, 2000).astype(int))
    members = pd.DataFrame({"pathway": owners, "gene": rng.choice(genes, len(owners))})
    return PathwayNetwork(zip(ids, ids, strict=True), members), dataset


def sparse_patients():
    """Exomes of 70 mutations, on average, in KEGG's genes. Twenty genes carry the signal."""
    rng, genes = np.random.default_rng(0), cohorts.kegg().genes
    rates = np.r_[np.full(20, 100), np.ones(len(genes) - 20)]
    rows = np.arange(100_000).repeat(rng.lognormal(3.75, 1, 100_000).astype(int))
    cells = (
        rows.astype(np.int32),
        rng.choice(len(genes), len(rows), p=rates / rates.sum()).astype(np.int32),
    )
    calls = sparse.csr_array((np.ones(len(rows), np.float32), cells), (100_000, len(genes))).sign()
    labels = calls[:, :20] @ rng.normal(size=20) + rng.logistic(size=100_000) > 0
    layers = {"mutation": Layer.of(calls, _ids(100_000), genes)}
    return cohorts.kegg(), _dataset(layers, Outcome("binary", labels * 1, ("no", "yes")))


def _ids(count):
    return pd.Index([f"N{number}" for number in range(count)])


def _dataset(layers, outcome):
    cohort = Cohort(layers, pd.DataFrame(index=_ids(len(outcome))))
    return Dataset(cohort, outcome, np.arange(len(outcome)))


if __name__ == "__main__":
    inputs = {each.__name__: each for each in (wide_patients, many_gene_sets, sparse_patients)}
    network, dataset = inputs[sys.argv[1]]()
    with TemporaryDirectory() as scratch:
        run_experiment(dataset, network, RunConfig(repeats=1, jobs=1), Path(scratch, "run"))
    # Unlike getrusage's, this peak is not inherited from the parent process.
    print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9)
