"""The two GraphPath models. Their settings load without torch, which a fit imports."""

from graphpath.model.options import DefaultOptions, PaperOptions
from graphpath.plugin import Fitted, Model, Saved, Training

__all__ = ["SPECIFICATIONS", "DefaultOptions", "PaperOptions", "fit_default", "fit_paper", "load"]


def fit_default(training: Training) -> Fitted:
    """Fit ``graphpath``. ``training.options`` is a `DefaultOptions`."""
    from graphpath.model.default import DefaultModel

    return DefaultModel.fit(training)


def fit_paper(training: Training) -> Fitted:
    """Fit ``graphpath-paper``. ``training.options`` is a `PaperOptions`."""
    from graphpath.model.paper import fit

    return fit(training)


def load(saved: Saved) -> Fitted:
    """Open either model."""
    from graphpath.linear import AdditiveModel

    if AdditiveModel.is_in(saved):
        from graphpath.model.default import DefaultModel

        return DefaultModel.load(saved)
    from graphpath.model.fitted import GraphPathModel

    return GraphPathModel.load(saved)


SPECIFICATIONS = (
    Model(
        "graphpath",
        "An additive model, plus attention between pathways where the data support it",
        fit_default,
        DefaultOptions,
        load=load,
    ),
    Model(
        "graphpath-paper",
        "GraphPath as Ma and Wang published it",
        fit_paper,
        PaperOptions,
        load=load,
    ),
)
