"""Joining layers to each other, to the labels and to the network, with an account of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Assay, Layer, PathwayNetwork
from graphpath.errors import InputError, counted, examples
from graphpath.files.mutations import AlterationList
from graphpath.inputs.assembly.features import as_genes, as_trained, spelled_targets, with_targets
from graphpath.inputs.assembly.layers import describe, with_samples
from graphpath.inputs.assembly.merging import gather
from graphpath.inputs.assembly.naming import spelled_genes, with_gene_names
from graphpath.inputs.assembly.reading import Files
from graphpath.inputs.samples import Joiner, is_normal
from graphpath.plugin import Context

_MOST_WITHOUT_MUTATIONS, _MOST_WITHOUT_CALLS = 0.2, 0.5


class Join:
    """The samples that a request's files share."""

    def __init__(self, files: Files, context: Context) -> None:
        self._files, self._context = files, context
        self._layers = dict(files.layers)
        self._listed = files.clinical.table.index.rename(None)
        self._joiner = Joiner([self._listed, *(layer.samples for layer in self._layers.values())])

    def listed_samples(self) -> pd.Index:
        """The samples of the clinical table that have data in any layer, sorted."""
        for name, layer in self._layers.items():
            self._require_overlap(self._listed, self._files.clinical.source, layer.samples, name)
        self._add_samples_without_mutations()
        has_data = np.zeros(len(self._listed), bool)
        for layer in self._layers.values():
            has_data[self._joiner.pairs(self._listed, layer.samples)[0]] = True
        if not has_data.all():
            self._context.tell(
                f"{self._files.clinical.source}: left out samples that are unmeasured in every "
                f"layer: {counted(self._listed[~has_data])}.",
                warning=bool(has_data.mean() < 0.5),
            )
        return self._listed[has_data].sort_values()

    def all_samples(self) -> pd.Index:
        """Every sample with data, sorted, and spelled as in the clinical table if it is there."""
        samples = self.listed_samples() if len(self._listed) else self._listed
        for name, layer in self._layers.items():
            if len(samples):
                self._require_overlap(samples, "the other layers", layer.samples, name)
            matched = self._joiner.pairs(samples, layer.samples)[1]
            samples = pd.Index([*samples, *layer.samples.delete(matched)], dtype=str)
        return samples.sort_values()

    def layers(self, samples: pd.Index) -> dict[str, Layer]:
        joined = {}
        for name, layer in self._layers.items():
            pairs = self._joiner.pairs(samples, layer.samples)
            ours, theirs = samples[pairs[0]], layer.samples[pairs[1]]
            if len(differing := np.flatnonzero(ours != theirs)):
                example = f"({theirs[differing[0]]} to {ours[differing[0]]})"
                how = f"ids that are spelled otherwise {example}"
                if example.upper().startswith("(TCGA"):
                    how = f"TCGA barcodes at the sample level {example}; a normal joins no tumour"
                self._context.tell(f"{name}: joined {len(differing):,} {how}.")
            if len(unused := layer.samples.delete(pairs[1])):
                self._context.tell(f"{name}: left out samples with no outcome: {counted(unused)}.")
            joined[name] = with_samples(name, layer, samples, pairs, self._context)
        return joined

    def _require_overlap(self, ids: pd.Index, source: str, others: pd.Index, name: str) -> None:
        if not self._joiner.pairs(ids, others).size:
            raise InputError(
                f"No sample id in {self._files.sources[name]} ({examples(others.sort_values())}) "
                f"matches one in {source} ({examples(ids.sort_values())}). "
                "Spell the ids the same way in both."
            )

    def _add_samples_without_mutations(self) -> None:
        """A lone list cannot show a sample with no alteration, so a few absent ones are kept."""
        (name, layer), *others = self._layers.items()
        if others or not isinstance(layer, AlterationList) or layer.lists_sequenced:
            return
        tumours = self._listed[[not is_normal(sample) for sample in self._listed]]
        absent = tumours.delete(self._joiner.pairs(tumours, layer.samples)[0])
        most = _MOST_WITHOUT_MUTATIONS if layer.are_counts else _MOST_WITHOUT_CALLS
        if not 0 < len(absent) <= most * len(tumours):
            return
        text = (
            f"in the MAF, kept as sequenced with no mutation: {counted(absent)}. If they were "
            "never sequenced, and so are unmeasured, list those that were with --set "
            "maf.sequenced=FILE"
            if layer.are_counts
            else f"in the list, kept as having no alteration: {counted(absent)}. If they were "
            "never measured, remove their labels"
        )
        self._context.tell(f"{name}: labelled samples with no row {text}.", warning=True)
        samples = layer.samples.append(absent)
        same = np.tile(np.arange(len(layer.samples)), (2, 1))
        values = gather(layer.values, same, len(samples), "sum", axis=0)
        assayed = np.ones(len(samples), bool)
        self._layers[name] = replace(layer, values=values, samples=samples, assayed=assayed)


def match_genes(
    layers: dict[str, Layer],
    sources: dict[str, str],
    network: PathwayNetwork,
    assay: Assay | None,
    context: Context,
) -> dict[str, Layer]:
    """The layers under the network's gene names, or failing that a saved model's."""
    members, trained = set(network.genes.tolist()), assay.layers if assay else {}
    known = {name: set(trained[name].genes if name in trained else ()) for name in layers}
    spelled = {
        name: spelled_targets(layer)
        if layer.targets
        else spelled_genes(layer.genes.tolist(), members | known[name])
        for name, layer in layers.items()
        if not (name in trained and trained[name].targets)
    }
    gene_names = context.gene_names([genes.values() for genes in spelled.values()], members)
    renamed, unmatched, measured = {}, [], set[str]()
    for name, layer in layers.items():
        if name not in spelled:
            found = as_trained(layer, trained[name].targets)
        elif layer.targets:
            found = with_targets(name, layer, spelled[name], members, gene_names, context)
            found = as_genes(name, found, context) if name in trained else found
        else:
            vocabularies = [members, known[name]]
            found = with_gene_names(name, layer, spelled[name], vocabularies, gene_names, context)
        reached = [members.intersection(found.targets.get(g, [g])) for g in found.genes.tolist()]
        describe(name, found, np.array([bool(genes) for genes in reached], bool), context)
        renamed[name] = found
        measured.update(*reached)
        # A saved model's own genes need no pathway, and a signature's may have none.
        if not any(reached) and known[name].isdisjoint(found.genes):
            unmatched.append(
                f"No gene in {sources[name]} ({examples(spelled.get(name, layer.genes))}) is in "
                f"any pathway ({examples(network.genes)}). Use pathways of the same species and "
                "kind of id, match other names with --set genes.hgnc=FILE, or map probes and the "
                f"like to genes with --set features.{name}=FILE."
            )
    if len(unmatched) == len(layers):
        raise InputError(unmatched[0])
    for problem in unmatched:
        context.tell(problem, warning=True)
    empty = network.ids[network.incidence(sorted(measured)).sum(axis=0) == 0]
    if len(network.ids) > 1:  # a model that was exported without its network has one for all genes
        context.tell(
            f"Empty pathways, with no measured gene: {len(empty):,} of {len(network.ids):,}"
            + (f" ({examples(empty)})." if len(empty) else ".")
        )
    return renamed
