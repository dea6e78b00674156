from dataclasses import replace

import numpy as np
import pytest

from graphpath.data import Layer, Outcome
from graphpath.errors import InputError
from graphpath.evaluation.missingness import screen_missing, without_telling_gaps

LABELS = np.arange(300) % 2


def layer(gaps=False, absent=False, samples=300):
    values = np.where(gaps, np.nan, np.ones((samples, 40)))
    made = Layer.of(values, map(str, range(samples)), [f"g{n}" for n in range(40)], "calls")
    return replace(made, assayed=np.ones(samples, bool) & np.logical_not(absent))


def screen(dataset, policy="guard"):
    warnings = []
    return screen_missing(dataset, policy, warnings.append), " ".join(warnings)


def panel(on_it):
    return on_it[:, None] & (np.arange(40) >= 10)


def test_an_absent_layer_that_predicts_the_outcome_stops_the_run_and_the_ways_on_work(dataset_of):
    absent = (LABELS == 1) & (np.arange(300) < 230)
    dataset = dataset_of(LABELS, layers={"cna": layer(), "mutation": layer(absent=absent)})
    with pytest.raises(InputError, match=r"'mutation'.*115 of 150 of class 'b'.*missing=drop"):
        screen(dataset)
    assert len(screen(dataset, "drop")[0]) == 185
    kept, warned = screen(dataset, "keep")
    assert len(kept) == 300
    assert "predicts the outcome" in warned


@pytest.mark.parametrize("events", [None, np.arange(300) % 3 > 0])
def test_times_and_quantities_are_checked_too(dataset_of, events):
    outcome = Outcome(
        "regression" if events is None else "survival", np.arange(1.0, 301), (), events
    )
    with pytest.raises(InputError, match="60 of 300 samples lack it"):
        screen(dataset_of(outcome, layers={"a": layer(absent=np.arange(300) < 60)}))


def test_missingness_at_random_is_left_alone(dataset_of):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        groups = np.arange(300) // 2
        absent, on_panel = (rng.random((2, 150)) < 0.3)[:, groups]
        layers = {"a": layer(panel(on_panel), absent & ~on_panel)}
        try:
            alarms += bool(screen(dataset_of(groups % 2, groups, layers))[1])
        except InputError:
            alarms += 1
    assert alarms <= 5


def test_two_samples_of_a_rare_class_are_not_evidence(dataset_of):
    rows = np.arange(100)
    layers = {"a": layer(panel((rows == 2) | (rows == 3)), rows < 2, 100)}
    assert not screen(dataset_of((rows < 20) * 1, layers=layers))[1]


def test_a_panels_gaps_are_hidden_on_the_evidence_of_training_alone(dataset_of):
    on_panel = np.random.default_rng(0).random(300) < 0.2 + 0.5 * LABELS
    dataset = dataset_of(LABELS, layers={"a": layer(panel(on_panel))})
    assert "30 of 40 genes" in screen(dataset)[1]
    train, validation, test = map(dataset.take, np.split(np.arange(300), [100, 120]))
    for part in without_telling_gaps([train, validation, test]):
        assert part.cohort.layers["a"].genes.tolist() == [f"g{n}" for n in range(10)]
    shuffled = replace(train, outcome=train.outcome.take(np.random.default_rng(1).permutation(100)))
    assert len(without_telling_gaps([shuffled, validation, test])[0].cohort.layers["a"].genes) == 40


def test_scattered_gaps_that_predict_the_outcome_stop_the_run_unless_few_genes_have_them(
    dataset_of,
):
    gaps = np.random.default_rng(0).random((300, 40)) < 0.05 + 0.05 * LABELS[:, None]
    with pytest.raises(InputError, match="too many genes have gaps"):
        screen(dataset_of(LABELS, layers={"a": layer(gaps)}))
    in_a_few = layer(gaps & (np.arange(40) < 15))
    assert "15 of 40 genes" in screen(dataset_of(LABELS, layers={"a": in_a_few}))[1]
