"""Subtypes against published ones, against single clouds, in another cohort, and at scale.

    python benchmarks/subtypes.py [table] [clouds] [planted] [transfer] [smoothing] [large]

The table runs SNF and MOFA with ``--peers PYTHON``, an interpreter that has snfpy and mofapy2.
They take minutes, so their results are kept in ``--cache``.
"""

import argparse
import json
import resource
import subprocess
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from cohorts import folder, kegg
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import graphpath
from graphpath.data import Cohort, Layer
from graphpath.inputs import load_cohort
from graphpath.subtyping import null
from graphpath.subtyping.centroids import Atlas, Centroids
from graphpath.subtyping.space import AXES, WEIGHTS

SEEDS = 3


def tasks():
    return pd.read_csv(folder() / "subtypes/tasks.tsv", sep="\t", index_col="task")


@cache
def loaded(name):
    files = (folder() / name).glob("*.csv.gz")
    return load_cohort(kegg(), quiet(), omics={file.name.split(".")[0]: file for file in files})


def quiet():
    return graphpath.Context(show=lambda note: None)


def cohort_of(**layers):
    samples = pd.Index([f"P{number}" for number in range(next(iter(layers.values())).shape[0])])
    genes = {name: kegg().genes[: values.shape[1]] for name, values in layers.items()}
    made = {name: Layer.of(values, samples, genes[name]) for name, values in layers.items()}
    return Cohort(made, pd.DataFrame(index=samples))


def clustered(cohort, k, seed=0):
    """As the command does it, with all the resamples."""
    of_atlas, _, of_centroids = np.random.default_rng(seed).spawn(3)
    atlas, _ = Atlas.fit(cohort, of_atlas)
    if "spread" in atlas.readers:  # `smoothing`'s layer, which is to weigh as mutations do
        first = AXES * [*atlas.readers].index("spread")
        atlas.space.scales[first : first + AXES] *= WEIGHTS["mutation"]
    places = atlas.place(cohort)
    votes = Centroids.fit(atlas, places, k, of_centroids).votes(places)
    return pd.Series(votes.argmax(axis=1), cohort.samples)


def chosen(cohort, seed=0):
    of_atlas, of_null, _ = np.random.default_rng(seed).spawn(3)
    return null.chosen_k(null.evidence_for_k(Atlas.fit(cohort, of_atlas)[1], of_null))


def score(task, clusters):
    known = pd.read_csv(folder() / "subtypes" / task / "labels.csv", index_col=0)[
        "subtype"
    ].dropna()
    return adjusted_rand_score(known, pd.Series(clusters)[known.index])


def peer(name, task, k, options):
    kept = options.cache / f"{name}-{task}.json"
    if not kept.exists() and options.peers:
        script = Path(__file__).with_name("subtype_peers.py")
        command = [options.peers, script, name, folder() / "subtypes" / task, str(k)]
        options.cache.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return json.loads(kept.read_bytes()) if kept.exists() else None


def table(options):
    columns = {}
    for task, k in tasks()["k"].items():
        cohort, start = loaded(f"subtypes/{task}"), time.process_time()
        ours = [clustered(cohort, k, seed) for seed in range(SEEDS)]
        column = columns[task] = {"seconds": (time.process_time() - start) / SEEDS}
        column["index, k given"] = np.mean([score(task, each) for each in ours])
        column["index, k chosen"] = score(task, clustered(cohort, own := chosen(cohort)))
        column |= {"k given": k, "k chosen": own}
        for name in ("snf", "mofa"):
            if found := peer(name, task, k, options):
                column[f"{name} index"] = score(task, found["clusters"])
                column[f"{name} seconds"] = found["seconds"]
    return pd.DataFrame(columns).assign(mean=lambda table: table.mean(axis=1)).round(3)


def gaussian(values, rng):
    """One normal cloud with the covariance of ``values``."""
    centred = values - values.mean(axis=0)
    return rng.standard_normal((len(values),) * 2) @ centred / np.sqrt(len(values) - 1)


def with_margins(cloud, values):
    return np.take_along_axis(np.sort(values, axis=0), cloud.argsort(axis=0).argsort(axis=0), 0)


def independent(calls, rng):
    """Each gene is hit by itself, in proportion to its frequency and the patient's burden."""
    return rng.random(calls.shape) < np.outer(calls.sum(axis=1), calls.sum(axis=0)) / calls.sum()


def dealt(calls, rng):
    """Each patient keeps her very burden, and draws that many genes by their frequencies."""
    order = (rng.exponential(size=calls.shape) / (calls.sum(axis=0) + 1e-9)).argsort(axis=1)
    return order.argsort(axis=1) < calls.sum(axis=1)[:, None]


def traded(calls, rng):
    """Every burden and frequency is kept exactly, by the curveball of Strona et al. (2014)."""
    calls = calls.copy()
    for one, other in rng.integers(len(calls), size=(20 * len(calls), 2)):
        differ = np.flatnonzero(calls[one] != calls[other])
        calls[one, differ] = rng.permutation(calls[one, differ])
        calls[other, differ] = ~calls[one, differ]
    return calls


def skewed(values, rng):
    cloud = gaussian(values, rng)
    return np.exp(0.7 * cloud / (cloud.std(axis=0) + 1e-9)).clip(max=40)


def all_layers(layers, rng):
    both = gaussian(np.hstack([layers["expression"], cna := layers["cna"][:, ::10]]), rng)
    expression, latent = np.split(both, [layers["expression"].shape[1]], axis=1)
    mutation = independent(layers["mutation"] > 0, rng)
    return {"expression": expression, "cna": with_margins(latent, cna), "mutation": mutation}


CLOUDS = {
    "normal": lambda real, rng: {"expression": gaussian(real["expression"], rng)},
    "log-normal": lambda real, rng: {"expression": skewed(real["expression"], rng)},
    "half zeros": lambda real, rng: {"expression": gaussian(real["expression"], rng).clip(0)},
    "copy number's margins": lambda real, rng: {"cna": all_layers(real, rng)["cna"]},
    "independent mutations": lambda real, rng: {"mutation": independent(real["mutation"] > 0, rng)},
    "exact burdens": lambda real, rng: {"mutation": dealt(real["mutation"] > 0, rng)},
    "exact burdens and frequencies": lambda real, rng: {
        "mutation": traded(real["mutation"] > 0, rng)
    },
    "three layers": all_layers,
}


def clouds(options):
    """The k that is chosen where there is one cloud. Draws take the six cohorts in turn."""
    passed = []
    for kind in options.kinds or CLOUDS:
        ks = []
        for draw in range(options.draws):
            real = loaded(f"subtypes/{tasks().index[draw % len(tasks())]}")
            layers = {name: layer.dense() for name, layer in real.layers.items()}
            ks.append(chosen(cohort_of(**CLOUDS[kind](layers, np.random.default_rng(draw))), draw))
        passed += [k == 1 for k in ks]
        print(f"{kind}: one subtype in {ks.count(1)} of {len(ks)} {ks}", flush=True)
    return f"One subtype in {sum(passed)} of {len(passed)}"


def planted(options):
    """Groups added to a cloud with stad's covariance, or to its independent mutations."""
    real, rows = loaded("subtypes/stad").layers, []
    for name in ("expression", "mutation"):
        for k in (2, 3, 4, 6):
            rng, values = np.random.default_rng(k), real[name].dense()
            groups = rng.integers(k, size=len(values))
            if name == "expression":
                is_marked = rng.random((k, values.shape[1])) < 0.1
                values = gaussian(values, rng) + 1.5 * values.std(axis=0) * is_marked[groups]
            else:
                is_marked = np.arange(values.shape[1]) // 10 == np.arange(k)[:, None]
                values = independent(values > 0, rng) | (
                    rng.random(values.shape) < 0.4 * is_marked[groups]
                )
            cohort = cohort_of(**{name: values})
            index = adjusted_rand_score(groups, clustered(cohort, k))
            rows.append({"layer": name, "planted": k, "chosen": chosen(cohort), "index": index})
    return pd.DataFrame(rows).round(2)


def transfer(options):
    """Found in breast_gse3143 and assigned in breast_gse1992, against those found there afresh."""
    first, second = (loaded(f"benchmark/breast_gse{number}") for number in (3143, 1992))
    reference, rows = {"expression": folder() / "benchmark/breast_gse1992/expression.csv.gz"}, []
    for k in (2, 3, 4, 5, None):
        with TemporaryDirectory() as out:
            found = graphpath.subtypes(first, kegg(), out, k=k, context=quiet())
            calls = graphpath.predict(found, second, reference=reference, context=quiet()).table
            fresh = clustered(second, found.k).to_numpy()
            best = calls.filter(regex="^score_").idxmax(axis=1)
            rows.append({"k": found.k, "given": bool(k), "index": adjusted_rand_score(fresh, best)})
            rows[-1]["withheld"] = calls["prediction"].isna().mean()
    return pd.DataFrame(rows).round(2)


def smoothing(options):
    """Whether it helps to spread each mutation over its pathways and their neighbours."""
    network, columns = kegg(), {}
    ends, size = np.asarray(network.edge_index), len(network.ids)
    graphs = {"smoothed": ends, "rewired": np.random.default_rng(0).permutation(size)[ends]}
    for task, k in tasks()["k"].items():
        cohort = loaded(f"subtypes/{task}")
        layer, versions = cohort.layers["mutation"], {"as they are": cohort}
        members = cohort.membership(
            network, pd.DataFrame({"layer": "mutation", "gene": layer.genes})
        )
        for name, pairs in graphs.items():
            steps = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (size, size))
            steps = steps + steps.T
            steps = sparse.eye_array(size) + steps / np.maximum(steps.sum(axis=0), 1)
            spread = (layer.values @ members @ steps).toarray()
            spread = np.sqrt(spread / np.maximum(spread.sum(axis=1, keepdims=True), 1e-9))
            added = Layer.of(spread, cohort.samples, network.ids, "continuous")
            versions[name] = replace(cohort, layers={**cohort.layers, "spread": added})
        columns[task] = {name: score(task, clustered(each, k)) for name, each in versions.items()}
    return pd.DataFrame(columns).assign(mean=lambda table: table.mean(axis=1)).round(3)


def large(options):
    """brca's three layers, resampled to 10,000 patients, with noise in the expression."""
    rng, real = np.random.default_rng(0), loaded("subtypes/brca")
    samples = pd.Index([f"P{number}" for number in range(10_000)])
    layers = real.take(rng.integers(len(real), size=len(samples))).layers
    layers = {name: replace(layer, samples=samples) for name, layer in layers.items()}
    layers["expression"].values[:] += rng.normal(0, 0.3, layers["expression"].values.shape)
    with TemporaryDirectory() as out:
        start = time.process_time()
        graphpath.subtypes(
            Cohort(layers, pd.DataFrame(index=samples)), kegg(), out, context=quiet()
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{time.process_time() - start:.0f} s, {peak:.1f} GB at the peak"


if __name__ == "__main__":
    parts = {each.__name__: each for each in (table, clouds, planted, transfer, smoothing, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["table"], help=", ".join(parts))
    parser.add_argument("--peers")
    parser.add_argument("--cache", type=Path, default=Path(".benchmarks/subtypes"))
    parser.add_argument("--draws", type=int, default=12)
    parser.add_argument("--kinds", nargs="*", choices=CLOUDS)
    options = parser.parse_args()
    for part in options.parts:
        print(f"\n{part}\n{parts[part](options)}", flush=True)
