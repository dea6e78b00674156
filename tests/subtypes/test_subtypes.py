"""Subtypes, from planted groups to a new patient's call."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import graphpath
from graphpath.data import Cohort, Layer, Outcome
from graphpath.evaluation.survival import cox, log_rank
from graphpath.genes.positions import gene_positions
from graphpath.subtyping import clinic, null
from graphpath.subtyping.centroids import Atlas, Centroids
from graphpath.subtyping.markers import subtype_name

GENES = [f"G{number}" for number in range(120)]
SETS = pd.DataFrame({"source": [f"set{n // 10}" for n in range(120)], "target": GENES})


def ids(count, prefix="P"):
    return pd.Index([f"{prefix}{number:03}" for number in range(count)], name="sample")


def expression(groups, rng, prefix="P"):
    """Group g is high in the 20 genes from 20 g."""
    raised = np.arange(120) // 20 == np.asarray(groups)[:, None]
    values = 8 + rng.normal(size=raised.shape) + 2.5 * raised
    return pd.DataFrame(values, ids(len(groups), prefix), GENES).round(3)


def cohort_of(**layers):
    samples = ids(len(next(iter(layers.values()))))
    made = {
        n: Layer.of(v, samples, [f"G{g}" for g in range(v.shape[1])]) for n, v in layers.items()
    }
    return Cohort(made, pd.DataFrame(index=samples))


def chosen(cohort):
    rng = np.random.default_rng(0)
    return null.chosen_k(null.evidence_for_k(Atlas.fit(cohort, rng)[1], rng))


def votes(cohort, k):
    rng = np.random.default_rng(0)
    atlas, _ = Atlas.fit(cohort, rng)
    return Centroids.fit(atlas, atlas.place(cohort), k, rng).predict(cohort)


def mutations(rng, count=80):
    chances = np.outer(rng.lognormal(0, 0.8, count), 0.5 / np.arange(1, 201) ** 0.6)
    return rng.random(chances.shape) < chances


@pytest.fixture(scope="module")
def study(tmp_path_factory, invoke):
    folder, rng = tmp_path_factory.mktemp("subtypes"), np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], [40, 30, 20])
    expression(groups, rng).to_csv(folder / "expression.csv")
    arms = (
        gene_positions()
        .query("arm in ['1p', '19q', '7p']")
        .groupby("arm")
        .sample(30, random_state=0)
    )
    lost = (groups == 1)[:, None] & (arms["arm"] != "7p").to_numpy()
    gained = (rng.random(90) < 0.3)[:, None] & (arms["arm"] == "7p").to_numpy()
    pd.DataFrame(gained * 1 - lost, ids(90), arms.index).iloc[5:].to_csv(folder / "cna.csv")
    calls = pd.DataFrame(mutations(rng, 90)[:, :120] * 1, ids(90), GENES)
    calls.assign(IDH1=(groups == 1) * 1).to_csv(folder / "mutation.csv")
    labels = {
        "os_months": rng.exponential(np.where(groups == 2, 5, 50)).round(2) + 0.1,
        "os_event": (rng.random(90) < 0.8) * 1,
        "age": rng.normal(60, 8, 90).round(),
        "<b>grade</b>": np.where(groups == 2, "high", "low"),
        "plate": np.where(groups == 0, "a", rng.choice(["b", "c"], 90)),
    }
    pd.DataFrame(labels, ids(90)).iloc[:-2].to_csv(folder / "labels.csv")
    lines = (f"{n}\t\t" + "\t".join(genes) for n, genes in SETS.groupby("source")["target"])
    (folder / "sets.gmt").write_text("\n".join([*lines, "other\t\tIDH1\t" + "\t".join(arms.index)]))
    options = ["--plugin", "gmt", "--pathways", folder / "sets.gmt"]
    for name in ("expression", "cna", "mutation"):
        options += ["--omics", f"{name}={folder / name}.csv"]
    invoke("subtypes", *options, "--labels", folder / "labels.csv", "--out", folder / "out")
    return folder, options, groups, graphpath.load(folder / "out")


@pytest.mark.slow
def test_planted_subtypes_are_found_named_and_related_to_the_clinic(study):
    _, _, groups, found = study
    table = found.table("subtypes")
    assert list(table) == ["sample", "subtype", "confidence"]
    assert table["subtype"].tolist() == [f"S{group + 1}" for group in groups]
    assert table["confidence"].min() > 0.9
    name = found.table("summary")["name"][1]
    assert all(part in name for part in ("1p", "19q", "loss", "IDH1 mutated"))
    markers = found.table("markers")
    high = markers.query("subtype == 'S3' and kind == 'pathway' and change == 'high'")
    assert set(high["id"]) == {"set4", "set5"}
    assert not {"p_value", "fdr"} & set(markers)
    assert found.table("log_rank")["p_value"][0] < 1e-4
    fdr = found.table("clinical").set_index("column")["fdr"]
    assert fdr["<b>grade</b>"] < 0.001 < 0.05 < fdr["age"]
    assert "the column 'plate'" in set(found.table("artefacts").query("subtype == 'S1'")["cause"])
    page = found.report.read_text()
    assert "S1, S2 may be technical" in page or "S1 may be technical" in page
    assert "<b>grade" not in page
    assert all(f'id="figure-{name}"' in page for name in ("evidence", "markers", "survival"))


@pytest.mark.slow
def test_labels_never_touch_the_clustering_and_a_folder_is_kept(study, invoke, tmp_path):
    folder, options, _, found = study
    invoke("subtypes", *options, "--k", 3, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "subtypes.csv").equals(found.table("subtypes"))
    assert "--overwrite" in invoke("subtypes", *options, "--out", folder / "out", status=2)
    assert "k cannot be 80" in invoke("subtypes", *options, "--k", 80, "--out", "new", status=2)


@pytest.mark.slow
def test_new_patients_are_assigned_or_fit_none(invoke, tmp_path):
    rng, groups = np.random.default_rng(1), np.arange(90) % 3
    found = graphpath.subtypes(expression(groups, rng), SETS, tmp_path / "out", k=3)
    names = found.assignments["subtype"][:3].tolist()
    new = np.r_[np.arange(60) % 3, [5] * 5]
    expression(new, rng, "N").to_csv(tmp_path / "new.csv")
    given = "--omics", f"expression={tmp_path / 'new.csv'}"
    invoke("predict", found.folder, *given, "--out", tmp_path / "calls.csv")
    calls = pd.read_csv(tmp_path / "calls.csv")
    assert (calls["prediction"][:60] == np.array(names)[new[:60]]).mean() > 0.85
    assert calls["prediction"][60:].isna().all()
    assert "fits none" in set(calls["withheld"][60:]) <= {"fits none", "unlike training"}


@pytest.mark.slow
def test_one_cloud_has_one_subtype_and_can_still_be_opened(tmp_path):
    rng = np.random.default_rng(2)
    values = 8 + rng.normal(size=(60, 3)) @ rng.normal(size=(3, 120)) + rng.normal(size=(60, 120))
    frame = pd.DataFrame(values, ids(60), GENES)
    found = graphpath.subtypes(frame, SETS, tmp_path)
    assert set(found.assignments["subtype"]) == {"S1"}
    assert "No subtypes" in found._repr_html_()
    assert set(graphpath.predict(found, omics={"expression": frame}).table["prediction"]) == {"S1"}


@pytest.mark.slow
def test_pooled_studies_need_no_labels_and_are_suspected(invoke, study, tmp_path):
    options = study[1][:4]
    for name, group in (("east", 0), ("west", 1)):
        rng = np.random.default_rng(group)
        calls = mutations(rng, 30)[:, :120] | (np.arange(120) // 8 == 3 + group)
        pd.DataFrame(calls * 1, ids(30, name), GENES).to_csv(tmp_path / f"{name}.csv")
        options = [*options, "--omics", f"mutation={tmp_path / name}.csv"]
    invoke("subtypes", *options, "--k", 2, "--out", tmp_path / "out")
    assert "the column 'study'" in set(pd.read_csv(tmp_path / "out/artefacts.csv")["cause"])


def test_skew_and_independent_mutations_make_no_subtypes():
    rng = np.random.default_rng(3)
    cloud = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 80)) + rng.normal(size=(60, 80))
    assert chosen(cohort_of(expression=np.exp(cloud / 2))) == 1
    assert chosen(cohort_of(mutation=mutations(rng, 60))) == 1


def test_mutations_alone_make_subtypes_whatever_the_burden():
    rng, groups = np.random.default_rng(4), np.arange(80) % 2
    drivers = (np.arange(200) // 10 == 5 + groups[:, None]) & (rng.random((80, 200)) < 0.6)
    cohort = cohort_of(mutation=mutations(rng) | drivers)
    assert chosen(cohort) == 2
    assert adjusted_rand_score(groups, votes(cohort, 2).argmax(axis=1)) > 0.85


def test_the_brightness_of_an_array_makes_no_subtype():
    rng, groups = np.random.default_rng(9), np.arange(40) % 2
    values = rng.uniform(4, 12, 600) * rng.choice([0.7, 1.3], (40, 1)) + rng.choice([0, 3], (40, 1))
    values += rng.normal(size=values.shape) + 1.5 * np.outer(groups, np.arange(600) < 60)
    assert adjusted_rand_score(groups, votes(cohort_of(rna=values), 2).argmax(axis=1)) > 0.85


def test_confidence_falls_where_a_cut_is_arbitrary():
    noise = np.random.default_rng(5).normal(size=(60, 120))
    assert votes(cohort_of(expression=noise), 3).max(axis=1).mean() < 0.8


def test_a_missing_layer_is_predicted_from_the_others():
    rng, groups = np.random.default_rng(6), np.arange(60) % 2
    layers = cohort_of(a=expression(groups, rng).to_numpy(), b=expression(groups, rng).to_numpy())
    layers.layers["b"].assayed[:20] = False
    places = Atlas.fit(layers, rng)[0].place(layers)
    first_of_b = places[:, 15] * (2 * groups - 1)
    assert first_of_b[:20].mean() / first_of_b[20:].mean() > 0.7


def test_the_log_rank_test_agrees_with_two_groups_and_with_cox():
    rng = np.random.default_rng(7)
    groups = rng.integers(3, size=600)
    outcome = Outcome("survival", rng.exponential(1 + 0.2 * groups), events=rng.random(600) < 0.7)
    of_two = clinic.survival_tables(pd.Series(groups > 0), outcome)[1]
    assert of_two["statistic"][0] == pytest.approx(
        log_rank(outcome.values, outcome.events, groups > 0)
    )
    test = clinic.survival_tables(pd.Series(groups), outcome)[1].iloc[0]
    fit = cox(outcome.values, outcome.events, np.eye(3)[groups, 1:])
    wald = fit.coefficients @ np.linalg.solve(fit.covariance, fit.coefficients)
    assert (test["statistic"], test["freedom"]) == (pytest.approx(wald, rel=0.02), 2)


def test_a_sparse_table_is_tested_exactly():
    subtypes, values = pd.Series([*"aaaaabbbbb"]), pd.Series([*"xxxxyxyyyy"])
    table = clinic.clinical_tables(subtypes, values.to_frame("stage"))[0]
    assert table["p_value"][0] == pytest.approx(stats.fisher_exact([[4, 1], [1, 4]])[1], abs=0.02)


def test_depth_and_a_missing_layer_are_suspected_only_where_they_follow_a_subtype():
    rng, deep = np.random.default_rng(8), np.arange(60) < 30
    cohort = cohort_of(
        rna=rng.poisson(np.where(deep, 900, 300)[:, None], (60, 100)), mutation=mutations(rng, 60)
    )
    cohort.layers["mutation"].assayed[deep] = False
    suspects = dict(clinic.technical_measures(cohort))
    assert set(clinic.artefacts(pd.Series(deep), suspects)["cause"]) == {
        "the depth of sequencing in rna",
        "whether the layer mutation is missing",
    }
    assert clinic.artefacts(pd.Series(np.arange(60) % 2), suspects).empty


def test_a_name_takes_its_pathway_from_expression_alone():
    rows = [
        ("pathway", "mutation", "Allograft rejection", "high", 1.0),
        ("gene", "mutation", "FLT3", "mutated", 0.6),
        ("pathway", "rna", "Cell cycle", "high", 0.5),
    ]
    table = pd.DataFrame(rows, columns=["kind", "layer", "name", "change", "in_subtype"])
    assert subtype_name(table, ["rna"]) == "FLT3 mutated, Cell cycle high"
