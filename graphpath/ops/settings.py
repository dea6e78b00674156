"""The operators' scalar settings and the checks that both back ends share."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphpath.ops.batch import Batch, Samples

#: Spreads patients and sites over the dropout hash's keys, as in csrc/attention.h.
GOLDEN = 0x9E3779B1


class Settings(NamedTuple):
    negative_slope: float
    residual: float
    neighbour_gain: float
    edge_dropout: float
    unit_dropout: float
    seed: int

    def check(self) -> None:
        for rate in (self.edge_dropout, self.unit_dropout):
            if not 0 <= rate < 1:
                raise ValueError(f"A dropout rate must be at least 0 and below 1, not {rate}.")

    def from_patient(self, first: int) -> "Settings":
        """For a part of a batch that starts there, and must drop what the whole would."""
        return self._replace(seed=(self.seed + first * GOLDEN) % 2**32)


def dropout_cut(rate: float) -> int:
    """A uniform int32 falls below this with probability ``rate``."""
    return int(rate * 2**32) - 2**31


def dropout_seed(seed: int | None, dropout: float) -> int:
    """The one given, or one from torch's generator if anything is dropped."""
    if seed is None:
        seed = int(torch.randint(2**32, ())) if dropout else 0
    return seed % 2**32


def check_heads(values: Tensor, layout: tuple[str, ...], index: Tensor, *vectors: Tensor) -> None:
    """``values`` ends in (heads, width), and each of ``vectors`` has just that shape."""
    if values.ndim != len(layout) or 0 in values.shape[-2:] or values.layout != torch.strided:
        raise ValueError(f"Expected a dense ({', '.join(layout)}), not {tuple(values.shape)}.")
    if not values.is_floating_point() or any(vector.dtype != values.dtype for vector in vectors):
        raise ValueError("Values and attention vectors must share one floating-point type.")
    if any(tensor.device != values.device for tensor in (index, *vectors)):
        raise ValueError(f"Every tensor must be on one device, here {values.device}.")
    for vector in vectors:
        if vector.shape != values.shape[-2:]:
            wanted, given = tuple(values.shape[-2:]), tuple(vector.shape)
            raise ValueError(f"Expected (heads, width) = {wanted}, not {given}.")


def check_masked(z: Tensor, edge_index: Tensor, att_src: Tensor, att_dst: Tensor) -> None:
    check_heads(z, ("patients", "nodes", "heads", "width"), edge_index, att_src, att_dst)
    if not z.shape[1]:
        raise ValueError("The graph needs at least one node.")


def check_pathway(
    weight: Tensor, membership: Tensor, edge_index: Tensor, nodes: int, *vectors: Tensor
) -> None:
    check_heads(weight, ("features", "heads", "width"), membership, *vectors)
    if edge_index.device != weight.device:
        raise ValueError(f"edge_index must be on {weight.device}, as the weights are.")
    if nodes < 1:
        raise ValueError("The graph needs at least one node.")


def check_features(x: Batch | Samples, weight: Tensor) -> None:
    if isinstance(x, Batch):
        x.check()
    if (x.features, x.dense.dtype, x.dense.device) != (len(weight), weight.dtype, weight.device):
        raise ValueError(
            f"x has {x.features} features of {x.dense.dtype} on {x.dense.device}, "
            f"but weight has {len(weight)} of {weight.dtype} on {weight.device}."
        )


def check_output(weight: Tensor, nodes: int, bias: Tensor, output_weight: Tensor) -> None:
    shape = tuple(output_weight.shape)
    if len(shape) != 3 or shape[:1] not in ((1,), weight.shape[1:2]) or shape[1] != nodes:
        raise ValueError(f"output_weight must be (1 or heads, {nodes}, outputs), not {shape}.")
    if bias.ndim:
        raise ValueError(f"The bias must be a scalar, not {tuple(bias.shape)}.")
    if any((t.dtype, t.device) != (weight.dtype, weight.device) for t in (bias, output_weight)):
        raise ValueError(f"The output layer must be {weight.dtype} on {weight.device} too.")
