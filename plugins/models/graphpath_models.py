"""The two GraphPath models."""

from graphpath import model
from graphpath.plugin import Model, Register, hookimpl


@hookimpl
def register_models(register: Register) -> None:
    # The lambdas put off importing torch until a fit.
    register(
        Model(
            "graphpath",
            "Graph attention over pathways",
            lambda training: model.fit_paper(training),
            model.PaperOptions,
        )
    )
    register(
        Model(
            "graphpath-paper",
            "GraphPath as Ma and Wang (2024) published it",
            lambda training: model.fit_paper(training),
            model.PaperOptions,
        )
    )
