"""Whole commands, start-up included, each timed once.

    python benchmarks/commands.py [p1000] [reactome] [COMMAND | COMMAND-small | COMMAND-large ...]

COMMAND is run, signature, validate, activity, subtypes, export or predict. With no name, all are
timed. A unit is the time that `import torch` takes. If GRAPHPATH_BEFORE names a folder with another
version (`pip install --target`), `p1000` and `reactome` are timed with that too.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

DATA = Path(os.environ["GRAPHPATH_TEST_DATA"]).resolve()
KEGG = ["--plugin=table", f"--pathways={DATA}/pathways/kegg511"]
BRCA = DATA / "cohorts/tcga_brca"
RATIOS = {
    "p1000": ["run", *KEGG, f"--cohort={DATA}/cohorts/p1000/_database.zip"],
    "reactome": [
        *("run", "--plugin=reactome", f"--pathways={DATA}/pathways/reactome_2021"),
        f"--omics=cna={BRCA}/all_thresholded.by_genes.txt.gz",
        f"--omics=mutation={BRCA}/mc3.maf.gz",
        *(f"--labels={BRCA}/labels.csv", "--target=label", "--folds=5", "--repeats=5"),
        *("--model=graphpath", "--model=ridge", "--jobs=1"),
    ],
}
#: A training cohort, an external one, their outcome, and a cohort in which to find subtypes.
SIZES = {
    "small": ("bladder_gse1827", "bladder_stransky", "stage", "ucec"),
    "large": ("tcga_impact341_types", "msk_impact_types", "cancer_type", "brca"),
}


def omics(folder, option="--omics"):
    files = sorted((DATA / folder).glob("*.csv.gz"))
    return [f"{option}={path.name.partition('.')[0]}={path}" for path in files]


def commands(size):
    """In an order in which `export` and `predict` find what they need."""
    train, external, target, unlabelled = SIZES[size]
    train, external = f"benchmark/{train}", f"benchmark/{external}"
    fitting = [*KEGG, *omics(train), f"--labels={DATA / train}/labels.csv", f"--target={target}"]
    testing = [
        *omics(external, "--external-omics"),
        f"--external-labels={DATA / external}/labels.csv",
    ]
    folds = ["--folds=5", "--repeats=5"]
    every = {
        "run": ["run", *fitting, *folds],
        "signature": ["run", *fitting, *folds, "--model=signature"],
        "validate": ["validate", *fitting, *testing],
        "activity": ["activity", *KEGG, *omics(f"subtypes/{unlabelled}")],
        "subtypes": ["subtypes", *KEGG, *omics(f"subtypes/{unlabelled}")],
        "export": ["export", f"run-{size}"],
        "predict": ["predict", f"run-{size}", *omics(external)],
    }
    return {f"{name}-{size}": arguments for name, arguments in every.items()}


def seconds(arguments, folder=None, **variables):
    """On the wall's clock, and of processor time, the workers' included."""
    wall, before = time.perf_counter(), os.times()
    command, environment = [sys.executable, *arguments], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - wall, sum(os.times()[2:4]) - sum(before[2:4])


def main(names, scratch):
    every = RATIOS | commands("small") | commands("large")
    chosen = [name for name in every if not names or {name, *name.split("-")} & set(names)]
    needed = {every[name][1] for name in chosen} & every.keys()
    unit = sorted(seconds(["-c", "import torch"])[0] for _ in range(3))[1]
    print(f"import torch: {unit:.2f} s\n{'':16}{'wall s':>8}{'CPU s':>8}{'units':>8}")
    for name in filter({*chosen, *needed}.__contains__, every):
        command = ["-m", "graphpath", *every[name]]
        suffix = {"export": ".zip", "predict": ".csv", "activity": ".csv"}.get(command[2], "")
        wall, cpu = seconds([*command, f"--out={name}{suffix}"], scratch)
        print(f"{name:16}{wall:8.1f}{cpu:8.1f}{wall / unit:8.1f}", flush=True)
        if name in RATIOS and (other := os.environ.get("GRAPHPATH_BEFORE")):
            old = seconds([*command, f"--out={name}-before"], scratch, PYTHONPATH=other)
            shares = f"now {wall / old[0]:.2f} of its wall time and {cpu / old[1]:.2f} of its CPU's"
            print(f"{'  before':16}{old[0]:8.1f}{old[1]:8.1f}{old[0] / unit:8.1f}  {shares}")


if __name__ == "__main__":
    with TemporaryDirectory() as path:
        main(sys.argv[1:], path)
