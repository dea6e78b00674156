"""Loci, shared credit and patients' values, on real gene names with made-up calls."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.explain import explain_patients, model_tables
from graphpath.features.encoding import LayerEncoding
from graphpath.findings.leading import cohort_tables
from graphpath.findings.wording import brief
from graphpath.genes.positions import gene_positions
from graphpath.plugin.settings import ExplainOptions

AMPLICON = ["STARD3", "PGAP3", "ERBB2", "MIEN1", "GRB7", "OLD-SYMBOL"]
NETWORK = PathwayNetwork(
    [(name, name) for name in "abcd"],
    [
        *[("a", "ERBB2"), ("a", "X1"), ("b", "ERBB2"), ("b", "X2")],
        *[("c", "GRB7"), ("d", "X1"), ("d", "X2")],
    ],
)


@pytest.fixture(scope="module")
def dataset():
    """Whole arms change at random. Gain of 17q12 raises the outcome, and loss of 1p lowers it."""
    rng, samples = np.random.default_rng(0), 400
    placed = gene_positions().query("arm in ['1p', '1q', '17q']").iloc[::40]
    arms = pd.DataFrame(
        rng.choice([-1, 0, 1], (samples, 3), p=[0.3, 0.5, 0.2]), columns=["1p", "1q", "17q"]
    )
    calls = arms[placed["arm"]].set_axis(placed.index, axis=1)
    amplified = rng.random(samples) < 0.3
    calls[AMPLICON] = np.where(amplified, 2, arms["17q"])[:, None].repeat(len(AMPLICON), axis=1)
    calls[["X1", "X2"]] = rng.random((samples, 2)) < 0.1
    labels = amplified * 1.0 - (arms["1p"] < 0) + rng.normal(0, 0.4, samples) > 0
    ids = pd.Index([f"s{number}" for number in range(samples)])
    cohort = Cohort({"cna": Layer.of(calls, ids, calls.columns)}, pd.DataFrame(index=ids))
    return Dataset(cohort, Outcome("binary", labels.to_numpy(int), ("no", "yes")), ids.to_numpy())


@pytest.fixture(scope="module")
def tables_of(dataset, linear_model):
    """The model reads one passenger of the amplicon, and one gene of 1p."""
    model = linear_model(NETWORK, dataset)
    model.weights[:] = 0
    model.weights[model.genes.get_loc("OLD-SYMBOL")], model.weights[0] = 1.2, 0.5

    def tables(**changes):
        layers = {"cna": replace(dataset.cohort.layers["cna"], **changes)}
        explanation = model.explain(dataset.cohort)
        fitted = type("Fitted", (), {"explain": lambda self, cohort: explanation})()
        changed = replace(dataset, cohort=replace(dataset.cohort, layers=layers))
        return model_tables(fitted, changed, NETWORK)

    return tables


def test_peaks_and_arms_are_named_with_gain_and_loss_apart(tables_of, dataset):
    tables = tables_of()
    loci = tables["loci"].set_index(["locus", "change"])
    assert loci.index[0] == ("17q12", "gain")
    peak, arm = loci.iloc[0], loci.loc["1p", "loss"]
    assert (peak["scale"], peak["direction"], peak["chromosome"]) == ("focal", "towards yes", "17")
    assert peak["genes"].startswith("ERBB2, GRB7, ")
    assert set(peak["genes"].split(", ")) >= set(AMPLICON)
    assert peak["start"] < gene_positions().loc["ERBB2", "start_grch38"] < peak["end"]
    assert (arm["scale"], arm["direction"]) == ("arm", "towards no")
    lost = (dataset.cohort.layers["cna"].dense()[:, 0] < 0).mean()
    assert arm["frequency"] == pytest.approx(lost)
    assert arm["effect"] == pytest.approx(-0.5 * 2 * lost * (1 - lost), rel=1e-4)
    assert loci.loc[("1p", "gain"), "direction"] == "towards yes"
    assert not loci.query("locus == '1q'")["importance"].any()
    first = tables["findings"].head(2)[["kind", "id", "change"]].to_numpy().tolist()
    assert first == [["locus", "17q12", "gain"], ["locus", "1p", "loss"]]


def test_genes_that_cannot_be_told_apart_share_the_credit(tables_of, dataset):
    tables = tables_of()
    genes = tables["genes"].set_index("gene").loc[AMPLICON]
    calls = dataset.cohort.to_frame()["cna:ERBB2"]
    whole = 1.2 * (calls - calls.mean()).abs().mean()
    np.testing.assert_allclose(genes["importance"], whole / len(AMPLICON), rtol=1e-5)
    assert set(genes["shared_with"]) == {5} and set(genes["locus"]) == {"17q12"}
    pathways = tables["pathways"].set_index("pathway")
    assert pathways.loc[["a", "b"], "lead_gene"].tolist() == ["ERBB2", "ERBB2"]
    assert pathways.loc["a", "group"] == pathways.loc["b", "group"] != pathways.loc["d", "group"]


def test_a_files_own_bands_come_first(tables_of):
    loci = tables_of(bands=dict.fromkeys(AMPLICON, "8q24.21") | {"X1": "?"})["loci"]
    assert loci.loc[0, ["locus", "size"]].tolist() == ["8q24.21", 6]


def test_log_ratios_give_the_same_loci_as_calls(tables_of, dataset):
    calls = dataset.cohort.layers["cna"].dense()
    ratios = 0.6 * calls + np.random.default_rng(1).uniform(-0.1, 0.1, calls.shape)
    found = tables_of(values=ratios.astype(np.float32), kind="continuous")["loci"]
    pd.testing.assert_frame_equal(found, tables_of()["loci"])


@pytest.mark.parametrize("pointer", ["second hits", "deep events"])
def test_a_locus_keeps_all_its_genes_and_leads_with_the_one_that_is_pointed_to(pointer):
    rng, samples = np.random.default_rng(0), 300
    genes = gene_positions().query("arm in ['10q', '1p', '19q']").index[::4].union(["PTEN"])
    arms, ids = gene_positions().loc[genes, "arm"], pd.Index(np.arange(samples).astype(str))
    classes = rng.integers(3, size=samples)
    lost = {"10q": classes == 0, "1p": classes == 1, "19q": classes == 1}
    cna = pd.DataFrame({gene: -1.0 * lost[arm] for gene, arm in arms.items()})
    mutation = pd.DataFrame(rng.random(cna.shape) < 0.01, columns=genes)
    long_gene, hit = arms.index[arms == "10q"][0], lost["10q"] & (rng.random(samples) < 0.25)
    mutation[long_gene] = rng.random(samples) < 0.4
    if pointer == "second hits":
        mutation["PTEN"] = hit
    else:
        cna["PTEN"] -= hit
    layers = {"cna": Layer.of(cna, ids, genes), "mutation": Layer.of(mutation, ids, genes)}
    cohort, outcome = (
        Cohort(layers, pd.DataFrame(index=ids)),
        Outcome("multiclass", classes, tuple("abc")),
    )
    with pytest.MonkeyPatch.context() as patch:  # three arms are this cohort's whole burden
        patch.setattr("graphpath.findings.nuisance._FEWEST_GENES_IN_BURDEN", 1e9)
        tables = cohort_tables(Dataset(cohort, outcome, ids.to_numpy()), NETWORK)
    listed = tables["loci"].query("locus == '10q'")["genes"].iloc[0].split(", ")
    assert listed[0] == "PTEN" and len(listed) == (arms == "10q").sum() > 100
    loss = tables["loci"].query("locus == '10q' and change == 'loss'")
    for name, share in zip(loss["class"], loss["class_frequency"], strict=True):
        assert share == pytest.approx(lost["10q"][classes == "abc".index(name)].mean())
    printed = [line.split()[1] for line in brief(tables) if line.startswith("Locus")]
    assert sorted(printed) == ["10q", "19q", "1p"]


def test_a_new_patients_values_are_put_in_words(dataset, linear_model):
    whole = linear_model(NETWORK, dataset).explain(dataset.cohort.take(np.arange(1)))
    given = {
        "cna": {"ERBB2": 2, "X1": -1, "X2": 0},
        "mutation": {"ERBB2": 0, "X1": 1, "X2": np.nan},
        "expression": {"ERBB2": 7.5, "X1": 7.5},
    }
    features = pd.DataFrame(
        [(layer, gene) for layer in [*given, "protein"] for gene in ("ERBB2", "X1", "X2")],
        columns=["layer", "gene"],
    )
    explanation = replace(
        whole,
        features=features,
        contributions=np.ones_like(whole.contributions),
        attributions=np.arange(12.0, 0, -1).reshape(1, 12, 1),
        covariates=("age", "site=north"),
        covariate_contributions=np.ones((1, 2, 1)),
    )
    layers = {
        name: Layer.of([list(values.values())], whole.samples, values)
        for name, values in given.items()
    }
    covariates = pd.DataFrame({"age": 61.0, "site": "south"}, whole.samples)
    trained = LayerEncoding(kind="continuous", genes=["ERBB2", "X1"], centre=[5, 9], scale=[1, 1])
    model = type("Fitted", (), {"explain": lambda self, cohort: explanation})()
    pathways, genes = explain_patients(
        [model.explain],
        Cohort(layers, covariates),
        NETWORK,
        (),
        {"expression": trained},
        ExplainOptions(),
    ).values()
    assert genes["value"].tolist() == [
        *("gain", "loss", "no change"),
        *("not mutated", "mutated", "unmeasured"),
        *("high", "low", "unmeasured"),
        *["unmeasured"] * 3,
    ]
    values = pathways.set_index("pathway")["value"]
    assert values[["(age)", "(site=north)", "c"]].tolist() == ["61", "south", ""]
    assert values["b"] == "ERBB2 gain, X2 no change, ERBB2 not mutated"
