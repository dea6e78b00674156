"""``torch.ops.graphpath.pathway_gat``: from features to each head's readout in one operator."""

from typing import Any

import torch
from torch import Tensor

from graphpath.ops import binary
from graphpath.ops.batch import Batch
from graphpath.ops.launch import Launcher, lanes_for
from graphpath.ops.native_masked import checked_graph
from graphpath.ops.settings import Settings, check_pathway
from graphpath.ops.structure import membership_of


class _Call:
    """The checked arguments of either pass."""

    def __init__(
        self,
        dense: Tensor,
        columns: list[Tensor],
        weight: Tensor,
        vectors: Tensor,
        membership: Tensor,
        edge_index: Tensor,
        nodes: int,
        rates: list[float],
        seed: int,
    ) -> None:
        self.vectors = dict(zip(("att_src", "att_dst", "readout"), vectors, strict=True))
        self.x = Batch(dense, *columns)
        check_pathway(self.x, weight, membership, nodes, *self.vectors.values())
        self.settings = Settings._make((*rates, seed))
        self.graph = checked_graph(edge_index.to(weight.device), nodes, self.settings)
        self.membership = membership_of(membership, len(weight), nodes)
        self.launcher = Launcher(weight, len(dense), nodes, lanes_for(weight))
        if self.launcher.lanes == binary.GRID_LANES:
            self.x = Batch.of(self.x.to_dense())

    def attention(self, **tensors: Tensor | None) -> Any:
        return self.launcher.attention(self.graph, self.settings, **self.vectors, **tensors)

    def projection(self, **tensors: Tensor | None) -> None:
        self.launcher.projection(self.x, self.membership, weight=self.launcher.like, **tensors)


@torch.library.custom_op("graphpath::pathway_gat", mutates_args=(), device_types=("cpu", "cuda"))
def pathway_gat(
    dense: Tensor,
    column_start: Tensor,
    column_patient: Tensor,
    column_value: Tensor,
    weight: Tensor,
    vectors: Tensor,
    membership: Tensor,
    edge_index: Tensor,
    nodes: int,
    rates: list[float],
    seed: int,
    with_weights: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """(heads, nodes, patients) readouts, (heads, edges, patients) weights, and the packed z."""
    columns = [column_start, column_patient, column_value]
    call = _Call(dense, columns, weight, vectors, membership, edge_index, nodes, rates, seed)
    z = call.launcher.empty(*call.launcher.packed_shape)
    out = weight.new_empty(weight.shape[1], nodes, len(dense))
    weights = weight.new_empty(weight.shape[1], edge_index.shape[1] * with_weights, len(dense))
    call.projection(z=z)
    call.attention(z=z, out=out, weights=weights if with_weights else None)
    return out, weights, z


@torch.library.custom_op(
    "graphpath::pathway_gat_backward", mutates_args=(), device_types=("cpu", "cuda")
)
def pathway_gat_backward(
    grad_out: Tensor,
    z: Tensor,
    tensors: list[Tensor],
    nodes: int,
    rates: list[float],
    seed: int,
    of_dense: bool,
    of_weight: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients of dense (transposed), weight and vectors. Those not asked for have no rows."""
    dense, *columns, weight, vectors, membership, edge_index = tensors
    call = _Call(dense, columns, weight, vectors, membership, edge_index, nodes, rates, seed)
    launcher = call.launcher
    if z.shape != launcher.packed_shape:
        raise ValueError("z is not what the forward pass returned for these arguments.")
    z = z.to(weight).contiguous()
    z = z.clone() if z.data_ptr() % 64 else z  # vector loads need alignment
    grad_out = grad_out.to(weight).expand(weight.shape[1], nodes, len(dense))
    grad_z = launcher.empty(*z.shape)
    grad_vectors = call.attention(z=z, grad_out=grad_out, grad_z=grad_z)
    grad_dense = weight.new_empty(call.x.dense.shape[1] * of_dense, len(dense))
    grad_weight = launcher.empty(len(weight) * of_weight, *weight.shape[1:])
    call.projection(
        grad_z=grad_z,
        grad_dense=grad_dense if of_dense else None,
        grad_weight=grad_weight if of_weight else None,
    )
    return (
        grad_dense[: dense.shape[1]],
        grad_weight if len(dense) else grad_weight.zero_(),
        grad_vectors,
    )


@pathway_gat.register_fake
def _(dense: Tensor, *others: Any) -> tuple[Tensor, Tensor, Tensor]:
    weight, _, _, edge_index, nodes, _, _, with_weights = others[3:]
    patients, heads = dense.shape[0], weight.shape[1]
    return (
        weight.new_empty(heads, nodes, patients),
        weight.new_empty(heads, edge_index.shape[1] if with_weights else 0, patients),
        weight.new_empty(Launcher(weight, patients, nodes, lanes_for(weight)).packed_shape),
    )


@pathway_gat_backward.register_fake
def _(grad_out: Tensor, z: Tensor, tensors: list[Tensor], *others: Any) -> tuple[Tensor, ...]:
    dense, weight, vectors = tensors[0], tensors[4], tensors[5]
    of_dense, of_weight = others[-2:]
    return (
        weight.new_empty(dense.shape[1] if of_dense else 0, dense.shape[0]),
        weight.new_empty(weight.shape[0] if of_weight else 0, *weight.shape[1:]),
        weight.new_empty(vectors.shape),
    )


def _remember(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(output[2], *inputs[:8])
    ctx.settings = inputs[8:11]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)  # or autograd would fill a tensor the size of z with zeros


def _backward(ctx: Any, grad_out: Tensor | None, *_: Tensor) -> tuple:
    if grad_out is None:
        return (None,) * 12
    z, *tensors = ctx.saved_tensors
    of_dense, of_weight = ctx.needs_input_grad[0], ctx.needs_input_grad[4]
    dense, weight, vectors = pathway_gat_backward(
        grad_out, z, tensors, *ctx.settings, of_dense, of_weight
    )
    dense, weight = dense.T if of_dense else None, weight if of_weight else None
    return dense, None, None, None, weight, vectors, *[None] * 6


pathway_gat.register_autograd(_backward, setup_context=_remember)
