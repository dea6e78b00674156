"""The tables of crosstalk in docs/benchmarks.md. GRAPHPATH_TEST_DATA names the folder of data.

python benchmarks/crosstalk.py planted   # accuracy and power where there is crosstalk
python benchmarks/crosstalk.py nulls     # false passes and false shares where there is none
python benchmarks/crosstalk.py real      # what the real cohorts show
"""

import argparse
import warnings
from dataclasses import replace

import cohorts
import numpy as np
import pandas as pd

from graphpath import load_dataset
from graphpath.data import Outcome
from graphpath.errors import GraphPathWarning
from graphpath.evaluation.controls import control_variant
from graphpath.evaluation.metrics import evaluate
from graphpath.features import Features
from graphpath.features.activity import activity_weights, layer_activity
from graphpath.findings.crosstalk import crosstalk_table
from graphpath.plugin import Context, Training
from graphpath.training import seeded
from graphpath_plugins.loaders.crosstalk import planted_edges

REGISTRY = Context().registry
BASELINES = ("ridge", "lasso", "boosting")
TESTED = 1000
REAL_NULLS = ("p1000", "drug_mek_expr", "nsclc_histology_mut", "icb_os_mut")
REAL = (*REAL_NULLS, "drug_erlotinib_expr", "prostate_gleason_cna", "breast_er_expr")
REAL += ("prad_mskcc_2017", "cancer_type_panel", "tcga_brca_subtype", "tcga_brca_survival")


def simulated(form, layer, samples, seed):
    given = {"crosstalk": form, "layer": layer, "samples": samples, "seed": seed}
    context = Context({f"simulated.{name}": value for name, value in given.items()})
    return load_dataset(cohorts.kegg(), context, cohort="simulated")


def fit(name, dataset, network=None):
    model, rows = REGISTRY.model(name), np.random.default_rng(0).permutation(len(dataset))
    validation, train = map(dataset.take, np.split(rows, [len(dataset) // 10]))
    return model.fit(Training(train, validation, network or cohorts.kegg(), model.options()))


def passing(dataset):
    table = crosstalk_table(dataset, cohorts.kegg()).query("fdr <= 0.05")
    return set(zip(table["source"], table["target"], strict=True))


def planted(draws):
    for form, samples in (("products", 800), ("minima", 800), ("minima", 2000)):
        for layer in ("expression", "mutation"):
            for seed in range(draws or 3):
                whole = simulated(form, layer, samples + TESTED, seed)
                train, test = map(whole.take, np.split(np.arange(len(whole)), [samples]))
                rewired = control_variant("rewired-edges", cohorts.kegg(), [train], seed)[0]
                models = {name: fit(name, train) for name in ("graphpath", *BASELINES)}
                models["rewired"] = fit("graphpath", train, rewired)
                row = {
                    name: evaluate(test.outcome, model.predict(test.cohort))["auc"]
                    for name, model in models.items()
                }
                found, true = passing(train), set(planted_edges(cohorts.kegg(), seed))
                row |= {"planted pass": len(found & true), "others pass": len(found - true)}
                yield {"cohort": f"{form}, {layer}, {samples}"} | row


def nulls(draws):
    def row(name, dataset):
        has_share = fit("graphpath", dataset).share > 0
        return {"cohort": name, "an edge passes": bool(passing(dataset)), "a share": has_share}

    for layer in ("expression", "mutation"):
        for seed in range(draws or 20):
            for form in ("additive", "bent"):
                yield row(f"{form}, {layer}", simulated(form, layer, 800, seed))
    for name in REAL_NULLS:
        dataset, rng = cohorts.cohort(name), np.random.default_rng(0)
        terms = main_effects(dataset)
        for _ in range(draws or 20):
            shuffled = dataset.outcome.take(rng.permutation(len(dataset)))
            yield row(f"{name}, shuffled", replace(dataset, outcome=shuffled))
            logits = sum(each[:, rng.choice(each.shape[1], 3)].sum(axis=1) for each in terms)
            labels = 2 * (logits - logits.mean()) / logits.std() > rng.logistic(size=len(dataset))
            additive = Outcome("binary", labels * 1, ("no", "yes"))
            yield row(f"{name}, additive", replace(dataset, outcome=additive))


def main_effects(dataset):
    """Each layer's pathway activities, and its genes that vary most, standardised."""
    cohort, terms = dataset.cohort.on_model_scale(), []
    for name, encoding in Features.fit(cohort).layers.items():
        layer, genes = cohort.layers[name], np.nan_to_num(cohort.layers[name].dense())
        activity = layer_activity(layer, encoding, activity_weights(encoding, cohorts.kegg()))
        terms += [activity[:, activity.any(axis=0)], genes[:, np.argsort(-genes.std(axis=0))[:30]]]
    return [(each - each.mean(axis=0)) / each.std(axis=0) for each in terms]


def real(draws):
    for name in REAL:
        dataset = cohorts.cohort(name)
        table = crosstalk_table(dataset, cohorts.kegg())
        counts = {"tested": len(table), "pass": (table["fdr"] <= 0.05).sum()}
        yield {"cohort": name, **counts, "share": fit("graphpath", dataset).share}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=["planted", "nulls", "real"])
    parser.add_argument("--draws", type=int, help="cohorts for each row")
    given = parser.parse_args()
    warnings.simplefilter("ignore", GraphPathWarning)
    with seeded(0, threads=1):
        rows = pd.DataFrame(globals()[given.table](given.draws))
    print(rows.groupby("cohort", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
