from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.features import Inputs
from graphpath.linear.selection import Covariance, Prior, forward_selection
from graphpath.testing import check_model

GENES = [f"G{number:02}" for number in range(120)]
OUTCOMES = {
    "binary": ["--target=class", "--positive=yes"],
    "multiclass": ["--target=third"],
    "regression": ["--target=dose", "--task=regression"],
    "survival": ["--time=months", "--event=died"],
}


def study(samples=160):
    """The first 15 genes rise with a hidden cause, and the next 15 fall. Only G40 is a driver."""
    rng, ids = np.random.default_rng(0), [f"S{number:03}" for number in range(samples)]
    cause, mutations = rng.normal(size=samples), rng.random((samples, 120)) < 0.1
    mutations[:, 40] = rng.random(samples) < 0.4
    logs = rng.normal(8, 1, (samples, 120)) + np.outer(cause, np.r_[[1] * 15, [-1] * 15, [0] * 90])
    age = rng.normal(60, 8, samples)
    risk = cause + 2 * mutations[:, 40] + (age - 60) / 16 + rng.normal(0, 0.5, samples)
    labels = {
        "class": np.where(risk > 1, "yes", "no"),
        "third": pd.qcut(risk, [0, 0.2, 0.6, 1], ["a", "b", "c"]),
        "dose": 30 + 5 * risk,
        "months": rng.exponential(20 * np.exp(-risk)),
        "died": 1 * (rng.random(samples) < 0.8),
        "age": age,
        "sex": rng.choice(["f", "m"], samples),
    }
    tables = {
        "expression": logs,
        "counts": rng.poisson(2 ** (logs + rng.normal(0, 0.5, (samples, 1)))),
        "mutation": 1 * mutations,
    }
    frames = {name: pd.DataFrame(values, ids, GENES) for name, values in tables.items()}
    return frames | {"labels": pd.DataFrame(labels, ids)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for name, table in study().items():
        table[:120].to_csv(folder / f"{name}.csv", index_label="sample")
        table[120:].to_csv(folder / f"new_{name}.csv", index_label="sample")
    sets = ["\t".join([f"P{n}", "", *GENES[10 * n : 10 * n + 10]]) for n in range(1, 12)]
    (folder / "sets.gmt").write_text("\n".join(sets))
    return folder


@pytest.fixture
def run(invoke, files):
    def run(layers, *options):
        omics = [f"--omics={name}={files / name}.csv" for name in layers]
        given = ["--plugin=gmt", f"--pathways={files}/sets.gmt", f"--labels={files}/labels.csv"]
        invoke("run", *given, *omics, "--model=signature", "--repeats=2", "--out=run", *options)
        return pd.read_csv("run/signature.csv")

    return run


def predicted(invoke, tables, *options, model="run"):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index_label="sample")
    omics = [f"--omics={name}={name}.csv" for name in tables]
    invoke("predict", model, *omics, "--out=scores.csv", *options)
    return pd.read_csv("scores.csv")


def only_its_genes(signature, tables):
    rows = signature[signature["layer"] != "covariate"].drop_duplicates(["layer", "gene"])
    return {name: tables[name][own["gene"]] for name, own in rows.groupby("layer")}


def by_hand(signature, tables):
    total = signature["intercept"].iloc[0]
    for row in signature.itertuples():
        if row.layer != "covariate":
            values = tables[row.layer][row.gene]
            values = np.log2(values + 1) if row.value == "log2(value + 1)" else values
        elif "=" in row.gene:
            column, level = row.gene.split("=")
            values = tables["labels"][column] == level
        else:
            values = tables["labels"][row.gene].clip(row.lowest, row.highest)
        total = total + (row.weight * (values - row.centre) / row.scale).fillna(0)
    return total.to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "layer"), list(zip(OUTCOMES, ["counts", "expression"] * 2, strict=True))
)
def test_the_table_and_its_genes_alone_give_the_scores(task, layer, run, invoke, files, no_report):
    covariates = ["--covariate=age", "--covariate=sex"]
    signature = run([layer, "mutation"], *OUTCOMES[task], *covariates, "--set=signature.genes=12")
    new = {name: table[120:] for name, table in study().items()}
    few = only_its_genes(signature, new)
    assert sum(table.shape[1] for table in few.values()) == 12
    assert "G40" in few["mutation"]
    assert few[layer].columns.isin(GENES[:30]).mean() > 0.8
    labels = f"--labels={files}/new_labels.csv"
    whole = predicted(invoke, {name: new[name] for name in few}, labels)
    pd.testing.assert_frame_equal(predicted(invoke, few, labels), whole)
    if task == "multiclass":
        logits = np.transpose([by_hand(rows, new) for _, rows in signature.groupby("class")])
        np.testing.assert_allclose(softmax(logits, 1), whole.filter(like="score_"), atol=1e-4)
    else:
        sums = by_hand(signature, new)
        np.testing.assert_allclose(
            expit(sums) if task == "binary" else sums, whole["score"], atol=1e-4
        )


@pytest.mark.slow
def test_a_run_shows_its_signature_which_scores_another_platform(run, invoke):
    signature = run(["expression"], *OUTCOMES["binary"]).set_index("gene", drop=False)
    data = study()
    assert len(signature) == 20
    assert set(signature["chosen"]) <= {0, 0.5, 1} and 0.5 < signature["chosen"].mean() < 1
    in_first = signature["gene"].isin(GENES[10:20])
    assert (signature["pathways"].eq("P1") == in_first).all()
    gene, listed = next(signature["stand_ins"].dropna().items())
    others = data["expression"][:120].drop(columns=signature.index)
    correlations = others.corrwith(data["expression"][gene][:120])
    assert listed.startswith(f"{correlations.idxmax()} ({correlations.max():.2f})")

    sizes = pd.read_csv("run/sizes.csv").query("metric == 'auc'").fillna(0).set_index("size")
    assert sizes.index.tolist() == [5, 10, 20, 50, 100, 0]
    estimates = pd.read_csv("run/estimates.csv").set_index("metric")
    assert sizes.loc[20, "estimate"] == estimates.loc["auc", "estimate"]
    page = Path("run/report.html").read_text(encoding="utf-8")
    section = page.partition('<section id="signature"')[2].partition("</section>")[0]
    assert "figure-sizes" in section and f"<b>{gene}</b>" in section

    rng, new = np.random.default_rng(1), data["expression"][120:]
    own = predicted(invoke, {"expression": new})
    other = {"expression": new * rng.uniform(0.5, 2, 120) + rng.normal(-8, 3, 120)}
    reference = "--reference=expression=expression.csv"
    whole = predicted(invoke, other, reference)
    invoke("export", "run", "--out=model.zip")
    few = predicted(invoke, only_its_genes(signature, other), reference, model="model.zip")
    np.testing.assert_allclose(few["score"], whole["score"], atol=1e-6)
    assert whole["harmonised"].notna().all() and whole["score"].corr(own["score"]) > 0.95


def dataset_of(layer):
    data = study(300)
    cohort = Cohort({layer: Layer.of(data[layer], data[layer].index, GENES)}, data["labels"][[]])
    values = 1 * (data["labels"]["class"] == "yes").to_numpy()
    return Dataset(cohort, Outcome("binary", values, ("no", "yes")), np.arange(300))


def test_a_score_of_counts_withstands_depth_without_a_library_size(fit):
    dataset = dataset_of("counts")
    layer = dataset.cohort.layers["counts"]
    # With no gene that falls, only the penalty on depth makes the weights cancel.
    layer = layer.with_genes(layer.genes.delete(range(15, 30)))
    dataset = replace(dataset, cohort=replace(dataset.cohort, layers={"counts": layer}))
    fitted, deeper = fit("signature", dataset), replace(layer, values=2 * layer.values)
    scores = fitted.predict(dataset.cohort)
    moved = fitted.predict(replace(dataset.cohort, layers={"counts": deeper})) - scores
    assert np.abs(moved).mean() < 0.25 * scores.std()
    assert roc_auc_score(dataset.outcome.values[250:], scores[250:]) > 0.7


def test_noise_gets_scores_near_the_prevalence(fit):
    dataset = dataset_of("expression")
    shuffled = np.random.default_rng(0).permutation(dataset.outcome.values)
    dataset = replace(dataset, outcome=replace(dataset.outcome, values=shuffled))
    scores = fit("signature", dataset).predict(dataset.cohort)
    assert np.abs(scores[250:] - shuffled.mean()).mean() < 0.1


def test_each_step_takes_the_input_that_a_search_of_all_would():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=(60, 6)), rng.random((60, 5)) < 0.3, rng.normal(size=60)]
    values, targets = values.astype(np.float32), values @ rng.normal(size=(12, 2))
    inputs = Inputs(values[:, :6], sparse.csr_array(values[:, 6:11]), values[:, 11:])
    prior = Prior(rng.uniform(0.1, 2, 12), np.ones(12), rng.normal(size=(1, 12)))

    def error(columns):
        chosen = (values - values.mean(axis=0))[:, columns] / np.sqrt(60)
        design = np.vstack([chosen, np.diag(prior.l2[columns] ** 0.5), prior.depths[:, columns]])
        wanted = np.pad(
            (targets - targets.mean(axis=0)) / np.sqrt(60), [(0, len(columns) + 1), (0, 0)]
        )
        return np.linalg.lstsq(design, wanted)[1].sum()

    taken = [11]
    for column in forward_selection(Covariance(inputs), targets, prior, 11, 20):
        assert column == min(set(range(11)) - set(taken), key=lambda each: error([*taken, each]))
        taken.append(column)
    assert len(taken) == 12


@pytest.mark.slow
def test_conforms_on_each_task(network):
    check_model("signature", network=network)


@pytest.mark.slow
def test_its_genes_need_no_pathway_and_may_come_unlogged(run, invoke, files, no_report):
    (files / "far.gmt").write_text("\t".join(["P", "", *GENES[100:]]))
    options = [*OUTCOMES["binary"], f"--pathways={files}/far.gmt", "--set=signature.genes=8"]
    signature = run(["expression"], *options)
    assert signature["pathways"].isna().all()
    linear = {"expression": 2 ** (study()["expression"][120:] - 5) * np.r_[[1] * 119, 100]}
    reference = "--reference=expression=expression.csv"
    few = predicted(invoke, only_its_genes(signature, linear), reference)
    np.testing.assert_allclose(
        few["score"], predicted(invoke, linear, reference)["score"], atol=1e-5
    )


@pytest.mark.slow
def test_a_validation_says_which_warning_is_the_signatures_own(invoke, files, no_report):
    rng, new = np.random.default_rng(1), study()["expression"][120:]
    (new + rng.normal(-8, 3, 120)).to_csv("other.csv", index_label="sample")
    options = ["--plugin=gmt", f"--pathways={files}/sets.gmt", *OUTCOMES["binary"]]
    options += [f"--omics=expression={files}/expression.csv", f"--labels={files}/labels.csv"]
    options += ["--external-omics=expression=other.csv"]
    options += [f"--external-labels={files}/new_labels.csv"]
    models = [f"--model={name}" for name in ("graphpath", "ridge", "signature")]
    lines = invoke("validate", *options, *models, "--jobs=1", "--out=out").splitlines()
    openings = [line.partition("expression")[0] for line in lines if "harmonised 40" in line]
    assert openings == ["Warning: ", "Warning: For signature: "]
