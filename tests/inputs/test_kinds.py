"""Realistic values of each kind, whole and one patient at a time."""

import numpy as np
import pytest

from graphpath.data import Assay, Layer, LayerAssay
from graphpath.data.kinds import KINDS
from graphpath.errors import InputError
from graphpath.inputs import settle_kinds

random, SHAPE = np.random.default_rng(0), (20, 300)
COUNTS = random.poisson(random.lognormal(4, 2.5, SHAPE[1]) * random.gamma(4, 0.25, SHAPE))
TPM = 1e4 * COUNTS / COUNTS.sum(axis=1, keepdims=True)
CALLS = random.choice([-2, -1, 0, 1, 2], SHAPE, p=[0.01, 0.2, 0.55, 0.22, 0.02])
VALUES = {
    "rsem": (COUNTS * random.uniform(0.8, 1.2, SHAPE), "counts"),
    "tpm": (TPM, "counts"),
    "log tpm": (np.log2(1 + TPM), "continuous"),
    "maxquant": ((random.lognormal(17, 2, SHAPE) * (CALLS < 1)).round(), "intensities"),
    "tmt": (random.lognormal(7, 1.5, SHAPE) * (CALLS < 2), "intensities"),
    "less a background": (random.lognormal(5, 1.7, SHAPE) - 20, "intensities"),
    "z-scores": (random.standard_t(2, SHAPE), "continuous"),
    "flat genomes": (CALLS * 0.31 * (np.arange(20) % 4 > 0)[:, None], "continuous"),
    "percentages": (100 * random.beta(0.4, 0.5, SHAPE), "continuous"),
    "rounded logarithms": (random.normal(8, 2, SHAPE).round(), "continuous"),
    "doubled genomes": (CALLS + random.choice([2, 4], (20, 1)), "copies"),
}


def layer_of(values):
    rows, columns = np.shape(values)
    return Layer.of(values, map(str, range(rows)), map(str, range(columns)))


@pytest.mark.parametrize("name", VALUES)
def test_a_kind_is_recognised_and_holds_for_each_patient(name):
    values, kind = VALUES[name]
    trained = LayerAssay.of(layer_of(values).settled())
    assert trained.kind == kind
    assert {trained.kind_of(layer_of([row])) for row in values} == {kind}


@pytest.mark.parametrize("kind", KINDS)
def test_a_declared_kind_is_the_one_applied_and_remembered(kind):
    values = CALLS + 2
    layer = settle_kinds({"x": layer_of(values)}, {"x": kind})["x"]
    wanted = {
        "copies": np.minimum(CALLS, 1),
        "counts": np.log2(1 + 1e6 * values / values.sum(axis=1, keepdims=True)),
        "intensities": np.log2(1 + values),
    }
    np.testing.assert_allclose(layer.on_model_scale().dense(), wanted.get(kind, values), rtol=1e-5)
    assay = Assay(layers={"x": LayerAssay.of(layer)})
    assert settle_kinds({"x": layer_of(values[:1])}, {}, assay)["x"].kind == kind


def test_an_undetected_protein_is_at_its_samples_floor():
    layer = settle_kinds({"x": layer_of([[0, 4095, 65535]])}, {"x": "intensities"})["x"]
    assert layer.on_model_scale().dense().tolist() == [[12, 12, 16]]


def test_copies_do_not_pass_for_calls():
    assay = Assay(layers={"x": LayerAssay.of(layer_of(CALLS).settled())})
    with pytest.raises(InputError, match=r"kind\.x=copies"):
        settle_kinds({"x": layer_of(CALLS[:1] + 2)}, {}, assay)


@pytest.mark.parametrize(
    ("values", "odd", "kind"),
    [
        (CALLS, 0.37, "calls"),
        (CALLS + 2, -1.7, "copies"),
        (np.log2(1 + TPM)[:6, :12], 9999, "continuous"),
        (random.beta(0.4, 0.5, SHAPE), 1.02, "beta"),
    ],
)
def test_one_odd_value_does_not_change_the_kind(values, odd, kind):
    values = values.astype(float)
    values[1, 1] = odd
    assert layer_of(values).settled().kind == kind
