import numpy as np

from graphpath import load_network
from graphpath.files.spreadsheet import read_csv
from graphpath_plugins.loaders.simulated import planted_pathways


def test_the_command_line_finds_planted_pathways_and_explains_patients(cli, tmp_path):
    cli("run", "--controls", "--repeats", 4, "--jobs", 1, "--out", tmp_path / "run")
    network = load_network("simulated")
    planted = set(planted_pathways(network))
    genes = network.membership.query("pathway in @planted")["gene"]
    related = set(network.membership.loc[network.membership["gene"].isin(genes), "pathway"])
    pathways = read_csv(tmp_path / "run/pathways.csv")
    passed = set(pathways.query("fdr <= 0.05")["pathway"])
    assert len(planted & set(pathways["pathway"][:20])) >= 0.8 * len(planted)
    assert len(planted & passed) >= len(planted) / 2
    assert len(passed - related) <= len(passed) / 10

    cli(
        "predict",
        tmp_path / "run",
        "--cohort",
        "simulated",
        "--explain",
        "--out",
        tmp_path / "p.csv",
    )
    patients = read_csv(tmp_path / "p.pathways.csv").groupby("sample")
    logits = patients["logit"].first()
    np.testing.assert_allclose(patients["contribution"].sum(), logits, atol=1e-4)
    scores = read_csv(tmp_path / "p.csv").set_index("sample")["score"][logits.index]
    assert np.abs(1 / (1 + np.exp(-logits)) - scores).mean() < 0.02
