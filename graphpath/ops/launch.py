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
from graphpath.ops.structure import Adjacency, Membership

_GRID_SLICES = 256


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
    """One problem size, on the type and device of ``like``, which ends in (heads, width)."""

    like: Tensor
    patients: int
    nodes: int
    lanes: int

    @property
    def tiles(self) -> int:
        return (self.patients + self.lanes - 1) // self.lanes

    @property
    def packed_shape(self) -> tuple[int, ...]:
        heads, width = self.like.shape[-2:]
        return self.tiles, heads, self.nodes, width, self.lanes

    def empty(self, *shape: int) -> Tensor:
        return buffers.empty(self.like, *shape)

    def attention(self, graph: Adjacency, settings: Settings, **tensors: Tensor | None) -> Any:
        """Run either pass. Backward returns the gradients of att_src, att_dst and readout."""
        heads, width = self.like.shape[-2:]
        on_grid = self.lanes == binary.GRID_LANES
        edges, threads = len(graph.in_source), torch.get_num_threads()
        slices = min(self.nodes, _GRID_SLICES) if on_grid else 1
        copies = 1 if tensors.get("readout") is not None else 2
        scratch_size = 3 * (self.nodes + edges) + copies * self.nodes * width
        scratch = self.empty(self.tiles * heads if on_grid else threads, scratch_size, self.lanes)
        partials = None
        if "grad_out" in tensors:
            partials = self.like.new_zeros(self.tiles, heads, slices, 3, width, self.lanes)
        scalars = {
            "edges": edges,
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
        tensors |= graph._asdict() | {"scratch": scratch, "partials": partials}
        self._call(binary.extension.attention, threads, scalars, tensors)
        return None if partials is None else partials.sum((0, 2, 5)).transpose(0, 1).contiguous()

    def projection(self, x: Batch, membership: Membership, **tensors: Tensor | None) -> None:
        dense = x.dense.shape[1]
        tensors |= x._asdict() | membership._asdict()
        tensors["weight"] = self.like
        tensors["packed_dense"] = self.empty(dense, self.tiles, self.lanes)
        scalars = {"features": x.features, "dense_features": dense}
        self._call(binary.extension.projection, torch.get_num_threads(), scalars, tensors)

    def _call(self, kernel: Any, threads: int, scalars: dict, tensors: dict) -> None:
        if not self.patients:
            return
        heads, width = self.like.shape[-2:]
        sizes = {"patients": self.patients, "tiles": self.tiles, "nodes": self.nodes}
        sizes |= {"heads": heads, "width": width}
        # Outputs are contiguous already. The copies of inputs must live until the call returns.
        held = {name: value.contiguous() for name, value in tensors.items() if value is not None}
        device, on_cuda = self.like.device, self.like.is_cuda
        stream = (
            (device.index, torch.cuda.current_stream(device).cuda_stream) if on_cuda else (-1, 0)
        )
        is_double = self.like.dtype == torch.float64
        target = binary.extension.Target(self.lanes, is_double, threads, *stream)
        with torch.cuda.device(device) if on_cuda else nullcontext():
            kernel(target, sizes | scalars | binary.addresses(**held))
