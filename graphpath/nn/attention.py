"""Attention layers over a fixed graph."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from graphpath.ops import Batch, Draw, masked_gat, pathway_gat, pathway_logits

#: The paper's settings.
XAVIER_GAIN, NEGATIVE_SLOPE = 1.414, 0.182


def _xavier(shape: tuple[int, ...], fans: int) -> nn.Parameter:
    bound = XAVIER_GAIN * math.sqrt(6 / fans)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class _Attention(nn.Module):
    edge_index: Tensor

    def __init__(
        self, edge_index: Tensor, heads: int, width: int, dropout: float, backend: str
    ) -> None:
        super().__init__()
        self.register_buffer("edge_index", edge_index.clone(), persistent=False)
        self.att_src = _xavier((heads, width), 2 * width + 1)
        self.att_dst = _xavier((heads, width), 2 * width + 1)
        self.dropout, self.backend = dropout, backend


class MaskedGAT(_Attention):
    """A linear map, then `graphpath.ops.masked_gat`.

    Takes (patients, nodes, in_features) and returns (patients, nodes, heads * width).
    """

    def __init__(
        self,
        edge_index: Tensor,
        in_features: int,
        heads: int = 3,
        width: int = 20,
        dropout: float = 0.0,
        backend: str = "auto",
    ) -> None:
        super().__init__(edge_index, heads, width, dropout, backend)
        self.weight = _xavier((in_features, heads, width), in_features + width)

    def forward(self, h: Tensor) -> Tensor:
        return masked_gat(
            torch.tensordot(h, self.weight, dims=1),
            self.edge_index,
            self.att_src,
            self.att_dst,
            negative_slope=NEGATIVE_SLOPE,
            dropout=self.dropout * self.training,
            backend=self.backend,
        ).flatten(2)


class PathwayGAT(_Attention):
    """The parameters of `graphpath.ops.pathway_gat`, which has the equations and the arguments.

    Takes (patients, features) and returns each head's readout, (patients, nodes, heads).
    """

    membership: Tensor

    def __init__(
        self,
        membership: Tensor,
        edge_index: Tensor,
        features: int,
        nodes: int,
        heads: int = 3,
        width: int = 20,
        dropout: float = 0.4,
        residual: float = 0.0,
        backend: str = "auto",
    ) -> None:
        super().__init__(edge_index, heads, width, dropout, backend)
        self.register_buffer("membership", membership.to(torch.int32, copy=True), persistent=False)
        self.weight = _xavier((features, heads, width), features + width)
        self.readout = nn.Parameter(
            torch.empty(heads, width).uniform_(-1, 1) / (heads * width) ** 0.5
        )
        self.nodes, self.residual = nodes, residual

    def forward(self, x: Tensor | Batch, **options: Any) -> Any:
        """``options`` are ``neighbour_gain`` and ``return_attention``."""
        return self._run(pathway_gat, x, **options)

    def logits(self, x: Tensor | Batch | Draw, bias: Tensor, output_weight: Tensor) -> Tensor:
        """`graphpath.ops.pathway_logits` with this output layer: (patients, outputs)."""
        return self._run(pathway_logits, x, bias, output_weight)

    def _run(
        self, operator: Callable, x: Tensor | Batch | Draw, *tail: Tensor, **options: Any
    ) -> Any:
        return operator(
            x,
            self.weight,
            self.membership,
            self.edge_index,
            self.nodes,
            self.att_src,
            self.att_dst,
            self.readout,
            *tail,
            negative_slope=NEGATIVE_SLOPE,
            residual=self.residual,
            edge_dropout=self.dropout * self.training,
            unit_dropout=self.dropout * self.training,
            backend=self.backend,
            **options,
        )
