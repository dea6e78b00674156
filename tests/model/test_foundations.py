"""Splits and losses, against brute force."""

from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphpath import InputError, PathwayNetwork
from graphpath.data import Outcome
from graphpath.evaluation.metrics import concordance_index
from graphpath.evaluation.splits import split_rows
from graphpath.training import Objective


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(1, 3), st.integers(0, 99))
def test_splits_keep_patients_whole_and_give_every_part_every_class(sizes, most, seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(sum(sizes)), rng.integers(1, most + 1, sum(sizes)))
    labels = np.repeat(np.arange(len(sizes)), sizes)[groups]
    outcome = Outcome("multiclass", labels, tuple(map(str, range(len(sizes)))))
    parts = split_rows(outcome, groups, (0.8, 0.1, 0.1), rng)
    assert sorted(np.concatenate(parts)) == list(range(len(labels)))
    assert sum(len(set(groups[rows])) for rows in parts) == sum(sizes)
    for rows in parts:
        assert np.bincount(labels[rows], minlength=len(sizes)).all()
    for rows in parts[1:]:
        assert np.abs(np.bincount(labels[rows]) - 0.1 * np.bincount(labels)).max() <= most


@given(st.integers(0, 999))
def test_cox_loss_and_concordance_with_ties(seed):
    rng = np.random.default_rng(seed)
    times, risks = rng.integers(1, 6, 20).astype(float), rng.integers(0, 5, 20) / 2
    events = np.r_[True, rng.random(19) < 0.6]
    outcome = Outcome("survival", times, events=events)
    objective = Objective.fit(outcome)
    terms = [
        np.log(np.exp(risks[times >= times[i]]).sum()) - risks[i] for i in np.flatnonzero(events)
    ]
    loss = objective.loss(torch.tensor(risks)[:, None], objective.targets(outcome))
    assert loss.item() == pytest.approx(np.mean(terms))
    pairs = [
        (risks[i] > risks[j]) + (risks[i] == risks[j]) / 2
        for i, j in permutations(range(20), 2)
        if events[i] and (times[j] > times[i] or (times[j] == times[i] and not events[j]))
    ]
    assert concordance_index(times, events, risks) == pytest.approx(np.mean(pairs))


def test_a_network_drops_direction_repeats_and_loops():
    pathways, members = [("b", "B"), ("a", "A")], [("a", "X"), ("a", "X"), ("b", "Y")]
    network = PathwayNetwork(pathways, members, [("a", "b"), ("b", "a"), ("a", "a")])
    assert network.edges.to_numpy().tolist() == [["a", "b"]]
    assert network.incidence(["Y", "?", "X"]).toarray().tolist() == [[0, 1], [0, 0], [1, 0]]
    with pytest.raises(InputError, match="unknown pathways \\('c'\\)"):
        PathwayNetwork(pathways, members, [("a", "c")])
