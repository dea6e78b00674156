import numpy as np
import pandas as pd
import pytest
from scipy import stats

from graphpath.data import Outcome
from graphpath.explain.association import association, outcome_scores
from graphpath.explain.significance import repeat_correlation, significance


def test_the_statistic_is_a_partial_correlation_at_any_scale(make_dataset):
    dataset = make_dataset(100)
    labels, burden = dataset.outcome.values, dataset.cohort.layers["cna"].burden()
    signal = labels + 0.2 * burden + np.random.default_rng(0).normal(size=100)
    r = np.corrcoef([signal, labels, burden])
    partial = (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    nodes = np.column_stack([signal, 1e-9 * signal, np.full(100, 0.3), burden, 0 * signal])
    found = association(nodes[..., None], dataset.cohort, [dataset.outcome])[0]
    np.testing.assert_allclose(found, [10 * partial, 10 * partial, np.nan, np.nan, np.nan])


def test_survival_scores_sum_to_the_log_rank_numerator():
    rng = np.random.default_rng(0)
    times, events, group = rng.integers(1, 15, 60), rng.random(60) < 0.7, rng.random(60) < 0.4
    expected = sum(group[times >= time].mean() for time in times[events])
    scores = outcome_scores(Outcome("survival", times, (), events))
    assert scores[group].sum() == pytest.approx(events[group].sum() - expected)


def test_repeats_that_test_the_same_samples_count_as_one():
    assert repeat_correlation([pd.Series(range(20))] * 5, 200) == 1
    folds = [pd.Series(range(start, start + 20)) for start in range(0, 200, 20)]
    assert repeat_correlation(folds, 200) == pytest.approx(20 / 180)


def test_p_values_count_the_null_of_pathways_of_like_size():
    sizes = np.r_[np.tile([5, 500], 50), 0]
    null = np.tile(np.where(sizes == 5, 1.0, 3.0), (4, 1))
    null[0, 0] = np.nan
    table = significance(np.full((1, 101), 2.0), null, sizes, correlation=0.2)
    assert table["p_value"].tolist() == [1 / 200, 1] * 50 + [1]
    assert table["smallest_p"].tolist() == [1 / 200, 1 / 201] * 50 + [1]
    assert table["fdr"].tolist() == pytest.approx([2 / 200, 1] * 50 + [1])


@pytest.mark.parametrize("genes", [1, 4, 30])
def test_p_values_stay_valid_although_repeats_share_their_labels(genes):
    """Pathways of pure noise, refitted on 30 splits of one cohort, as a run does."""
    rng = np.random.default_rng(genes)
    samples, pathways = 200, 1500
    values = rng.standard_normal((samples, pathways, genes), dtype=np.float32)
    labels = rng.standard_normal(samples, dtype=np.float32)

    def held_out(labels, rows):
        train, test = rows[:160], rows[180:]
        weights = np.tensordot(labels[train] - labels[train].mean(), values[train], 1)
        signal = stats.zscore((values[test] * weights).sum(axis=2))
        return stats.zscore(labels[test]) @ signal / np.sqrt(len(test))

    orders = [rng.permutation(samples) for _ in range(30)]
    real = np.array([held_out(labels, rows) for rows in orders])
    null = np.array([held_out(rng.permutation(labels), rows) for rows in orders[:10]])
    correlation = repeat_correlation([pd.Series(rows[180:]) for rows in orders], samples)
    sizes = np.ones(pathways)
    table = significance(real, null, sizes, correlation)
    assert 0.01 < (table["p_value"] <= 0.05).mean() <= 0.06
    assert (table["p_value"] <= 0.01).mean() <= 0.012
    assert not (table["fdr"] <= 0.05).any()
    # Taking the repeats as independent would not do.
    assert (significance(real, null, sizes, 0)["p_value"] <= 0.01).mean() > 0.08
