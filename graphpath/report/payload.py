"""The data that the page's script works on, cut to fit the page."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from graphpath.genes.positions import gene_positions
from graphpath.model.nodes import OTHER_GENES
from graphpath.report.layout import place
from graphpath.report.reasons import reasons, with_doubts
from graphpath.report.results import RunView
from graphpath.store.description import measured_genes

Data = dict[str, Any]

_MOST_BYTES = 6_500_000
#: Rows, where there is room. All are cut alike until the data fit.
_MOST = {
    "pathways": 40_000,
    "genes": 30_000,
    "loci": 20_000,
    "members": 400_000,
    "edges": 100_000,
    "by_class": 15_000,
    "patients": 10_000,
}
_MOST_EDGES_DRAWN = 8000
_MAP = np.array([700, 520])
_RANKED = ["rank", "importance", "change", "direction", "reversed", "p_value", "fdr"]
_STABILITY = ["rank_low", "rank_high", "top_ten_frequency"]
_COLUMNS = {
    "pathways": [
        *("pathway", "name", *_RANKED, *_STABILITY, "size", "degree", "own_share", "evidence"),
        *("leading_genes", "lead_gene", "lead_share", "group", "representative"),
        *("test_change", "test_direction", "activity_fdr", "activity_layer", "activity_direction"),
    ],
    "genes": ["gene", *_RANKED, *_STABILITY, "locus", "shared_with", "pathways"],
    "loci": ["class", "locus", *_RANKED, "genes", "scale", "size", "frequency", "class_frequency"],
    "pathways_by_class": ["class", "pathway", "name", *_RANKED, "lead_gene"],
    "genes_by_class": ["class", "gene", *_RANKED, "locus"],
}


def fitting(build: Callable[[dict[str, int]], Data]) -> Markup:
    """JSON, safe inside a script element, of the most data that ``build`` can fit in a page."""
    share = 1.0
    while True:
        data = build({name: max(int(share * rows), 1) for name, rows in _MOST.items()})
        text = htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False)
        if len(text) <= _MOST_BYTES or share < 0.001:
            return text
        share *= 0.85 * _MOST_BYTES / len(text)


def rankings(results: RunView, most: dict[str, int]) -> Data:
    """The tables of findings, each pathway's genes, and the network."""
    tables = {name: results[name] for name in _COLUMNS if not results[name].empty}
    kept = {
        name: table.head(most[name])
        if name in most
        else table.groupby("class").head(most["by_class"] // len(results.classes) + 1)
        for name, table in tables.items()
    }
    data: Data = {name: _columns(table.filter(_COLUMNS[name])) for name, table in kept.items()}
    data["cut"] = {
        name: f"the first {len(table):,} of {len(tables[name]):,} rows"
        if name in most
        else f"the first {table['class'].value_counts().max():,} rows of each class"
        for name, table in kept.items()
        if len(table) < len(tables[name])
    }
    if "genes" in kept:
        data |= _members(results, kept["pathways"], kept["genes"], most)
        data |= _network(results["edges"], kept["pathways"], most["edges"])
    return data


def patients(
    results: RunView, scores: pd.DataFrame, terms: pd.DataFrame, genes: pd.DataFrame, most: int
) -> Data:
    """Each patient's row of ``scores``, with her largest ``terms`` and ``genes``, if any."""
    listed = with_doubts(scores.head(most), results.task)
    data: Data = {"covariates": results.covariates or [], "otherGenes": OTHER_GENES}
    if results.task == "survival":
        data["timeUnit"] = results.time_unit
    if len(listed) < len(scores):
        data["patientsCut"] = (
            f"This page lists the first {len(listed):,} of {len(scores):,} samples; "
            "the CSV files have them all."
        )
    if not terms.empty:
        listed, terms, genes = reasons(listed, terms, genes, results.task)
        data |= {"patientTerms": _columns(terms), "patientGenes": _columns(genes)}
    return data | {"patients": _columns(listed)}


def _members(
    results: RunView, pathways: pd.DataFrame, genes: pd.DataFrame, most: dict[str, int]
) -> Data:
    """Each pathway's genes, by position among ``genes`` and then the measured but unused ones."""
    pairs = results["pathway_genes"].reindex(columns=["pathway", "gene"])
    in_layers = measured_genes(results)
    measured = pd.Index(sorted({*in_layers, *pairs["gene"]}), dtype=object)
    unused = measured.difference(results["genes"]["gene"])
    data: Data = {"knowsEveryGene": bool(in_layers) and len(unused) <= 2 * most["genes"]}
    unused = unused[: 2 * most["genes"]]
    bands = gene_positions()["band"].reindex(unused).to_numpy() if len(unused) else []
    known = pd.Series(np.arange(len(genes) + len(unused)), [*genes["gene"], *unused])
    pairs = pairs.assign(at=pairs["gene"].map(known[~known.index.duplicated()])).dropna()
    # Where they do not all fit, the largest pathways lose their weakest genes.
    pairs = pairs.loc[pairs.groupby("pathway").cumcount().nsmallest(most["members"]).index]
    members = pairs.sort_index()["at"].astype(int).groupby(pairs["pathway"]).agg(list)
    return data | {
        "unused": _columns(pd.DataFrame({"gene": unused, "locus": bands})),
        "members": [members.get(pathway, []) for pathway in pathways["pathway"]],
    }


def _network(edges: pd.DataFrame, pathways: pd.DataFrame, most: int) -> Data:
    """Edges as pairs of rows, those between the best pathways first, and each node's disc."""
    ids = pd.Index(pathways["pathway"])
    ends = np.column_stack([ids.get_indexer(edges[end]) for end in ("source", "target")])
    ends = ends[(ends >= 0).all(axis=1)]
    ends = ends[np.argsort(np.log1p(ends).sum(axis=1), kind="stable")[:most]]
    importance = pathways["importance"].to_numpy()
    scale = max(importance.max(), importance.sum() / 100) or 1
    radii = np.sqrt(np.clip(11_000 / len(ids), 7, 60) + 130 * importance / scale) / 1.6
    x, y = place(ends[:_MOST_EDGES_DRAWN], radii, _MAP).T
    return {
        "edges": ends.tolist(),
        "map": {
            "size": _MAP.tolist(),
            "edgesDrawn": _MOST_EDGES_DRAWN,
            "discs": np.column_stack([x, y, radii]).astype(float).round(1).tolist(),
        },
    }


def _columns(table: pd.DataFrame) -> Data:
    """Each column as a list, or for text that repeats, as its ``levels`` and their ``codes``."""
    columns: Data = {}
    for name, column in table.items():
        if pd.api.types.is_float_dtype(column):
            columns[name] = [_short(value) for value in column.tolist()]
        elif pd.api.types.is_numeric_dtype(column):
            columns[name] = column.tolist()
        else:
            codes, levels = pd.factorize(column.fillna(""))
            packed = {"levels": levels.tolist(), "codes": codes.tolist()}
            columns[name] = packed if len(levels) < len(codes) else packed["levels"]
    return columns


def _short(value: float) -> float | None:
    if not np.isfinite(value):
        return None
    return int(value) if value.is_integer() else float(f"{value:.5g}")
