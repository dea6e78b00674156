"""``torch.ops.graphpath.masked_gat``: attention alone, on the caller's layout."""

# torch 2.6 reads only typing's own Sequence in an operator's signature.
from typing import Any, Sequence  # noqa: UP035

import torch
from torch import Tensor

from graphpath.ops.launch import Launcher, lanes_for
from graphpath.ops.settings import Settings, check_masked
from graphpath.ops.structure import Graph, adjacency_of

#: The caller's rows are transposed on the way in and out, which costs more with wider tiles.
_MOST_LANES = 8


def _prepare(
    z: Tensor, edge_index: Tensor, att_src: Tensor, att_dst: Tensor, settings: Settings
) -> tuple[Launcher, Graph]:
    check_masked(z, edge_index, att_src, att_dst)
    patients, nodes = z.shape[:2]
    settings.check()
    edges, graph = adjacency_of(edge_index, nodes)
    if edges.shape != edge_index.shape:
        raise ValueError("The raw operator takes distinct edges with a self-loop on every node.")
    return Launcher(z, patients, lanes_for(z, _MOST_LANES)), graph


@torch.library.custom_op("graphpath::masked_gat", mutates_args=(), device_types=("cpu", "cuda"))
def masked_gat(
    z: Tensor,
    edge_index: Tensor,
    att_src: Tensor,
    att_dst: Tensor,
    rates: Sequence[float],
    seed: int,
    with_weights: bool,
) -> tuple[Tensor, Tensor]:
    """Mixed values, and (heads, edges, patients) weights, with no edges unless asked."""
    settings = Settings._make((*rates, seed))
    launcher, graph = _prepare(z, edge_index, att_src, att_dst, settings)
    out = launcher.empty(*z.shape)
    weights = z.new_empty(z.shape[2], edge_index.shape[1] * with_weights, len(z))
    outputs: dict[str, Any] = {"out": out, "weights": weights if with_weights else None}
    launcher.attention(graph, settings, z=z, att_src=att_src, att_dst=att_dst, **outputs)
    return out, weights


@torch.library.custom_op(
    "graphpath::masked_gat_backward", mutates_args=(), device_types=("cpu", "cuda")
)
def masked_gat_backward(
    grad_out: Tensor,
    z: Tensor,
    edge_index: Tensor,
    att_src: Tensor,
    att_dst: Tensor,
    rates: Sequence[float],
    seed: int,
) -> tuple[Tensor, Tensor]:
    settings = Settings._make((*rates, seed))
    launcher, graph = _prepare(z, edge_index, att_src, att_dst, settings)
    grad_out, grad_z = grad_out.to(z).expand_as(z), launcher.empty(*z.shape)
    vectors = launcher.attention(
        graph, settings, z=z, att_src=att_src, att_dst=att_dst, grad_out=grad_out, grad_z=grad_z
    )
    return grad_z, vectors.clone(memory_format=torch.contiguous_format)


@masked_gat.register_fake
def _(z: Tensor, edge_index: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    edges = edge_index.shape[1] if others[-1] else 0
    return z.new_empty(z.shape), z.new_empty(z.shape[2], edges, z.shape[0])


@masked_gat_backward.register_fake
def _(grad_out: Tensor, z: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    return z.new_empty(z.shape), z.new_empty(3, *z.shape[2:])


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.settings = inputs[4:6]
    ctx.mark_non_differentiable(output[1])


def _backward(ctx: Any, grad_out: Tensor, _: Tensor) -> tuple:
    grad_z, vectors = masked_gat_backward(grad_out, *ctx.saved_tensors, *ctx.settings)
    return grad_z, None, vectors[0], vectors[1], None, None, None


masked_gat.register_autograd(_backward, setup_context=_remember)
