"""The native path from features to each head's readout, or on to one score."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from graphpath.ops import binary
from graphpath.ops.bags import BaggedRows
from graphpath.ops.batch import Batch
from graphpath.ops.launch import Descent, Launcher, lanes_for
from graphpath.ops.settings import Settings
from graphpath.ops.structure import Graph, Membership

#: Past this size of z, patients take turns, and the backward pass projects again.
_LARGEST_PROJECTION_BYTES = 2**28


class Problem(NamedTuple):
    """The checked arguments that carry no gradient."""

    graph: Graph
    membership: Membership
    settings: Settings
    bagged: BaggedRows | None = None
    with_weights: bool = False
    keeps_z: bool = True


def readouts(problem: Problem, x: Batch, *parameters: Tensor) -> tuple[Tensor, Tensor | None]:
    """(heads, nodes, patients) readouts, and (heads, edges, patients) weights or None.

    ``parameters`` are weight, att_src, att_dst and readout.
    """
    step = _patients_at_once(problem.graph, parameters[0])
    if len(x.dense) <= step:
        return _Readouts.apply(problem, *x, *parameters)
    parts = []
    for turn, own in enumerate(x.split(step)):
        settings = problem.settings.from_patient(turn * step)
        part = problem._replace(settings=settings, keeps_z=False)
        parts.append(_Readouts.apply(part, *own, *parameters))
    outs, weights = zip(*parts, strict=True)
    return torch.cat(outs, 2), torch.cat(weights, 2) if problem.with_weights else None


def is_one_cpu_pass(graph: Graph, patients: int, weight: Tensor) -> bool:
    """Whether the SIMD kernels take the whole batch at once, as bags and `scores` need."""
    return lanes_for(weight) != binary.GRID_LANES and patients <= _patients_at_once(graph, weight)


def scores(problem: Problem, row: Tensor, x: Batch, *parameters: Tensor) -> Tensor:
    """(patients, 1). ``parameters`` go on with the bias and a (heads or 1, all nodes, 1) output
    weight, and ``row`` finds each of those nodes in the graph.
    """
    wanted = torch.is_grad_enabled() and any(t.requires_grad for t in (x.dense, *parameters))
    return _Scores.apply((problem, row.numpy(), wanted), *x, *parameters)


def _patients_at_once(graph: Graph, weight: Tensor) -> int:
    each = graph.nodes * weight.shape[1] * weight.shape[2] * weight.element_size()
    return max(1, _LARGEST_PROJECTION_BYTES // (each * binary.GRID_LANES)) * binary.GRID_LANES


class _Readouts(torch.autograd.Function):
    """The backward pass overwrites z with its gradient, which halves the memory that a step moves
    through. A registered operator may not do that to a saved tensor, so this is a Function.
    """

    @staticmethod
    def forward(ctx: Any, problem: Problem, *tensors: Tensor) -> tuple[Tensor, Tensor | None]:
        step = _Step(problem, tensors, lanes_for(tensors[4]))
        heads, patients = tensors[4].shape[1], len(tensors[0])
        out = step.launcher.empty(heads, problem.graph.nodes, patients)
        weights = None
        if problem.with_weights:
            weights = out.new_empty(heads, problem.graph.edges, patients)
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
        vectors = step.attend(z=z, grad_z=z, grad_out=grad_out)
        return *step.project_back(z, ctx.needs_input_grad), *vectors.unbind()


class Scored:
    """A batch's single scores, with no autograd. The arguments are those of `scores`.

    With one score, a patient's gradients are known but for one factor. So they are found while
    the patient is in cache, and what is left is to scale and sum them. The small arrays are
    NumPy's, whose calls cost a fraction of torch's. csrc/arguments.h has the rows of `report`.
    """

    def __init__(
        self, problem: Problem, row: np.ndarray, with_gradients: bool, *tensors: Tensor
    ) -> None:
        bias, output_weight = tensors[8:]
        step, nodes = _Step(problem, tensors, lanes_for(tensors[4])), problem.graph.nodes
        listed = [np.bincount(row, own) for own in output_weight.numpy(force=True)[:, :, 0]]
        _, heads, width = tensors[4].shape
        merged = heads // len(listed)
        shape = len(listed), nodes + 2 + 3 * merged * width, step.launcher.patients
        self.step, self.row = step, row
        self.report, self.grad_z = step.launcher.empty(*shape), step.project()
        step.attend(
            merged=merged,
            z=self.grad_z,
            grad_z=self.grad_z if with_gradients else None,
            bias=bias,
            output_weight=torch.from_numpy(np.array(listed, np.float32)),
            out=self.report,
        )
        self.scores = self.report.numpy()[:, nodes, :, None].sum(0)

    def descend(self, grad: np.ndarray, velocity: Tensor, descent: Descent) -> list[np.ndarray]:
        """Move the weight by the scores' gradient, and return the later parameters' gradients."""
        step, scale = self.step, torch.from_numpy(grad)
        gradients = _small_gradients(step, self.row, self.report, grad)
        membership = step.problem.membership
        step.launcher.descend(step.x, membership, self.grad_z, scale, velocity, descent)
        return gradients


def _small_gradients(
    step: "_Step", row: np.ndarray, report: Tensor, grad: np.ndarray
) -> list[np.ndarray]:
    nodes, width = step.problem.graph.nodes, step.launcher.like.shape[2]
    sums = np.einsum("grp,po->gro", report.numpy(), grad)
    vectors = sums[:, nodes + 2 :].reshape(-1, 3, width).swapaxes(0, 1).copy()
    return [*vectors, np.array(sums[:, nodes + 1].sum()), sums.take(row, 1)]


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, task: tuple[Problem, np.ndarray, bool], *tensors: Tensor) -> Tensor:
        scored = Scored(*task, *tensors)
        ctx.save_for_backward(*tensors, scored.report, scored.grad_z)
        ctx.problem, ctx.lanes, ctx.row = task[0], scored.step.launcher.lanes, scored.row
        return torch.from_numpy(scored.scores)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, report, grad_z = ctx.saved_tensors
        step = _Step(ctx.problem, tensors, ctx.lanes)
        small = _small_gradients(step, ctx.row, report, grad.numpy(force=True))
        return *step.project_back(grad_z, ctx.needs_input_grad, grad), *map(torch.from_numpy, small)


class _Step:
    """The kernel calls on a Function's tensors: a Batch, the weight, and the three vectors."""

    def __init__(self, problem: Problem, tensors: Any, lanes: int) -> None:
        self.problem, self.x = problem, Batch(*tensors[:4])
        self.launcher = Launcher(tensors[4], self.x.dense.shape[0], lanes, problem.bagged)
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
