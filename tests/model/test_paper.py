from dataclasses import replace

import numpy as np
import pytest
import torch

from graphpath import load_dataset, load_network
from graphpath.data import Cohort, Layer, Outcome
from graphpath.model import PaperOptions, fit_paper
from graphpath.model.fitting import FusedTrainer, Trainer
from graphpath.model.paper import paper_trainer
from graphpath.ops import bags, binary
from graphpath.plugin import Context, Training
from graphpath.training import Saved, Schedule, seeded

needs_kernel = pytest.mark.skipif(not binary.extension, reason="no native kernel")


@pytest.mark.parametrize("one_way", [False, True])
def test_edges_can_go_one_way_and_stay_so_when_saved(one_way, tmp_path):
    context = Context({"simulated.pathways": 10})
    network = load_network("simulated", context=context)
    dataset = load_dataset(network, context, cohort="simulated")
    train, held_out = dataset.take(np.arange(60)), dataset.take(np.arange(60, 80))
    model = fit_paper(Training(train, held_out, network, PaperOptions(one_way=one_way), epochs=1))
    model.save(tmp_path)
    loaded = type(model).load(Saved(tmp_path, network))
    np.testing.assert_array_equal(loaded.predict(held_out.cohort), model.predict(held_out.cohort))
    edges = loaded.explain(held_out.cohort, genes=False).attention.query("source != target")
    assert len(edges[["source", "target"]].drop_duplicates()) == len(network.edges) * (2 - one_way)


def trained(task, backend):
    """Three epochs with dropout, on sparse calls, a dense layer and a covariate."""
    context, rng = Context({"simulated.pathways": 10}), np.random.default_rng(0)
    network = load_network("simulated", context=context)
    dataset = load_dataset(network, context, cohort="simulated").take(np.arange(90))
    layers, samples = dataset.cohort.layers, dataset.cohort.samples
    genes = next(iter(layers.values())).genes[:9]
    cohort = Cohort(
        {**layers, "expression": Layer.of(rng.normal(size=(90, 9)), samples, genes)},
        dataset.cohort.covariates.assign(age=rng.normal(size=90)),
    )
    values = rng.exponential(size=90).round(1) + 1
    outcome = {
        "binary": dataset.outcome,
        "regression": Outcome("regression", values),
        "survival": Outcome("survival", values, events=rng.random(90) < 0.6),
    }[task]
    dataset, options = replace(dataset, cohort=cohort, outcome=outcome), PaperOptions()
    parts = dataset.take(np.arange(70)), dataset.take(np.arange(70, 90))
    with seeded(0):
        trainer = paper_trainer(Training(*parts, network, options, backend=backend), options)
        trainer.run(Schedule(25, 3, exact_epochs=3))
    assert type(trainer) is (FusedTrainer if backend == "native" else Trainer)
    assert trainer.model.module.covariate_weight.any() and len(trainer.model.input_map.centre)
    return trainer.model


@needs_kernel
@pytest.mark.parametrize(
    ("task", "bagged"),
    [("binary", True), ("binary", False), ("regression", True), ("survival", True)],
)
def test_fused_steps_are_those_of_autograd_and_the_reference(task, bagged, monkeypatch):
    if not bagged:
        monkeypatch.setattr(bags, "_MOST_TERMS", 0)
    fused, plain = trained(task, "native"), trained(task, "torch")
    torch.testing.assert_close(fused.module.state_dict(), plain.module.state_dict())
    np.testing.assert_allclose(fused.history, plain.history, rtol=1e-5)


@needs_kernel
def test_fused_steps_do_not_depend_on_threads(monkeypatch):
    states = []
    for threads in (1, 5):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        states.append(trained("binary", "native").module.state_dict())
    torch.testing.assert_close(*states, rtol=0, atol=0)
