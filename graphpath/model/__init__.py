"""Fitting, applying, explaining and storing GraphPath models. Torch is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphpath.model.explanation import Explanation
from graphpath.model.options import PaperOptions
from graphpath.model.stored_network import load_saved_network, save_network

if TYPE_CHECKING:
    from graphpath.model.fitted import GraphPathModel
    from graphpath.model.paper import fit_paper

GRAPHPATH_MODELS = ("graphpath", "graphpath-paper")
_HOMES = {"GraphPathModel": "fitted", "fit_paper": "paper"}
__all__ = [
    "GRAPHPATH_MODELS",
    "Explanation",
    "GraphPathModel",
    "PaperOptions",
    "fit_paper",
    "load_saved_network",
    "save_network",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
