"""From a configuration to the network, the dataset and the models that it names."""

from dataclasses import replace
from typing import Any, NamedTuple

from graphpath.data import Dataset, PathwayNetwork
from graphpath.experiment.config import RunConfig
from graphpath.inputs import load_dataset, load_network
from graphpath.plugin import Context, Model


class Loaded(NamedTuple):
    """``config`` names the cohort even where it was the default."""

    config: RunConfig
    network: PathwayNetwork
    dataset: Dataset


def configured(config: RunConfig, context: Context | None) -> tuple[RunConfig, Context]:
    """Both with the settings of both, once every name is known. The configuration's own win."""
    context = context or Context()
    config = config.replace(settings={**context.settings, **config.settings})
    context = context.given(settings=config.settings)
    context.registry.source(*config.plugin)
    context.check_settings()
    for name in config.models:
        context.options(name, context.registry.model(name).options)
    return config, context


def with_network(config: RunConfig, context: Context) -> tuple[RunConfig, PathwayNetwork]:
    """The configuration, with the source's default cohort if it names none, and its network."""
    source = context.registry.source(*config.plugin)
    for failure in context.registry.failures:
        context.tell(str(failure), warning=True)
    network = load_network(source.name, config.pathways, context)
    if not config.cohort and not config.omics:
        config = config.replace(cohort=source.default_cohort)
        context.tell(f"No --cohort or --omics was given: using the default cohort {config.cohort}.")
    return config, network


def load_inputs(config: RunConfig, context: Context | None = None) -> Loaded:
    config, context = configured(config, context)
    config, network = with_network(config, context)
    if len(requests := config.cohort_requests()) > 1:
        from graphpath.inputs.assembly.pooling import load_pooled

        return Loaded(config, network, load_pooled(network, context, requests))
    dataset = load_dataset(network, context, **requests[0])
    return Loaded(config, network, replace(dataset, unlabelled=None))


def prepared_options(model: Model, context: Context) -> Any:
    options = context.options(model.name, model.options)
    return model.prepare(options, context) if model.prepare else options


def fetch(config: RunConfig, context: Context | None = None) -> dict[str, str]:
    """Cache all that a run would download. Returns each address with its date of retrieval."""
    config, context = configured(config, context)
    context = context.given(network=load_inputs(config, context).network)
    for name in config.models:
        prepared_options(context.registry.model(name), context)
    return context.downloads
