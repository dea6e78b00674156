"""Findings of one made-up cohort, looked for in another."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import graphpath
from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.findings.replication import replication_table
from graphpath.findings.wording import replication_text
from graphpath.genes.positions import gene_positions

GENES = np.array([f"G{number:03}" for number in range(400)])
NAMES = ["kept", "turned", "gone", "mixed", "unmeasured", *"abcdefghijklmno"]
NETWORK = PathwayNetwork(
    zip(NAMES, NAMES, strict=True), zip(np.repeat(NAMES, 20), GENES, strict=True)
)
ARMS = gene_positions().query("arm in ['1p', '8q']").iloc[::150]["arm"]


def cohort(seed, effects, genes=GENES):
    rng, labels = np.random.default_rng(seed), np.arange(120) % 2
    shifts = np.r_[np.repeat(effects, 20), np.zeros(300)]
    shifts[60:80] *= np.resize([1, -1], 20)
    values = pd.DataFrame(rng.standard_normal((120, 400)) + labels[:, None] * shifts, None, GENES)
    lost = {"1p": rng.random(120) < 0.1 + 0.6 * labels, "8q": rng.random(120) < 0.3}
    cna = -np.column_stack([lost[arm] for arm in ARMS]).astype(float)
    ids = pd.Index([f"{seed}-{number}" for number in range(120)])
    layers = {
        "expression": Layer.of(values[genes], ids, genes),
        "cna": Layer.of(cna, ids, ARMS.index),
    }
    outcome = Outcome("binary", labels, ("no", "yes"))
    return Dataset(Cohort(layers, pd.DataFrame(index=ids)), outcome, ids.to_numpy())


@pytest.fixture(scope="module")
def pair():
    measured = np.delete(GENES, np.arange(80, 100))[::-1]
    return cohort(0, [1, -1, 1, 1, -1]), cohort(1, [1, 1, 0, 1, 0], measured)


def test_a_finding_holds_only_if_it_keeps_its_direction(pair):
    table = replication_table(*pair, NETWORK)
    held = table.query("kind == 'pathway'").set_index("id")["held"]
    assert held.pop("unmeasured") is pd.NA
    assert held.to_dict() == {"kept": True, "turned": False, "gone": False, "mixed": True}
    assert table.query("kind == 'locus'")[["id", "held"]].to_numpy().tolist() == [["1p", True]]
    gene = table.set_index("id").loc["G003"]
    r, p = stats.pearsonr(pair[1].cohort.to_frame()["expression:G003"], pair[1].outcome.values)
    assert (gene["effect"], gene["p_value"]) == pytest.approx((r, p), rel=0.01)
    tested = table["p_value"].notna().sum()
    text = replication_text(table)
    assert f"{table['held'].sum()} of {tested} held" in text
    assert f"{tested * 0.025:.1f} would by chance" in text


def test_with_no_finding_there_is_nothing_to_look_for(pair):
    noise = cohort(2, [0] * 5)
    noise.cohort.layers.pop("cna")
    assert "has no finding" in replication_text(replication_table(noise, pair[1], NETWORK))


@pytest.mark.slow
def test_a_validation_has_the_table_the_sentence_and_the_plot(pair, tmp_path):
    done = graphpath.validate(*pair, NETWORK, tmp_path / "out", models="ridge", jobs=1)
    table = done.tables["replication"]
    assert replication_text(table).split(" (")[0] in done.report.read_text("utf-8")
    ax = graphpath.plots.replication(done, Figure().subplots(), kind="pathway")
    assert ax.get_title("left") == "Pathways: 2 of 4 held"
    held = table.query("kind == 'pathway' and held == True")
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), held[["training_effect", "effect"]])
