"""The operators in plain PyTorch: the fallback, and what the kernels are tested against.

Tensors are node-major here, so that gathering over edges moves long contiguous rows.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from graphpath.ops.batch import Batch
from graphpath.ops.settings import GOLDEN, Settings, dropout_cut
from graphpath.ops.structure import Membership


def project(x: Batch, weight: Tensor, membership: Membership) -> Tensor:
    """PAFE times W without building PAFE: (nodes, patients, heads, width)."""
    sizes, member = membership.sizes, membership.member.long()
    inputs = x.to_dense().T.index_select(0, member).split(sizes)
    weights = weight.flatten(1).index_select(0, member).split(sizes)
    z = torch.stack([own.T @ rows for own, rows in zip(inputs, weights, strict=True)])
    return z.unflatten(2, weight.shape[1:])


def attend(
    z: Tensor, edge_index: Tensor, att_src: Tensor, att_dst: Tensor, settings: Settings
) -> tuple[Tensor, Tensor]:
    """Mixed values shaped like ``z``, and (edges, patients, heads) attention weights."""
    source, target = edge_index
    src_score, dst_score = (z * att_src).sum(3), (z * att_dst).sum(3)
    scores = src_score.index_select(0, source) + dst_score.index_select(0, target)
    scores = functional.leaky_relu(scores, settings.negative_slope)
    by_target = target.view(-1, 1, 1).expand_as(scores)
    top = torch.zeros_like(src_score).scatter_reduce_(
        0, by_target, scores.detach(), "amax", include_self=False
    )
    scores = (scores - top.index_select(0, target)).exp()
    totals = torch.zeros_like(top).index_add_(0, target, scores)
    weights = scores / totals.index_select(0, target)

    gain = z.new_full(source.shape, settings.neighbour_gain).masked_fill_(source == target, 1)
    coefficients = weights * (gain.view(-1, 1, 1) / (1 - settings.edge_dropout))
    if settings.edge_dropout:
        draws = _draws(weights, settings.seed, stream=0)
        coefficients = coefficients * (draws >= dropout_cut(settings.edge_dropout))
    return _mix(z, coefficients, source, target) + settings.residual * z, weights.detach()


def read_out(mixed: Tensor, readout: Tensor, settings: Settings) -> Tensor:
    """ELU, dropout and each head's dot product with ``readout``: (nodes, patients, heads)."""
    hidden = functional.elu(mixed)
    if settings.unit_dropout:
        steps = _unit_steps(mixed.shape[3], mixed.device)
        draws = (_draws(mixed, settings.seed, stream=1) | 1).unsqueeze(3) * steps
        hidden = torch.where(draws >= dropout_cut(settings.unit_dropout), hidden, 0)
    return (hidden * readout).sum(3) / (1 - settings.unit_dropout)


def _mix(z: Tensor, coefficients: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Each (node, patient, head) is a weighted bag of rows, so no message is ever stored."""
    nodes, patients, heads, width = z.shape
    copies = torch.arange(patients * heads, device=z.device).unsqueeze(1)
    starts = torch.searchsorted(target.contiguous(), torch.arange(nodes, device=z.device))
    bags = functional.embedding_bag(
        (source + copies * nodes).flatten(),
        z.permute(1, 2, 0, 3).reshape(-1, width),
        (starts + copies * len(source)).flatten(),
        mode="sum",
        per_sample_weights=coefficients.permute(1, 2, 0).flatten(),
    )
    return bags.view(patients, heads, nodes, width).permute(2, 0, 1, 3)


def _draws(like: Tensor, seed: int, stream: int) -> Tensor:
    """The kernels' int32 draw for each (edge or node, patient, head); see csrc/attention.h."""
    items, patients, heads = like.shape[:3]
    golden = _int32(GOLDEN)
    patient = torch.arange(patients, dtype=torch.int32, device=like.device)
    site = torch.arange(items * heads, dtype=torch.int32, device=like.device) * 2 + stream
    key = _scramble(patient * golden + _int32(seed))
    return _scramble(key.view(1, patients, 1) ^ (site * golden).view(items, 1, heads))


@cache
def _unit_steps(width: int, device: torch.device) -> Tensor:
    powers = [_int32(pow(0x915F77F5, unit, 2**32)) for unit in range(width)]
    return torch.tensor(powers, dtype=torch.int32, device=device)


def _scramble(bits: Tensor) -> Tensor:
    def fold(value: Tensor, shift: int) -> Tensor:
        return value ^ ((value >> shift) & (2 ** (32 - shift) - 1))

    return fold(fold(fold(bits, 16) * _int32(0x85EBCA6B), 13) * _int32(0xC2B2AE35), 16)


def _int32(bits: int) -> int:
    return (bits + 2**31) % 2**32 - 2**31
