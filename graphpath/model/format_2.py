"""The default model of format version 2, whose inputs are each output's score for each node."""

from typing import Any

import torch
from torch import Tensor, nn

from graphpath.nn import GraphPath, PathwayGAT
from graphpath.ops import Batch


class SharedGAT(PathwayGAT):
    """Takes (patients, outputs x nodes) and returns (patients, nodes, outputs x heads).

    To the kernel each output is one more patient, so the cost grows only as the outputs do.
    Attention weights are averaged over the outputs.
    """

    def forward(self, x: Tensor | Batch, **options: Any) -> Any:
        scores = Batch.of(x).dense.unflatten(1, (-1, self.nodes))
        sizes = scores.shape[1], len(scores)
        found = super().forward(scores.transpose(0, 1).flatten(0, 1), **options)
        heads, attention = found if options.get("return_attention") else (found, None)
        # Patients stay the fastest axis, as the kernel leaves them.
        heads = heads.unflatten(0, sizes).permute(0, 3, 2, 1).flatten(0, 1).permute(2, 1, 0)
        if attention is None:
            return heads
        edges, weights = attention
        return heads, (edges, weights if sizes[0] == 1 else weights.unflatten(0, sizes).mean(0))


class SharedGraphPath(GraphPath):
    """Each output and head has a ``p`` of its own."""

    def __init__(self, attention: SharedGAT, outputs: int, covariates: int) -> None:
        super().__init__(attention, outputs, covariates, separate_heads=True)
        shape = outputs * len(attention.readout), attention.nodes, outputs
        self.output_weight = nn.Parameter(torch.zeros(shape))
