"""P-NET (Elmarakeby et al., Nature 598, 2021), the paper's strongest baseline."""

from typing import Any

from graphpath.plugin import Context, Fitted, Model, Options, Register, Training, hookimpl


class PnetOptions(Options):
    reactome: str | None = None
    """A folder or base URL with Reactome's three download files, instead of its public address."""
    genes: str | None = None
    """P-NET's _database.zip, for its gene filter. By default, the cohort's own archive, if any."""


def prepare(options: PnetOptions, context: Context) -> Any:
    from graphpath_plugins.models.baselines.pnet_knowledge import load_knowledge

    return load_knowledge(options.reactome, options.genes, context)


def fit(training: Training) -> Fitted:
    from graphpath_plugins.models.baselines.pnet_network import fit

    return fit(training)


@hookimpl
def register_models(register: Register) -> None:
    summary = "P-NET: sparse layers that follow Reactome's hierarchy"
    register(Model("pnet", summary, fit, PnetOptions, prepare=prepare))
