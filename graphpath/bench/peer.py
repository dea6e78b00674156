"""The paper's model in the fastest PyTorch Geometric formulation that we know.

The projection never builds PAFE, and everything that does not depend on the weights (each
patient's terms, each batch size's graph) is worked out once, outside the timed work.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv
from torch_geometric.utils import add_self_loops

from graphpath.nn import PathwayGAT
from graphpath.nn.attention import NEGATIVE_SLOPE
from graphpath.ops import Draw, Samples, reference
from graphpath.ops.batch import Batch
from graphpath.ops.structure import membership_of


class BatchedGATConv(nn.Module):
    """GATConv without its linear map, over one copy of the graph for each patient."""

    def __init__(self, like: PathwayGAT) -> None:
        super().__init__()
        heads, width = like.att_src.shape
        settings = {"negative_slope": NEGATIVE_SLOPE, "dropout": like.dropout, "bias": False}
        self.conv = GATConv(heads * width, width, heads, add_self_loops=False, **settings)
        self.conv.lin = nn.Identity()
        self.conv.att_src = nn.Parameter(like.att_src.detach().clone()[None])
        self.conv.att_dst = nn.Parameter(like.att_dst.detach().clone()[None])
        self.edges = add_self_loops(like.edge_index, num_nodes=like.nodes)[0]
        self.graphs: dict[int, Tensor] = {}

    def forward(self, z: Tensor) -> Tensor:
        patients, nodes = z.shape[:2]
        if patients not in self.graphs:
            offsets = nodes * torch.arange(patients, device=z.device).view(1, -1, 1)
            self.graphs[patients] = (self.edges[:, None] + offsets).flatten(1)
        return self.conv(z.reshape(patients * nodes, -1), self.graphs[patients]).view(z.shape)


class Bags(NamedTuple):
    """Each non-zero term's feature and value, and how many terms each (patient, node) has."""

    features: Tensor
    values: Tensor
    sizes: Tensor


class PeerSamples:
    """Stands in for `Samples`. Calls become bags; continuous values stay a dense matrix."""

    def __init__(self, samples: Samples, like: PathwayGAT) -> None:
        feature, node = like.membership.cpu().numpy()
        order = np.argsort(node, kind="stable")
        self.samples, self.bags = samples, []
        for rows in torch.arange(len(samples)).split(256):
            batch = samples.batch(rows)
            if batch.dense.shape[1]:
                break
            terms = sparse.csr_array(batch.to_dense().cpu().numpy()[:, feature[order]])
            for begin, end in zip(terms.indptr, terms.indptr[1:], strict=False):
                pairs = order[terms.indices[begin:end]]
                sizes = np.bincount(node[pairs], minlength=like.nodes)
                parts = feature[pairs].astype(np.int64), terms.data[begin:end], sizes
                self.bags.append(Bags(*(torch.tensor(p, device=like.weight.device) for p in parts)))

    def __len__(self) -> int:
        return len(self.samples)

    def batch(self, rows: Tensor) -> Bags | Batch:
        if not self.bags:
            return self.samples.batch(rows)
        return Bags(*map(torch.cat, zip(*(self.bags[row] for row in rows.tolist()), strict=True)))


class PeerGAT(nn.Module):
    """Stands in for `PathwayGAT`, starting from its weights."""

    def __init__(self, like: PathwayGAT) -> None:
        super().__init__()
        self.attend = BatchedGATConv(like)
        self.weight = nn.Parameter(like.weight.detach().clone())
        self.readout = nn.Parameter(like.readout.detach().clone())
        self.membership = membership_of(like.membership, len(like.weight), like.nodes)
        self.nodes, self.dropout = like.nodes, like.dropout

    def forward(self, x: Bags | Batch | Draw, **_: Any) -> Tensor:
        if isinstance(x, Draw):
            x = Batch.of(x)
        if isinstance(x, Bags):
            starts, table = x.sizes.cumsum(0) - x.sizes, self.weight.flatten(1)
            z = functional.embedding_bag(
                x.features, table, starts, mode="sum", per_sample_weights=x.values
            ).view(-1, self.nodes, *self.readout.shape)
        else:  # a matrix product for each pathway is much faster than bags of dense values
            z = reference.project(x, self.weight, self.membership).transpose(0, 1)
        hidden = functional.dropout(functional.elu(self.attend(z)), self.dropout, self.training)
        # All heads in one product; the model only ever sums them.
        return (hidden.flatten(2) @ self.readout.flatten()).unsqueeze(2)
