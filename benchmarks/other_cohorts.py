"""Figures on other platforms, for docs/benchmarks.md. GRAPHPATH_TEST_DATA names the folder of data.

python benchmarks/other_cohorts.py [platforms] [shifts] [nonsense] [singles]
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cohorts
import numpy as np
import pandas as pd

from graphpath import Context, InputError
from graphpath.data import Cohort
from graphpath.experiment import RunConfig
from graphpath.experiment.fitting import final_models
from graphpath.experiment.preparing import Loaded
from graphpath.experiment.scoring import score

PAIRS = {
    "breast": "breast_er_expr",
    "bladder": "bladder_invasive_expr",
    "melanoma": "melanoma_pd1_expr",
}
TISSUES = PAIRS | {"colorectal": "crc_dfs_expr"}
QUIET = Context({"predict.min_measured": 0}, show=lambda note: None)


@cache
def data(tissue, side):
    return cohorts.cohort(TISSUES[tissue], side)


@cache
def model(tissue, side="train", step=1):
    """The default model, of every ``step``-th sample."""
    dataset = data(tissue, side)
    dataset = dataset.take(np.arange(0, len(dataset), step))
    inputs = Loaded(RunConfig(jobs=1, settings={"predict.sets": False}), cohorts.kegg(), dataset)
    with TemporaryDirectory() as scratch:
        return final_models(inputs, Path(scratch, "run"), QUIET)[0][0]


def calls(saved, cohort, **given):
    """-1 where a call is withheld."""
    scored = score(saved, cohort, QUIET, **given)
    return np.where(scored.withheld == "", scored.calls, -1)


def tally(made, truth):
    return f"{np.mean((made >= 0) & (made != truth)):.0%} / {np.mean(made < 0):.0%}"


def batches(dataset):
    for code, name in enumerate(dataset.outcome.classes):
        yield name, dataset.take(np.flatnonzero(dataset.outcome.values == code))
    yield "everyone", dataset


def with_layer(cohort, **changes):
    return Cohort({"expression": replace(layer_of(cohort), **changes)}, cohort.covariates)


def layer_of(cohort):
    return cohort.layers["expression"]


def platforms():
    """Wrong / withheld calls in a batch from another platform, by what is supplied"""
    for tissue in PAIRS:
        whole = data(tissue, "external")
        for name, batch in batches(whole):
            truth = batch.outcome.values
            supplied = {
                "nothing": {},
                "reference": {"references": whole.cohort.layers},
                "prevalence": {"shares": np.bincount(truth, minlength=2) / len(truth)},
                "batch taken as usual": {"references": batch.cohort.layers},
            }
            made = {k: calls(model(tissue), batch.cohort, **v) for k, v in supplied.items()}
            yield {"batch": f"{tissue}, {name}"} | {k: tally(v, truth) for k, v in made.items()}


def shifts():
    """Changed / withheld calls in held-out breast tumours, shifted by so many deviations a gene"""
    whole, saved = data("breast", "train"), model("breast", step=2)
    spread = layer_of(whole.cohort).dense().std(axis=0)
    directions = {"random": np.random.default_rng(0).normal(size=len(spread)), "constant": 1}
    for kind, direction in directions.items():
        for name, batch in batches(whole.take(np.arange(1, len(whole), 2))):
            row = {"batch": f"{kind}, {name}"}
            unshifted = calls(saved, batch.cohort)
            row["wrong unshifted"] = f"{np.mean(unshifted != batch.outcome.values):.0%}"
            for size in (0.3, 0.4, 0.5, 0.6, 0.8, 1.5):
                values = layer_of(batch.cohort).dense() + np.float32(size * direction * spread)
                made = calls(saved, with_layer(batch.cohort, values=values))
                row[size] = tally(made, unshifted)
            yield row


def is_refused(saved, cohort):
    try:
        calls(saved, cohort)
    except InputError as error:
        if "correlations" not in str(error):
            raise
        return True
    return False


def nonsense():
    """Agreement with training's correlations (* is refused); refusals of 10 small real batches"""
    rng = np.random.default_rng(0)
    for tissue in TISSUES:
        for side, other in (("train", "external"), ("external", "train")):
            saved, own = model(tissue, side), data(tissue, other).cohort
            layer = layer_of(own)
            given = {name: data(name, other).cohort for name in TISSUES}
            given["shuffled"] = with_layer(own, genes=pd.Index(rng.permutation(layer.genes)))
            given["noise"] = with_layer(own, values=rng.normal(8, 2, own.shape).astype("f4"))
            scale, row = saved.provenance.profile.scales["expression"], {"model": tissue}
            for name, cohort in given.items():
                agreement = scale.agreement(layer_of(cohort))
                row[name] = f"{agreement:.2f}" + " *"[is_refused(saved, cohort)]
            for size in (10, 20):
                parts = (own.take(rng.choice(len(own), size, replace=False)) for _ in range(10))
                row[f"of {size}"] = sum(is_refused(saved, part) for part in parts)
            yield row


def singles():
    """Patients scored alone, against their calls with their own cohort as the reference"""
    cases = {"melanoma, other laboratory": (model("melanoma"), data("melanoma", "external"))}
    for tissue in PAIRS:
        whole = data(tissue, "train")
        held = whole.take(np.arange(1, len(whole), 2))
        cases[f"{tissue}, held out"] = model(tissue, step=2), held
    for name, (saved, dataset) in cases.items():
        cohort = dataset.cohort
        together = calls(saved, cohort, references=cohort.layers)
        alone = np.concatenate([alone_or_refused(saved, cohort[row]) for row in range(len(cohort))])
        flipped = np.sum((alone >= 0) & (together >= 0) & (alone != together))
        yield {"cohort": name, "patients": len(alone), "withheld": sum(alone < 0), "flip": flipped}


def alone_or_refused(saved, patient):
    try:
        return calls(saved, patient)
    except InputError:
        return [-1]


if __name__ == "__main__":
    for table in (platforms, shifts, nonsense, singles):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n{table.__doc__}\n{pd.DataFrame(table()).to_string(index=False)}", flush=True)
