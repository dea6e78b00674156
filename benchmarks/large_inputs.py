"""CPU time and peak memory of loading large, random inputs, each in a process of its own.

python benchmarks/large_inputs.py [PATIENTS] [INPUT ...]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath import PathwayNetwork, load_dataset, load_network

INPUTS = ("sets.gmt", "calls.h5ad", "long.tsv", "calls.maf", "study")
GENES = np.array([f"G{number}" for number in range(20_000)], object)
SETS, MUTATIONS, PANELS = 33_000, 20, 20


def write(path: Path, patients: int) -> None:
    random = np.random.default_rng(0)
    samples = np.array([f"S{number}" for number in range(patients)], object)
    rows = np.repeat(np.arange(patients), MUTATIONS)
    columns = random.integers(0, len(GENES), len(rows))

    def table(path: Path, **cells: object) -> None:
        pd.DataFrame(cells).to_csv(path, sep="\t", index=False)

    def maf(path: Path, columns: np.ndarray) -> None:
        table(
            path,
            Hugo_Symbol=GENES[columns],
            Chromosome=columns % 22 + 1,
            Start_Position=random.integers(1, 10**8, len(rows)),
            Reference_Allele="C",
            Tumor_Seq_Allele2="T",
            Variant_Classification="Missense_Mutation",
            Tumor_Sample_Barcode=samples[rows],
        )

    table(path.with_name("labels.tsv"), id=samples, response=np.arange(patients) % 2)
    counts = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
    if path.suffix == ".gmt":
        sizes = np.minimum(2000, 5 + random.lognormal(4.25, 1, SETS)).astype(int)
        lines = (
            "\t".join([f"SET{n}", "na", *random.choice(GENES, k)]) for n, k in enumerate(sizes)
        )
        path.write_text("\n".join(lines))
    elif path.suffix == ".h5ad":
        from anndata import AnnData

        names = {"obs": pd.DataFrame(index=samples), "var": pd.DataFrame(index=GENES)}
        AnnData(counts, **names).write_h5ad(path)
    elif path.suffix == ".tsv":
        cells = counts.tocoo()
        table(path, gene=GENES[cells.col], sample=samples[cells.row], value=cells.data)
    elif path.suffix == ".maf":
        maf(path, columns)
    else:  # panels of 500 genes that share 200, and a few exomes
        path.mkdir()
        used = np.arange(patients) % (PANELS + 1)
        maf(path / "calls.txt", np.where(used[rows] < PANELS, columns % 200, columns))
        names = np.array([*(f"P{number}" for number in range(PANELS)), "WXS"])
        table(path / "panels.txt", SAMPLE_ID=samples, mutations=names[used])
        for name in names[:-1]:
            genes = " ".join([*GENES[:200], *random.choice(GENES[200:2000], 300, replace=False)])
            (path / f"data_gene_panel_{name}").write_text(f"stable_id: {name}\ngene_list: {genes}")
        (path / "meta_panels.txt").write_text(
            "datatype: GENE_PANEL_MATRIX\ndata_filename: panels.txt"
        )
        (path / "meta_calls.txt").write_text(
            "genetic_alteration_type: MUTATION_EXTENDED\ndatatype: MAF\nstable_id: mutations\n"
            "data_filename: calls.txt"
        )


def measure(path: Path) -> str:
    network = PathwayNetwork([("p", "P")], [("p", gene) for gene in GENES[:5000]])
    start = time.process_time()
    if path.suffix == ".gmt":
        network = load_network("gmt", path)
        loaded = f"{network}, {len(network.membership):,} members"
    else:
        source = {"cohort": path} if path.is_dir() else {"omics": {"mutation": path}}
        dataset = load_dataset(network, labels=path.with_name("labels.tsv"), **source)
        loaded = f"{len(dataset):,} patients"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{path.name}: {loaded}; {time.process_time() - start:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    patients, *chosen = sys.argv[1:] or ["100000"]
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for name in chosen or INPUTS:
            pool.submit(write, Path(folder, name), int(patients)).result()
            print(pool.submit(measure, Path(folder, name)).result(), flush=True)
