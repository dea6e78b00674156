import zipfile
from itertools import pairwise

import pandas as pd
import pytest
from scipy import stats

import graphpath.report

pytestmark = pytest.mark.slow


@pytest.fixture
def only_the_lead_is_drawn(monkeypatch):
    """The figures come from one of the runs; drawing the others is slow."""
    write = graphpath.report.write_report
    monkeypatch.setattr(
        graphpath.report,
        "write_report",
        lambda folder: write(folder) if "graphpath-paper" in folder.parts else None,
    )


@pytest.fixture
def archive(external, tmp_path):
    """The paper's external files: the sick samples as Met500, and the others as PRAD."""
    sick = external.labels["state"] == "sick"
    # PRAD holds deep events only, as -1 and 1. Any deep gain would rightly look like sickness here.
    deep_only = external.cna[~sick].clip(upper=0) * (external.cna.columns == "G59")
    files = {
        "Met500/Met500_cnv.txt": external.cna[sick].T.to_csv(sep="\t"),
        "Met500/Met500_mut_matrix.csv": external.mutation[sick].add_suffix(".1", axis=0).to_csv(),
        "PRAD/cnv_matrix.csv": deep_only.to_csv(),
        "PRAD/mut_matrix.csv": external.mutation[~sick].to_csv(),
    }
    with zipfile.ZipFile(tmp_path / "_database.zip", "w") as packed:
        for name, text in files.items():
            packed.writestr(f"_database/prostate/external_validation/{name}", text)
    (tmp_path / "prostate.txt").write_text("\n".join(sick.index[sick]))
    return tmp_path / "_database.zip"


@pytest.mark.usefixtures("only_the_lead_is_drawn")
def test_marks_gaps_then_fills_them_without_fitting_again(
    invoke, inputs, archive, tmp_path, monkeypatch
):
    # An empty place stands in for Reactome, as if there were no network.
    monkeypatch.setattr("graphpath_plugins.sources.reactome.PUBLIC_FOLDER", str(tmp_path / "none"))
    out = tmp_path / "out"
    command = ["reproduce", *inputs, "--repeats=2", "--epochs=1", "--out", out]

    def table(number, *index):
        return pd.read_csv(out / f"table-{number}.csv", index_col=list(index))

    def metrics(run):
        return pd.read_csv(out / "runs" / run / "metrics.csv")

    invoke(*command)
    models = table(2, "source", "model")
    assert models.loc[("paper", "graphpath-paper"), "auc"] == 0.933
    assert models.loc[("ours", "mlp"), "auc"] == pytest.approx(metrics("mlp")["auc"].mean())
    assert "ppi.interactions=FILE" in models.loc[("ours", "graphpath-paper-on-ppi"), "note"]
    assert models.loc[("ours", "pnet"), "note"].startswith("Not run")
    assert table(6, "source").loc["ours", "tpr"].isna().all()
    # Folds would never test a patient twice in two repeats; the paper's independent draws do.
    splits = [(out / "runs" / run / "splits.csv").read_text() for run in ("mlp", "only-cna")]
    assert splits[0] == splits[1]
    tested = pd.read_csv(out / "runs" / "simulation-mlp" / "predictions.csv")["sample"]
    assert tested.duplicated().any()
    simulated = [metrics(f"simulation-{name}")["auc"] for name in ("graphpath-paper", "mlp")]
    p_value = table(5, "source").loc["ours: p", "auc"]
    assert p_value == pytest.approx(stats.ttest_ind(*simulated).pvalue)
    both = table(7, "source", "layers").loc[("ours", "both"), "auc"]
    assert both == models.loc[("ours", "graphpath-paper"), "auc"]
    top = table(8, "pathway")
    assert set(top.index[top["shared"] == "yes"]) == {"hsa05200", "hsa05207"} & set(top.index)
    page = (out / "reproduction.md").read_text()
    assert r"Map \| \<b\>hsa" in page
    assert all(f"## Table {number}" in page for number in range(2, 10))
    assert all("<svg" in (out / f"figure-{number}.svg").read_text() for number in (2, 3, 4))

    links = tmp_path / "links.tsv"
    links.write_text("".join(f"G{a:02}\tG{b:02}\n" for a, b in pairwise(range(52))))
    written = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/manifest.json")}
    invoke(
        *command,
        f"--set=ppi.interactions={links}",
        f"--set=p1000.archive={archive}",
        f"--set=p1000.prostate={tmp_path / 'prostate.txt'}",
        "--model=lasso",
    )
    assert table(6, "source", "model").loc[("ours", "lasso"), ["tpr", "tnr"]].tolist() == [1, 1]
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert table(2, "source", "model").loc["ours", "auc"].dropna().index.tolist() == [
        *("mlp", "graphpath-paper-on-ppi", "pafe-mlp", "graphpath-paper", "lasso")
    ]


def test_a_named_input_that_is_missing_is_a_mistake(invoke, inputs, tmp_path):
    setting = f"--set=pnet.reactome={tmp_path / 'none'}"
    output = invoke("reproduce", *inputs, setting, "--out", tmp_path / "out", status=2)
    assert "does not exist" in output
