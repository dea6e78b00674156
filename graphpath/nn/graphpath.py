"""The whole network of Ma and Wang (2024)."""

import torch
from torch import Tensor, nn

from graphpath.nn.attention import PathwayGAT
from graphpath.ops import Batch, Draw


class GraphPath(nn.Module):
    """``logits = w_y . p + b_y``, where ``p[i] = tanh(w_p . h'[i] + b_p)`` is the graph embedding.

    With ``separate_heads`` each head has a ``p`` of its own, so that a pathway can tell several
    outputs different things. Clinical covariates add linearly to the logits.
    """

    def __init__(
        self,
        attention: PathwayGAT,
        outputs: int = 1,
        covariates: int = 0,
        separate_heads: bool = False,
    ) -> None:
        super().__init__()
        self.attention, self.separate_heads = attention, separate_heads
        shape = (len(attention.readout) if separate_heads else 1, attention.nodes, outputs)
        self.readout_bias = nn.Parameter(torch.zeros(()))
        self.output_weight = nn.Parameter(torch.empty(shape).uniform_(-1, 1) / shape[1] ** 0.5)
        self.output_bias = nn.Parameter(torch.zeros(outputs))
        self.covariate_weight = nn.Parameter(torch.zeros(covariates, outputs))

    def embed(self, x: Tensor | Batch | Draw, neighbour_gain: float = 1.0) -> Tensor:
        """``p`` as (patients, heads or 1, nodes)."""
        return torch.tanh(self.read_out(x, neighbour_gain))

    def read_out(self, x: Tensor | Batch | Draw, neighbour_gain: float = 1.0) -> Tensor:
        """``p`` before its tanh."""
        # Worked on in the kernel's own (heads, nodes, patients) order, which is the fast one.
        heads = self.attention(x, neighbour_gain=neighbour_gain).permute(2, 1, 0)
        merged = heads if self.separate_heads else heads.sum(0, keepdim=True)
        return (merged + self.readout_bias).permute(2, 0, 1)

    def forward(self, x: Tensor | Batch | Draw, covariates: Tensor | None = None) -> Tensor:
        if type(self.attention) is PathwayGAT:  # any other layer may have a forward of its own
            logits = self.attention.logits(x, self.readout_bias, self.output_weight)
        else:
            logits = self.embed(x).flatten(1) @ self.output_weight.flatten(0, 1)
        logits = logits + self.output_bias
        if covariates is not None and covariates.shape[1]:
            logits = logits + covariates @ self.covariate_weight
        return logits
