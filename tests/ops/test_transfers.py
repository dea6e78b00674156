"""A training step must not make the host and a GPU wait for each other.

Torch's `meta` device stands in for the GPU: its tensors hold no values, so the host can learn of
one only by a transfer that is seen here.
"""

from collections import Counter
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.optim.sgd import sgd
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from graphpath import load_dataset, load_network
from graphpath.data import Outcome
from graphpath.model import DefaultOptions, PaperOptions, attending, fitting
from graphpath.model.attention import Subgraph
from graphpath.model.paper import paper_trainer
from graphpath.ops import Samples, backends, binary, pathway_gat
from graphpath.plugin import Context, Training
from graphpath.training import Objective, Schedule, loop, train
from graphpath.training.loop import run_epochs

aten = torch.ops.aten


class Transfers(TorchDispatchMode):
    """Counts what crosses between the host and `meta`, and answers reads with what was sent."""

    def __init__(self):
        super().__init__()
        self.seen, self.sent = Counter(), WeakIdKeyDictionary()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves([args, kwargs]) if isinstance(leaf, torch.Tensor)]
        there = any(tensor.is_meta for tensor in tensors)
        if there and operator is aten._local_scalar_dense.default:
            self.seen["read"] += 1
            return 1.0
        if operator is aten._to_copy.default and kwargs.get("device") not in (None, args[0].device):
            self.seen["read" if there else "sent"] += 1
            if there:
                return self.sent.get(args[0], torch.zeros(args[0].shape, dtype=args[0].dtype))
            result = operator(*args, **kwargs)
            self.sent[result] = args[0]
            return result
        # A host scalar is passed as an argument of the launch, which costs nothing.
        if there and any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            self.seen["sent"] += 1
        return operator(*args, **kwargs)


class Literals(TorchFunctionMode):
    """Tensors made on `meta` from the host's data, which never reach the dispatcher."""

    def __init__(self, seen):
        super().__init__()
        self.seen = seen

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor) and result.is_meta:
            self.seen["sent"] += 1
        return result


@pytest.fixture
def transfers(monkeypatch):
    if binary.extension:
        idle = {"attention": lambda *given: None, "projection": lambda *given: None}
        monkeypatch.setattr(binary, "extension", SimpleNamespace(**vars(binary.extension) | idle))
        monkeypatch.setattr(backends, "_obstacle", lambda device: None)
    with Transfers() as mode, Literals(mode.seen):
        yield mode.seen


@cache
def simulated():
    context = Context({"simulated.pathways": 10})
    network = load_network("simulated", context=context)
    dataset = load_dataset(network, context, cohort="simulated")
    return dataset.take(np.arange(90)), dataset.take(np.arange(90, 120)), network


def paper(device, backend):
    options = PaperOptions()
    training = Training(*simulated(), options, backend=backend, device=device)
    paper_trainer(training, options).run(Schedule(30, 2))


def default(device, backend, classes=("a", "b")):
    task = "binary" if len(classes) == 2 else "multiclass"
    outcome = Outcome(task, np.arange(90) % len(classes), classes)
    objective, rng = Objective.balanced(outcome), np.random.default_rng(0)
    subgraph = Subgraph(
        edges=[(0, 1), (1, 2)],
        inputs=[("x", pathway) for pathway in range(3)],
        centre=[0] * 3,
        scale=[1] * 3,
        heads=2,
        width=4,
        residual=0,
        outputs=objective.outputs,
    )
    x, offsets = (
        subgraph.encode(rng.normal(size=(90, 3)), device),
        np.zeros((90, objective.outputs), "f"),
    )
    part, options = attending.Residuals(x, offsets, outcome), DefaultOptions(batch_size=30)
    attending.train_on_residuals(
        subgraph.module(backend, device), objective, part, part, options, 2
    )


def default_of_three_classes(device, backend):
    default(device, backend, ("a", "b", "c"))


FITS = [paper, default, default_of_three_classes]


@pytest.fixture
def watch(monkeypatch):
    """Each fit is two epochs of three steps. ``begin`` and ``end`` enclose the second's steps."""

    def run(fit, device, backend, begin, end, stall=lambda loss: None):
        losses = []

        def watched(module, learn, samples, check, schedule, after_epoch=None, device="cpu"):
            def step(rows):
                if len(losses) == 3:
                    begin()
                losses.append(learn(rows))
                stall(losses[-1])
                return losses[-1]

            def after():
                if len(losses) == 6:
                    end()

            return run_epochs(module, step, samples, check, schedule, after, device)

        def plain_train(module, _, *others):
            optimiser = torch.optim.SGD(module.parameters(), 0.05, 0.9, weight_decay=0.05)
            return train(module, optimiser, *others)

        for module in (loop, fitting):
            monkeypatch.setattr(module, "run_epochs", watched)
        if device == "meta":  # the fused optimisers refuse it
            monkeypatch.setattr(attending, "train", plain_train)
            monkeypatch.setattr(fitting, "sgd", lambda *a, fused, **k: sgd(*a, foreach=False, **k))
        fit(device, backend)
        assert len(losses) == 6

    return run


def counted(watch, transfers, fit, backend, **stall):
    found = []
    watch(fit, "meta", backend, transfers.clear, lambda: found.append(dict(transfers)), **stall)
    return found[0]


@pytest.mark.parametrize("backend", ["native", "torch"])
@pytest.mark.parametrize("fit", FITS)
def test_a_training_step_has_no_transfer(request, watch, transfers, fit, backend):
    if backend == "native":
        request.getfixturevalue("native")
    assert counted(watch, transfers, fit, backend) == {}


@pytest.mark.parametrize(
    ("stall", "kind"),
    [
        (lambda loss: loss.item(), "read"),
        (lambda loss: loss.cpu(), "read"),
        (lambda loss: loss.new_tensor([0.85, 1.5]), "sent"),
        (lambda loss: torch.ones(2).to(loss.device), "sent"),
        (lambda loss: loss.expand(3)[torch.arange(2)], "sent"),
    ],
)
def test_the_count_sees_each_kind_of_stall(native, watch, transfers, stall, kind):
    assert counted(watch, transfers, default, "native", stall=stall) == {kind: 3}


@pytest.mark.parametrize("changed", ["edges", "batch"])
def test_indices_changed_on_the_device_are_read_again(native, transfers, changed):
    batch = Samples(np.zeros((2, 0)), sparse.eye_array(2), "meta").batch(torch.arange(2).to("meta"))
    pairs, edges = (torch.tensor([[0, 1], [1, 0]]).to("meta") for _ in range(2))
    weight, *vectors = torch.ones(2, 1, 4, device="meta"), *torch.ones(3, 1, 4, device="meta")

    def reads():
        transfers.clear()
        pathway_gat(batch, weight, pairs, edges, 2, *vectors)
        return transfers["read"]

    assert [reads(), reads()] == [2, 0]
    (edges if changed == "edges" else batch.column_patient).add_(0)
    assert [reads(), reads()] == [2, 0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("fit", FITS)
def test_cuda_itself_reports_no_wait(watch, fit):
    report = torch.cuda.set_sync_debug_mode
    try:
        watch(fit, "cuda", "native", lambda: report("error"), lambda: report("default"))
    finally:
        report("default")
