from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from graphpath.explain import embed, explanation_tables, summarise, write_patient_explanations
from graphpath.explain.patients import MeanOverRepeats
from graphpath.files.spreadsheet import read_csv, write_csv


@pytest.fixture(scope="module", autouse=True)
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphpath.explain.tables._SAMPLES_AT_ONCE", 100)
        yield


def write_tables(folder, *given):
    for name, table in explanation_tables(*given).items():
        write_csv(table, folder / f"{name}.csv")


@pytest.fixture(scope="module")
def explain_run(tmp_path_factory, network, linear_model, split):
    def run(dataset, repeats):
        folder = tmp_path_factory.mktemp("run")
        models, tests, summaries = [], [], []
        for repeat in range(repeats):
            parts = split(dataset, repeat)
            models.append(linear_model(network, parts[0]))
            tests.append(parts[2])
            summaries.append(summarise(models[-1], parts[2]))
            summaries[-1] |= (
                {} if repeat else embed(models[0], parts[0].followed_by(parts[1]), parts[2])
            )
        write_tables(folder, dataset, network, summaries)
        tables = {path.stem: read_csv(path) for path in folder.iterdir()}
        explanations = [m.explain(test.cohort) for m, test in zip(models, tests, strict=True)]
        return SimpleNamespace(models=models, explanations=explanations, dataset=dataset, **tables)

    return run


@pytest.fixture(scope="module")
def run(explain_run, make_dataset):
    return explain_run(make_dataset(), 20)


def test_planted_pathways_lead_and_pass(run):
    top = run.pathways.head(3).set_index("pathway")
    assert top["direction"].to_dict() == {
        "p10": "towards yes",
        "p20": "towards yes",
        "p30": "towards no",
    }
    assert (top["top_ten_frequency"] == 1).all()
    assert (top["rank_high"] <= 3).all()
    assert (top["fdr"] <= 0.05).all()
    # A rate of 5% allows the odd false discovery.
    assert (run.pathways["fdr"][3:] <= 0.05).sum() <= 1


def test_nothing_passes_without_signal(explain_run, make_dataset):
    assert explain_run(make_dataset(80, effect=0), 20).pathways["fdr"].min() > 0.05


def test_importance_is_the_mean_absolute_held_out_contribution(run, network):
    expected = np.mean(
        [np.abs(each.contributions).mean(axis=(0, 2)) for each in run.explanations], 0
    )
    table = run.pathways.set_index("pathway").loc[network.ids]
    np.testing.assert_allclose(table["importance"], expected[:-1], rtol=1e-6)
    assert run.pathways["importance"].is_monotonic_decreasing
    assert table.loc["p10", "own_share"] > 0.9 > table.loc["p11", "own_share"]
    assert run.auxiliary.to_numpy().tolist() == [
        ["auxiliary", "Burden", pytest.approx(expected[-1])]
    ]
    assert len(run.pathways) == len(network.ids)


def test_a_pathway_with_no_measured_gene_is_flagged(run):
    (row,) = run.pathways.query("no_measured_gene").itertuples()
    assert (row.name, row.size, row.p_value, row.top_ten_frequency) == ("=1+1", 0, 1, 0)


def test_genes_rank_by_their_data_and_the_papers_rule_is_kept(run):
    genes = run.genes.set_index("gene")
    assert genes["direction"].head(3).to_dict() == {
        "g041": "towards yes",
        "g082": "towards yes",  # its loss, though its weight is negative
        "g122": "towards no",
    }
    assert genes.loc["outsider", "pathways"] == 0
    # The model's weight for pathway number n is -n, so numbers 21 to 40 are the paper's top 20.
    assert run.pathways.set_index("pathway").loc[["p99", "p39"], "paper_rank"].tolist() == [1, 2]
    assert genes.loc[["g156", "g084", "g080"], "paper_score"].tolist() == [38 + 39, 21, 0]


def test_a_held_out_patients_terms_sum_to_their_mean_logit(run):
    logits = pd.concat([pd.Series(each.logits[:, 0], each.samples) for each in run.explanations])
    expected = logits.groupby(level=0).mean()
    patients = run.patient_pathways.groupby("sample")
    pd.testing.assert_index_equal(patients.size().index, expected.index, check_names=False)
    np.testing.assert_allclose(patients["logit"].first(), expected, atol=1e-4)
    np.testing.assert_allclose(patients["contribution"].sum(), expected, atol=1e-4)
    kinds = run.patient_pathways.groupby("kind").size() / len(expected)
    assert kinds.to_dict() == {"auxiliary": 1, "constant": 1, "other": 1, "pathway": 25}


def test_attention_is_named_and_tsne_marks_the_held_out(run):
    assert (run.attention["source_name"] == "Pathway " + run.attention["source"]).all()
    assert run.tsne.groupby("view").size().to_dict() == {"embedding": 300, "inputs": 300}
    assert set(run.tsne.query("held_out")["sample"]) == set(run.explanations[0].samples)


@pytest.mark.parametrize("classes", [("no", "yes"), ("a", "b", "c")])
@pytest.mark.parametrize("top_genes", [0, 5])
def test_new_patients_get_the_mean_of_the_models(
    classes, top_genes, tmp_path, network, make_dataset, linear_model
):
    models = [linear_model(network, make_dataset(classes=classes, seed=seed)) for seed in (1, 2)]
    cohort = make_dataset(107, seed=3).cohort
    paths = write_patient_explanations(
        models, cohort, models[0].network, classes, tmp_path / "scores.csv", top_genes
    )
    assert [path.name for path in paths] == ["scores.pathways.csv", "scores.genes.csv"]
    pathways, genes = map(read_csv, paths)
    explanations = [model.explain(cohort) for model in models]

    def mean(name):
        return np.mean([getattr(each, name) for each in explanations], axis=0)

    keys = ["sample", "class"][: len(classes) - 1]
    sums = pathways.groupby(keys)["contribution"].sum()
    np.testing.assert_allclose(sums, mean("logits").ravel(), atol=1e-4)
    np.testing.assert_allclose(sums, pathways.groupby(keys)["logit"].first(), atol=1e-4)
    p10 = pathways.query("pathway == 'p10'")
    np.testing.assert_allclose(p10["own"], mean("own")[:, 10].ravel(), atol=1e-6)
    np.testing.assert_allclose(p10["own"] + p10["neighbours"], p10["contribution"], atol=1e-6)
    assert set(pathways.query("no_measured_gene")["pathway"]) == {"p99"}

    attributions = mean("attributions")
    by_patient = genes.groupby(keys)["attribution"]
    assert set(by_patient.size()) == {top_genes + 1 if top_genes else attributions.shape[1]}
    np.testing.assert_allclose(by_patient.sum(), attributions.sum(axis=1).ravel(), atol=1e-5)
    largest = np.abs(attributions).max(axis=1).ravel()
    np.testing.assert_allclose(by_patient.first().abs(), largest, atol=1e-6)


def test_a_column_that_a_repeat_lacks_counts_as_zero_there():
    mean = MeanOverRepeats(pd.Index(["x", "y"]))
    mean.add(["y", "x"], pd.DataFrame({"gene": ["A", "B"]}), np.array([[1.0, 2], [3, 4]]))
    mean.add(["y"], pd.DataFrame({"gene": ["C", "A"]}), np.array([[10.0, 5]]))
    assert mean.columns["gene"].tolist() == ["A", "B", "C"]
    assert mean.mean().tolist() == [[3, 4, 0], [3, 1, 5]]


def test_a_model_that_uses_no_gene_is_still_explained(
    tmp_path, network, make_dataset, linear_model
):
    dataset = make_dataset(30)
    model = linear_model(network, dataset)
    model.weights *= 0
    full = model.explain(dataset.cohort)
    none = replace(full, features=full.features[:0], attributions=full.attributions[:, :0])
    model.explain = lambda cohort, genes=True: none
    summary = summarise(model, dataset) | embed(model, dataset, dataset)
    write_tables(tmp_path, dataset, network, [summary])
    assert read_csv(tmp_path / "genes.csv").empty
    assert set(read_csv(tmp_path / "pathways.csv")["p_value"]) == {1}
    pathways, genes = write_patient_explanations(
        [model], dataset.cohort, network, (), tmp_path / "new.csv"
    )
    assert read_csv(genes).empty
    assert set(read_csv(pathways).query("no_measured_gene")["pathway"]) == {"p99"}
