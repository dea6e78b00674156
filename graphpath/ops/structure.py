"""Index tensors, checked and rearranged once for the kernels."""

from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

Derived = TypeVar("Derived")
LARGEST_INDEX = 2**31 - 1


class Adjacency(NamedTuple):
    """Distinct edges with a self-loop on every node, sorted by target and then by source."""

    edge_index: Tensor
    in_start: Tensor
    in_source: Tensor
    out_start: Tensor
    out_edge: Tensor
    out_target: Tensor


class Membership(NamedTuple):
    """Each node's features, and each feature's nodes."""

    member_start: Tensor
    member: Tensor
    owner_start: Tensor
    owner: Tensor


def _remembered(build: Callable[..., Derived]) -> Callable[..., Derived]:
    """Cache by content, so that an index tensor changed in place is never trusted."""
    recent: deque[tuple[object, np.ndarray, Derived]] = deque(maxlen=4)

    @wraps(build)
    def derive(pairs: Tensor, *sizes: int) -> Derived:
        if pairs.ndim != 2 or len(pairs) != 2 or pairs.dtype not in (torch.int32, torch.int64):
            raise ValueError(
                f"Indices must be integers of shape (2, n), not {pairs.dtype} {tuple(pairs.shape)}."
            )
        key, values = (sizes, pairs.device), pairs.cpu().numpy()
        for known_key, known_values, derived in tuple(recent):
            if known_key == key and np.array_equal(known_values, values):
                return derived
        with torch.inference_mode(False):  # what is cached may later be saved for a backward pass
            derived = build(values, pairs.device, *sizes)
        recent.appendleft((key, values.copy(), derived))
        return derived

    return derive


@_remembered
def adjacency_of(pairs: np.ndarray, device: torch.device, nodes: int) -> Adjacency:
    loops = np.tile(np.arange(nodes), (2, 1))
    incoming = _pattern(np.hstack([pairs, loops]), ("node", nodes), ("node", nodes))
    source, target = incoming.indices, np.repeat(np.arange(nodes), np.diff(incoming.indptr))
    by_source = np.argsort(source, kind="stable")
    out_start = np.searchsorted(source[by_source], np.arange(nodes + 1))
    edge_index = torch.tensor(np.stack([source, target]), dtype=torch.long, device=device)
    arrays = incoming.indptr, source, out_start, by_source, target[by_source]
    return Adjacency(edge_index, *_int32(arrays, device))


@_remembered
def membership_of(pairs: np.ndarray, device: torch.device, features: int, nodes: int) -> Membership:
    members = _pattern(pairs, ("feature", features), ("node", nodes))
    owners = members.tocsc()
    arrays = members.indptr, members.indices, owners.indptr, owners.indices
    return Membership(*_int32(arrays, device))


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
