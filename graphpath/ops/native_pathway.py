"""The native path from features to each head's readout, or on to one score."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from graphpath.ops import binary
from graphpath.ops.batch import Batch
from graphpath.ops.launch import Launcher, lanes_for
from graphpath.ops.settings import Settings
from graphpath.ops.structure import Graph, Membership

#: Past this size of z, patients take turns, and the backward pass projects again.
_LARGEST_PROJECTION_BYTES = 2**28


@dataclass(frozen=True)
class Problem:
    """The checked arguments that carry no gradient."""

    graph: Graph
    membership: Membership
    settings: Settings
    with_weights: bool = False
    keeps_z: bool = True


def readouts(problem: Problem, x: Batch, *parameters: Tensor) -> tuple[Tensor, Tensor | None]:
    """(heads, nodes, patients) readouts, and (heads, edges, patients) weights or None.

    ``parameters`` are weight, att_src, att_dst and readout.
    """
    step = _patients_at_once(problem, parameters[0])
    if len(x.dense) <= step:
        return _Readouts.apply(problem, *x, *parameters)
    parts = []
    for turn, own in enumerate(x.split(step)):
        settings = problem.settings.from_patient(turn * step)
        part = replace(problem, settings=settings, keeps_z=False)
        parts.append(_Readouts.apply(part, *own, *parameters))
    outs, weights = zip(*parts, strict=True)
    return torch.cat(outs, 2), torch.cat(weights, 2) if problem.with_weights else None


def can_score(problem: Problem, x: Batch, weight: Tensor) -> bool:
    on_grid = lanes_for(weight) == binary.GRID_LANES
    return not on_grid and len(x.dense) <= _patients_at_once(problem, weight)


def scores(problem: Problem, x: Batch, *parameters: Tensor) -> Tensor:
    """``parameters`` go on with the bias and a (heads or 1, nodes) output weight."""
    wanted = torch.is_grad_enabled() and any(t.requires_grad for t in (x.dense, *parameters))
    return _Scores.apply((problem, wanted), *x, *parameters)


def _patients_at_once(problem: Problem, weight: Tensor) -> int:
    each = len(problem.graph.node_id) * weight.shape[1] * weight.shape[2] * weight.element_size()
    return max(1, _LARGEST_PROJECTION_BYTES // (each * binary.GRID_LANES)) * binary.GRID_LANES


class _Readouts(torch.autograd.Function):
    """The backward pass overwrites z with its gradient, which halves the memory that a step moves
    through. A registered operator may not do that to a saved tensor, so this is a Function.
    """

    @staticmethod
    def forward(ctx: Any, problem: Problem, *tensors: Tensor) -> tuple[Tensor, Tensor | None]:
        step = _Step(problem, tensors, lanes_for(tensors[4]))
        heads, patients = tensors[4].shape[1], len(tensors[0])
        out = step.launcher.empty(heads, len(problem.graph.node_id), patients)
        weights = None
        if problem.with_weights:
            weights = out.new_empty(heads, len(problem.graph.in_source), patients)
            ctx.mark_non_differentiable(weights)
        z = step.project()
        step.attend(z=z, out=out, weights=weights)
        ctx.save_for_backward(*tensors)
        ctx.problem, ctx.lanes = problem, step.launcher.lanes
        ctx.z = z if problem.keeps_z else None
        return out, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
        step = _Step(ctx.problem, ctx.saved_tensors, ctx.lanes)
        z, ctx.z = ctx.z, None
        if z is None:  # it was too large to keep, or this is a retained graph's second pass
            z = step.project()
        vectors = step.attend(z=z, grad_z=z, grad_out=grad_out).sum((0, 4))
        return *step.project_back(z, ctx.needs_input_grad), *vectors.unbind(1)


class _Scores(torch.autograd.Function):
    """With one score, a patient's gradients are known but for one factor. So the forward pass
    finds them while the patient is in cache, and the backward pass only scales and sums them.
    """

    @staticmethod
    def forward(ctx: Any, task: tuple[Problem, bool], *tensors: Tensor) -> Tensor:
        (problem, with_gradients), (bias, output_weight) = task, tensors[8:]
        step = _Step(problem, tensors, lanes_for(tensors[4]))
        embedding = step.launcher.empty(output_weight.numel(), len(tensors[0]))
        z = step.project()
        vectors = step.attend(
            merged=tensors[4].shape[1] // len(output_weight),
            z=z,
            grad_z=z if with_gradients else None,
            bias=bias,
            output_weight=output_weight,
            out=embedding,
        )
        ctx.save_for_backward(*tensors, embedding, z, vectors)
        ctx.problem, ctx.lanes = problem, step.launcher.lanes
        return output_weight.flatten() @ embedding

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, embedding, grad_z, vectors = ctx.saved_tensors
        step, output_weight = _Step(ctx.problem, tensors, ctx.lanes), tensors[9]
        by_lane = torch.nn.functional.pad(grad, (0, -len(grad) % ctx.lanes))
        vectors = (vectors * by_lane.view(len(vectors), 1, 1, 1, ctx.lanes)).sum((0, 4))
        grad_bias = output_weight.flatten() @ (grad.sum() - embedding.square() @ grad)
        return (
            *step.project_back(grad_z, ctx.needs_input_grad, grad),
            *vectors.unbind(1),
            grad_bias,
            (embedding @ grad).view_as(output_weight),
        )


class _Step:
    """The kernel calls on a Function's tensors: a Batch, the weight, and the three vectors."""

    def __init__(self, problem: Problem, tensors: Any, lanes: int) -> None:
        self.problem, self.x = problem, Batch(*tensors[:4])
        self.launcher = Launcher(tensors[4], len(self.x.dense), lanes)
        self.vectors = dict(zip(("att_src", "att_dst", "readout"), tensors[5:8], strict=True))

    def project(self) -> Tensor:
        return self.launcher.project(self.x, self.problem.membership)

    def attend(self, **arguments: Any) -> Any:
        graph, settings = self.problem.graph, self.problem.settings
        return self.launcher.attention(graph, settings, **self.vectors, **arguments)

    def project_back(
        self, grad_z: Tensor, needed: tuple[bool, ...], scale: Tensor | None = None
    ) -> tuple[Tensor | None, ...]:
        """The gradients of a Function's arguments, as far as the weight."""
        grad_dense, grad_weight = self.launcher.project_back(
            self.x, self.problem.membership, grad_z, scale, needed[1], needed[5]
        )
        return None, grad_dense, None, None, None, grad_weight
