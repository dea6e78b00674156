from dataclasses import replace

import numpy as np
import pytest

from graphpath import load_dataset, load_network
from graphpath.explain import pathway_test
from graphpath.files.spreadsheet import read_csv
from graphpath_plugins.loaders.simulated import planted_pathways


def check_planted(pathways, network):
    planted = set(planted_pathways(network))
    genes = network.membership.query("pathway in @planted")["gene"]
    related = set(network.membership.loc[network.membership["gene"].isin(genes), "pathway"])
    passed = pathways.query("fdr <= 0.05")
    assert len(planted & set(passed["pathway"])) >= 5
    assert set(passed["pathway"]) <= related
    assert passed["group"].nunique() <= 8


@pytest.mark.slow
def test_the_command_line_finds_planted_pathways_and_explains_patients(invoke, tmp_path):
    printed = invoke("run", "--model=graphpath", "--repeats=2", "--out", tmp_path / "run")
    assert "more associated with the outcome than comparable genes" in " ".join(printed.split())
    network = load_network("simulated")
    pathways = read_csv(tmp_path / "run/pathways.csv")
    check_planted(pathways, network)
    assert len(set(planted_pathways(network)) & set(pathways["pathway"][:20])) >= 5

    invoke(
        "predict", tmp_path / "run", "--cohort=simulated", "--explain", "--out", tmp_path / "p.csv"
    )
    rows = read_csv(tmp_path / "p.pathways.csv")
    assert set(rows.query("kind == 'pathway'").groupby("sample").size()) == {25}
    logits = rows.groupby("sample")["logit"].first()
    np.testing.assert_allclose(rows.groupby("sample")["contribution"].sum(), logits, atol=1e-4)
    scores = read_csv(tmp_path / "p.csv").set_index("sample")["score"][logits.index]
    assert np.abs(1 / (1 + np.exp(-logits)) - scores).mean() < 0.02
    words = {"gain", "loss", "no change", "mutated", "not mutated"}
    assert set(read_csv(tmp_path / "p.genes.csv")["value"].dropna()) == words


@pytest.mark.slow
def test_a_run_of_baselines_alone_tests_pathways_too(invoke, tmp_path):
    invoke("run", "--model=burden", "--repeats=1", "--out", tmp_path / "run")
    check_planted(read_csv(tmp_path / "run/pathways.csv"), load_network("simulated"))


@pytest.mark.slow
def test_planted_pathways_stand_out_among_keggs_overlapping_ones(real_data):
    network = load_network("table", str(real_data / "pathways/kegg511"))
    check_planted(pathway_test(load_dataset(network, cohort="simulated"), network), network)


@pytest.mark.slow
def test_the_oestrogen_response_is_the_first_group_for_er_status(real_data):
    network = load_network("gmt", str(real_data / "pathways/h.all.v2022.1.Hs.symbols.gmt"))
    folder = real_data / "cohorts/gse3143"
    omics, labels = {"expression": str(folder / "expression.csv.gz")}, str(folder / "labels.csv")
    dataset = load_dataset(network, omics=omics, labels=labels, positive="ER_pos")
    first = pathway_test(dataset, network).query("group == 1 and fdr < 1e-4")
    assert set(first["pathway"]) == {f"HALLMARK_ESTROGEN_RESPONSE_{w}" for w in ("EARLY", "LATE")}
    assert set(first["evidence"]) == {"expression: high towards ER_pos"}


@pytest.mark.slow
def test_oestrogen_signalling_leads_reactome_and_a_shuffle_finds_nothing(real_data):
    network = load_network("reactome", str(real_data / "pathways/reactome_2021"))
    folder = real_data / "benchmark/breast_gse3143"
    omics, labels = {"expression": str(folder / "expression.csv.gz")}, str(folder / "labels.csv")
    dataset = load_dataset(network, omics=omics, labels=labels, positive="positive")
    passed = pathway_test(dataset, network).query("fdr <= 0.05")
    assert "ESR-mediated signaling" in set(passed["name"][:5]) and len(passed) >= 40
    shuffled = dataset.outcome.take(np.random.default_rng(0).permutation(len(dataset)))
    assert pathway_test(replace(dataset, outcome=shuffled), network)["fdr"].min() > 0.05
