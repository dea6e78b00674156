"""The pathway test beside limma and GSEApy, and activity beside decoupler.

python benchmarks/pathway_rivals.py test $DATA
python benchmarks/pathway_rivals.py activity $DATA

It needs Rscript with limma, and the packages gseapy and decoupler. The rivals' tests are slow, so
their results are kept in --cache.
"""

import argparse
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import joblib
import numpy as np
import pandas as pd
from scipy import stats

import graphpath
from graphpath.explain import FDR

PAIRS = {
    "breast ER": ("breast_gse3143", "breast_gse1992", {"target": "er", "positive": "positive"}),
    "bladder": ("bladder_gse1827", "bladder_stransky", {"target": "stage", "positive": "invasive"}),
    "MEK": ("gdsc2_lines", "ccle_lines", {"target": "pd0325901_auc", "task": "regression"}),
}
CAMERA = """
library(limma)
genes <- as.matrix(read.csv("genes.csv", row.names = 1))
outcomes <- read.csv("outcomes.csv")
members <- read.csv("members.csv")
sets <- ids2indices(split(members$gene, members$pathway), rownames(genes))
correlation <- as.numeric(commandArgs(TRUE))
tables <- lapply(seq_along(outcomes), function(k) {
  found <- camera(genes, sets, cbind(1, outcomes[[k]]), inter.gene.cor = correlation)
  data.frame(k, pathway = rownames(found), fdr = found$FDR, up = found$Direction == "Up")
})
write.csv(do.call(rbind, tables), "found.csv")
"""


def camera(expression, outcomes, members, correlation):
    with TemporaryDirectory() as name:
        folder = Path(name)
        expression.T.to_csv(folder / "genes.csv")
        pd.DataFrame(np.transpose(outcomes)).to_csv(folder / "outcomes.csv", index=False)
        members.to_csv(folder / "members.csv")
        (folder / "camera.R").write_text(CAMERA)
        subprocess.run(["Rscript", "camera.R", correlation], cwd=folder, check=True)
        found = pd.read_csv(folder / "found.csv", index_col="pathway")
    return [table[["fdr", "up"]] for _, table in found.groupby("k")]


def gsea(expression, outcome, members):
    """Preranked by each gene's t, with GSEApy's 1,000 permutations and its own FDR."""
    import gseapy

    r = expression.corrwith(pd.Series(outcome, expression.index)).dropna()
    sets = members.groupby("pathway")["gene"].agg(list).to_dict()
    ranking = (r * np.sqrt((len(outcome) - 2) / (1 - r**2))).sort_values(ascending=False)
    found = gseapy.prerank(ranking, sets, min_size=1, threads=1).res2d.set_index("Term")
    return pd.DataFrame({"fdr": found["FDR q-val"].astype(float), "up": found["NES"] > 0})


def load(data, folder, network, outcome):
    """The dataset, and its genes as the rivals take them: with each gap at its gene's mean."""
    folder = data / "benchmark" / folder
    omics, labels = {"expression": folder / "expression.csv.gz"}, folder / "labels.csv"
    dataset = graphpath.load_dataset(network, omics=omics, labels=labels, **outcome)
    layer = dataset.cohort.layers["expression"]
    expression = pd.DataFrame(layer.dense(), layer.samples, layer.genes)
    expression = expression.loc[:, expression.std() > 0]
    return dataset, expression.mask(expression.isna(), expression.mean(), axis=1)


def score_tests(dataset, expression, network):
    """A t-test of patients' scores: a pathway's mean standardised gene, less that of all genes."""
    z, members = stats.zscore(expression.to_numpy()), network.incidence(expression.columns)
    sizes = members.sum(axis=0)
    scores = ((z - z.mean(axis=1, keepdims=True)) @ members)[:, sizes > 0]
    r, p = stats.pearsonr(scores, dataset.outcome.scores())
    return pd.DataFrame({"up": r > 0, "p": p}, network.ids[sizes > 0])


def compare_tests(data, shuffles, cache):
    reactome = graphpath.load_network("reactome", data / "pathways/reactome_2021")
    cached, rows = joblib.Memory(cache, verbose=0).cache, []
    for pair, (first, second, outcome) in PAIRS.items():
        dataset, expression = load(data, first, reactome, outcome)
        members = reactome.membership[reactome.membership["gene"].isin(expression.columns)]
        members = members[members.groupby("pathway")["gene"].transform("size").between(10, 500)]
        pathways = reactome.pathways[reactome.ids.isin(members["pathway"])]
        network = graphpath.PathwayNetwork(pathways, members)
        own = score_tests(dataset, expression, network)
        theirs = score_tests(*load(data, second, reactome, outcome), network)
        rng = np.random.default_rng(0)
        outcomes = [dataset.outcome]
        outcomes += [dataset.outcome.take(rng.permutation(len(dataset))) for _ in range(shuffles)]
        scores = [each.scores()[:, 0] for each in outcomes]

        start = time.process_time()
        ours = [
            graphpath.pathway_test(replace(dataset, outcome=each), network).set_index("pathway")
            for each in outcomes
        ]
        seconds = (time.process_time() - start) / len(outcomes)
        places = [stats.spearmanr(np.arange(len(each)), each["size"])[0] for each in ours[1:]]
        print(
            f"{pair}: {len(pathways):,} sets, {seconds:.2f} s. Spearman of place and size in "
            f"shuffles {np.mean(places):.2f}. First: {'; '.join(ours[0]['name'][:3])}"
        )
        # Our direction is that of the patients' scores, since a set may pass with none.
        found = {
            "GraphPath": [each.assign(up=own["up"]) for each in ours],
            "GraphPath, activity": [e.assign(up=own["up"], fdr=e["activity_fdr"]) for e in ours],
            "CAMERA, correlation 0.01": cached(camera)(expression, scores[:21], members, "0.01"),
            "CAMERA, correlation estimated": cached(camera)(expression, scores[:21], members, "NA"),
            "GSEA, preranked": [cached(gsea)(expression, each, members) for each in scores[:6]],
            "Every pathway": [own.assign(fdr=0)],
        }
        for method, (real, *shuffled) in found.items():
            passed = real.loc[real["fdr"] <= FDR, ["up"]].join(theirs, how="inner", rsuffix="_2")
            rows.append(
                {
                    "method": method,
                    pair: (real["fdr"] <= FDR).sum(),
                    "shuffles": len(shuffled),
                    "with a pass": sum(each["fdr"].min() <= FDR for each in shuffled),
                    "retested": len(passed),
                    "held": ((passed["up"] == passed["up_2"]) & (passed["p"] < 0.05)).sum(),
                }
            )
    table = pd.DataFrame(rows).groupby("method", sort=False).sum().astype(int)
    table["share held"] = (table["held"] / table["retested"]).round(2)
    print(table[[*PAIRS, "with a pass", "shuffles", "share held"]].to_string())


def compare_activity(data):
    import decoupler

    folder, rng = data / "pathways", np.random.default_rng(0)
    networks = {
        "PROGENy": graphpath.load_network("gmt", folder / "progeny.tsv"),
        "Reactome": graphpath.load_network("reactome", folder / "reactome_2021"),
    }
    real = load(data, PAIRS["breast ER"][0], networks["Reactome"], PAIRS["breast ER"][2])[1]
    large = real.sample(10_000, replace=True, random_state=0)
    large = large.set_axis(np.arange(len(large)).astype(str))
    large += 0.3 * rng.standard_normal(large.shape, np.float32)
    for name, network in networks.items():
        net = network.membership.rename(columns={"pathway": "source", "gene": "target"})
        decoupler.mt.ulm(real[:5], net, tmin=1)  # first calls import and compile
        graphpath.activity(real[:5], network)
        for expression in (real, large):
            seconds = {}
            start = time.process_time()
            theirs, _ = decoupler.mt.ulm(expression, net, tmin=1)
            seconds["decoupler"] = time.process_time() - start
            for label, standardise in (("ours", True), ("ours, unstandardised", False)):
                start = time.process_time()
                ours = graphpath.activity(expression, network, standardise=standardise)
                seconds[label] = time.process_time() - start
            gap = np.abs(ours[theirs.columns].to_numpy() - theirs.to_numpy()).max()
            times = "; ".join(f"{label} {each:.3f} s" for label, each in seconds.items())
            print(f"{name}, {len(expression):,} patients: {times}; largest difference {gap:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["test", "activity"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--shuffles", type=int, default=100, help="Rivals get the first 20 or 5.")
    parser.add_argument("--cache", default=Path(gettempdir(), "graphpath-rivals"))
    arguments = parser.parse_args()
    if arguments.check == "test":
        compare_tests(arguments.data, arguments.shuffles, arguments.cache)
    else:
        compare_activity(arguments.data)
