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

#: Past this many terms and bags, batches are sorted one by one instead. A term takes 8 bytes.
_MOST_TERMS = 2**25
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


def _arrange(calls: sparse.csr_array, dense: int, membership: Membership) -> Bags | None:
    patients, nodes = calls.shape[0], membership.nodes
    column = membership.member.numpy() - dense
    node, column = np.repeat(np.arange(nodes), membership.sizes)[column >= 0], column[column >= 0]
    plain_terms = np.bincount(calls.indices, minlength=calls.shape[1])[column].sum()
    if not 0 < plain_terms <= _MOST_TERMS - patients * nodes:
        return None
    start = np.searchsorted(node, np.arange(nodes + 1))
    place = (np.arange(len(node)) - start[node]).astype(np.int32)
    child, parent = _links(calls[:: patients // (_COMPARED + 1) + 1], column, start)

    pairs = np.arange(len(column))
    signs = np.repeat(np.array([1, -1], np.float32), [len(pairs), len(child)])
    cells = np.append(pairs, child).astype(np.int32), np.append(column, column[parent])
    terms = (sparse.csr_array((signs, cells), (len(pairs), calls.shape[1])) @ calls.T).T.tocsr()
    bag_start = [
        begin + np.searchsorted(terms.indices[begin:end], start)
        for begin, end in pairwise(terms.indptr)
    ]
    fields = (
        np.column_stack(bag_start),
        np.column_stack([place[terms.indices], terms.data.view(np.int32)]),
        np.searchsorted(node[child], np.arange(nodes + 1)),
        np.column_stack([place[child], place[parent]]),
    )
    return Bags(
        patients, *(torch.from_numpy(field.astype(np.int32, copy=False)) for field in fields)
    )


def _links(calls: sparse.csr_array, column: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(child, parent) positions in ``column``, whose nodes begin at ``start``. Parents come first.

    A member's parent is the most similar of its node's rarer members.
    """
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
