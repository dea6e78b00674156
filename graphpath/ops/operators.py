"""The public operators, on either back end."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import torch
from torch import Tensor

from graphpath.ops import dispatch, native_pathway
from graphpath.ops.backends import resolve_backend
from graphpath.ops.bags import BaggedRows, bagged
from graphpath.ops.batch import Batch, Draw
from graphpath.ops.settings import (
    Settings,
    check_features,
    check_masked,
    check_output,
    check_pathway,
    dropout_seed,
)
from graphpath.ops.structure import Graph, Membership, reach_of

Arguments = ParamSpec("Arguments")


def _untraced(operator: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Keep torch.compile out of code that handles raw pointers, without importing it up front."""

    @wraps(operator)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        plain = torch.compiler.disable(operator) if torch.compiler.is_compiling() else operator
        return plain(*args, **kwargs)

    return call


@_untraced
def masked_gat(
    z: Tensor,
    edge_index: Tensor,
    att_src: Tensor,
    att_dst: Tensor,
    *,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    seed: int | None = None,
    return_attention: bool = False,
    backend: str = "auto",
) -> Any:
    """Graph attention over one adjacency, for a batch of patients.

    ``out[i] = sum_j softmax_j(LeakyReLU(att_dst . z[i] + att_src . z[j])) z[j]`` in each head,
    where j runs over the sources of i's incoming edges and i itself.

    Parameters
    ----------
    z : (patients, nodes, heads, width)
    edge_index : (2, edges) integers
        Sources, then targets. Give both directions of an undirected edge. Self-loops are added,
        and a repeated edge counts once.
    att_src, att_dst : (heads, width)
    dropout
        The rate at which attention weights are dropped. Pass 0 outside training.
    seed
        Fixes the dropout mask, on every back end. By default it is drawn from torch's generator.
    backend : {"auto", "native", "torch"}

    Returns
    -------
    out : (patients, nodes, heads, width)
    (edges, weights) : (2, edges) and (patients, edges, heads)
        Only with ``return_attention``. The weights are before dropout and carry no gradient.
    """
    settings = Settings(negative_slope, 0.0, 1.0, dropout, 0.0, dropout_seed(seed, dropout))
    settings.check()
    check_masked(z, edge_index, att_src, att_dst)
    vectors = att_src, att_dst
    return dispatch.attend(
        _is_native(backend, z), z, edge_index, vectors, settings, return_attention
    )


@_untraced
def pathway_gat(
    x: Tensor | Batch | Draw,
    weight: Tensor,
    membership: Tensor,
    edge_index: Tensor,
    nodes: int,
    att_src: Tensor,
    att_dst: Tensor,
    readout: Tensor,
    *,
    negative_slope: float = 0.2,
    residual: float = 0.0,
    neighbour_gain: float = 1.0,
    edge_dropout: float = 0.0,
    unit_dropout: float = 0.0,
    seed: int | None = None,
    return_attention: bool = False,
    backend: str = "auto",
) -> Any:
    """The PAFE projection, attention, ELU, dropout and readout, fused.

    ``z[i] = sum of x[f] weight[f]`` over node i's features, and in each head
    ``out[i] = readout . dropout(ELU(masked_gat(z)[i] + residual z[i]))``.

    Parameters
    ----------
    x : (patients, features)
        Dense, sparse, a `Batch` or a `Draw`. Dense features can receive a gradient.
    weight : (features, heads, width)
        Multiply it by per-feature gates to gate the input.
    membership : (2, pairs) integers
        Features, then the nodes that they belong to.
    att_src, att_dst, readout : (heads, width)
    neighbour_gain
        Scales the messages of other nodes, but not the attention weights.

    Returns
    -------
    out : (patients, nodes, heads)

    Notes
    -----
    The other parameters are those of `masked_gat`.
    """
    drawn = dropout_seed(seed, edge_dropout or unit_dropout)
    settings = Settings(negative_slope, residual, neighbour_gain, edge_dropout, unit_dropout, drawn)
    settings.check()
    x, vectors = Batch.of(x), (att_src, att_dst, readout)
    check_pathway(weight, membership, edge_index, nodes, *vectors)
    check_features(x, weight)
    native, structure = _is_native(backend, weight), (membership, edge_index, nodes)
    return dispatch.read_out(native, x, weight, structure, vectors, settings, return_attention)


@_untraced
def pathway_logits(
    x: Tensor | Batch | Draw,
    weight: Tensor,
    membership: Tensor,
    edge_index: Tensor,
    nodes: int,
    att_src: Tensor,
    att_dst: Tensor,
    readout: Tensor,
    bias: Tensor,
    output_weight: Tensor,
    *,
    negative_slope: float = 0.2,
    residual: float = 0.0,
    edge_dropout: float = 0.0,
    unit_dropout: float = 0.0,
    seed: int | None = None,
    backend: str = "auto",
) -> Tensor:
    """`pathway_gat`, the graph embedding ``p = tanh(out + bias)``, and ``output_weight . p``.

    This is quicker than the three apart. Nodes that no input reaches are worked out once for all,
    and with one output the CPU does the forward and backward passes of attention together.

    Parameters
    ----------
    bias : a scalar tensor
    output_weight : (1 or heads, nodes, outputs)
        With 1, the heads' readouts are summed before the tanh.

    Returns
    -------
    logits : (patients, outputs)

    Notes
    -----
    The other parameters are those of `pathway_gat`.
    """
    drawn = dropout_seed(seed, edge_dropout or unit_dropout)
    settings = Settings(negative_slope, residual, 1.0, edge_dropout, unit_dropout, drawn)
    vectors = att_src, att_dst, readout
    check_output(weight, nodes, bias, output_weight)
    if _is_native(backend, weight):
        settings.check()
        check_pathway(weight, membership, edge_index, nodes, *vectors)
        graph, members, row = reach_of(membership, edge_index, len(weight), nodes)
        x, bags = _native_input(x, weight, graph, members)
        problem = native_pathway.Problem(graph, members, settings, bags)
        groups, _, outputs = output_weight.shape
        if outputs == 1 and native_pathway.is_one_cpu_pass(graph, x.dense.shape[0], weight):
            return native_pathway.scores(problem, row, x, weight, *vectors, bias, output_weight)
        listed = output_weight.new_zeros(groups, graph.nodes, outputs)
        output_weight = listed.index_add_(1, row, output_weight)
        out = native_pathway.readouts(problem, x, weight, *vectors)[0]
    else:
        indices, options = (membership, edge_index, nodes), settings._asdict()
        out = pathway_gat(x, weight, *indices, *vectors, **options, backend="torch").permute(
            2, 1, 0
        )
    merged = out.sum(0, keepdim=True) if len(output_weight) < len(out) else out
    return (merged + bias).tanh_().flatten(0, 1).T @ output_weight.flatten(0, 1)


def _native_input(
    x: Tensor | Batch | Draw, weight: Tensor, graph: Graph, members: Membership
) -> tuple[Batch, BaggedRows | None]:
    if isinstance(x, Draw) and native_pathway.is_one_cpu_pass(graph, x.rows.numel(), weight):
        check_features(x.samples, weight)
        return bagged(x, members)
    x = Batch.of(x)
    check_features(x, weight)
    return x, None


def _is_native(backend: str, values: Tensor) -> bool:
    if backend == "auto" and values.dtype not in (torch.float32, torch.float64):
        return False
    return resolve_backend(backend, values.device) == "native"
