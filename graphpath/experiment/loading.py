"""From a configuration to the network, the dataset and the models that it names."""

from typing import Any, NamedTuple

from graphpath.data import Dataset, PathwayNetwork
from graphpath.experiment.config import RunConfig
from graphpath.experiment.settings import CORE_SECTIONS
from graphpath.inputs import load_dataset, load_network
from graphpath.plugin import Context, Model, PathwaySource


class Inputs(NamedTuple):
    """``config`` names the cohort even where it was the default."""

    config: RunConfig
    network: PathwayNetwork
    dataset: Dataset


def context_for(config: RunConfig, context: Context | None) -> Context:
    """The caller's context, or a silent one, holding the configuration's settings."""
    context = context or Context()
    context.settings = config.settings
    return context


def check_names(config: RunConfig, context: Context) -> PathwaySource:
    """Refuse unknown plugins, models and settings, and return the pathway source."""
    source = context.registry.source(*config.plugin)
    context.check_settings(CORE_SECTIONS)
    for section in filter(None, CORE_SECTIONS):
        context.options(section, CORE_SECTIONS[section])
    for name in config.models:
        context.options(name, context.registry.model(name).options)
    return source


def load_inputs(config: RunConfig, context: Context | None = None) -> Inputs:
    context = context_for(config, context)
    source = check_names(config, context)
    for failure in context.registry.failures:
        context.tell(str(failure), warning=True)
    network = load_network(source.name, config.pathways, context)
    if not config.cohort and not config.omics:
        config = config.replace(cohort=source.default_cohort)
        context.tell(f"No --cohort or --omics was given: using the default cohort {config.cohort}.")
    return Inputs(config, network, load_dataset(network, context, **config.cohort_request()))


def prepared_options(model: Model, context: Context) -> Any:
    options = context.options(model.name, model.options)
    return model.prepare(options, context) if model.prepare else options


def fetch(config: RunConfig, context: Context | None = None) -> dict[str, str]:
    """Cache all that a run would download. Returns each address with its date of retrieval."""
    context = context_for(config, context)
    load_inputs(config, context)
    for name in config.models:
        prepared_options(context.registry.model(name), context)
    return context.downloads
