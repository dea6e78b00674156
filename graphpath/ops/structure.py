"""Index tensors, checked and rearranged once for the kernels."""

import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

Derived = TypeVar("Derived")
LARGEST_INDEX = 2**31 - 1


class Indices:
    """Sizes and tensors that a kernel takes by name, in call after call."""

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return {k: v.data_ptr() if isinstance(v, Tensor) else v for k, v in vars(self).items()}


@dataclass(frozen=True, eq=False)
class Graph(Indices):
    """Nodes and edges as the kernels walk them. csrc/arguments.h describes the fields."""

    nodes: int
    senders: int
    edges: int
    node_id: Tensor
    edge_id: Tensor
    in_start: Tensor
    in_source: Tensor
    silent: Tensor
    out_start: Tensor
    out_target: Tensor
    out_slot: Tensor


class Adjacency(NamedTuple):
    """Distinct edges with a self-loop on every node, sorted by target and then by source."""

    edge_index: Tensor
    graph: Graph


@dataclass(frozen=True, eq=False)
class Membership(Indices):
    """Each node's features, each feature's nodes, and on the host each node's size."""

    nodes: int
    features: int
    pairs: int
    member_start: Tensor
    member: Tensor
    owner_start: Tensor
    owner: Tensor
    sizes: list[int]


class Reach(NamedTuple):
    """The nodes that an input reaches, and one that stands for the rest. ``row`` finds each."""

    graph: Graph
    membership: Membership
    row: Tensor


class Seal:
    """Tells whether tensors on a device are the same and unchanged, without reading them back.

    It never vouches for tensors on the host: NumPy can change those unseen, and they are cheap to
    read.
    """

    def __init__(self, *tensors: Tensor) -> None:
        tracked = not any(tensor.is_cpu or tensor.is_inference() for tensor in tensors)
        self._marks = [(weakref.ref(t), t._version) for t in tensors] if tracked else []

    def holds(self, *tensors: Tensor) -> bool:
        return bool(self._marks) and all(
            known() is tensor and version == tensor._version
            for (known, version), tensor in zip(self._marks, tensors, strict=True)
        )


@dataclass
class _Memory:
    key: object
    seal: Seal
    values: list[np.ndarray]
    derived: Any


def _remembered(build: Callable[..., Derived]) -> Callable[..., Derived]:
    """Cache a function of index tensors and then sizes. ``build`` gets arrays, and the device."""
    recent: deque[_Memory] = deque(maxlen=4)

    @wraps(build)
    def derive(*arguments: Any) -> Derived:
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        sizes, device = arguments[len(tensors) :], tensors[0].device
        alike = [memory for memory in tuple(recent) if memory.key == (sizes, device)]
        for memory in alike:
            if memory.seal.holds(*tensors):
                return memory.derived
        values = [_read(pairs) for pairs in tensors]
        for memory in alike:
            if all(map(np.array_equal, memory.values, values)):
                memory.seal = Seal(*tensors)
                return memory.derived
        with torch.inference_mode(False):  # what is cached may later be saved for a backward pass
            derived = build(*values, *sizes, device)
        copies = [array.copy() for array in values]
        recent.appendleft(_Memory((sizes, device), Seal(*tensors), copies, derived))
        return derived

    return derive


def _read(pairs: Tensor) -> np.ndarray:
    if pairs.ndim != 2 or len(pairs) != 2 or pairs.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"Indices must be integers of shape (2, n), not {pairs.dtype} {tuple(pairs.shape)}."
        )
    return pairs.cpu().numpy()


@_remembered
def adjacency_of(edges: np.ndarray, nodes: int, device: torch.device) -> Adjacency:
    source, target = _with_loops(edges, nodes)
    edge_index = torch.tensor(np.stack([source, target]), dtype=torch.long, device=device)
    return Adjacency(edge_index, _graph(source, target, np.arange(nodes), nodes, nodes, device))


@_remembered
def membership_of(pairs: np.ndarray, features: int, nodes: int, device: torch.device) -> Membership:
    return _membership(_pattern(pairs, ("feature", features), ("node", nodes)), device)


@_remembered
def reach_of(
    pairs: np.ndarray, edges: np.ndarray, features: int, nodes: int, device: torch.device
) -> Reach:
    source, target = _with_loops(edges, nodes)
    members = _pattern(pairs, ("feature", features), ("node", nodes))
    sends = np.diff(members.indptr) > 0
    sends[0] |= not sends.any()  # an empty z would have no address
    heard = np.bincount(target[sends[source]], minlength=nodes)
    order = np.lexsort((heard == 0, ~sends))
    listed, senders = order[: np.count_nonzero(heard) + 1], int(sends.sum())
    row = np.argsort(order).clip(max=len(listed) - 1)
    return Reach(
        _graph(source, target, listed, senders, nodes, device),
        _membership(members[listed[:senders]], device),
        torch.tensor(row, device=device),
    )


def _with_loops(edges: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    loops = np.tile(np.arange(nodes), (2, 1))
    incoming = _pattern(np.hstack([edges, loops]), ("node", nodes), ("node", nodes))
    return incoming.indices, np.repeat(np.arange(nodes), np.diff(incoming.indptr))


def _graph(
    source: np.ndarray,
    target: np.ndarray,
    listed: np.ndarray,
    senders: int,
    nodes: int,
    device: torch.device,
) -> Graph:
    row = np.full(nodes, len(listed))
    row[listed] = np.arange(len(listed))
    source, target = row[source], row[target]
    silent = np.bincount(target[source >= senders], minlength=len(listed))[: len(listed)]
    carrying = np.flatnonzero(source < senders)
    edge_id = carrying[np.argsort(target[carrying], kind="stable")]
    source, target = source[edge_id], target[edge_id]
    by_source = np.argsort(source, kind="stable")
    in_start = np.searchsorted(target, np.arange(len(listed) + 1))
    out_start = np.searchsorted(source[by_source], np.arange(senders + 1))
    outgoing = out_start, target[by_source], np.argsort(by_source)
    tensors = _int32((listed, edge_id, in_start, source, silent, *outgoing), device)
    return Graph(len(listed), senders, len(edge_id), *tensors)


def _membership(members: sparse.csr_array, device: torch.device) -> Membership:
    owners = members.tocsc()
    start, member, owner_start, owner = _int32(
        (members.indptr, members.indices, owners.indptr, owners.indices), device
    )
    (nodes, features), sizes = members.shape, np.diff(members.indptr).tolist()
    return Membership(nodes, features, members.nnz, start, member, owner_start, owner, sizes)


def _pattern(pairs: np.ndarray, *bounds: tuple[str, int]) -> sparse.csr_array:
    """Distinct (column, row) pairs."""
    for indices, (what, count) in zip(pairs, bounds, strict=True):
        if max(count, len(indices)) > LARGEST_INDEX:
            raise ValueError(f"At most {LARGEST_INDEX} {what}s or pairs are supported.")
        if len(outside := indices[(indices < 0) | (indices >= count)]):
            raise ValueError(f"The {what} index {outside[0]} is outside 0 to {count - 1}.")
    shape = bounds[1][1], bounds[0][1]
    pattern = sparse.csr_array((np.ones(pairs.shape[1], bool), (pairs[1], pairs[0])), shape)
    pattern.sum_duplicates()
    return pattern


def _int32(arrays: tuple[np.ndarray, ...], device: torch.device) -> list[Tensor]:
    return [torch.tensor(array, dtype=torch.int32, device=device) for array in arrays]
