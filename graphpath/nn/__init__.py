"""GraphPath's layers, as plain ``torch.nn.Module``s."""

from graphpath.nn.attention import MaskedGAT, PathwayGAT
from graphpath.nn.graphpath import GraphPath

__all__ = ["GraphPath", "MaskedGAT", "PathwayGAT"]
