"""What it means that a list of alterations never names a gene."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from graphpath.data import Layer, LayerAssay
from graphpath.data.panels import on_panels
from graphpath.errors import InputError, examples
from graphpath.files.mutations import AlterationList
from graphpath.genes.usual_panel import USUAL_PANEL_GENES
from graphpath.inputs.samples import Joiner
from graphpath.plugin import Context

_LARGEST_PANEL = 1000
_DECLARE = "Give the panel's genes with --set maf.panel=FILE (or =listed, for those in the file)"
#: The genes most often mutated in training take 2 to 4% of an exome's mutations, and 12 to 30% of
#: a panel's, since every panel has the drivers among them.
_DRIVERS, _LEAST_DRIVER_SHARE, _LEAST_DRIVER_FOLD = 30, 0.1, 3
_SUSPICIOUS, _CONVINCING = 1e-2, 1e-4
_FEWEST_RECURRING, _FEWEST_SAMPLES_OF_CALLS = 15, 20


def completed(name: str, layer: Layer, names: Mapping[str, str], context: Context) -> Layer:
    """A list's unlisted genes as unaltered where they were measured, and unmeasured elsewhere.

    ``names`` has the present name of each column that the loader gave. A sample on no known panel
    was measured as the training samples were, so its values do not depend on its companions.
    """
    if not isinstance(layer, AlterationList):
        return layer
    panels: dict[str, frozenset[str]] = {}
    joiner = Joiner([layer.samples, *(panel.samples for panel in layer.panels)])
    for panel in layer.panels:
        if panel.genes is not None:
            genes = frozenset(names[gene] for gene in panel.genes if gene in names)
            samples = layer.samples[joiner.pairs(layer.samples, panel.samples)[0]]
            panels |= dict.fromkeys(samples, genes)
    others = np.flatnonzero(layer.assayed & ~layer.samples.isin(panels))
    if context.assay and name in context.assay.layers and len(others):
        trained = context.assay.layers[name]
        if len(trained.genes) > _LARGEST_PANEL and not layer.exome_wide:
            _refuse_a_panel(name, layer, others, trained, context)
        layer = _with_unaltered(name, layer, trained, context)
    is_wide = layer.exome_wide or len(layer.genes) > _LARGEST_PANEL
    return on_panels(replace(layer, lists_exome=is_wide and not panels), panels)


def _with_unaltered(
    name: str, layer: AlterationList, trained: LayerAssay, context: Context
) -> AlterationList:
    unlisted = pd.Index(trained.genes, dtype=str).difference(layer.genes)
    if len(unlisted) and not layer.exome_wide:
        context.tell(
            f"{name}: taken to be sequenced as in training, so {len(unlisted):,} of the model's "
            "genes that it never lists are unaltered. For another panel, add --set maf.panel=FILE."
        )
    values = sparse.csr_array(layer.values, copy=True)
    values.resize(len(layer.samples), len(layer.genes) + len(unlisted))
    return replace(layer, values=values, genes=layer.genes.append(unlisted))


def _refuse_a_panel(
    name: str, layer: AlterationList, rows: np.ndarray, trained: LayerAssay, context: Context
) -> None:
    """Read as an exome, a panel is a tumour with next to no mutations."""
    wide = f"{name}: training covered {len(trained.genes):,} genes"
    if unknown := [panel.name for panel in layer.panels if panel.genes is None]:
        raise InputError(
            f"{wide}, and these samples are from the panels {examples(unknown)}, whose genes the "
            f"study does not list. {_DECLARE}, or add --set cbioportal.panels=download."
        )
    calls = layer.take(rows)
    seen = calls.alterations().loc[lambda counts: counts > 0]
    if not 0 < len(seen) <= _LARGEST_PANEL or not any(trained.altered):
        return
    usual = pd.Series(trained.altered, trained.genes)
    if layer.are_counts or "mut" in name.lower():
        is_suspect, is_shown = _rich_in_drivers(seen, usual)
        is_shown = is_shown or _too_quiet(calls, trained)
    else:
        is_suspect, is_shown = len(rows) >= _FEWEST_SAMPLES_OF_CALLS, False
    text = (
        f"{wide}, and these {seen.sum():,} alterations are in {len(seen):,}, so they could be a "
        f"panel's. {_DECLARE}, or confirm that all were measured with --set maf.panel=exome."
    )
    if is_shown or _keeps_to_panel_genes(seen, usual, layer.symbols):
        raise InputError(text)
    if is_suspect:
        context.tell(text, warning=True)


def _keeps_to_panel_genes(seen: pd.Series, trained: pd.Series, symbols: Mapping[str, str]) -> bool:
    """Whether most alterations are in the usual panel genes, far beyond training's share."""

    def on_panels_of(counts: pd.Series) -> int:
        return int(counts[[symbols.get(g, g) in USUAL_PANEL_GENES for g in counts.index]].sum())

    hits, total = on_panels_of(seen), int(seen.sum())
    # An exome has about 3% there, which stands in where training's genes are named by ids.
    usual = max(on_panels_of(trained) / trained.sum(), 0.03)
    return bool(hits > total / 2 and special.bdtrc(hits - 1, total, usual) < _CONVINCING)


def _too_quiet(calls: Layer, trained: LayerAssay) -> bool:
    """Whether most samples are quieter than nearly all of training's, and are not those few."""
    counts = (abs(calls.values) > 0).sum(axis=1)
    quiet = calls.take(np.flatnonzero(counts < trained.quiet_below))
    genes = quiet.genes[quiet.alterations() > 0]
    return len(quiet.samples) > len(counts) / 2 and not genes.isin(trained.in_quiet).all()


def _rich_in_drivers(seen: pd.Series, trained: pd.Series) -> tuple[bool, bool]:
    """Whether mutations suggest a panel, and whether they show one.

    Both arguments count the samples in which each gene is mutated. Quiet exomes are rich in
    drivers too, so that alone shows nothing while they could be some of the training samples.
    """
    drivers = trained.sort_index().nlargest(_DRIVERS)
    usual, hits, total = (
        drivers.sum() / trained.sum(),
        seen.reindex(drivers.index).sum(),
        seen.sum(),
    )
    if hits < max(_LEAST_DRIVER_SHARE, _LEAST_DRIVER_FOLD * usual) * total:
        return False, False
    chance = special.bdtrc(hits - 1, int(total), usual)
    are_others = (seen > trained.reindex(seen.index, fill_value=0)).any()
    # In exomes a few drivers recur among many genes that are hit once. On a panel many recur.
    recurring = np.count_nonzero(seen > 1)
    many_recur = recurring >= max(_FEWEST_RECURRING, len(seen) / 5)
    return chance < _SUSPICIOUS, chance < _CONVINCING and bool(are_others or many_recur)
