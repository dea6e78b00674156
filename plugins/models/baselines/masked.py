"""A linear layer that stores, and computes with, only the weights that its mask allows."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class MaskedLinear(nn.Module):
    """``mask`` is (inputs, outputs). Activations are (units, samples): a unit's values adjoin."""

    sources: Tensor
    starts: Tensor
    targets: Tensor
    source_starts: Tensor
    by_source: Tensor

    def __init__(self, mask: sparse.csr_array, bound: float | np.ndarray) -> None:
        """Weights start uniform within ``bound``, which may differ by output."""
        super().__init__()
        by_target = mask.tocsc()
        targets = np.repeat(np.arange(mask.shape[1]), np.diff(by_target.indptr))
        by_source = np.argsort(by_target.indices, kind="stable")
        indices = {
            "sources": by_target.indices,
            "starts": by_target.indptr[:-1],
            "targets": targets[by_source],
            "source_starts": mask.indptr[:-1],
            "by_source": by_source,
        }
        for name, index in indices.items():
            self.register_buffer(name, torch.tensor(index, dtype=torch.long), persistent=False)
        bounds = torch.tensor(np.broadcast_to(bound, mask.shape[1])[targets], dtype=torch.float32)
        self.weight = nn.Parameter(torch.empty(mask.nnz).uniform_(-1, 1) * bounds)
        self.bias = nn.Parameter(torch.zeros(mask.shape[1], 1))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.contiguous()
        sums = _weighted_sums(self.sources, inputs.detach(), self.starts, self.weight)
        return _InputGradient.apply(sums, inputs, self) + self.bias


class _InputGradient(torch.autograd.Function):
    """The inputs' gradient, from the transposed mask. PyTorch's own would sort at each step."""

    @staticmethod
    def forward(context: Any, sums: Tensor, inputs: Tensor, layer: MaskedLinear) -> Tensor:
        context.layer = layer
        return sums.view_as(sums)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        gradient, layer = gradient.contiguous(), context.layer
        if not context.needs_input_grad[1]:
            return gradient, None, None
        weight = layer.weight.index_select(0, layer.by_source)
        return gradient, _weighted_sums(layer.targets, gradient, layer.source_starts, weight), None


def _weighted_sums(rows: Tensor, table: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)
