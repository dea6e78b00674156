"""The work that is timed: the paper's model at the paper's settings, on one split."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import torch

from graphpath.data import Dataset, PathwayNetwork
from graphpath.evaluation.splits import split_rows
from graphpath.model import PaperOptions
from graphpath.model.paper import paper_trainer
from graphpath.nn.attention import NEGATIVE_SLOPE
from graphpath.ops import masked_gat, resolve_backend
from graphpath.plugin import Training
from graphpath.training import Backend, Schedule

CASES = {
    "operator": "masked_gat, forward and backward, one batch",
    "epoch": "one epoch, with the optimiser and validation",
    "prediction": "scoring the training part, already encoded",
}


def contenders(device: str = "cpu") -> list[str]:
    """``native`` if it runs there, ``torch``, and ``pyg`` if it is installed."""
    native = ["native"] * (resolve_backend("auto", device) == "native")
    return [*native, "torch", *["pyg"] * bool(find_spec("torch_geometric"))]


class Workloads:
    """One contender's version of each of ``CASES``, as a method of that name."""

    def __init__(
        self,
        contender: str,
        network: PathwayNetwork,
        dataset: Dataset,
        options: PaperOptions,
        device: str = "cpu",
    ) -> None:
        rows = split_rows(dataset.outcome, dataset.groups, (8, 1, 1), np.random.default_rng(0))
        training = Training(dataset.take(rows[0]), dataset.take(rows[1]), network, options)
        torch.manual_seed(0)
        backend: Backend = "native" if contender == "native" else "torch"
        self.trainer = paper_trainer(replace(training, backend=backend, device=device), options)
        self.options, self.model = options, self.trainer.model
        layer = self.model.module.attention
        shape = min(options.batch_size, len(rows[0])), layer.nodes, options.heads, options.width
        self.z = torch.randn(shape, device=device, requires_grad=True)
        self.grad_out = torch.randn(shape, device=device)
        self.attend: Callable[[torch.Tensor], torch.Tensor] = lambda z: masked_gat(
            z,
            layer.edge_index,
            layer.att_src,
            layer.att_dst,
            negative_slope=NEGATIVE_SLOPE,
            dropout=options.dropout,
            backend=backend,
        )
        if contender == "pyg":
            self._swap_in_peer()

    def operator(self) -> None:
        self.model.module.train()
        self.z.grad = None
        self.attend(self.z).backward(self.grad_out)

    def epoch(self) -> None:
        self.trainer.run(Schedule(self.options.batch_size, max_epochs=1))

    def prediction(self) -> torch.Tensor:
        self.model.module.eval()
        return self.model.logits(self.trainer.patients)

    def _swap_in_peer(self) -> None:
        from graphpath.bench.peer import PeerGAT, PeerSamples

        trainer, layer = self.trainer, self.model.module.attention
        trainer.patients, trainer.held_out = (
            inputs._replace(samples=PeerSamples(inputs.samples, layer))  # type: ignore[arg-type]
            for inputs in (trainer.patients, trainer.held_out)
        )
        peer = PeerGAT(layer)
        self.model.module.add_module("attention", peer)
        self.attend = peer.attend
