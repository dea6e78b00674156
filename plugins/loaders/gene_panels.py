"""Which genes each sample was measured in."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy import sparse

from graphpath.data import Layer
from graphpath.data.panels import on_panels
from graphpath.errors import InputError
from graphpath.files import AlterationList, Panel, read_lines
from graphpath.plugin import Context

_HEADER = re.compile(
    r"(hugo|hgnc|gene|tumou?r|sample|patient)s?([ _.]?(symbol|name|id|sample|barcode)s?)*"
    r"|symbol|id",
    re.IGNORECASE,
)
_BED = re.compile(r"[^\t]+\t\d+\t\d+(\t|$)")


def read_list(path: Path, key: str) -> list[str]:
    """The names after ``key:`` in a cBioPortal list, or on a lone line, or first on each line."""
    lines = [line for line in read_lines(path) if line.strip(' \t,;"') and line[0] != "#"]
    for line in lines:
        if line.startswith(f"{key}:"):
            return line.partition(":")[2].split()
    if lines and all(map(_BED.match, lines[-3:])):
        raise InputError(f"{path} holds positions. Give a list of names, one on each line.")
    rows = [[cell.strip(' "') for cell in re.split("[\t,;]", line)] for line in lines]
    headed = [i for row in rows[:1] for i, cell in enumerate(row) if _HEADER.fullmatch(cell)]
    if len(rows) == 1 and not headed:
        return list(filter(None, rows[0]))
    column = headed[0] if headed else 0
    return [row[column] for row in rows[bool(headed) :] if any(row[column : column + 1])]


def with_panels(layer: Layer, panels: Iterable[Panel]) -> Layer:
    """The layer as measured on these panels, whose genes are symbols."""
    panels, genes = list(panels), layer.genes
    symbols = pd.Index([gene.split("|")[0].upper() for gene in genes], dtype=str)
    if isinstance(layer, AlterationList):  # a panel's gene with no row is unaltered
        listed = {gene.upper() for panel in panels for gene in panel.genes or ()}
        extra = pd.Index(sorted(listed.difference(symbols)), dtype=str)
        genes, symbols = genes.append(extra), symbols.append(extra)
    for at, panel in enumerate(panels):
        if panel.genes is not None:
            columns = genes[symbols.isin([gene.upper() for gene in panel.genes])]
            panels[at] = panel._replace(genes=frozenset(columns))
    if not isinstance(layer, AlterationList):
        return on_panels(layer, {s: p.genes for p in panels if p.genes for s in p.samples})
    values = sparse.csr_array(layer.values, copy=True)
    values.resize(len(layer.samples), len(genes))
    return replace(layer, values=values, genes=genes, panels=(*layer.panels, *panels))


def on_declared_panel(layer: Layer, context: Context) -> Layer:
    """Apply ``maf.panel`` to a list's samples whose genes nothing else lists."""
    declared = context.section("maf").get("panel")
    if not declared or not isinstance(layer, AlterationList):
        return layer
    known = tuple(panel for panel in layer.panels if panel.genes is not None)
    layer = replace(layer, panels=known)
    if declared == "exome":
        return replace(layer, exome_wide=True)
    if declared == "listed":
        genes = [gene.split("|")[0] for gene in layer.genes]
    elif not (genes := read_list(context.locate(declared), "gene_list")):
        raise InputError(f"{declared} lists no gene. Give the panel's genes, one on each line.")
    samples = layer.samples.difference([sample for panel in known for sample in panel.samples])
    return with_panels(layer, [Panel(str(declared), samples, frozenset(genes))])
