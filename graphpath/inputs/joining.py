"""Joining layers to each other, to the labels and to the network, with an account of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Assay, Layer, PathwayNetwork
from graphpath.errors import InputError, counted, examples
from graphpath.files import MutationLayer
from graphpath.files.gene_names import spellings
from graphpath.inputs.layers import describe, with_gene_names, with_samples
from graphpath.inputs.merging import gather
from graphpath.inputs.reading import Files
from graphpath.inputs.samples import Joiner, is_normal
from graphpath.plugin import Context

_MOST_WITHOUT_MUTATIONS = 0.2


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
                self._context.tell(
                    f"{name}: joined {len(differing):,} TCGA barcodes of another length at the "
                    f"sample level ({theirs[differing[0]]} to {ours[differing[0]]}); "
                    "a normal never joins a tumour."
                )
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
        """A lone MAF cannot show a sample with no mutation, so a few absent ones are kept."""
        (name, layer), *others = self._layers.items()
        if others or not isinstance(layer, MutationLayer) or layer.lists_sequenced:
            return
        tumours = self._listed[[not is_normal(sample) for sample in self._listed]]
        absent = tumours.delete(self._joiner.pairs(tumours, layer.samples)[0])
        if not 0 < len(absent) <= _MOST_WITHOUT_MUTATIONS * len(tumours):
            return
        self._context.tell(
            f"{name}: labelled samples with no row in the MAF, kept as sequenced with no mutation: "
            f"{counted(absent)}. If they were never sequenced, and so are unmeasured, list those "
            "that were with --set maf.sequenced=FILE.",
            warning=True,
        )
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
    spelled = {n: {g: spellings(g) for g in layer.genes.tolist()} for n, layer in layers.items()}
    gene_names = context.gene_names([genes.values() for genes in spelled.values()], members)
    renamed, unmatched, measured = {}, [], set()
    for name, layer in layers.items():
        known = set(trained[name].genes if name in trained else ())
        found = with_gene_names(name, layer, spelled[name], [members, known], gene_names, context)
        matched = members.intersection(found.genes.tolist())
        describe(name, found, len(matched), context)
        renamed[name] = found
        measured |= matched
        if not matched:
            unmatched.append(
                f"No gene in {sources[name]} ({examples(layer.genes)}) is in any pathway "
                f"({examples(network.genes)}). Use pathways of the same species and kind of id, "
                "or match other names with --set genes.hgnc=FILE."
            )
    if not measured:
        raise InputError(unmatched[0])
    for problem in unmatched:
        context.tell(problem, warning=True)
    empty = network.ids[network.incidence(sorted(measured)).sum(axis=0) == 0]
    context.tell(
        f"Empty pathways, with no measured gene: {len(empty):,} of {len(network.ids):,}"
        + (f" ({examples(empty)})." if len(empty) else ".")
    )
    return renamed
