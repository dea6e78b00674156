"""A cohort's sparse features arranged once for the projection, when it is visited in every epoch.

Each patient has a bag of terms for each node, so no batch needs sorting. Neighbouring genes mostly
share their copy number, so a member may be given as its difference from a similar one, its parent.
The parent's weight then stands for both: ``x a + y b = x (a + b) + (y - x) b``.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphpath.ops.batch import Batch, Draw, Samples
from graphpath.ops.structure import Indices, Membership

#: Past this many terms and bags, batches are sorted one by one instead. A term takes 4 bytes.
_MOST_TERMS = 2**24
#: The bits of a term that name its member. They are 0 in a float32 that is a small whole or half.
_MEMBER_BITS = 0xFFFF
#: Parents are chosen from at most this many patients, and among this many members at a time.
_COMPARED = 1024
#: The shares of patients in whom a member must be non-zero, and whose terms a parent must save.
_COMMON, _SAVED = 1 / 20, 1 / 80


@dataclass(frozen=True, eq=False)
class Bags(Indices):
    """csrc/arguments.h describes the fields."""

    cohort: int
    bag_start: Tensor
    items: Tensor
    link_start: Tensor
    links: Tensor


class BaggedRows(NamedTuple):
    bags: Bags
    rows: Tensor


class _Arranged(NamedTuple):
    membership: Membership
    bags: Bags | None
    every_row: Tensor


_arranged: WeakKeyDictionary[Samples, _Arranged] = WeakKeyDictionary()


def bagged(draw: Draw, membership: Membership) -> tuple[Batch, BaggedRows | None]:
    """The dense block and the bags; or the whole batch, and None."""
    samples, rows = draw
    known = _arranged.get(samples)
    if known is None or not _same(known.membership, membership):
        bags = _arrange(samples.calls(), samples.dense.shape[1], membership)
        known = _arranged[samples] = _Arranged(membership, bags, torch.arange(len(samples)))
    if known.bags is None:
        return Batch.of(draw), None
    rows = known.every_row.index_select(0, rows)  # a checked copy
    return Batch.of(samples.dense.index_select(0, rows)), BaggedRows(known.bags, rows)


def _same(one: Membership, other: Membership) -> bool:
    return one is other or (one.sizes == other.sizes and torch.equal(one.member, other.member))


class Terms(NamedTuple):
    """A cohort's sparse features as terms of the (node, member) pairs, which go node by node.

    Attributes
    ----------
    values : (patients, pairs)
        A child's are its differences from its parent's.
    links : (2, links)
        Children, then their parents. A pair's link to its parent precedes those to it.
    start : (nodes + 1,)
        Each node's first pair.
    """

    values: sparse.csr_array
    links: np.ndarray
    start: np.ndarray


def terms_of(calls: sparse.csr_array, dense: int, membership: Membership) -> Terms:
    """``calls`` holds the features that follow the first ``dense``."""
    column = membership.member.cpu().numpy() - dense
    start = np.append(0, np.cumsum(column >= 0))[membership.member_start.cpu().numpy()]
    column = column[column >= 0]
    child, parent = links = _links(calls[:: calls.shape[0] // (_COMPARED + 1) + 1], column, start)
    signs = np.repeat(np.array([1, -1], np.float32), [len(column), len(child)])
    pairs = np.append(np.arange(len(column)), child).astype(np.int32)
    cells = pairs, np.append(column, column[parent])
    combination = sparse.csr_array((signs, cells), (len(column), calls.shape[1]))
    return Terms((combination @ calls.T).T.tocsr(), links, start)


def _arrange(calls: sparse.csr_array, dense: int, membership: Membership) -> Bags | None:
    owners = np.diff(membership.owner_start.numpy())[dense:]
    room = _MOST_TERMS - calls.shape[0] * membership.nodes
    if not 0 < owners[calls.indices].sum(dtype=np.int64) <= room:
        return None
    terms, links, start = terms_of(calls, dense, membership)
    values = terms.data.view(np.int32)
    if np.diff(start).max() > _MEMBER_BITS or (values & _MEMBER_BITS).any():
        return None
    node = np.repeat(np.arange(membership.nodes), np.diff(start))
    place = (np.arange(len(node)) - start[node]).astype(np.int32)
    bag_start = [
        begin + np.searchsorted(terms.indices[begin:end], start)
        for begin, end in pairwise(terms.indptr)
    ]
    fields = (
        np.column_stack(bag_start),
        values | place[terms.indices],
        np.searchsorted(node[links[0]], np.arange(len(start))),
        place[links.T],
    )
    tensors = (torch.from_numpy(np.ascontiguousarray(field, np.int32)) for field in fields)
    return Bags(calls.shape[0], *tensors)


def _links(calls: sparse.csr_array, column: np.ndarray, start: np.ndarray) -> np.ndarray:
    """A member's parent is the most similar of its node's rarer members."""
    patients = calls.shape[0]
    count = np.bincount(calls.indices, minlength=calls.shape[1])
    common = count > _COMMON * patients
    values, row = calls[:, common].T.toarray("C"), np.cumsum(common) - 1
    links = [np.zeros((2, 0), int)]
    for begin, end in pairwise(start):
        members = begin + np.flatnonzero(common[column[begin:end]])
        members = members[np.argsort(count[column[members]], kind="stable")]
        for first in range(0, len(members) - 1, _COMPARED):
            group = members[first : first + _COMPARED]
            own, sizes = values[row[column[group]]], count[column[group]]
            signs = np.sign(own)  # their products are exact, however BLAS orders the sums
            nearest = np.tril(2 * (signs @ signs.T) - sizes.astype(np.float32), -1).argmax(1)
            saved = sizes - np.count_nonzero(own != own[nearest], axis=1)
            worthwhile = (saved > _SAVED * patients) & (nearest < np.arange(len(group)))
            links.append(np.stack([group, group[nearest]])[:, worthwhile])
    return np.hstack(links)
