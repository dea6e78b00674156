"""Allocating for the native kernels and calling them. Arguments are already checked."""

import os
from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphpath.errors import InputError, suggestion
from graphpath.ops import binary, buffers
from graphpath.ops.bags import BaggedRows
from graphpath.ops.batch import Batch
from graphpath.ops.settings import Settings, dropout_cut
from graphpath.ops.structure import Graph, Membership

_GRID_SLICES = 256
#: The most members of a node, and nodes of a feature, that one thread of the grid walks.
_MEMBERS_PER_THREAD, _OWNERS_PER_THREAD = 64, 16


def cpu_kernels() -> dict[str, int]:
    """The lane count of each kernel that this processor can run, fastest first."""
    vectors = {"avx512": 16, "avx2": 8, "baseline": 4}
    usable = {name: n for name, n in vectors.items() if n <= binary.extension.widest_lanes}
    return usable | {"grid": binary.GRID_LANES}


def lanes_for(values: Tensor, most: int = 16) -> int:
    """How many patients share a tile. GRAPHPATH_KERNEL overrides the choice on the CPU."""
    if values.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"The native kernel takes float32 or float64, not {values.dtype}.")
    if not values.is_cpu or values.dtype == torch.float64:
        return binary.GRID_LANES
    name = os.environ.get("GRAPHPATH_KERNEL")
    if not name:
        return min(int(binary.extension.widest_lanes), most)
    if name not in (kernels := cpu_kernels()):
        raise InputError(f"GRAPHPATH_KERNEL={name} cannot run here. {suggestion(name, kernels)}")
    return kernels[name]


class Descent(NamedTuple):
    """The settings of SGD."""

    learning_rate: float
    weight_decay: float
    momentum: float


class Launcher:
    """One batch, on the type and device of ``like``, which ends in (heads, width)."""

    def __init__(
        self, like: Tensor, patients: int, lanes: int, bagged: BaggedRows | None = None
    ) -> None:
        self.like, self.patients, self.lanes, self.bagged = like, patients, lanes, bagged
        self.tiles, self.on_grid = -(-patients // lanes), lanes == binary.GRID_LANES
        self.threads = torch.get_num_threads()

    def empty(self, *shape: int) -> Tensor:
        return buffers.empty(self.like, *shape)

    def attention(
        self, graph: Graph, settings: Settings, merged: int = 1, **given: Tensor | None
    ) -> Any:
        """With ``grad_out``, returns the gradients of att_src, att_dst and readout, stacked."""
        heads, width = self.like.shape[-2:]
        slices = min(graph.nodes, _GRID_SLICES) if self.on_grid else 1
        spare_rows = 1 if "readout" in given and not self.on_grid else graph.nodes
        scratch_size = 4 * graph.nodes + 5 * graph.edges + (graph.nodes + spare_rows) * width
        at_work = self.tiles * heads if self.on_grid else self.threads * merged
        given["scratch"] = self._scratch("attention", at_work, scratch_size, self.lanes)
        if given.get("grad_z") is not None:
            shape = self.tiles, heads, slices, 3, width, self.lanes
            given["partials"] = partials = self._scratch("partials", *shape)
        numbers = {
            "merged": merged,
            "slices": slices,
            "scratch_size": scratch_size,
            "slope": settings.negative_slope,
            "residual": settings.residual,
            "neighbour_gain": settings.neighbour_gain,
            "edge_scale": 1 / (1 - settings.edge_dropout),
            "unit_scale": 1 / (1 - settings.unit_dropout),
            "edge_cut": dropout_cut(settings.edge_dropout),
            "unit_cut": dropout_cut(settings.unit_dropout),
            "seed": settings.seed % 2**32,
        }
        self._call(binary.extension.attention, numbers | graph.arguments, given)
        return partials.sum((0, 2, 5)).transpose(0, 1) if "grad_out" in given else None

    def project(self, x: Batch, membership: Membership) -> Tensor:
        """z, packed."""
        heads, width = self.like.shape[-2:]
        z = self.empty(self.tiles, heads, membership.nodes, width, self.lanes)
        given: dict[str, Tensor | None] = {"z": z}
        if self.on_grid:
            given["column_tiles"] = x.column_start.new_empty(len(x.column_start), self.tiles, 2)
        self._projection(x, membership, given, _MEMBERS_PER_THREAD, self.tiles * self.lanes)
        return z

    def project_back(
        self,
        x: Batch,
        membership: Membership,
        grad_z: Tensor,
        scale: Tensor | None,
        for_dense: bool,
        for_weight: bool,
    ) -> tuple[Tensor | None, Tensor | None]:
        """The gradients of ``x.dense`` and the weight. (patients, 1) ``scale`` multiplies them."""
        given = {"grad_z": grad_z, "grad_scale": scale}
        grad_dense = grad_weight = None
        if for_dense:
            grad_dense = given["grad_dense"] = self.empty(x.dense.shape[1], self.patients)
        if for_weight:
            grad_weight = self.empty(*self.like.shape) if self.patients else self.like * 0
            given["grad_weight"] = grad_weight
            if self.on_grid:
                given["grad_rows"] = grad_z.permute(2, 0, 4, 1, 3)
            else:
                given["overflow"] = self._scratch("overflow", *self.like.shape)
        self._projection(x, membership, given, _OWNERS_PER_THREAD, 1)
        if grad_dense is not None:
            grad_dense = (grad_dense if scale is None else grad_dense.mul_(scale.T)).T
        return grad_dense, grad_weight

    def descend(
        self,
        x: Batch,
        membership: Membership,
        grad_z: Tensor,
        scale: Tensor,
        velocity: Tensor,
        descent: Descent,
    ) -> None:
        """Like `project_back`, but moves the weight. ``velocity`` is kept times the momentum."""
        given = {"grad_z": grad_z, "grad_scale": scale, "grad_weight": velocity}
        given |= {"stepped": self.like, "overflow": self._scratch("overflow", *self.like.shape)}
        self._projection(x, membership, given, _OWNERS_PER_THREAD, 1, **descent._asdict())

    def _scratch(self, role: str, *shape: int) -> Tensor:
        return buffers.scratch(self.like, role, *shape)

    def _projection(
        self,
        x: Batch,
        membership: Membership,
        given: dict[str, Any],
        piece: int,
        copies: int,
        **numbers: float,
    ) -> None:
        """A thread of the grid walks a ``piece`` of a list, and each piece has ``copies`` sums."""
        dense = x.dense.shape[1]
        numbers |= {"dense_features": dense, "piece": piece, "cohort": 0} | membership.arguments
        given["weight"] = self.like
        given["packed_dense"] = self._scratch("dense", dense, self.tiles, self.lanes)
        if self.on_grid:
            cuts = membership.pairs // piece + 1
            given["overflow"] = self.empty(cuts, copies, *self.like.shape[-2:])
        if self.bagged:
            numbers |= self.bagged.bags.arguments
            given["rows"] = self.bagged.rows
        self._call(binary.extension.projection, numbers, x._asdict() | given)

    def _call(self, kernel: Any, numbers: dict[str, Any], tensors: dict[str, Any]) -> None:
        if not self.patients:
            return
        heads, width = self.like.shape[-2:]
        numbers |= {"patients": self.patients, "tiles": self.tiles, "heads": heads, "width": width}
        # Outputs are contiguous already. The copies of inputs must live until the call returns.
        held = {name: t.contiguous() for name, t in tensors.items() if t is not None}
        numbers |= binary.addresses(**held)
        target = self.lanes, self.like.dtype == torch.float64, self.threads
        if not self.like.is_cuda:
            kernel(numbers, *target, -1, 0)
            return
        device = self.like.device
        with torch.cuda.device(device):
            kernel(numbers, *target, device.index, torch.cuda.current_stream(device).cuda_stream)
