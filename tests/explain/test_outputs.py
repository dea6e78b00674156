from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from graphpath.explain import (
    brief,
    embed,
    explain_patients,
    explanation_tables,
    model_tables,
    summarise,
)
from graphpath.files.spreadsheet import read_csv, write_csv
from graphpath.findings.wording import headline
from graphpath.plugin.settings import ExplainOptions


@pytest.fixture(scope="module", autouse=True)
def few_samples_at_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphpath.explain.patients._MOST_AT_ONCE", 40)
        patch.setattr("graphpath.explain.embedding._MOST_SAMPLES", 40)
        yield


@pytest.fixture(scope="module")
def explain_run(tmp_path_factory, network, linear_model):
    def run(dataset, repeats=1, folds=4):
        folder = tmp_path_factory.mktemp("run")
        summaries, explanations = [], []
        for repeat in range(repeats):
            folds_of = np.random.default_rng(repeat).permutation(len(dataset)) % folds
            for fold in range(folds):
                train = dataset.take(np.flatnonzero(folds_of != fold))
                test = dataset.take(np.flatnonzero(folds_of == fold))
                model = linear_model(network, train)
                explanations.append(model.explain(test.cohort))
                embedded = {} if summaries else embed(model.explain, train, test)
                summaries.append(summarise(model.explain, test) | embedded)
        for name, table in explanation_tables(dataset, network, summaries).items():
            write_csv(table, folder / f"{name}.csv")
        tables = {path.stem: read_csv(path) for path in folder.iterdir()}
        return SimpleNamespace(explanations=explanations, dataset=dataset, tables=tables, **tables)

    return run


@pytest.fixture(scope="module")
def run(explain_run, make_dataset):
    return explain_run(make_dataset(), repeats=2)


def test_pathways_that_hold_a_strong_gene_weigh_most_but_do_not_pass(run):
    top = run.pathways.nsmallest(3, "rank").set_index("pathway").sort_index()
    assert top[["change", "direction", "lead_gene"]].to_numpy().tolist() == [
        ["gain", "towards yes", "g041"],
        ["loss", "towards yes", "g082"],
        ["gain", "towards no", "g122"],
    ]
    assert (top["top_ten_frequency"] == 1).all()
    assert (top["rank_high"] <= 3).all()
    assert (top["lead_share"] > 0.8).all()
    assert run.pathways["fdr"].min() > 0.5


def test_the_summary_then_leads_with_the_genes(run):
    assert sorted(run.findings["id"][:3]) == ["g041", "g082", "g122"]
    first, *rows = brief(run.tables)
    assert first.startswith("No pathway passes (FDR 0.05): the signal lies in single genes")
    assert '"Burden" weighs' in first
    assert any(row.startswith("Gene g082: loss towards yes, FDR ") for row in rows)


def test_the_summary_uses_the_cohorts_words_for_coded_classes(run):
    assert "Gene g082: loss towards relapse," in " ".join(brief(run.tables, {"yes": "relapse"}))


def test_a_direction_that_adjustment_reverses_is_marked(network, make_dataset, linear_model):
    dataset = make_dataset(600)
    values = dataset.cohort.layers["cna"].dense()
    model = linear_model(network, dataset)
    assert model.weights[122] < 0
    # The gene now goes with the outcome through the covariate, and against it within each level.
    stage = 4 * values[:, 122] + np.random.default_rng(0).normal(0, 2, len(values))
    labels = (stage - 2.5 * values[:, 122] > 1).astype(int)
    cohort = replace(dataset.cohort, covariates=dataset.cohort.covariates.assign(stage=stage))
    dataset = replace(dataset, cohort=cohort, outcome=replace(dataset.outcome, values=labels))
    assert np.corrcoef(values[:, 122], labels)[0, 1] > 0.2
    line = brief(model_tables(model, dataset, network))[1]
    assert line.startswith("Gene g122: gain towards no for its burden and covariates")


def test_nothing_is_found_without_signal(explain_run, make_dataset):
    run = explain_run(make_dataset(80, effect=0))
    assert run.findings.empty
    assert "may be noise" in headline(run.tables)


def test_importance_is_the_mean_absolute_held_out_contribution(run, network):
    expected = np.mean(
        [np.abs(each.contributions).mean(axis=(0, 2)) for each in run.explanations], 0
    )
    table = run.pathways.set_index("pathway").loc[network.ids]
    np.testing.assert_allclose(table["importance"], expected[:-1], rtol=1e-5)
    assert run.pathways.sort_values("rank")["importance"].is_monotonic_decreasing
    assert run.pathways["p_value"].is_monotonic_increasing
    assert table.loc["p10", "own_share"] > 0.9 > table.loc["p11", "own_share"]
    assert run.auxiliary.to_numpy().tolist() == [
        ["auxiliary", "Burden", pytest.approx(expected[-1])]
    ]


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


def test_a_pathway_leads_to_its_measured_genes(run, network):
    listed = run.pathway_genes
    members = network.membership.query("gene != 'absent'")
    assert sorted(listed[["pathway", "gene"]].to_numpy().tolist()) == members.to_numpy().tolist()
    assert listed.groupby("pathway")["importance"].is_monotonic_decreasing.all()
    columns = ["importance", "change", "direction"]
    expected = run.genes.set_index("gene").loc[listed["gene"], columns]
    pd.testing.assert_frame_equal(listed.set_index("gene")[columns], expected)


def test_each_class_has_its_own_ranking(explain_run, make_dataset):
    dataset = make_dataset(classes=("a", "b", "c"))
    values = dataset.cohort.layers["cna"].dense()
    labels = np.where(values[:, 41] > 0, 2, np.where(values[:, 82] < 0, 1, 0))
    run = explain_run(replace(dataset, outcome=replace(dataset.outcome, values=labels)))
    first = run.genes_by_class.query("rank == 1").set_index("class").loc[["b", "c"]]
    assert first[["gene", "change", "direction"]].to_numpy().tolist() == [
        ["g082", "loss", "towards b"],
        ["g041", "gain", "towards c"],
    ]
    assert (first["fdr"] < 1e-6).all()
    of_a = run.genes_by_class[run.genes_by_class["class"] == "a"].head(2)
    assert set(of_a["direction"]) == {"away from a"}
    leading = run.pathways_by_class.query("rank == 1").set_index("class")["pathway"]
    assert leading[["b", "c"]].tolist() == ["p20", "p10"]
    mean = run.pathways_by_class.groupby("pathway")["importance"].mean()
    np.testing.assert_allclose(mean[run.pathways["pathway"]], run.pathways["importance"], 1e-5)


def test_a_held_out_patients_terms_sum_to_the_logit_of_the_first_fit_that_tested_her(run):
    logits = pd.concat(pd.Series(each.logits[:, 0], each.samples) for each in run.explanations)
    expected = logits.groupby(level=0).first()
    patients = run.patient_pathways.groupby("sample", sort=False)
    pd.testing.assert_index_equal(patients.size().index, expected.index, check_names=False)
    np.testing.assert_allclose(patients["logit"].first(), expected, atol=1e-4)
    np.testing.assert_allclose(patients["contribution"].sum(), expected, atol=1e-4)
    kinds = run.patient_pathways.groupby("kind").size() / len(expected)
    assert kinds.to_dict() == {"auxiliary": 1, "constant": 1, "other": 1, "pathway": 25}


def test_a_patients_rows_carry_her_own_values(run):
    calls = run.dataset.cohort.to_frame()
    words = {1: "gain", -1: "loss", 0: "no change"}
    rows = run.patient_genes.query("gene != '(other genes)'")
    expected = [calls.at[row.sample, f"cna:{row.gene}"] for row in rows.itertuples()]
    assert rows["measurement"].tolist() == expected
    assert rows["value"].tolist() == [words[call] for call in expected]


def test_a_term_names_the_genes_that_push_it_its_own_way(network, make_dataset, linear_model):
    dataset = make_dataset(40)
    model = linear_model(network, dataset)
    model.weights[:-20], model.weights[-1] = 0, 0.05  # few enough for all to be considered

    def explain(cohort):
        found = model.explain(cohort)
        names = found.nodes["pathway"].replace("(burden)", "(other genes)")
        return replace(found, nodes=found.nodes.assign(pathway=names))

    options = ExplainOptions(genes=0, pathways=2)
    terms, genes = explain_patients([explain], dataset.cohort, network, (), {}, options).values()
    holders = network.membership.groupby("gene")["pathway"].agg(set).to_dict()
    genes = genes[genes["attribution"] != 0]
    for sample, own in terms.groupby("sample"):
        hers = list(genes[genes["sample"] == sample].itertuples())
        for term in own[own["kind"] != "constant"].itertuples():
            pushes = {}
            for gene in hers:
                held = holders.get(gene.gene, {"(other genes)"})
                within = held - {*own["pathway"]} if term.kind == "other" else held & {term.pathway}
                push = gene.attribution * len(within) / len(held) * np.sign(term.contribution)
                pushes[f"{gene.gene} {gene.value}"] = push
            wanted = sorted((push for push in pushes.values() if push > 0), reverse=True)[:3]
            assert [pushes[name] for name in term.value.split(", ") if name] == wanted
    assert (terms[terms["value"] != ""]["kind"].value_counts() > 10).sum() == 3


def test_a_pathways_change_is_its_lead_genes(run):
    led = run.pathways.dropna(subset="lead_gene")
    of_genes = run.genes.set_index("gene").loc[led["lead_gene"], ["change", "direction"]]
    assert led[["change", "direction"]].to_numpy().tolist() == of_genes.to_numpy().tolist()


def test_attention_is_named_and_tsne_marks_the_held_out(run):
    assert (run.attention["source_name"] == "Pathway " + run.attention["source"]).all()
    assert run.tsne.groupby("view").size().to_dict() == {"embedding": 40, "inputs": 40}
    held_out = run.tsne["sample"].isin(run.explanations[0].samples)
    assert held_out.any() and held_out.equals(run.tsne["held_out"])


@pytest.mark.parametrize("classes", [("no", "yes"), ("a", "b", "c")])
@pytest.mark.parametrize("top", [0, 5])
def test_new_patients_get_the_mean_of_the_models(classes, top, network, make_dataset, linear_model):
    models = [linear_model(network, make_dataset(classes=classes, seed=seed)) for seed in (1, 2)]
    cohort = make_dataset(57, seed=3).cohort
    options = ExplainOptions(genes=top, pathways=top)
    pathways, genes = explain_patients(
        [m.explain for m in models], cohort, network, classes, {}, options
    ).values()
    explanations = [model.explain(cohort) for model in models]

    def mean(name):
        return np.mean([getattr(each, name) for each in explanations], axis=0)

    keys = ["sample", "class"][: len(classes) - 1]
    sums = pathways.groupby(keys)["contribution"].sum()
    np.testing.assert_allclose(sums, mean("logits").ravel(), atol=1e-4)
    np.testing.assert_allclose(sums, pathways.groupby(keys)["logit"].first(), atol=1e-4)
    assert set(pathways.query("kind == 'pathway'").groupby(keys).size()) == {top or 41}
    if not top:
        p10 = pathways.query("pathway == 'p10'")
        np.testing.assert_allclose(p10["own"], mean("own")[:, 10].ravel(), atol=1e-6)
        np.testing.assert_allclose(p10["own"] + p10["neighbours"], p10["contribution"], atol=1e-6)
        assert set(pathways.query("no_measured_gene")["pathway"]) == {"p99"}

    attributions = mean("attributions")
    by_patient = genes.groupby(keys)["attribution"]
    assert set(by_patient.size()) == {top + 1 if top else attributions.shape[1]}
    np.testing.assert_allclose(by_patient.sum(), attributions.sum(axis=1).ravel(), atol=1e-5)
    largest = np.abs(attributions).max(axis=1).ravel()
    np.testing.assert_allclose(by_patient.first().abs(), largest, atol=1e-6)


@pytest.mark.parametrize(("asked", "listed"), [(None, 2), (1, 1), (0, 7)])
def test_of_many_classes_the_likeliest_are_explained(
    asked, listed, network, make_dataset, linear_model
):
    dataset = make_dataset(70, classes=tuple("abcdefg"))
    model, cohort = linear_model(network, dataset), dataset.cohort.take(np.arange(3))
    options = ExplainOptions(classes=asked)
    tables = explain_patients(
        [model.explain], cohort, network, dataset.outcome.classes, {}, options
    )
    likeliest = np.argsort(-model.explain(cohort).logits, axis=1)[:, :listed]
    for table in tables.values():
        found = table.groupby("sample")["class"].agg(set).tolist()
        assert found == [{"abcdefg"[output] for output in row} for row in likeliest]


def test_a_gene_that_one_model_lacks_counts_as_zero_there(network, make_dataset, linear_model):
    dataset = make_dataset(30)
    whole = linear_model(network, dataset).explain(dataset.cohort)
    part = replace(
        whole, features=whole.features[2:0:-1], attributions=whole.attributions[:, 2:0:-1]
    )
    models = [SimpleNamespace(explain=lambda cohort, each=each: each) for each in (part, whole)]
    tables = explain_patients(
        [m.explain for m in models], dataset.cohort, network, (), {}, ExplainOptions(genes=0)
    )
    first = tables["patient_genes"].query("sample == '000'").set_index("gene")["attribution"]
    expected = whole.attributions[0, :4, 0] * [0.5, 1, 1, 0.5]
    np.testing.assert_allclose(first[["g000", "g001", "g002", "g003"]], expected, rtol=1e-6)


def test_one_model_gives_the_tables_of_a_run(run, network, linear_model):
    tables = model_tables(linear_model(network, run.dataset), run.dataset, network)
    for name in ("pathways", "genes", "pathway_genes", "findings"):
        assert list(tables[name]) == list(run.tables[name])
    assert set(tables["genes"]["gene"][:3]) == {"g041", "g082", "g122"}
    p_values = tables["pathways"].set_index("pathway")["p_value"][run.pathways["pathway"]]
    np.testing.assert_allclose(p_values, run.pathways["p_value"])


def test_a_model_that_uses_no_gene_is_still_explained(network, make_dataset, linear_model):
    dataset = make_dataset(30)
    model = linear_model(network, dataset)
    model.weights *= 0
    full = model.explain(dataset.cohort)
    none = replace(full, features=full.features[:0], attributions=full.attributions[:, :0])
    model.explain = lambda cohort, genes=True: none
    summary = summarise(model.explain, dataset) | embed(
        model.explain, dataset.take(np.arange(0)), dataset
    )
    tables = explanation_tables(dataset, network, [summary])
    assert tables["genes"].empty and tables["patient_genes"].empty
    assert set(tables["pathways"]["lead_gene"]) == set(tables["pathways"]["direction"]) == {""}
    assert tables["pathways"]["representative"].all()


def test_an_additive_model_claims_nothing_of_neighbours(network, make_dataset, linear_model):
    dataset = make_dataset(30)
    whole = linear_model(network, dataset).explain(dataset.cohort)
    additive = replace(whole, contributions=whole.own, attention=whole.attention[:0])
    summary = summarise(lambda cohort: additive, dataset)
    summary |= embed(lambda cohort, genes: additive, dataset.take(np.arange(0)), dataset)
    tables = explanation_tables(dataset, network, [summary])
    assert tables["attention"].empty and {"source", "target", "weight"} <= set(tables["attention"])
    assert (tables["pathways"]["neighbour_share"] == 0).all()
    assert tables["pathways"].query("no_measured_gene")["importance"].tolist() == [0]


def test_edges_that_pass_join_the_findings(network, make_dataset):
    edges = network.edges[:2].assign(p_value=[1e-5, 0.3], fdr=[2e-5, 0.3], direction="towards yes")
    edges = edges.assign(**{f"{end}_name": "Pathway " + edges[end] for end in ("source", "target")})
    tables = explanation_tables(make_dataset(60, effect=0), network, [], lambda: edges)
    assert tables["findings"][["kind", "id"]].to_numpy().tolist() == [["crosstalk", "p00|p01"]]
    first, line = brief(tables)
    assert "In 1 pair of pathways" in first
    assert line.startswith("Crosstalk Pathway p00 with Pathway p01: interaction towards yes")
