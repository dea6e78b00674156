"""Each patient's pathway activity, from files or objects that need no labels."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer, PathwayNetwork
from graphpath.errors import InputError, counted, examples
from graphpath.experiment import RunConfig
from graphpath.experiment.preparing import configured, with_network
from graphpath.features.activity import activity_table
from graphpath.features.plausibility import screened_cohort
from graphpath.genes.names import spellings
from graphpath.inputs import load_cohort, load_network
from graphpath.plugin import Context

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

_FEWEST_TO_STANDARDISE = 3


def activity(
    cohort: "Cohort | Dataset | pd.DataFrame | AnnData | MuData | Path | str | None" = None,
    network: PathwayNetwork | pd.DataFrame | None = None,
    *,
    omics: "Mapping[str, Path | str | pd.DataFrame | AnnData] | None" = None,
    standardise: bool = True,
    settings: Mapping[str, Any] | None = None,
    context: Context | None = None,
) -> pd.DataFrame:
    """Each sample's activity of each pathway. No label is used.

    It is the t of the slope of a sample's values on the pathway's weights (decoupler's ULM).

    Parameters
    ----------
    cohort, omics
        The samples: a `Cohort`, a `Dataset`, a frame of expression, or what `load_dataset` takes.
    network
        From `load_network`, or a frame of ``source, target`` and perhaps a signed ``weight``.
    standardise
        Standardise each gene of a continuous layer first, so that activity is relative to the
        other samples. Without it, each sample is scored by itself, as decoupler does.
    settings, context
        As for `run`.

    Returns
    -------
    DataFrame
        Samples by pathway ids, or by ``layer:id`` with several layers. It is NaN where none of
        a pathway's genes both varies and was measured.
    """
    network = load_network(network) if isinstance(network, pd.DataFrame) else network
    if not isinstance(network, PathwayNetwork):
        raise InputError("Give the samples first, and then the network, from load_network(...).")
    context = context or Context()
    context = context.given(settings={**context.settings, **(settings or {})})
    if isinstance(cohort, pd.DataFrame):
        cohort, omics = None, {"expression": cohort, **(omics or {})}
    if cohort is None and omics and len(omics) == 1 and not context.settings:
        cohort = _as_it_is(*next(iter(omics.items())), network)
    if isinstance(cohort, Dataset):
        cohort = cohort.cohort
    elif not isinstance(cohort, Cohort):
        cohort = load_cohort(network, context, cohort=cohort, omics=omics)
    return _scored(cohort, network, standardise, context)


def configured_activity(config: RunConfig, standardise: bool, context: Context) -> pd.DataFrame:
    """As `activity`, for what a configuration names. Several studies are each scored alone."""
    config, context = configured(config, context)
    config, network = with_network(config, context)
    cohorts = [load_cohort(network, context, **fields) for fields in config.cohort_requests()]
    if len({frozenset(each.layers) for each in cohorts}) > 1:
        raise InputError("The studies have different layers. Score each one by itself.")
    table = pd.concat(_scored(each, network, standardise, context) for each in cohorts)
    if len(twice := table.index[table.index.duplicated()]):
        raise InputError(f"Several studies have samples {examples(twice)}. Score each by itself.")
    if len(cohorts) > 1 and standardise:
        context.tell("Each study's samples were compared with that study's alone.")
    return table


def _as_it_is(name: str, table: object, network: PathwayNetwork) -> Cohort | None:
    """A frame of samples by the network's own names, which would take longer to read than score."""
    if not isinstance(table, pd.DataFrame) or len(network.gene_names):
        return None
    samples, genes = table.axes
    if not all(axis.inferred_type == "string" and axis.is_unique for axis in table.axes):
        return None
    others = genes[network.genes.get_indexer(genes) < 0]
    if len(others) == len(genes) or not all(spellings(gene) == [gene] for gene in others):
        return None
    if any(dtype.kind != "f" for dtype in set(table.dtypes)):
        return None
    values = table.to_numpy(np.float32, na_value=np.nan)
    if not np.isfinite(values.sum()):
        return None
    return Cohort({name: Layer.of(values, samples, genes)}, pd.DataFrame(index=samples))


def _scored(
    cohort: Cohort, network: PathwayNetwork, standardise: bool, context: Context
) -> pd.DataFrame:
    samples = cohort.samples
    if context.settings.get("implausible") != "keep":
        cohort, _ = screened_cohort(cohort, partial(context.tell, warning=True))
    for name, layer in cohort.layers.items():
        is_relative = standardise and layer.kind not in ("calls", "copies")
        if is_relative and layer.assayed.sum() < _FEWEST_TO_STANDARDISE:
            raise InputError(
                f"{name}: activity is relative to the other samples, and it takes at least "
                f"{_FEWEST_TO_STANDARDISE}. Add samples, or switch standardising off."
            )
    table = activity_table(cohort, network, standardise)
    if len(blank := table.columns[table.isna().all()]):
        context.tell(f"Columns left blank, as no gene of the pathway varies: {counted(blank)}.")
    return table if len(table) == len(samples) else table.reindex(samples.rename("sample"))
