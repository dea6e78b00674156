"""The tables of accuracy in docs/benchmarks.md.

GRAPHPATH_TEST_DATA names the folder of data.

    python benchmarks/accuracy.py            # ten pairs of cohorts, through `validate`
    python benchmarks/accuracy.py swapped    # the same, each trained on its external cohort
    python benchmarks/accuracy.py within     # splits of single cohorts
    python benchmarks/accuracy.py signature  # the expression pairs both ways round, with 20 genes
    python benchmarks/accuracy.py curve      # few training patients

Each result is kept under --cache as it is made, so an interrupted call carries on. Delete a
model's files there when it changes.
"""

import argparse
import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import cohorts
import numpy as np
import pandas as pd
from scipy import stats

from graphpath.errors import GraphPathWarning
from graphpath.evaluation.controls import CONTROLS, control_variant
from graphpath.evaluation.metrics import evaluate
from graphpath.evaluation.splits import make_splits, split_rows
from graphpath.experiment import RunConfig
from graphpath.plugin import Context, Training
from graphpath.studies.validation import validate_datasets
from graphpath.training import seeded

#: A row is a model, or the default model under a control or with one setting changed.
DEFAULT = "graphpath"
ROWS = {
    "pairs": [
        *(DEFAULT, "ridge", "lasso", "boosting", "random-forest", "burden"),
        *("shuffled-membership", "rewired-edges"),
    ],
    "swapped": [DEFAULT, "ridge", "lasso", "boosting"],
    "within": [DEFAULT, "ridge", "lasso", "boosting"],
    "signature": ["signature", DEFAULT, "short-lasso"],
    "curve": [DEFAULT, "shuffled-membership", "loads=false", "ridge"],
}
SIDES = {"pairs": ("train", "external"), "swapped": ("external", "train")}
#: Each cohort with its number of splits. Ten test every patient once.
WITHIN = {
    "p1000": 10,
    "prad_mskcc_2017": 10,
    "breast_er_expr": 10,
    "icb_os_mut": 10,
    "tcga_brca_survival": 10,
    "tcga_brca_subtype": 10,
    "cancer_type_panel": 10,
}
#: Each cohort with its numbers of training patients, and of draws.
CURVES = {"nsclc_histology_mut": ((35, 70, 140, 280), 10), "pancan_type_mut": ((140, 560), 3)}
MOST_TESTED = 1000
METRICS = ["concordance", "balanced_accuracy"]


def with_short_lasso(settings):
    context = Context(settings)
    context.registry.add_file(Path(__file__).with_name("short_lasso.py"))
    return context


def variant(row, dataset, seed):
    """The model's name, its settings and its network."""
    if row in CONTROLS:
        return DEFAULT, {}, control_variant(row, cohorts.kegg(), [dataset], seed)[0]
    if "=" in row:
        return DEFAULT, dict([f"{DEFAULT}.{row}".split("=")]), cohorts.kegg()
    return row, {}, cohorts.kegg()


def on_pair(task, row, first, second, seed):
    sides = cohorts.cohort(task, first), cohorts.cohort(task, second)
    # Shuffling within the narrower assay keeps each pathway's number of shared genes.
    narrower = min(sides, key=lambda side: sum(len(x.genes) for x in side.cohort.layers.values()))
    name, settings, network = variant(row, narrower, seed)
    context = with_short_lasso({})
    if sides[0].outcome.task not in context.registry.model(name).tasks:
        return {}
    with TemporaryDirectory() as scratch:
        config = RunConfig(models=name, settings=settings, seed=seed, jobs=1)
        out = Path(scratch, "validation")
        found = validate_datasets(*sides, network, config, out, context=context)
    return found.tables["validation"].iloc[0].filter(METRICS).to_dict()


def on_split(dataset, split, row, seed):
    train, validation, test = map(dataset.take, split)
    name, settings, network = variant(row, dataset, seed)
    model = (context := with_short_lasso(settings)).registry.model(name)
    options = context.options(name, model.options)
    with seeded(seed, threads=1):
        fitted = model.fit(Training(train, validation, network, options, seed))
        scores = fitted.predict(test.cohort)
    found = evaluate(test.outcome, scores, fitted.threshold)
    if test.outcome.task == "regression":
        return {"concordance": (stats.kendalltau(test.outcome.values, scores).statistic + 1) / 2}
    return {"concordance": found.get("auc", found.get("c_index"))} | found


def within(task, row, repeat):
    dataset = cohorts.cohort(task)
    return on_split(dataset, make_splits(dataset, repeat + 1, seed=0)[repeat], row, repeat)


def on_curve(task, row, size, draw):
    dataset, rng = cohorts.cohort(task), np.random.default_rng([size, draw])
    shares = 0.9 * size, 0.1 * size, len(dataset) - size
    train, validation, rest = split_rows(dataset.outcome, dataset.groups, shares, rng)
    return on_split(dataset, (train, validation, rng.permutation(rest)[:MOST_TESTED]), row, draw)


def cells(table, tasks, seeds):
    """Each task with a column's name, and the function and arguments that give one result."""
    if table in SIDES:
        for task in cohorts.tasks().dropna(subset="external").index:
            yield from ((task, task, on_pair, (*SIDES[table], seed)) for seed in range(seeds))
    elif table == "signature":
        pairs = cohorts.tasks().dropna(subset="external")
        for task in tasks or pairs.index[pairs["layers"] == "expression"]:
            for way, sides in SIDES.items():
                column = task if way == "pairs" else f"{task} {way}"
                yield from ((task, column, on_pair, (*sides, seed)) for seed in range(seeds))
    elif table == "within":
        for task, repeats in WITHIN.items():
            yield from ((task, task, within, (repeat,)) for repeat in range(repeats))
    else:
        for task, (sizes, draws) in CURVES.items():
            for size in sizes:
                yield from ((task, f"{task} {size}", on_curve, (size, n)) for n in range(draws))


def results(table, rows, tasks, seeds, cache):
    cache.mkdir(parents=True, exist_ok=True)
    for task, column, measure, arguments in cells(table, tasks, seeds):
        for row in rows if not tasks or task in tasks else ():
            path = cache / ("_".join(map(str, (table, row, task, *arguments))) + ".json")
            if not path.exists():
                path.write_text(json.dumps(measure(task, row, *arguments)))
            yield {"row": row, "column": column} | json.loads(path.read_text())


def against_the_first(table):
    """The mean difference over tasks, with a 95% t interval over them."""
    gaps = (table.iloc[1:] - table.iloc[0]).T
    reach = gaps.sem() * stats.t.ppf(0.975, gaps.count() - 1)
    each = zip(gaps, gaps.mean(), reach, strict=True)
    return pd.Series({row: f"{m:+.3f} ({m - r:+.3f} to {m + r:+.3f})" for row, m, r in each})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", nargs="?", default="pairs", choices=ROWS)
    parser.add_argument("--rows", nargs="+", help="models, controls, or SETTING=VALUE")
    parser.add_argument("--tasks", nargs="+", help="only these tasks")
    parser.add_argument("--seeds", type=int, default=1, help="average each pair over this many")
    parser.add_argument("--cache", type=Path, default=Path("build/accuracy"))
    given = parser.parse_args()
    warnings.simplefilter("ignore", GraphPathWarning)  # each pair would tell how it was harmonised
    rows = given.rows or ROWS[given.table]
    found = pd.DataFrame(results(given.table, rows, given.tasks, given.seeds, given.cache))
    for metric in found.columns.intersection(METRICS):
        table = found.pivot_table(metric, "row", "column", sort=False).reindex(rows)
        shown = table.assign(mean=table.mean(axis=1, skipna=False)).round(3)
        if min(table.shape) > 1:
            shown[f"against {rows[0]}"] = against_the_first(table)
        print(f"\n{metric}\n{shown.to_string(na_rep='-')}")


if __name__ == "__main__":
    main()
