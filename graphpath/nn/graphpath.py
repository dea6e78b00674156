"""The whole network of Ma and Wang (2024)."""

import torch
from torch import Tensor, nn

from graphpath.nn.attention import PathwayGAT
from graphpath.ops import Batch


class GraphPath(nn.Module):
    """``logits = w_y . p + b_y``, where ``p[i] = tanh(w_p . h'[i] + b_p)`` is the graph embedding.

    Clinical covariates add linearly to the logits.
    """

    def __init__(self, attention: PathwayGAT, outputs: int = 1, covariates: int = 0) -> None:
        super().__init__()
        self.attention = attention
        self.readout_bias = nn.Parameter(torch.zeros(()))
        self.output = nn.Linear(attention.nodes, outputs)
        self.covariate_weight = nn.Parameter(torch.zeros(covariates, outputs))

    def embed(self, x: Tensor | Batch, neighbour_gain: float = 1.0) -> Tensor:
        heads = self.attention(x, neighbour_gain=neighbour_gain)
        # Summed in the kernel's own (heads, nodes, patients) order, which is the fast one.
        return torch.tanh(heads.permute(2, 1, 0).sum(0) + self.readout_bias).T

    def forward(self, x: Tensor | Batch, covariates: Tensor | None = None) -> Tensor:
        logits = self.output(self.embed(x))
        return logits if covariates is None else logits + covariates @ self.covariate_weight
