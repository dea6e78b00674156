"""Allocating for the native kernels and calling them. Arguments are already checked."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graphpath.errors import InputError, suggestion
from graphpath.ops import binary, buffers
from graphpath.ops.batch import Batch
from graphpath.ops.settings import Settings, dropout_cut
from graphpath.ops.structure import Graph, Membership

_GRID_SLICES = 256
#: The most members of a node, and nodes of a feature, that one thread of the grid walks.
_MEMBERS_PER_THREAD, _OWNERS_PER_THREAD = 64, 16
#: Threads share a wider weight's gradient by columns, and one this narrow by nodes.
_PANEL_COLUMNS = 64


def cpu_kernels() -> dict[str, int]:
    """The lane count of each kernel that this processor can run, fastest first."""
    vectors = {"avx512": 16, "avx2": 8, "baseline": 4}
    usable = {name: n for name, n in vectors.items() if n <= binary.extension.widest_lanes}
    return usable | {"grid": binary.GRID_LANES}


def lanes_for(values: Tensor) -> int:
    """How many patients share a tile. GRAPHPATH_KERNEL overrides the choice on the CPU."""
    if values.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"The native kernel takes float32 or float64, not {values.dtype}.")
    if not values.is_cpu or values.dtype == torch.float64:
        return binary.GRID_LANES
    name = os.environ.get("GRAPHPATH_KERNEL")
    if not name:
        return int(binary.extension.widest_lanes)
    if name not in (kernels := cpu_kernels()):
        raise InputError(f"GRAPHPATH_KERNEL={name} cannot run here. {suggestion(name, kernels)}")
    return kernels[name]


@dataclass(frozen=True)
class Launcher:
    """One batch, on the type and device of ``like``, which ends in (heads, width)."""

    like: Tensor
    patients: int
    lanes: int

    @property
    def tiles(self) -> int:
        return (self.patients + self.lanes - 1) // self.lanes

    @property
    def on_grid(self) -> bool:
        return self.lanes == binary.GRID_LANES

    def empty(self, *shape: int) -> Tensor:
        return buffers.empty(self.like, *shape)

    def attention(self, graph: Graph, settings: Settings, merged: int = 1, **given: Any) -> Any:
        """With ``grad_z``, returns the gradients of att_src, att_dst and readout for each patient,
        as (tiles, heads, 3, width, lanes).
        """
        heads, width = self.like.shape[-2:]
        nodes, edges, threads = len(graph.node_id), len(graph.in_source), torch.get_num_threads()
        slices = min(nodes, _GRID_SLICES) if self.on_grid else 1
        scratch_size = 4 * nodes + 5 * edges + (1 if "readout" in given else 2) * nodes * width
        at_work = self.tiles * heads if self.on_grid else threads * merged
        partials = None
        if given.get("grad_z") is not None:
            partials = self.like.new_zeros(self.tiles, heads, slices, 3, width, self.lanes)
        arguments = {
            "nodes": nodes,
            "senders": len(graph.out_start) - 1,
            "edges": edges,
            "merged": merged,
            "slices": slices,
            "partials": partials,
            "scratch": self.empty(at_work, scratch_size, self.lanes),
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
        self._call(binary.extension.attention, threads, arguments | graph._asdict() | given)
        if partials is None:
            return None
        return partials.sum(2) if slices > 1 else partials.squeeze(2)

    def project(self, x: Batch, membership: Membership) -> Tensor:
        """z, packed."""
        heads, width = self.like.shape[-2:]
        z = self.empty(self.tiles, heads, len(membership.sizes), width, self.lanes)
        given: dict[str, Any] = {"z": z}
        if self.on_grid:
            given |= self._pieces(membership, _MEMBERS_PER_THREAD, self.tiles * self.lanes)
            given["column_tiles"] = x.column_start.new_empty(len(x.column_start), self.tiles, 2)
        self._projection(x, membership, given)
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
        """The gradients of ``x.dense`` and the weight. ``scale`` multiplies each patient's."""
        given: dict[str, Any] = {"grad_z": grad_z, "grad_scale": scale}
        grad_dense = grad_weight = None
        if for_dense:
            grad_dense = given["grad_dense"] = self.empty(x.dense.shape[1], self.patients)
        if for_weight:
            grad_weight = self.empty(*self.like.shape) if self.patients else self.like * 0
            given["grad_weight"] = grad_weight
            if self.on_grid:
                given |= self._pieces(membership, _OWNERS_PER_THREAD, 1)
                given["grad_rows"] = grad_z.permute(2, 0, 4, 1, 3)
            elif self.like.shape[1] * self.like.shape[2] <= _PANEL_COLUMNS:
                given["overflow"] = self.empty(*self.like.shape)
        self._projection(x, membership, given)
        if grad_dense is not None:
            grad_dense = (grad_dense if scale is None else grad_dense.mul_(scale)).T
        return grad_dense, grad_weight

    def _pieces(self, membership: Membership, piece: int, copies: int) -> dict[str, Any]:
        cuts = len(membership.member) // piece + 1
        return {"piece": piece, "overflow": self.empty(cuts, copies, *self.like.shape[-2:])}

    def _projection(self, x: Batch, membership: Membership, given: dict[str, Any]) -> None:
        arguments = {
            "nodes": len(membership.sizes),
            "features": x.features,
            "dense_features": x.dense.shape[1],
            "pairs": len(membership.member),
            "piece": 0,
            "weight": self.like,
            "packed_dense": self.empty(x.dense.shape[1], self.tiles, self.lanes),
        }
        arguments |= x._asdict() | membership._asdict() | given
        self._call(binary.extension.projection, torch.get_num_threads(), arguments)

    def _call(self, kernel: Any, threads: int, arguments: dict[str, Any]) -> None:
        if not self.patients:
            return
        heads, width = self.like.shape[-2:]
        sizes = {"patients": self.patients, "tiles": self.tiles, "heads": heads, "width": width}
        # Outputs are contiguous already. The copies of inputs must live until the call returns.
        held = {name: t.contiguous() for name, t in arguments.items() if isinstance(t, Tensor)}
        device, on_cuda = self.like.device, self.like.is_cuda
        stream = (
            (device.index, torch.cuda.current_stream(device).cuda_stream) if on_cuda else (-1, 0)
        )
        is_double = self.like.dtype == torch.float64
        target = binary.extension.Target(self.lanes, is_double, threads, *stream)
        with torch.cuda.device(device) if on_cuda else nullcontext():
            kernel(target, sizes | arguments | binary.addresses(**held))
