"""The native path from features to each head's readout."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from graphpath.ops import binary
from graphpath.ops.batch import Batch
from graphpath.ops.launch import Launcher, lanes_for
from graphpath.ops.settings import Settings
from graphpath.ops.structure import Adjacency, Membership


@dataclass(frozen=True)
class Problem:
    """The checked arguments that carry no gradient."""

    graph: Adjacency
    membership: Membership
    settings: Settings
    with_weights: bool


class PathwayGAT(torch.autograd.Function):
    """Returns (heads, nodes, patients) readouts, and (heads, edges, patients) weights or None.

    The backward pass overwrites z with its gradient, which halves the memory that a step moves
    through. A registered operator may not do that to a saved tensor, so this is a Function.
    """

    @staticmethod
    def forward(ctx: Any, problem: Problem, *tensors: Tensor) -> tuple[Tensor, Tensor | None]:
        launcher, x, vectors = _unpack(problem, tensors, lanes_for(tensors[4]))
        heads, patients = launcher.like.shape[1], launcher.patients
        out = launcher.empty(heads, launcher.nodes, patients)
        weights = None
        if problem.with_weights:
            weights = out.new_empty(heads, len(problem.graph.in_source), patients)
            ctx.mark_non_differentiable(weights)
        z = _project(launcher, x, problem.membership)
        launcher.attention(
            problem.graph, problem.settings, z=z, out=out, weights=weights, **vectors
        )
        ctx.save_for_backward(*tensors)
        ctx.problem, ctx.lanes, ctx.z = problem, launcher.lanes, z
        return out, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
        problem, tensors = ctx.problem, ctx.saved_tensors
        launcher, x, vectors = _unpack(problem, tensors, ctx.lanes)
        weight = launcher.like
        z, ctx.z = ctx.z, None
        if z is None:  # a retained graph's second pass
            z = _project(launcher, x, problem.membership)
        grad_vectors = launcher.attention(
            problem.graph, problem.settings, z=z, grad_z=z, grad_out=grad_out, **vectors
        )
        grad_dense = grad_weight = None
        if ctx.needs_input_grad[1]:
            grad_dense = launcher.empty(x.dense.shape[1], launcher.patients)
        if ctx.needs_input_grad[5]:
            grad_weight = launcher.empty(*weight.shape) if launcher.patients else weight * 0
        launcher.projection(
            x, problem.membership, grad_z=z, grad_dense=grad_dense, grad_weight=grad_weight
        )
        if grad_dense is not None:
            grad_dense = grad_dense[: tensors[0].shape[1]].T
        return None, grad_dense, None, None, None, grad_weight, *grad_vectors


def _unpack(
    problem: Problem, tensors: tuple[Tensor, ...], lanes: int
) -> tuple[Launcher, Batch, dict[str, Tensor]]:
    x, weight = Batch(*tensors[:4]), tensors[4]
    launcher = Launcher(weight, len(x.dense), len(problem.graph.in_start) - 1, lanes)
    vectors = dict(zip(("att_src", "att_dst", "readout"), tensors[5:], strict=True))
    return launcher, Batch.of(x.to_dense()) if lanes == binary.GRID_LANES else x, vectors


def _project(launcher: Launcher, x: Batch, membership: Membership) -> Tensor:
    z = launcher.empty(*launcher.packed_shape)
    launcher.projection(x, membership, z=z)
    return z
