"""The attention operators: a native kernel, and the PyTorch reference that stands in for it."""

from graphpath.ops.backends import resolve_backend
from graphpath.ops.batch import Batch, Draw, Samples
from graphpath.ops.operators import masked_gat, pathway_gat, pathway_logits

__all__ = [
    "Batch",
    "Draw",
    "Samples",
    "masked_gat",
    "pathway_gat",
    "pathway_logits",
    "resolve_backend",
]
