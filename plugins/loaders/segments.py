"""Segments of copy number, as a value for each gene that they cover."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, examples
from graphpath.files import Tally, check_shape, gene_positions, producers
from graphpath.plugin import Context, OmicsLoader, Register, hookimpl
from graphpath_plugins.loaders import columns
from graphpath_plugins.loaders.segment_tables import (
    CHROMOSOMES,
    SegmentOptions,
    comments_of,
    is_segments,
    lengths_of,
    read_segments,
)
from graphpath_plugins.loaders.sex_chromosomes import as_if_diploid

Build = Literal["GRCh37", "GRCh38"]

#: Each chromosome's length, rounded up to thousands of bases.
_LENGTHS: dict[Build, str] = {
    "GRCh37": "249251 243200 198023 191155 180916 171116 159139 146365 141214 135535 135007 133852 "
    "115170 107350 102532 90355 81196 78078 59129 63026 48130 51305 155271 59374",
    "GRCh38": "248957 242194 198296 190215 181539 170806 159346 145139 138395 133798 135087 133276 "
    "114365 107044 101992 90339 83258 80374 58618 64445 46710 50819 156041 57228",
}
_BUILD_NAMES: dict[Build, str] = {"GRCh37": r"hg19|grch37|\bb37", "GRCh38": "hg38|grch38"}
#: Chromosomes are laid end to end, this far apart.
_STRIDE = 260_000_000
#: The log2 ratios from which a call is -1, 0, 1 and 2.
_RATIOS_AT_CALLS = (-1, -0.2, 0.2, 0.9)
_NEUTRAL_RATIO = 0.1
#: Neighbouring segments often share a base or a bin.
_MOST_OVERLAP = 0.01


def load_segments(path: Path, options: SegmentOptions, context: Context, hint: str = "") -> Layer:
    """Each gene's mean over the segments that overlap it. ``hint`` may name the build."""
    files = columns.fitting_files(path, is_segments, context, "segments")
    tables, readings = zip(*(read_segments(file, options, context) for file in files), strict=True)
    ways, are_copies = {each.how: each.file for each in readings}, readings[0].are_copies
    if any(each.are_copies != are_copies for each in readings):
        mixed = "; ".join(f"{file} has {how}" for how, file in ways.items())
        raise InputError(f"{path} mixes ratios with numbers of copies: {mixed}. Keep one kind.")
    context.tell(f"{path.name}: read {' and '.join(ways)} (--set segments.values).")
    table = pd.concat(tables, ignore_index=True).assign(are_copies=are_copies)
    table["file"] = np.repeat([each.file for each in readings], list(map(len, tables)))
    table = _usable(table, path, context)
    table["is_change"] = abs(table["value"] - 2 * are_copies) >= _NEUTRAL_RATIO
    table = as_if_diploid(table, path.name, context)
    hint = " ".join([hint, path.name, files[0].name, *comments_of(files[0])])
    builds = _builds(table, options, hint, path)
    deep = 0.5 if are_copies else _RATIOS_AT_CALLS[0] if options.calls else -np.inf
    frame, *others = (_by_gene(table, build, deep, path) for build in builds)
    if others and not _agree(frame, others[0], context):
        raise InputError(
            f"{path}: its positions do not show whether it is in GRCh37 or GRCh38, which put other "
            "genes there. Add --set segments.build=GRCh37 or =GRCh38; lift an older build over."
        )
    if frame.empty:
        raise InputError(f"{path}: no segment overlaps a gene. Positions must be in bases.")
    context.tell(
        f"{path.name}: {len(table):,} segments in {' or '.join(builds)} cover {frame.shape[1]:,} "
        "genes, each given the mean along its length. A gene under no segment is unmeasured, or "
        "neutral in a sample that lists only its gains and losses."
    )
    values = frame.to_numpy()
    layer = Layer.of(values, frame.index, frame.columns, "copies" if are_copies else "continuous")
    if not options.calls:
        return layer
    if are_copies:
        calls = layer.on_model_scale().values
    else:
        calls = np.where(np.isnan(values), values, np.digitize(values, _RATIOS_AT_CALLS) - 2)
    return Layer.of(calls, frame.index, frame.columns, "calls")


def _usable(table: pd.DataFrame, path: Path, context: Context) -> pd.DataFrame:
    """The segments that have a value and a place. Those of one sample must not overlap."""
    tally = Tally(path.name, "segments", table["sample"], context.tell)
    tally.leave_out(
        table.duplicated(["sample", "chromosome", "start", "end", "value"]), "repeat another"
    )
    mend = "Check the file, or remove that sample."
    elsewhere, where = table["chromosome"] < 0, "are on none of the chromosomes 1 to 22, X and Y"
    tally.leave_out(elsewhere & table["sample"].isin(table["sample"][~elsewhere].unique()), where)
    tally.lose(elsewhere, where, mend)
    tally.lose(table["value"].isna(), "have no value", mend)
    ordered = table[tally.kept].sort_values(["sample", "chromosome", "start"])
    offsets, samples = ordered["chromosome"] * _STRIDE, ordered["sample"]
    reached = (ordered["end"] + offsets).groupby(samples).cummax().groupby(
        samples
    ).shift() - offsets
    twice = (np.minimum(reached, ordered["end"]) - ordered["start"]).clip(lower=0)
    shares = (
        twice.groupby(samples).sum() / (ordered["end"] - ordered["start"]).groupby(samples).sum()
    )
    if shares.max() > _MOST_OVERLAP:
        files = ordered["file"][samples == shares.idxmax()].unique()
        raise InputError(
            f"{path}: the sample {shares.idxmax()!r} has overlapping segments, in "
            f"{examples(files)}. Keep one set of segments for each sample."
        )
    return table[tally.kept | table["value"].isna() & (table["chromosome"] >= 0)].copy()


def _builds(table: pd.DataFrame, options: SegmentOptions, hint: str, path: Path) -> list[Build]:
    """The builds that the segments can be in. None has a position past a chromosome's end."""

    def named(text: str) -> list[Build]:
        return [build for build, names in _BUILD_NAMES.items() if re.search(names, text.lower())]

    def fits(build: Build) -> bool:
        lengths = np.array(_LENGTHS[build].split(), int) * 1000
        # Callers that work in bins round the last one up.
        rounded = (table["end"] % 1000 == 0) * 1_000_000
        return bool((table["end"] - rounded <= lengths[table["chromosome"]]).all())

    possible = list(filter(fits, _LENGTHS))
    if declared := named(options.build or ""):
        if possible and declared[0] not in possible:
            raise InputError(
                f"{path} has positions past the ends of {declared[0]}'s chromosomes, though they "
                f"fit {possible[0]}. Correct segments.build."
            )
        return declared
    possible = possible or list(_LENGTHS)
    return [build for build in named(hint) if build in possible] or possible


def _by_gene(table: pd.DataFrame, build: Build, deep: float, path: Path) -> pd.DataFrame:
    """A gene is lost if any part of it is: there, only the segments below ``deep`` count."""
    spans = [f"{edge}_{build.lower()}" for edge in ("start", "end")]
    genes = gene_positions().dropna(subset=spans)
    genes = genes[genes["chromosome"].isin(CHROMOSOMES)]
    offsets = pd.Index(CHROMOSOMES).get_indexer(genes["chromosome"]) * _STRIDE
    edges = genes[spans].to_numpy(float).T + offsets + [[0], [1]]
    samples = table.groupby("sample")
    check_shape(path, len(samples), len(genes))
    values = np.empty((len(samples), len(genes)), np.float32)
    for row, (_, segments) in zip(values, samples, strict=True):
        starts = segments["start"].to_numpy() + segments["chromosome"].to_numpy() * _STRIDE
        spanned = np.array([starts, starts + lengths_of(segments)])
        heights = segments["value"].to_numpy()
        row[:] = _means(spanned, heights, edges)
        if (is_deep := heights < deep).any():
            row[:] = np.fmin(row, _means(spanned[:, is_deep], heights[is_deep], edges))
        if segments["is_change"].all() and np.mean(np.isnan(row)) > 0.2:
            row[np.isnan(row)] = 2 * segments["are_copies"].iloc[0]
    kept = ~np.isnan(values).all(axis=0)
    return pd.DataFrame(values[:, kept], list(samples.groups), genes.index[kept])


def _means(spans: np.ndarray, heights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Between each pair of edges, the mean height of the spans, or NaN where there is none."""
    order = np.argsort(spans.ravel(), kind="stable")
    points = spans.ravel()[order]

    def area(heights: np.ndarray) -> np.ndarray:
        levels = np.concatenate([heights, -heights])[order].cumsum()
        areas = np.concatenate([[0], (levels[:-1] * np.diff(points)).cumsum()])
        before, after = np.interp(edges, points, areas)
        return np.asarray(after - before)

    covered = area(np.isfinite(heights).astype(float))
    return (area(np.nan_to_num(heights)) / np.where(covered > 0.5, covered, np.nan)).round(4)


def _agree(first: pd.DataFrame, second: pd.DataFrame, context: Context) -> bool:
    """Whether the build makes no difference to the pathways' genes, if those are symbols."""
    genes = first.columns.union(second.columns)
    if context.network and context.network.genes.isin(gene_positions().index).any():
        genes = genes.intersection(context.network.genes)
    ours, theirs = (frame.reindex(columns=genes).to_numpy() for frame in (first, second))
    return np.allclose(ours, theirs, atol=1e-3, equal_nan=True)


@hookimpl
def register_loaders(register: Register) -> None:
    def recognises(path: Path) -> bool:
        has_results = path.is_dir() and bool(producers.results(path, "segments"))
        return has_results or columns.holds(path, is_segments)

    summary = "Copy-number segments (SEG, GATK, CNVkit, ASCAT, FACETS and others), as genes"
    register(OmicsLoader("segments", summary, recognises, load_segments, SegmentOptions))
