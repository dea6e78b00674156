"""What a plugin imports."""

from graphpath.plugin.context import Context
from graphpath.plugin.hooks import hookimpl
from graphpath.plugin.specs import (
    CohortLoader,
    Fitted,
    Model,
    OmicsLoader,
    Options,
    PathwaySource,
    Training,
)

__all__ = [
    "CohortLoader",
    "Context",
    "Fitted",
    "Model",
    "OmicsLoader",
    "Options",
    "PathwaySource",
    "Training",
    "hookimpl",
]
