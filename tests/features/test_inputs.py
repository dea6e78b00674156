"""Kinds, scaling and burden, against sums done by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from graphpath.data import Assay, Cohort, Layer, burden
from graphpath.data.burden import burdens
from graphpath.features import Features


def one_layer(values, kind=None):
    values = np.asarray(values)
    genes = [f"G{number:03}" for number in range(values.shape[1])]
    samples = [f"S{number}" for number in range(len(values))]
    return Cohort({"x": Layer.of(values, samples, genes, kind)}, pd.DataFrame(index=samples))


def rsem_with_one_negative(rng, shape):
    values = rng.negative_binomial(1, 0.01, shape) * rng.uniform(0.9, 1.1, shape)
    values[0, 0] = -0.4
    return values


DRAWS = [
    (lambda rng, shape: rng.choice([-2, -1.5, 0, 0, 0, 1], shape), "calls"),
    (lambda rng, shape: rng.choice([-1, -1, 1, 1, 2, -2, 1, 0], shape), "calls"),
    (lambda rng, shape: rng.poisson(0.05, shape), "calls"),
    (lambda rng, shape: rng.normal(8, 2, shape), "continuous"),
    (lambda rng, shape: rng.choice([1, 2, 2, 2, 3], shape), "copies"),
    (lambda rng, shape: rng.negative_binomial(1, 0.01, shape), "counts"),
    (rsem_with_one_negative, "counts"),
    (lambda rng, shape: rng.lognormal(16, 2, shape), "intensities"),
    (lambda rng, shape: rng.beta(0.4, 0.4, shape), "beta"),
]


@pytest.mark.parametrize(("draw", "kind"), DRAWS)
def test_the_kind_of_a_layer_holds_for_each_of_its_patients(draw, kind):
    cohort = one_layer(draw(np.random.default_rng(0), (30, 80)))
    layer = cohort.layers["x"]
    assert layer.kind == kind == cohort.to_frame().attrs["kinds"]["x"]
    trained = Assay.of(cohort).layers["x"]
    assert {trained.kind_of(layer.take([row])) for row in range(30)} == {kind}


@pytest.mark.parametrize(("trained", "new"), [(0, 4), (0, 3), (3, 5), (5, 3), (8, 3), (3, 0)])
def test_values_of_another_kind_are_not_taken_for_the_trained_one(trained, new):
    first, second = (
        one_layer(DRAWS[n][0](np.random.default_rng(0), (30, 80))) for n in (trained, new)
    )
    assert Assay.of(first).layers["x"].kind_of(second.layers["x"].take([0])) == DRAWS[new][1]


def test_counts_are_normalised_and_scaled_from_training_alone():
    counts = np.random.default_rng(0).negative_binomial(5, 0.05, (30, 80)).astype(float)
    logged = np.log2(1 + 1e6 * counts / counts.sum(1, keepdims=True))
    wanted = (logged[20:] - logged[:20].mean(0)) / logged[:20].std(0)
    found = Features.plain(one_layer(counts[:20])).transform(one_layer(7 * counts[20:])).dense
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "given", "wanted"),
    [
        ("copies", [0, 1, 2, 3, 4, 9, np.nan], [-2, -1, 0, 1, 1, 2, np.nan]),
        ("intensities", [0, 3, 1023], [0, 2, 10]),
    ],
)
def test_the_scale_on_which_models_take_a_kind(kind, given, wanted):
    found = one_layer([given], kind).on_model_scale().layers["x"].dense()
    np.testing.assert_allclose(found, [wanted])


def test_burden_allows_for_what_was_not_measured():
    rates = one_layer(np.ones((3, 4)), "calls").layers["x"].alterations()
    new = one_layer([[1, 0, 0], [1, np.nan, 0], [0, 0, 0]]).layers["x"]
    new = replace(new, assayed=np.array([True, True, False]))
    np.testing.assert_allclose(burden(new, rates)[:, 0], [4 / 3, 2, np.nan])


def test_a_training_sample_has_the_burden_that_it_would_have_as_a_new_one():
    calls = np.random.default_rng(0).random((12, 200)) < 0.08
    layer = one_layer(calls, "calls").layers["x"]
    as_new = [
        burden(layer.take([row]), layer.take(np.delete(np.arange(12), row)).alterations())[0]
        for row in range(12)
    ]
    np.testing.assert_allclose(burdens(layer, layer.alterations(), [2])[:, 0], as_new)
    assert (burden(layer)[:, 0] > np.array(as_new)[:, 0]).all()


def test_losing_one_rare_gene_hardly_moves_the_inputs():
    calls = np.random.default_rng(0).random((200, 300)) < 0.015
    calls[:, -1] = np.arange(200) < 2
    features = Features.fit(one_layer(calls, "calls"))
    whole, less = (features.transform(one_layer(c, "calls")) for c in (calls[2:], calls[2:, :-1]))
    assert len(features.ramps) > 4
    assert 0 < np.abs(whole.dense - less.dense).max() < 0.03


def test_a_call_counts_for_less_in_a_sample_with_many():
    calls = np.tri(9, 9)  # burdens of 1 to 9
    features = Features.fit(one_layer(np.vstack([calls, calls]), "calls"))
    found = features.transform(one_layer(calls, "calls")).calls.toarray()[:, :9]
    np.testing.assert_allclose(found, calls * np.sqrt(12 / (6 + calls.sum(1)))[:, None], rtol=1e-6)


def test_a_sample_far_out_in_every_gene_is_drawn_in_unless_the_genes_are_few():
    values = np.random.default_rng(0).normal(size=(50, 8000))
    for genes, least, most in ((8000, 1, 1.07), (10, 1.3, 2)):
        features = Features.fit(one_layer(values[:, :genes], "continuous"))
        pair = one_layer(values[:1, :genes] * [[1], [5]], "continuous")
        usual, far = np.linalg.norm(features.transform(pair).dense, axis=1)
        assert least < far / usual < most
