"""Each patient's activity, against scipy's regression."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats

import graphpath
from graphpath.data import Cohort, Layer
from graphpath.errors import GraphPathWarning, InputError
from graphpath.features.activity import ulm
from graphpath.files.spreadsheet import read_csv

GENES = [f"G{number:02}" for number in range(60)]
SAMPLES = [f"s{number:02}" for number in range(30)]
SETS = pd.DataFrame(
    {
        "source": ["A"] * 10 + ["B"] * 15 + ["EMPTY"],
        "target": [*GENES[:10], *GENES[5:20], "ABSENT"],
        "weight": np.r_[np.linspace(-2, 3, 10), np.ones(16)],
    }
)


def slope_t(values, pathway):
    weights = SETS.query("source == @pathway").set_index("target")["weight"]
    weights = weights.reindex(values.columns, fill_value=0)
    fits = (stats.linregress(weights, row) for row in values.to_numpy(float))
    return [fit.slope / fit.stderr for fit in fits]


@pytest.fixture
def expression():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 1, (30, 60)) * rng.uniform(0.5, 2, 60) + rng.uniform(4, 12, 60)
    return pd.DataFrame(values, SAMPLES, GENES)


@pytest.mark.parametrize("standardise", [True, False])
def test_activity_is_the_t_of_a_slope_on_signed_weights(expression, standardise):
    found = graphpath.activity(expression, SETS, standardise=standardise)
    values = expression.apply(stats.zscore) if standardise else expression
    for pathway in "AB":
        np.testing.assert_allclose(found[pathway], slope_t(values, pathway), atol=1e-3)
    assert found["EMPTY"].isna().all()
    as_files_are = graphpath.activity(
        expression.rename(columns=str.lower), SETS, standardise=standardise
    )
    pd.testing.assert_frame_equal(as_files_are, found, atol=1e-4)


@pytest.mark.parametrize("density", [0.02, 0.5])
def test_storage_and_blocks_change_nothing(density, monkeypatch):
    values = sparse.random_array(
        (40, 300), density=density, dtype=np.float32, random_state=0
    ).tocsr()
    weights = sparse.random_array((300, 7), density=0.2, random_state=1).tocsr()
    expected = ulm(values.toarray().astype(float), weights)
    monkeypatch.setattr("graphpath.features.activity._CELLS_AT_ONCE", 50)
    found = ulm(values, weights)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_command_scores_every_layer_with_no_labels(expression, invoke, tmp_path):
    rng = np.random.default_rng(1)
    layers = {
        "expression": expression,
        "cna": pd.DataFrame(rng.choice([-2, -1, 0, 0, 0, 1], (30, 60)), SAMPLES, GENES)[:-1],
        "mutation": pd.DataFrame((rng.random((30, 60)) < 0.3) * 1, SAMPLES, GENES),
    }
    options = ["--plugin=gmt", "--pathways", tmp_path / "sets.csv"]
    SETS.to_csv(tmp_path / "sets.csv", index=False)
    for name, values in layers.items():
        values.to_csv(tmp_path / f"{name}.csv", index_label="sample")
        options.append(f"--omics={name}={tmp_path / name}.csv")
    invoke("activity", *options, "--out", tmp_path / "out.csv")
    found = read_csv(tmp_path / "out.csv").set_index("sample")
    assert set(found) == {f"{layer}:{id}" for layer in layers for id in ("A", "B", "EMPTY")}
    np.testing.assert_allclose(found["cna:A"][:-1], slope_t(layers["cna"], "A"), atol=1e-3)
    np.testing.assert_allclose(found["mutation:B"], slope_t(layers["mutation"], "B"), atol=1e-3)
    assert np.isnan(found.loc["s29", "cna:A"])
    refusal = invoke("activity", *options, "--out", tmp_path / "cna.csv", status=2)
    assert "one of the inputs" in refusal


def test_what_cannot_be_scored_is_blank_or_refused(expression):
    with pytest.raises(InputError, match="relative to the other samples"):
        graphpath.activity(expression[:1], SETS)
    expression.loc["s01", GENES[:10]], expression.loc["s02"] = np.nan, -999
    cohort = Cohort({"rna": Layer.of(expression, SAMPLES, GENES)}, expression[[]])
    with pytest.warns(GraphPathWarning, match="s02"):
        blank = graphpath.activity(cohort, SETS).isna()
    assert blank.index[blank["A"]].tolist() == ["s01", "s02"]
    assert blank.index[blank["B"]].tolist() == ["s02"]


def test_the_heatmap_draws_each_patient_under_her_own_annotation(expression):
    groups = pd.Series(np.resize(["x", "y"], 30), SAMPLES, name="arm")
    expression.loc[groups == "y", GENES[5:20]] += 5
    table = graphpath.activity(expression, SETS)[["B"]]
    ax = graphpath.plots.activity(table, Figure().subplots(), annotation=groups[::-1])
    assert [text.get_text() for text in ax.get_yticklabels()] == ["arm", "", "B"]
    image = ax.images[0].get_array()
    is_warm = image[..., 0] > image[..., 2]  # y's colour, and high activity
    assert (is_warm[0] == is_warm[-1]).all() and is_warm[0].sum() == 15
    assert np.count_nonzero(np.diff(is_warm[0])) == 1
