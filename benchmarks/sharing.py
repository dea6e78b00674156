"""Whole commands and their Python calls: export, and predict from a run and from its file.

    python benchmarks/sharing.py [small] [p1000] [expression]

Each is the least of three processor times, in seconds and in units of that of `import torch`.
"""

import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import graphpath

DATA = Path(os.environ["GRAPHPATH_TEST_DATA"])
#: The folder, its layers' files, and the outcome.
COHORTS = {
    "small": ("benchmark/bladder_gse1827", {"expression": "expression"}, "stage", "invasive"),
    "p1000": ("cohorts/p1000", {"cna": "cna", "mutation": "mutations"}, "response", "1"),
    "expression": ("benchmark/melanoma_liu_rna", {"rna": "expression"}, "response", "responder"),
}


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def seconds(work):
    started = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - started


def timed(name, scratch):
    folder, layers, target, positive = COHORTS[name]
    everyone = {layer: DATA / folder / f"{stem}.csv.gz" for layer, stem in layers.items()}
    network = graphpath.load_network("table", DATA / "pathways/kegg511")
    outcome = {"labels": DATA / folder / "labels.csv", "target": target, "positive": positive}
    dataset = graphpath.load_dataset(network, omics=everyone, **outcome)
    run, file, out = scratch / "run", scratch / "model.zip", f"--out={scratch / 'scores.csv'}"
    graphpath.run(dataset, network, run, repeats=3, folds=3, jobs=1, context=graphpath.Context())
    one = {layer: scratch / f"{layer}.csv" for layer in layers}
    for layer, path in one.items():
        pd.read_csv(everyone[layer], index_col=0, nrows=1).to_csv(path)

    def predict(source, omics):
        options = [f"--omics={layer}={path}" for layer, path in omics.items()]
        return partial(python, "-m", "graphpath", "predict", source, *options, out)

    works = {
        "import torch": partial(python, "-c", "import torch"),
        "graphpath export": partial(python, "-m", "graphpath", "export", run, "--out", file),
        "graphpath predict RUN, one patient": predict(run, one),
        "graphpath predict FILE, one patient": predict(file, one),
        "graphpath predict FILE, everyone": predict(file, everyone),
        "export()": partial(graphpath.export, run, file),
        "load(FILE)": partial(graphpath.load, file),
        "predict(FILE), one patient": partial(graphpath.predict, file, omics=one),
    }
    times = pd.DataFrame(
        {key: seconds(work) for key, work in works.items()} for _ in range(3)
    ).min()
    print(f"\n{name}: {len(dataset):,} patients, a file of {file.stat().st_size / 1e6:.1f} MB")
    print(pd.DataFrame({"seconds": times, "units": times / times["import torch"]}).round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore", graphpath.GraphPathWarning)
    for cohort in sys.argv[1:] or COHORTS:
        with TemporaryDirectory() as path:
            timed(cohort, Path(path))
