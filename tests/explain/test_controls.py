from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from graphpath.data import Outcome, PathwayNetwork
from graphpath.errors import InputError
from graphpath.evaluation.batches import batch_warning
from graphpath.evaluation.comparison import corrected_test
from graphpath.evaluation.controls import CONTROLS, control_variant, shuffled_rows
from graphpath.evaluation.verdicts import judge_controls


@pytest.fixture(scope="module")
def parts(make_dataset, split):
    return split(make_dataset(), 0)


def rows_of(table):
    return set(table.itertuples(index=False))


def test_shuffled_membership_keeps_measured_sizes_and_overlaps(network, parts):
    shuffled, _ = control_variant("shuffled-membership", network, parts, 1)
    measured = parts[0].cohort.layers["cna"].genes
    before, after = (each.incidence(measured).toarray() for each in (network, shuffled))
    np.testing.assert_array_equal(before.T @ before, after.T @ after)
    assert (before * after).sum() < 0.15 * before.sum()
    assert rows_of(shuffled.edges) == rows_of(network.edges)


@pytest.mark.parametrize(
    ("graph", "most_kept"),
    [
        (nx.barabasi_albert_graph(200, 3, seed=0), 0.2),
        (nx.complete_graph(5), 1),
        (nx.star_graph(4), 1),
        (nx.path_graph(2), 1),
        (nx.empty_graph(3), 1),
    ],
)
def test_rewiring_keeps_every_degree(graph, most_kept, parts):
    network = PathwayNetwork([(n, n) for n in graph], [(0, "g")], list(graph.edges))
    rewired, _ = control_variant("rewired-edges", network, parts, 1)
    np.testing.assert_array_equal(rewired.degrees, network.degrees)
    assert len(rows_of(rewired.edges) & rows_of(network.edges)) <= most_kept * len(graph.edges)


def test_self_loops_drop_the_edges_alone(network, parts):
    alone, _ = control_variant("self-loops", network, parts, 1)
    assert alone.edges.empty
    assert alone.membership.equals(network.membership)


def test_labels_are_shuffled_within_each_part(network, parts):
    _, shuffled = control_variant("shuffled-labels", network, parts, 1)
    for before, after in zip(parts, shuffled, strict=True):
        assert sorted(before.outcome.values) == sorted(after.outcome.values)
        assert 0.2 < (before.outcome.values != after.outcome.values).mean() < 0.8


@pytest.mark.parametrize("control", CONTROLS)
def test_a_control_is_fitted_on_the_same_data_whatever_the_test_part(
    control, network, parts, make_dataset
):
    one = control_variant(control, network, parts, 1)
    other = control_variant(control, network, (*parts[:2], make_dataset(50, seed=9)), 1)
    assert one[0].membership.equals(other[0].membership)
    assert one[0].edges.equals(other[0].edges)
    for part in (0, 1):
        np.testing.assert_array_equal(one[1][part].outcome.values, other[1][part].outcome.values)


def test_a_patients_samples_get_one_other_patients_labels():
    groups = np.tile(np.arange(30), 2)
    rows = shuffled_rows(groups, np.random.default_rng(0))
    assert sorted(rows) == list(range(60))
    np.testing.assert_array_equal(groups[rows][:30], groups[rows][30:])
    assert (groups[rows] != groups).mean() > 0.8


def test_the_correction_widens_the_paired_t_test_by_the_published_factor():
    differences = np.random.default_rng(0).normal(0.01, 0.02, 30)
    paired = stats.ttest_1samp(differences, 0)
    plain, corrected = corrected_test(differences, 0), corrected_test(differences, 1 / 8)
    assert plain[1:] == pytest.approx((*paired.confidence_interval(), paired.pvalue))
    factor = np.sqrt(1 + 30 / 8)
    assert corrected.high - corrected.low == pytest.approx(factor * (plain.high - plain.low))
    assert corrected.p_value == pytest.approx(2 * stats.t.sf(paired.statistic / factor, 29))


def verdicts_of(rivals, repeats):
    rows = [
        {"model": name, "control": name, "repeat": repeat, "auc": auc + wobble * (-1) ** repeat}
        for name, (auc, wobble) in {"graphpath": (0.9, 0), **rivals}.items()
        for repeat in range(repeats)
    ]
    table = pd.DataFrame(rows)
    is_control = table["model"].isin(CONTROLS)
    return judge_controls(table[~is_control], table[is_control], "graphpath", "binary", 1 / 8)


def test_verdicts_follow_the_corrected_interval():
    # The plain t-test would call the lead over rewired edges significant (t = 2.7).
    rivals = {"self-loops": (0.95, 0.01), "rewired-edges": (0.89, 0.02), "burden": (0.7, 0.02)}
    verdicts = verdicts_of(rivals, 30)
    answers = verdicts.set_index("control")["answer"].to_dict()
    assert answers == {
        "self-loops": "No, the control does better",
        "rewired-edges": "No clear difference",
        "burden": "Yes",
    }
    assert verdicts["evidence"][2].startswith("AUC 0.900, against 0.700")


def test_one_repeat_gives_no_verdict():
    verdicts = verdicts_of({"self-loops": (0.5, 0)}, 1)
    assert verdicts["answer"].tolist() == ["Cannot tell"]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "survival"])
def test_only_a_batch_that_predicts_the_outcome_is_warned_of(task, make_dataset):
    dataset = make_dataset(classes=tuple("abc" if task == "multiclass" else "ab"))
    rng, labels = np.random.default_rng(0), dataset.outcome.values
    if task in ("regression", "survival"):
        events = rng.random(300) < 0.8 if task == "survival" else None
        dataset = replace(dataset, outcome=Outcome(task, labels + rng.random(300), (), events))
    columns = {
        "site": np.where(rng.random(300) < 0.8, labels, 7),
        "plate": rng.integers(100, size=300),
        "same": "x",
    }
    dataset = replace(dataset, clinical=pd.DataFrame(columns).astype(str))
    assert "Batch predicts the label: 'site'" in batch_warning(dataset, "site")
    assert batch_warning(dataset, "plate") is None
    assert batch_warning(dataset, "same") is None


def test_a_mistyped_or_unique_batch_column_is_refused(make_dataset):
    dataset = replace(make_dataset(), clinical=pd.DataFrame({"barcode": range(300)}))
    with pytest.raises(InputError, match="Did you mean 'barcode'"):
        batch_warning(dataset, "barcod")
    with pytest.raises(InputError, match="differs in every sample"):
        batch_warning(dataset, "barcode")
