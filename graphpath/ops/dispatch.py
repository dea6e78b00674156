"""The two operators on a back end that has been chosen, with arguments that have been checked.

Each returns its output, and with ``with_weights`` the edges and their attention weights too.
"""

from typing import Any

from torch import Tensor

from graphpath.ops import native_masked, native_pathway, reference
from graphpath.ops.batch import Batch
from graphpath.ops.settings import Settings
from graphpath.ops.structure import adjacency_of, membership_of, reach_of


def attend(
    native: bool,
    z: Tensor,
    edge_index: Tensor,
    vectors: tuple[Tensor, Tensor],
    settings: Settings,
    with_weights: bool = False,
) -> Any:
    edges = adjacency_of(edge_index, z.shape[1]).edge_index
    if native:
        out, weights = native_masked.masked_gat(
            z, edges, *vectors, list(settings[:-1]), settings.seed, with_weights
        )
        weights = weights.permute(2, 1, 0)
    else:
        out, weights = reference.attend(z.transpose(0, 1), edges, *vectors, settings)
        out, weights = out.transpose(0, 1).contiguous(), weights.transpose(0, 1)
    return (out, (edges.clone(), weights)) if with_weights else out


def read_out(
    native: bool,
    x: Batch,
    weight: Tensor,
    structure: tuple[Tensor, Tensor, int],
    vectors: tuple[Tensor, Tensor, Tensor],
    settings: Settings,
    with_weights: bool = False,
) -> Any:
    membership, edge_index, nodes = structure
    if native and not with_weights:
        graph, members, row = reach_of(membership, edge_index, len(weight), nodes)
        problem = native_pathway.Problem(graph, members, settings)
        out = native_pathway.readouts(problem, x, weight, *vectors)[0]
        return out.index_select(1, row).permute(2, 1, 0)
    edges, graph = adjacency_of(edge_index, nodes)
    members = membership_of(membership, len(weight), nodes)
    if native:
        problem = native_pathway.Problem(graph, members, settings, with_weights=True)
        parts: Any = native_pathway.readouts(problem, x, weight, *vectors)
        out, weights = (part.permute(2, 1, 0) for part in parts)
    else:
        z = reference.project(x, weight, members)
        mixed, weights = reference.attend(z, edges, *vectors[:2], settings)
        out = reference.read_out(mixed, vectors[2], settings).transpose(0, 1)
        weights = weights.transpose(0, 1)
    return (out, (edges.clone(), weights)) if with_weights else out
