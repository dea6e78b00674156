import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import CensoredData, ecdf

from graphpath.experiment import FORMAT_VERSION, Run, predict
from graphpath.files.spreadsheet import read_csv
from graphpath.inputs import load_cohort
from graphpath.plugin import Context
from graphpath.store.models import load_model

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(trained):
    return trained[0]


@pytest.fixture
def score(folder, study, invoke, tmp_path):
    def run(*options, status=0, omics=None):
        study.save()
        out = tmp_path / "scores.csv"
        printed = invoke(
            "predict", folder, *omics or study.omics, "--out", out, *options, status=status
        )
        return printed, None if status else read_csv(out).set_index("sample")

    return run


def saved(folder):
    return load_model(Run(folder), Context().registry)


def test_scores_are_the_final_models_cut_at_the_prevalence(folder, study, score):
    printed, table = score()
    (model,) = saved(folder).fits
    omics = {name: str(study.folder / f"{name}.csv") for name in ("cna", "mutation")}
    cohort = load_cohort(model.network, omics=omics)
    assert table["score"][cohort.samples].tolist() == pytest.approx(model.predict(cohort).tolist())
    assert model.threshold == pytest.approx((study.labels["state"] == "sick").mean(), abs=0.01)
    assert (table["prediction"] == "sick").equals(table["score"] >= model.threshold)
    assert "measures 100%" in printed
    assert "burden" not in printed


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_order_and_letter_case_do_not_matter(study, score, backend):
    before = score()[1]
    study.cna = study.cna.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=str.lower)
    after = score(f"--backend={backend}")[1]
    pd.testing.assert_frame_equal(before, after, atol=1e-5)


def test_samples_seen_in_training_are_flagged(folder, study, score):
    seen = set(study.labels.index) - {"S010"}
    study.cna, study.mutation, study.labels = (
        table.rename({"S010": "new"}) for table in (study.cna, study.mutation, study.labels)
    )
    printed, table = score("--labels", study.folder / "labels.csv")
    assert set(table.index[table["seen_in_training"]]) == seen
    assert f"{len(seen)} of 150 samples" in printed
    assert table["label"].equals(study.labels["state"][table.index].rename("label"))


def test_too_little_measured_is_refused_unless_the_bar_is_lowered(study, score):
    only_mutations = study.omics[1:]
    assert "predict.min_measured" in score(omics=only_mutations, status=2)[0]
    table = score("--set=predict.min_measured=0", omics=only_mutations)[1]
    assert table["measured"].max() < 0.5


def test_the_measured_share_is_each_samples_own(folder, study, score):
    study.cna = study.cna.astype(float).drop(columns="G07")
    study.cna.loc["S003", ["G00", "G01"]] = np.nan
    table = score()[1]
    reliance = saved(folder).fits[0].reliance()
    weight = reliance.query("layer == 'cna'").groupby("gene")["weight"].sum()
    assert table["measured"]["S004"] == pytest.approx(1 - weight["G07"], abs=1e-5)
    lost = weight[["G00", "G01", "G07"]].sum()
    assert table["measured"]["S003"] == pytest.approx(1 - lost, abs=1e-5)


def test_a_far_burden_is_flagged(study, score):
    study.mutation[:] = (np.random.default_rng(0).random(study.mutation.shape) < 0.5).astype(int)
    printed, table = score()
    assert "mutation burden is far from training" in printed
    assert table["prediction"].isna().all()
    assert (score("--prevalence=0.2")[1]["prediction"] == "sick").sum() == 30


def test_explanations_sum_to_the_logit(study, score, tmp_path):
    score("--explain")
    terms = read_csv(tmp_path / "scores.pathways.csv").groupby("sample")
    assert len(terms) == 150
    assert np.allclose(terms["contribution"].sum(), terms["logit"].first(), atol=1e-3)
    assert (tmp_path / "scores.genes.csv").exists()


def test_no_input_and_no_part_of_the_run_is_replaced(folder, study, score, tmp_path):
    (tmp_path / "link.csv").symlink_to(study.folder / "cna.csv")
    for out in (study.folder / "cna.csv", tmp_path / "link.csv", folder / "predictions.csv"):
        before = out.read_bytes()
        assert "another name" in score("--out", out, status=2)[0]
        assert out.read_bytes() == before


def test_a_newer_format_and_a_wrong_folder_are_refused(folder, study, invoke, tmp_path):
    arguments = ["predict", tmp_path / "copy", *study.omics, "--out", tmp_path / "scores.csv"]
    assert "not a finished run" in invoke(*arguments, status=2)
    shutil.copytree(folder, tmp_path / "copy")
    manifest = Run(folder).manifest | {"format_version": FORMAT_VERSION + 1}
    (tmp_path / "copy" / "manifest.json").write_text(json.dumps(manifest))
    assert "Upgrade GraphPath" in invoke(*arguments, status=2)


def test_former_symbols_and_covariates_carry_over(study, invoke, tmp_path, no_report):
    (tmp_path / "hgnc.tsv").write_text(
        "hgnc_id\tsymbol\tprev_symbol\talias_symbol\tentrez_id\tensembl_gene_id\n"
        "HGNC:1\tG00\tOLD1\t\t1\tENSG00000000001\nHGNC:2\tG01\tOLD2\t\t2\tENSG00000000002\n"
    )
    study.cna = study.cna.rename(columns={"G00": "OLD1", "G01": "OLD2"})
    study.save()
    options = [f"--set=genes.hgnc={tmp_path / 'hgnc.tsv'}", "--covariate=age", "--repeats=1"]
    invoke("run", *study.binary, *options, "--epochs=10", "--out", tmp_path / "run")
    study.labels[["age", "patient"]].to_csv(tmp_path / "ages.csv")
    omics = {name: study.folder / f"{name}.csv" for name in ("cna", "mutation")}
    result = predict(tmp_path / "run", omics=omics, labels=tmp_path / "ages.csv")
    study.cna = study.cna.rename(columns={"OLD1": "G00", "OLD2": "G01"})
    study.save()
    current = predict(tmp_path / "run", omics=omics, labels=tmp_path / "ages.csv")
    assert result.table.equals(current.table)
    assert (result.table["measured"] == 1).all()
    assert result.metrics.empty


def test_fraser_is_far_from_the_burden_of_p1000(real_data, invoke, tmp_path, no_report):
    p1000, out = real_data / "cohorts" / "p1000", tmp_path / "run"
    network = ["--plugin=table", "--pathways", real_data / "pathways" / "kegg511"]
    cohort = [f"--omics=mutation={p1000 / 'mutations.csv.gz'}", "--labels", p1000 / "labels.csv"]
    invoke("run", *network, *cohort, "--target=response", "--repeats=1", "--epochs=2", "--out", out)
    (fraser,) = (real_data / "cohorts" / "fraser2017").glob("mut*")
    printed = invoke("predict", out, f"--omics=mutation={fraser}", "--out", tmp_path / "new.csv")
    assert "mutation burden is far from training" in printed


def test_the_probability_of_surviving_to_chosen_times(study, score, invoke, tmp_path, no_report):
    assert "--at is for survival" in score("--at=12", status=2)[0]
    outcome = ["--time=months", "--event=died", "--model=ridge", "--repeats=1"]
    invoke("run", *study.inputs, *outcome, "--out", tmp_path / "run")
    arguments = ["predict", tmp_path / "run", *study.omics, "--out", tmp_path / "new.csv"]
    assert "outside training's follow-up" in invoke(*arguments, "--at=9999", status=2)
    invoke(*arguments, "--at=6", "--at=24.5")
    table = read_csv(tmp_path / "new.csv").sort_values("score")
    assert table["survival_6"].is_monotonic_decreasing
    assert (table["survival_24.5"] < table["survival_6"]).all()
    months, died = study.labels["months"], study.labels["died"] == 1
    curve = ecdf(CensoredData.right_censored(months, ~died)).sf
    assert table["survival_6"].mean() == pytest.approx(curve.evaluate(6), abs=0.05)


def test_shallow_calls_that_an_assay_never_makes_count_as_unmeasured(folder, study, score):
    deep = (study.cna == 2).sum().sum() / (study.cna != 0).sum().sum()
    study.cna = study.cna.clip(lower=0)
    printed, table = score()
    assert "only deep events" in printed
    weight = saved(folder).reliance().query("layer == 'cna'")["weight"].sum()
    assert table["measured"].to_numpy() == pytest.approx(1 - weight * (1 - deep), abs=1e-5)
