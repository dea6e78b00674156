from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphpath.data import Outcome, PathwayNetwork
from graphpath.errors import InputError
from graphpath.evaluation.batches import batch_warning
from graphpath.evaluation.controls import CONTROLS, control_variant, shuffled_rows
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import measure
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


def verdicts_of(dataset, **strengths):
    """For models that score the labels, times their strength, plus the same noise."""
    held, outcome = HeldOut(dataset), dataset.outcome
    noise = np.random.default_rng(0).normal(size=len(dataset))
    areas = {
        name.replace("_", "-"): measure(outcome, strength * outcome.values + noise, 0 * noise)[
            "auc"
        ]
        for name, strength in strengths.items()
    }
    return judge_controls(held, areas["real"], areas, "auc")


def test_verdicts_follow_the_interval(make_dataset):
    verdicts = verdicts_of(make_dataset(), real=1, self_loops=2, rewired_edges=1.0001, burden=0)
    assert verdicts.set_index("control")["answer"].to_dict() == {
        "self-loops": "No, the control does better",
        "rewired-edges": "No clear difference",
        "burden": "Yes",
    }
    assert verdicts["evidence"][2].startswith(f"AUC {verdicts['model_score'][2]:.3f}, against 0.")


def test_patients_of_one_class_give_no_verdict(make_dataset):
    dataset = make_dataset()
    verdicts = verdicts_of(dataset.take(np.flatnonzero(dataset.outcome.values)), real=1, burden=0)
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
