"""Fitting, applying, explaining and storing GraphPath models. Torch is imported on first use."""

from typing import TYPE_CHECKING, Any

from graphpath.model.explanation import Explanation
from graphpath.model.options import DefaultOptions, PaperOptions
from graphpath.model.stored_network import load_saved_network, save_network
from graphpath.plugin import Model, Training

if TYPE_CHECKING:
    from graphpath.model.fitted import GraphPathModel

__all__ = [
    "GRAPHPATH_MODELS",
    "SPECIFICATIONS",
    "DefaultOptions",
    "Explanation",
    "GraphPathModel",
    "PaperOptions",
    "fit_default",
    "fit_paper",
    "load_saved_network",
    "save_network",
]


def fit_default(training: Training) -> "GraphPathModel":
    """Fit ``graphpath``. ``training.options`` is a `DefaultOptions`."""
    from graphpath.model import default

    return default.fit(training)


def fit_paper(training: Training) -> "GraphPathModel":
    """Fit ``graphpath-paper``. ``training.options`` is a `PaperOptions`."""
    from graphpath.model import paper

    return paper.fit(training)


SPECIFICATIONS = (
    Model("graphpath", "Attention over pathways, with sparse gates", fit_default, DefaultOptions),
    Model("graphpath-paper", "GraphPath as Ma and Wang published it", fit_paper, PaperOptions),
)
GRAPHPATH_MODELS = tuple(model.name for model in SPECIFICATIONS)


def __getattr__(name: str) -> Any:
    if name != "GraphPathModel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from graphpath.model.fitted import GraphPathModel

    return GraphPathModel
