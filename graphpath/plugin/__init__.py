"""What a plugin imports."""

from graphpath.plugin.context import Context
from graphpath.plugin.downloads import Download, cache_folder, is_url
from graphpath.plugin.hooks import Register, hookimpl
from graphpath.plugin.scikit import scikit_model
from graphpath.plugin.specs import (
    CohortLoader,
    Model,
    OmicsLoader,
    Options,
    PathwaySource,
)
from graphpath.training import Explanation, Fitted, Saved, Training

__all__ = [
    "CohortLoader",
    "Context",
    "Download",
    "Explanation",
    "Fitted",
    "Model",
    "OmicsLoader",
    "Options",
    "PathwaySource",
    "Register",
    "Saved",
    "Training",
    "cache_folder",
    "hookimpl",
    "is_url",
    "scikit_model",
]
