"""Mutation Annotation Format: one row for each mutation, counted by sample and gene."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.errors import InputError, examples
from graphpath.files import (
    MutationLayer,
    iter_lines,
    read_header,
    read_lines,
    read_table,
    require_columns,
)
from graphpath.plugin import Context, OmicsLoader, Options, Register, hookimpl

_GENE, _SAMPLE, _CLASS = "Hugo_Symbol", "Tumor_Sample_Barcode", "Variant_Classification"
_ENTREZ, _POSITION = "Entrez_Gene_Id", "Start_Position"
_VARIANT = ["Chromosome", _POSITION, "Reference_Allele", "Tumor_Seq_Allele2"]


class MafOptions(Options):
    ignore: str = "Silent,Intron,3'UTR,5'UTR,3'Flank,5'Flank,IGR,RNA,lincRNA"
    """The variant classes that do not count, with commas between them."""
    sequenced: str | None = None
    """A file that lists every sequenced sample, so that those with no mutation are known."""
    panel: str | None = None
    """A file that lists the genes that were sequenced, or `exome`."""


def is_maf(path: Path) -> bool:
    try:
        header = {name.lower() for name in read_header(path)}
    except InputError:  # not a table, though another loader may know it
        header = set()
    return ".maf" in path.suffixes or {_GENE.lower(), _SAMPLE.lower()} <= header


def load_maf(
    path: Path, options: MafOptions, context: Context, sequenced: Iterable[str] = ()
) -> MutationLayer:
    """A sample was sequenced if it has any row, even one that does not count, or is listed."""
    table = _read_mutations(path)
    listed = [*sequenced, *_sequenced_in_header(path)]
    if options.sequenced:
        listed += read_list(context.locate(options.sequenced), "case_list_ids")
    samples = pd.Index(sorted({*table[_SAMPLE].unique(), *listed}), dtype=str)
    if samples.empty:
        raise InputError(f"{path} has a header but no mutations. Check that it is complete.")
    columns, genes = pd.factorize(table[_GENE], sort=True)
    counts = _counts(table, options, path, context)
    where = samples.get_indexer(table[_SAMPLE])[counts], columns[counts]
    values = sparse.csr_array(
        (np.ones(counts.sum(), np.float32), where), (len(samples), len(genes))
    )
    exome_wide = options.panel == "exome" or None
    assayed = np.ones(len(samples), bool)
    layer = MutationLayer(values, samples, genes, assayed, "calls", exome_wide, bool(listed))
    if options.panel in (None, "exome"):
        return layer
    panel = read_list(context.locate(options.panel or ""), "gene_list")
    return on_panels(layer, {tuple(panel): samples})


def read_list(path: Path, key: str) -> list[str]:
    """The names after ``key:`` in a cBioPortal list, or else the first on each line."""
    lines = read_lines(path)
    for line in lines:
        if line.startswith(f"{key}:"):
            return line.partition(":")[2].split()
    names = (re.split("[\t,;]", line)[0].strip(' "') for line in lines)
    return [name for name in names if name and not name.startswith("#")]


def on_panels(layer: Any, panels: dict[tuple[str, ...], pd.Index]) -> Any:
    """The layer with NaN off each panel (its genes) for its samples, unless altered there."""
    symbols = layer.genes.str.split("|").str[0]
    extra = pd.Index([], dtype=str)
    if isinstance(layer, MutationLayer):  # a panel's gene with no row is wild type
        extra = pd.Index(sorted(set().union(*panels).difference(symbols)), dtype=str)
    symbols = symbols.append(extra)
    values = sparse.csr_array(layer.values, copy=True)
    values.resize(len(layer.samples), len(symbols))
    taken = sparse.csr_array(np.transpose([layer.samples.isin(ids) for ids in panels.values()]))
    off = taken @ sparse.csr_array(np.array([~symbols.isin(genes) for genes in panels]))
    gaps = (off > (values != 0)).astype(np.float32)
    gaps.data[:] = np.nan
    changes = {"values": values + gaps, "genes": layer.genes.append(extra)}
    if isinstance(layer, MutationLayer):
        changes["exome_wide"] = False
    return replace(layer, **changes)


def _read_mutations(path: Path) -> pd.DataFrame:
    wanted = [_GENE, _SAMPLE, _CLASS, _ENTREZ, *_VARIANT]
    table = read_table(path, columns=wanted)
    table = table.rename(
        columns=lambda name: {w.lower(): w for w in wanted}.get(name.lower(), name)
    )
    require_columns(table, [_GENE, _SAMPLE], path)
    if (unnamed := table[_SAMPLE] == "").any():
        raise InputError(
            f"{path}, line {unnamed.idxmax()}: no {_SAMPLE}. Fill it in, or if the file was cut "
            "off, copy it again."
        )
    table = table[table[_SAMPLE] != _SAMPLE]  # headers repeat where MAFs were concatenated
    if _ENTREZ in table:
        ids = table[_ENTREZ].where(table[_ENTREZ].str.fullmatch(r"[1-9]\d*(\.0)?"))
        # Often only some of a symbol's rows give its id.
        named = ~table[_GENE].isin(["", "Unknown", "NA"])
        ids = ids.mask(named, ids.groupby(table[_GENE]).transform("min"))
        table = table.assign(**{_GENE: table[_GENE] + ("|" + ids).fillna("")})
    return table


def _counts(table: pd.DataFrame, options: MafOptions, path: Path, context: Context) -> np.ndarray:
    """Which rows count: not those of an ignored class, nor a variant's second listing."""
    counts = np.ones(len(table), bool)
    if _CLASS in table:
        ignored = {name.strip().lower() for name in options.ignore.split(",")} - {""}
        counts = ~table[_CLASS].str.lower().isin(ignored).to_numpy()
        if not counts.all():
            classes = examples(table[_CLASS][~counts].value_counts().index, 10)
            context.tell(
                f"{path.name}: {(~counts).sum():,} of {len(table):,} mutations do not count, being "
                f"{classes} (--set maf.ignore)."
            )
    else:
        context.tell(f"{path.name} has no {_CLASS} column, so every mutation counts.", warning=True)
    if _POSITION in table:
        repeats = table.duplicated() & table[_POSITION].str.isdecimal()
        if (repeats := counts & repeats.to_numpy(bool)).any():
            context.tell(
                f"{path.name}: {repeats.sum():,} rows repeat a variant, which counts once."
            )
        counts = counts & ~repeats
    return counts


def _sequenced_in_header(path: Path) -> list[str]:
    for line in takewhile(lambda line: line.startswith("#"), iter_lines(path, whole=False)):
        if line.startswith("#sequenced_samples:"):
            return line.partition(":")[2].split()
    return []


@hookimpl
def register_loaders(register: Register) -> None:
    register(OmicsLoader("maf", "Mutations in MAF, plain or gzip", is_maf, load_maf, MafOptions))
