import numpy as np
import pytest

from graphpath.errors import InputError
from graphpath.evaluation.holdout import holdout_splits
from graphpath.evaluation.splits import draw_splits, make_splits


def times_tested(splits):
    return np.bincount(np.concatenate([split.test for split in splits]))


@pytest.mark.parametrize(
    ("folds", "sizes"), [(10, [160, 20, 20]), (5, [140, 20, 40]), (2, [80, 20, 100])]
)
def test_each_round_tests_everyone_once(dataset_of, folds, sizes):
    dataset = dataset_of(labels := (np.arange(200) < 60) * 1)
    splits = make_splits(dataset, 3 * folds, 0, folds)
    assert set(times_tested(splits[:folds])) == {1}
    assert set(times_tested(splits)) == {3}
    assert len({tuple(split.test) for split in splits}) == len(splits)
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(200))
        assert [len(part) for part in split] == sizes
        assert [labels[part].mean() for part in split] == pytest.approx([0.3] * 3)


def test_more_repeats_only_add_splits(dataset_of):
    dataset = dataset_of(np.arange(50) % 2)
    for few, many in zip(make_splits(dataset, 4, 7), make_splits(dataset, 25, 7), strict=False):
        assert all(map(np.array_equal, few, many))


def test_a_class_of_three_is_always_learned_and_each_of_them_tested(dataset_of):
    dataset = dataset_of(labels := np.repeat([0, 1, 2], [40, 17, 3]))
    splits = make_splits(dataset, 10, 0)
    assert sorted(np.sum(labels[split.test] == 2) for split in splits) == [0] * 7 + [1] * 3
    assert {len(split.test) for split in splits} == {6}
    assert all(set(labels[part]) == {0, 1, 2} for split in splits for part in split[:2])


def test_uneven_groups_stay_whole_and_fill_the_folds_evenly(dataset_of):
    groups = np.repeat(np.arange(60), 1 + np.arange(60) % 7)
    splits = make_splits(dataset_of(groups % 2, groups), 10, 0)
    assert set(times_tested(splits)) == {1}
    assert np.ptp([len(split.test) for split in splits]) <= 2
    assert all(sum(len(set(groups[part])) for part in split) == 60 for split in splits)


def test_there_are_never_more_folds_than_patients(dataset_of):
    splits = make_splits(dataset_of(np.arange(6) % 2), 6, 0)
    assert times_tested(splits).tolist() == [1] * 6


def test_independent_draws_are_80_10_10_and_test_patients_unevenly(dataset_of):
    splits = draw_splits(dataset_of(np.arange(200) % 2), 30, 0)
    assert {tuple(map(len, split)) for split in splits} == {(160, 20, 20)}
    assert np.ptp(times_tested(splits)) > 4


def test_a_site_is_held_out_with_its_patients_other_samples(dataset_of):
    sites = np.repeat(["Oslo", "oslo ", "Lima", "Pune", None], [10, 10, 20, 18, 2])
    groups = np.r_[np.arange(20), 0, np.arange(21, 60)]
    warnings, dataset = [], dataset_of(np.arange(60) % 2, groups, Site=sites)
    splits, names = holdout_splits(dataset, "site", None, 0, warnings.append)
    assert names == ["Lima", "Oslo", "Pune"]
    assert splits[1].test.tolist() == list(range(20))
    assert sorted(np.r_[splits[1].train, splits[1].validation]) == list(range(21, 58))
    assert [text[:10] for text in warnings] == ["2 samples ", "1 patients"]


@pytest.mark.parametrize(
    ("column", "message"),
    [("same", "has 1"), ("label", "no samples of class 'a' to learn"), ("sme", "Did you mean")],
)
def test_a_column_that_cannot_be_held_out_is_refused(dataset_of, column, message):
    dataset = dataset_of(np.arange(20) % 2, same="x", label=["a", "b"] * 10)
    with pytest.raises(InputError, match=message):
        holdout_splits(dataset, column, None, 0, print)
