"""The pathway test, on made-up cohorts whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from graphpath import load_dataset
from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.errors import GraphPathWarning
from graphpath.explain import pathway_test
from graphpath.findings.evidence import Catalogue, Evidence
from graphpath.findings.leading import cohort_tables
from graphpath.findings.score_test import ScoreTest
from graphpath.findings.wording import brief, headline
from graphpath.genes.positions import gene_positions

GENES = np.array([f"g{number:03}" for number in range(600)])
SAMPLES = 200


def dataset_of(outcome, genes=GENES, covariates=None, **layers):
    samples = pd.Index([f"s{number}" for number in range(len(outcome))])
    layers = {name: Layer.of(values, samples, genes) for name, values in layers.items()}
    if not isinstance(outcome, Outcome):
        outcome = Outcome("binary", np.asarray(outcome, int), ("no", "yes"))
    return Dataset(Cohort(layers, pd.DataFrame(covariates, samples)), outcome, samples.to_numpy())


def network_of(sets):
    members = [(str(name), gene) for name, genes in sets.items() for gene in genes]
    return PathwayNetwork([(str(name), str(name)) for name in sets], members)


def result(dataset, sets):
    return pathway_test(dataset, network_of(sets)).set_index("pathway")


def passing(dataset, sets):
    return set(result(dataset, sets).query("fdr <= 0.05").index)


def runs(genes=GENES, size=20):
    return {start: genes[start : start + size] for start in range(0, len(genes), size)}


def random_sets(rng, genes=GENES):
    return {n: rng.choice(genes, rng.integers(3, 100), replace=False) for n in range(200)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def labels():
    return np.arange(SAMPLES) % 2


@pytest.fixture
def noise(rng):
    return rng.standard_normal((SAMPLES, len(GENES)))


def gene_z(dataset):
    return Evidence.of(Catalogue(dataset, network_of(runs()))).z[0, :, 0]


def test_a_columns_test_is_that_of_its_partial_correlation_with_the_outcome(rng, labels, noise):
    age = rng.standard_normal(SAMPLES)
    values = (noise + age[:, None]).clip(-3, 3) + 10
    dataset = dataset_of(labels, covariates={"age": age}, expression=values)
    test = ScoreTest(dataset, dataset.cohort.layers["expression"])
    tested = test.apply(values)

    def residuals(y):
        return y - np.polyval(np.polyfit(age, y, 1), age)

    r = np.array([stats.pearsonr(residuals(x), residuals(labels))[0] for x in values.T])
    np.testing.assert_allclose(tested.correlation[:, 0], r, atol=1e-4)
    t = r * np.sqrt((SAMPLES - 3) / (1 - r**2))
    expected = stats.norm.ppf(stats.t.cdf(t, SAMPLES - 3))
    np.testing.assert_allclose(test.student(tested)[:, 0], expected, 0.01, 1e-3)


def test_a_small_cohorts_variances_are_drawn_to_the_prior_that_made_them(rng):
    labels, weight = np.arange(6) % 2, 8
    values = rng.standard_normal((6, 600)) * np.sqrt(weight / rng.chisquare(weight, 600))
    values[:, :20] += 4 * labels[:, None]
    groups = values[labels == 1], values[labels == 0]
    within = sum(each.var(axis=0, ddof=1) for each in groups) / 2
    posterior = (weight + 4 * within) / (weight + 4)
    t = (groups[0].mean(axis=0) - groups[1].mean(axis=0)) / np.sqrt(posterior * 2 / 3)
    expected = stats.norm.isf(stats.t.sf(t, weight + 4))
    np.testing.assert_allclose(gene_z(dataset_of(labels, expression=values)), expected, 0.08, 0.02)


def test_a_patient_with_a_sample_in_each_class_is_compared_with_herself(rng):
    labels, patients = np.arange(24) % 2, np.arange(24) // 2
    values = rng.standard_normal((24, 600)) + 5 * rng.standard_normal((12, 600))[patients]
    values[:, :20] += 1.2 * labels[:, None]
    unpaired = dataset_of(labels, expression=values)
    paired = replace(unpaired, groups=patients)
    assert np.corrcoef(gene_z(paired), stats.ttest_rel(values[1::2], values[::2])[0])[0, 1] > 0.95
    assert gene_z(paired)[20:].std() == pytest.approx(1, abs=0.1)
    assert result(paired, runs()).loc["0", "fdr"] < 1e-3
    assert not result(unpaired, runs())["activity_fdr"].le(0.05).any()


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "survival"])
def test_planted_sets_pass_alone_for_every_outcome(task, rng, noise):
    risk = rng.standard_normal(SAMPLES)
    noise[:, :20] += 0.4 * risk[:, None]
    noise[:, 20:40] += 0.4 * risk[:, None] * np.resize([1, -1], 20)
    outcome, words = {
        "binary": (Outcome(task, (risk > 0) * 1, ("no", "yes")), "towards yes"),
        "multiclass": (Outcome(task, np.digitize(risk, [-1, 0]), tuple("abc")), "towards c"),
        "regression": (Outcome(task, np.exp(risk)), "towards higher values"),
        "survival": (
            Outcome(task, np.exp(-risk), events=rng.random(SAMPLES) < 0.7),
            "towards higher risk",
        ),
    }[task]
    table = result(dataset_of(outcome, expression=noise), runs()).query("fdr <= 0.05")
    assert sorted(table.index) == ["0", "20"]
    assert table.loc["0", "evidence"] == f"expression: high {words}"
    assert table.loc["20", "evidence"].startswith("expression: high in mixed directions")
    assert table["p_value"].max() < 1e-5


def test_random_sets_fail_when_a_third_of_the_genes_carry_signal(rng, labels, noise):
    noise[:, :200] += labels[:, None] * rng.exponential(1, 200)
    table = result(dataset_of(labels, expression=noise), random_sets(rng))
    assert table["fdr"].min() > 0.05
    assert (table["p_value"] <= 0.05).mean() <= 0.05


def test_coexpressed_sets_with_no_bearing_on_the_outcome_fail(rng, labels, noise):
    values = noise + rng.standard_normal((SAMPLES, 30)).repeat(20, axis=1)
    datasets = (dataset_of(rng.permutation(labels), expression=values) for _ in range(8))
    p_values = pd.concat(result(dataset, runs())["p_value"] for dataset in datasets)
    assert (p_values <= 0.05).mean() <= 0.06
    assert p_values.min() > 0.05 / len(p_values)


@pytest.mark.parametrize("size", [1, 2, 5, 20])
def test_one_gene_is_not_enough_even_in_two_layers(size, labels, noise):
    noise[:, 0] += 5 * labels
    dataset = dataset_of(labels, expression=noise, protein=noise)
    assert result(dataset, {"set": GENES[:size]}).loc["set", "p_value"] > 0.05


def test_many_probes_of_one_gene_are_one_gene(labels, noise):
    noise[:, :20] += labels[:, None]
    dataset = dataset_of(labels, methylation=noise)

    def with_targets(genes):
        targets = {probe: [gene] for probe, gene in zip(GENES, genes, strict=True)}
        layer = replace(dataset.cohort.layers["methylation"], targets=targets)
        return replace(dataset, cohort=replace(dataset.cohort, layers={"methylation": layer}))

    names = [f"GENE{number}" for number in range(len(GENES))]
    assert passing(with_targets(names), {"set": names[:25]}) == {"set"}
    assert not passing(with_targets(names[:1] * 20 + names[20:]), {"set": names[:25]})


def test_neighbours_in_an_amplicon_fail_where_scattered_genes_pass(rng, labels):
    genes = gene_positions().index[::66][: len(GENES)].to_numpy()
    scattered = np.arange(100, 600, 40)
    rates = np.full((SAMPLES, len(genes)), 0.1)
    rates[:, [*range(12), *scattered]] += 0.4 * labels[:, None]
    dataset = dataset_of(labels, genes, cna=rng.random(rates.shape) < rates)
    assert passing(dataset, {"amplicon": genes[:12], "apart": genes[scattered]}) == {"apart"}


def test_often_mutated_genes_fail_when_the_outcome_is_burden(rng):
    load = rng.lognormal(0, 1, 600)
    rates = np.geomspace(0.1, 0.005, len(GENES))
    mutated = rng.random((len(load), len(GENES))) < load[:, None] * rates
    labels = np.log(load) + rng.normal(0, 0.5, len(load)) > 0
    assert stats.ttest_ind(*(mutated[labels == k, :20].sum(axis=1) for k in (0, 1)))[1] < 1e-20
    assert not passing(dataset_of(labels, mutation=mutated), runs())


@pytest.mark.parametrize("as_text", [False, True])
def test_a_covariate_takes_what_it_explains(as_text, rng, labels, noise):
    site = np.where(rng.random(SAMPLES) < 0.85, labels, 1 - labels)
    noise[:, :20] += site[:, None]
    assert passing(dataset_of(labels, expression=noise), runs()) == {"0"}
    covariates = {"site": np.array(["north", "south"])[site] if as_text else site * 1.0}
    assert not passing(dataset_of(labels, covariates=covariates, expression=noise), runs())


def test_patients_who_lack_a_covariate_are_left_out_and_counted(rng, labels, noise):
    status = np.where(rng.random(SAMPLES) < 0.9, labels, 1 - labels).astype(float)
    noise[:, :20] += 2 * status[:, None]
    status[(labels == 1) & (rng.random(SAMPLES) < 0.6)] = np.nan
    dataset = dataset_of(labels, covariates={"status": status}, expression=noise)
    tables = cohort_tables(dataset, network_of(runs()))
    assert tables["findings"].empty
    assert f"lack a covariate ({np.isnan(status).sum()})" in headline(tables)


@pytest.fixture
def two_studies(rng, noise):
    """Labels are random within each, but one has more cases and a shift in some genes."""
    study = np.arange(SAMPLES) % 2
    labels = rng.random(SAMPLES) < 0.15 + 0.65 * study
    noise[:, :20] += 1.5 * study[:, None]
    dataset = dataset_of(labels, expression=noise)
    columns = {"study": study, "copy": labels, "coin": rng.integers(2, size=SAMPLES)}
    columns["cut"] = np.where(np.arange(SAMPLES) % 3, labels, "middle")
    return replace(dataset, clinical=pd.DataFrame(columns, dataset.cohort.samples).astype(str))


def test_a_batch_is_allowed_for(two_studies):
    tables = cohort_tables(replace(two_studies, batch_columns=("study",)), network_of(runs()))
    assert tables["findings"].empty
    assert "compared within each study" in headline(tables)
    tables = cohort_tables(replace(two_studies, batch_columns=("copy",)), network_of(runs()))
    assert "Nothing can be tested in expression" in headline(tables)


def test_a_column_that_explains_findings_is_named_beside_them_alone(two_studies):
    values = two_studies.cohort.layers["expression"].values
    values[:, 599] += 3 * two_studies.outcome.values
    tables = cohort_tables(two_studies, network_of(runs()))
    explained = tables["findings"].set_index("id")["explained_by"]
    assert explained.pop("g599") == ""
    assert set(explained) <= {"study", ""} and (explained == "study").sum() >= 9  # of 10
    first, pathway, *_ = brief(tables)
    assert f"The column study explains {(explained == 'study').sum()} of the 11" in first
    assert pathway.endswith("but explained by study")


def test_one_bad_sample_does_not_erase_the_findings(labels, noise):
    noise[:, :100] += 0.8 * labels[:, None]
    clean = (np.abs(gene_z(dataset_of(labels, expression=noise))) > 4).sum()
    noise[0] = -999
    dataset = dataset_of(labels, expression=noise)
    assert (np.abs(gene_z(dataset)) > 4).sum() > 0.9 * clean > 80
    with pytest.warns(GraphPathWarning, match="s0"):
        assert len(passing(dataset, runs())) == 5


def test_activity_can_differ_where_no_pathway_stands_out(labels, noise):
    noise[:, 0] += 6 * labels
    tables = cohort_tables(dataset_of(labels, expression=noise), network_of(runs()))
    assert tables["pathways"]["fdr"].min() > 0.05
    (row,) = tables["pathways"].query("activity_fdr <= 0.05").itertuples()
    assert (row.pathway, row.activity_direction) == ("0", "towards yes")
    assert tables["findings"]["kind"].tolist() == ["activity", "gene"]
    assert "The activity of 1 pathway differs" in headline(tables)


def test_in_a_very_large_cohort_activity_is_tested_in_a_part(labels, noise, monkeypatch):
    noise[:, :20] += 0.5 * labels[:, None]
    dataset = dataset_of(labels, expression=noise)
    whole = result(dataset, runs()).loc["0"]
    monkeypatch.setattr("graphpath.findings.association._MOST_ACTIVITIES", 3000)
    part = result(dataset, runs()).loc["0"]
    assert whole["activity_p_value"] < part["activity_p_value"] < 1e-6
    assert whole["p_value"] == part["p_value"]


def test_signed_weights_give_a_pathway_its_direction(labels, noise):
    signs = np.resize([1, -1], 20)
    noise[:, :20] -= 0.5 * labels[:, None] * signs
    sets = pd.DataFrame({"source": "set", "target": GENES[:20], "weight": signs})
    network = PathwayNetwork.from_gene_sets(sets)
    (row,) = pathway_test(dataset_of(labels, expression=noise), network).itertuples()
    assert row.test_direction == row.activity_direction == "towards no"


def test_with_random_labels_a_pathways_place_does_not_follow_its_size(rng, labels, noise):
    sizes = np.geomspace(2, 200, 600).astype(int)
    sets = {n: rng.choice(GENES, size, replace=False) for n, size in enumerate(sizes)}
    table = result(dataset_of(labels, expression=noise), sets)
    assert table["p_value"].is_monotonic_increasing
    assert abs(stats.spearmanr(np.arange(600), table["size"])[0]) < 0.12


def test_a_patients_further_samples_add_no_evidence(labels, noise):
    noise[:, :20] += 0.2 * labels[:, None]
    once = dataset_of(labels, expression=noise)
    thrice = dataset_of(labels.repeat(3), expression=noise.repeat(3, axis=0))
    thrice = replace(thrice, groups=once.groups.repeat(3))
    expected, found = (result(each, runs())["p_value"].sort_index() for each in (once, thrice))
    np.testing.assert_allclose(found, expected, rtol=0.02)


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_what_a_panel_or_a_missing_layer_leaves_out_is_not_taken_as_unaltered(rate, rng):
    labels = np.arange(1000) % 2
    mutated = (rng.random((len(labels), len(GENES))) < rate).astype(float)
    small_panel = (labels == 0) & (rng.random(len(labels)) < 0.8)
    mutated[small_panel, :20] = 0
    assert passing(dataset_of(labels, mutation=mutated), runs()) == {"0"}
    mutated[small_panel, :20] = np.nan
    dataset = dataset_of(labels, mutation=mutated)
    assert result(dataset, runs())[["fdr", "activity_fdr"]].min(axis=None) > 0.05

    mutated[small_panel] = 0
    dataset = dataset_of(labels, mutation=mutated)
    layer = replace(dataset.cohort.layers["mutation"], assayed=~small_panel)
    partial = replace(dataset, cohort=replace(dataset.cohort, layers={"mutation": layer}))
    pd.testing.assert_frame_equal(
        result(partial, runs()), result(dataset.take(np.flatnonzero(~small_panel)), runs())
    )


def test_the_result_depends_neither_on_column_order_nor_on_storage(rng, labels, monkeypatch):
    calls = rng.choice([-1, 0, 1], (SAMPLES, len(GENES)), p=[0.02, 0.96, 0.02]).astype(float)
    calls[:, :20] += (rng.random((SAMPLES, 20)) < 0.1 * labels[:, None]) * (calls[:, :20] == 0)
    dataset = dataset_of(labels, cna=calls)
    assert sparse.issparse(dataset.cohort.layers["cna"].values)
    expected = result(dataset, runs())["p_value"].sort_index()
    assert expected["0"] < 1e-4
    monkeypatch.setattr("graphpath.findings.association._DENSE_FROM", 0.001)
    monkeypatch.setattr("graphpath.findings.association._CELLS_AT_ONCE", 50_000)
    monkeypatch.setattr("graphpath.findings.enrichment._SETS_AT_ONCE", 7)
    found = result(dataset_of(labels, GENES[::-1], cna=calls[:, ::-1]), runs())["p_value"]
    np.testing.assert_allclose(found.sort_index(), expected, rtol=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [2, 4, 30])
@pytest.mark.parametrize("genes", [1, 3])
def test_tiny_or_constant_inputs_give_no_finding(samples, genes, rng):
    layers = {
        "expression": rng.standard_normal((samples, genes)),
        "mutation": np.zeros((samples, genes)),
        "cna": np.full((samples, genes), np.nan),
    }
    dataset = dataset_of(np.arange(samples) % 2, GENES[:genes], **layers)
    table = result(dataset, {"all": GENES[:genes], "absent": ["other"]})
    assert table["fdr"].between(0.05, 1).all()


def test_sets_that_tell_one_story_form_one_group(labels, noise):
    noise[:, :40] += 0.8 * labels[:, None]
    sets = runs() | {"part": GENES[:12], "wider": [*GENES[20:40], *GENES[100:130]]}
    table = result(dataset_of(labels, expression=noise), sets).query("fdr <= 0.05")
    groups = table.reset_index().groupby("group")["pathway"].agg(frozenset)
    assert set(groups) == {frozenset({"0", "part"}), frozenset({"20", "wider"})}
    assert groups.index.tolist() == [1, 2]
    assert sorted(table.query("representative").index) == ["0", "20"]


@pytest.mark.slow
def test_random_sets_of_the_most_variable_genes_do_not_pass(real_data):
    """In invasive bladder tumours those genes go one way as a whole."""
    folder, rng = real_data / "benchmark/bladder_gse1827", np.random.default_rng(0)
    expression = pd.read_csv(folder / "expression.csv.gz", index_col=0)
    variable = expression.std().nlargest(expression.shape[1] // 10).index
    members = [
        (f"set{n}", gene) for n in range(100) for gene in rng.choice(variable, 20 + n, False)
    ]
    members += [("all", gene) for gene in expression]
    network = PathwayNetwork({(name, name) for name, _ in members}, members)
    labels = {"labels": folder / "labels.csv", "target": "stage", "positive": "invasive"}
    dataset = load_dataset(network, omics={"expression": expression}, **labels)
    assert (pathway_test(dataset, network)["fdr"] <= 0.05).sum() <= 1
