"""Graph attention over the pathway-pathway network, for multi-omics patient stratification."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

__version__ = version("graphpath")

# Resolved on first use, so that the command line starts without importing torch or pandas.
_HOMES = {
    "Cohort": "graphpath.data",
    "PathwayNetwork": "graphpath.data",
    "InputError": "graphpath.errors",
    "GraphPathClassifier": "graphpath.estimators",
    "GraphPathRegressor": "graphpath.estimators",
    "GraphPathSurvival": "graphpath.estimators",
    "load_dataset": "graphpath.inputs",
    "load_network": "graphpath.inputs",
    "hookimpl": "graphpath.plugin",
}
_SUBMODULES = ("nn", "ops", "testing")
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _SUBMODULES:
        return import_module(f"graphpath.{name}")
    raise AttributeError(f"module 'graphpath' has no attribute {name!r}")
