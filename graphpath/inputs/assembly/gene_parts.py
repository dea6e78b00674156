"""Features whose names say which part or form of a gene they are: transcripts and antibodies."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer
from graphpath.data.kinds import are_logarithms
from graphpath.errors import InputError, counted
from graphpath.genes.names import id_kind, is_modified, is_symbol, is_transcript, spellings
from graphpath.inputs.layouts.identifiers import inspected
from graphpath.plugin import Context

#: ENST|ENSG|Havana's gene|Havana's transcript|TP53-201|TP53|length|biotype|
_GENCODE = re.compile(r"ENS\w+[^|]*\|(ENS[^|]+)\|[^|]*\|[^|]*\|[^|]*\|([^|]+)\|.*")
_SEVERAL = re.compile(r"[\w-]+( [\w-]+)+\|(?!\d+$|ENS|chr|\w\d?[pq]\d).+")
#: Fewer transcripts than this can all be rare.
_FEWEST_TELLING = 10
_NUMBERED = re.compile(r"(.+)-[02]\d\d")


def by_gene_or_form(layer: Layer, source: str, context: Context) -> Layer:
    """Transcripts add up to their gene. A protein's forms stay apart, and each has its genes."""
    names = layer.genes.tolist()
    some = inspected(names)
    if sum(bool(_gene_of_transcript(name)) for name in some) > len(some) / 2:
        return _summed(
            layer, [_gene_of_transcript(name) or name for name in names], source, context
        )
    marked = (name for name in names if not name.replace("|", "").isalnum())
    if not (_are_antibodies(some) or any(map(_names_a_form, marked))):
        return layer
    genes = {name: _genes_of_protein(name) for name in names}
    totals = Counter(genes[name][0] for name in genes if genes[name] and not is_modified(name))

    def title(name: str) -> str:
        gene, *others = genes[name] or [name]
        is_whole = not (others or is_modified(name)) and totals[gene] == 1
        return gene if is_whole or name == f"{gene}|{gene}" else name

    titles = {name: title(name) for name in genes}
    context.tell(
        f"{source}: each protein and modified form is a feature of its own, and reaches pathways "
        f"by its genes; modified are {counted([name for name in names if is_modified(name)])}."
    )
    targets = {titles[name]: own for name, own in genes.items()}
    return replace(layer, genes=layer.genes.map(titles), targets=targets)


def _gene_of_transcript(name: str) -> str:
    """The rest of a name that has a transcript's id, or the TP53 of TP53-201."""
    if found := _GENCODE.fullmatch(name):
        return f"{found[2]}|{found[1]}"
    parts = name.split("|")
    if any(map(is_transcript, parts)):
        return "|".join(part for part in parts if not is_transcript(part))
    found = _NUMBERED.fullmatch(name)
    return found[1] if found and is_symbol(found[1]) and not is_symbol(name) else ""


def _summed(layer: Layer, genes: list[str], source: str, context: Context) -> Layer:
    codes, distinct = pd.factorize(pd.Index(genes))
    is_linear = context.section("kind").get(context.layer) in ("counts", "intensities")
    is_linear |= len(genes) < _FEWEST_TELLING and not (layer.values < 0).sum()
    if len(distinct) < len(genes) and not is_linear and are_logarithms(layer.values):
        raise InputError(
            f"{source} has transcripts whose values look like logarithms, which do not add up to a "
            f"gene's. Give counts or TPM; if these are, add --set kind.{context.layer}=counts."
        )
    context.tell(f"{source}: {len(genes):,} transcripts are summed into {len(distinct):,} genes.")
    sums = sparse.csr_array((np.ones(len(genes), np.float32), (np.arange(len(genes)), codes)))
    return replace(layer, values=layer.values @ sums, genes=distinct, bands={})


def _are_antibodies(names: list[str]) -> bool:
    """Whether most are a gene and a name that is no id, and some are as ``EGFR|EGFR``."""
    parted = (name.split("|") for name in names if name.count("|") == 1)
    pairs = [(gene, rest) for gene, rest in parted if id_kind(rest) == "symbols"]
    return len(pairs) > len(names) / 2 and any(gene == rest for gene, rest in pairs)


def _names_a_form(name: str) -> bool:
    """Whether a name is of a modified protein, or of an antibody to several."""
    is_form = is_modified(name) or _SEVERAL.fullmatch(name)
    return bool(is_form) and any(map(is_symbol, _genes_of_protein(name)))


def _genes_of_protein(name: str) -> list[str]:
    """cBioPortal writes ``AKT1 AKT2|Akt_pS473``; others write only ``EGFR_pY1068``."""
    genes = name.partition("|")[0] if "|" in name or not is_modified(name) else name.split("_")[0]
    return [parts[0] for gene in re.split("[ ;,]+", genes) if (parts := spellings(gene))]
