"""The paper's model in the fastest PyTorch Geometric formulation that we know.

The projection never builds PAFE, and everything that does not depend on the weights (each
patient's terms, each batch size's graph) is worked out once, outside the timed work.
"""

from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv
from torch_geometric.utils import add_self_loops

from graphpath.nn import PathwayGAT
from graphpath.nn.attention import NEGATIVE_SLOPE
from graphpath.ops import Draw, Samples, reference
from graphpath.ops.bags import terms_of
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


class Sums(NamedTuple):
    """Bags of the weight's rows, whose sums follow it in the table that the terms look up."""

    features: Tensor
    starts: Tensor


class Bags(NamedTuple):
    """Each non-zero term's row and value, and how many terms each (patient, node) has."""

    rows: Tensor
    values: Tensor
    sizes: Tensor
    sums: Sums


class PeerSamples:
    """Stands in for `Samples`. Calls become bags; continuous values stay a dense matrix.

    The bags hold the same terms as the kernel's, where similar genes share theirs.
    """

    def __init__(self, samples: Samples, like: PathwayGAT) -> None:
        self.samples, self.bags = samples, []
        if samples.dense.shape[1]:
            return
        membership = membership_of(like.membership, len(like.weight), like.nodes)
        terms, (child, parent), start = terms_of(samples.calls(), 0, membership)
        row = membership.member.cpu().numpy().astype(np.int64)
        families = {pair: [row[pair]] for pair in parent}
        for below, above in zip(child[::-1], parent[::-1], strict=True):
            families[above] += families.get(below, [row[below]])
        row[list(families)] = len(like.weight) + np.arange(len(families))
        tensor = partial(torch.tensor, device=like.weight.device)
        sizes = tensor([len(family) for family in families.values()], dtype=torch.long)
        features = tensor(list(chain(*families.values())), dtype=torch.long)
        self.sums = Sums(features, sizes.cumsum(0) - sizes)
        for begin, end in pairwise(terms.indptr):
            pairs = terms.indices[begin:end]
            parts = row[pairs], terms.data[begin:end], np.diff(np.searchsorted(pairs, start))
            self.bags.append([tensor(part) for part in parts])

    def __len__(self) -> int:
        return len(self.samples)

    def batch(self, rows: Tensor) -> Bags | Batch:
        if not self.bags:
            return self.samples.batch(rows)
        parts = zip(*(self.bags[row] for row in rows.tolist()), strict=True)
        indices, values, sizes = map(torch.cat, parts)
        return Bags(indices, values, sizes, self.sums)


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
            if len(x.sums.starts):
                sums = functional.embedding_bag(x.sums.features, table, x.sums.starts, mode="sum")
                table = torch.cat([table, sums])
            z = functional.embedding_bag(
                x.rows, table, starts, mode="sum", per_sample_weights=x.values
            ).view(-1, self.nodes, *self.readout.shape)
        else:  # a matrix product for each pathway is much faster than bags of dense values
            z = reference.project(x, self.weight, self.membership).transpose(0, 1)
        hidden = functional.dropout(functional.elu(self.attend(z)), self.dropout, self.training)
        # All heads in one product; the model only ever sums them.
        return (hidden.flatten(2) @ self.readout.flatten()).unsqueeze(2)
