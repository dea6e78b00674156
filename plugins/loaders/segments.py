"""Segments of copy number, as a value for each gene that they cover."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, examples
from graphpath.files import (
    check_shape,
    gene_positions,
    iter_lines,
    read_header,
    read_table,
    to_numbers,
)
from graphpath.plugin import Context, OmicsLoader, Options, Register, hookimpl
from graphpath_plugins.loaders import columns

Build = Literal["GRCh37", "GRCh38"]

_RATIO = "(seg|segment)(mean|cn|value)|log2(ratio|copyratio)?|meanlog2copyratio|cnlrmedian|logr"
_COPIES = "(total|modaltotal)?(copynumber|cn)|tcn(em)?|cnt|ntotal"
_ROLES: dict[str, columns.Patterns] = {
    "sample": (*columns.SAMPLE, "id"),
    "chromosome": columns.CHROMOSOME,
    "start": columns.START,
    "end": ("(loc|seg|chromosome|chrom)?(end|stop)(pos|position|bp)?",),
    "value": (_RATIO, _COPIES, "value|mean"),
}
_ALLELES: dict[str, columns.Patterns] = {
    "major": ("nmajor|major(cn|copynumber)",),
    "minor": ("nminor|minor(cn|copynumber)",),
}
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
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


class SegmentOptions(Options):
    build: Literal["GRCh37", "GRCh38", "hg19", "hg38"] | None = None
    """The genome build, for a file whose name and positions do not show it."""
    calls: bool = False
    """Turn log2 ratios into calls from -2 to 2, cut at -1, -0.2, 0.2 and 0.9."""


def is_segments(path: Path) -> bool:
    if path.name.lower().endswith((".seg", ".seg.gz", ".seg.txt", ".cns")):
        return True
    header = columns.header_of(path)
    found = columns.find_columns(header, _ROLES | _ALLELES).keys()
    # A table with a row for each gene may give positions too.
    by_gene = columns.matching(header, ["(hugo|gene)?symbol|gene(name|id)?|ensembl.*|entrez.*"])
    has_values = "value" in found or _ALLELES.keys() <= found
    return {"chromosome", "start", "end"} <= found and has_values and not by_gene


def load_segments(path: Path, options: SegmentOptions, context: Context, hint: str = "") -> Layer:
    """Each gene's mean over the segments that overlap it. ``hint`` may name the build."""
    files = columns.fitting_files(path, is_segments, context)
    table = pd.concat([_read(file, context) for file in files], ignore_index=True)
    if table.empty:
        raise InputError(f"{path} has no segment on a human chromosome. Check that it is complete.")
    if table["are_copies"].nunique() > 1:
        raise InputError(f"{path} mixes log2 ratios with numbers of copies. Keep one kind.")
    are_copies = bool(table["are_copies"].iloc[0])
    comments = takewhile(lambda line: line[:1] == "#", iter_lines(files[0], whole=False))
    builds = _builds(table, options, " ".join([hint, path.name, files[0].name, *comments]), path)
    frame, *others = (_by_gene(table, build, path) for build in builds)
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
    if are_copies or not options.calls:
        return Layer.of(
            values, frame.index, frame.columns, "copies" if are_copies else "continuous"
        )
    calls = np.where(np.isnan(values), values, np.digitize(values, _RATIOS_AT_CALLS) - 2)
    return Layer.of(calls, frame.index, frame.columns, "calls")


def _read(path: Path, context: Context) -> pd.DataFrame:
    header = read_header(path)
    found = columns.find_columns(header, _ROLES | _ALLELES)
    by_alleles = "value" not in found and _ALLELES.keys() <= found.keys()
    if len(header) >= 5 and not by_alleles and not {"chromosome", "start", "end"} <= found.keys():
        found = dict(zip(_ROLES, [*header[:4], header[-1]], strict=True))  # SEG goes by place
        if header[2].isdecimal():
            raise InputError(f"{path} has no header. Add one: ID, chrom, start, end, seg.mean.")
    if not by_alleles and len(header) >= 5 and header[-1] not in found.values():
        found.setdefault("value", header[-1])
    if not {"chromosome", "start", "end", "major" if by_alleles else "value"} <= found.keys():
        raise InputError(
            f"{path} has the columns {examples(header, 10)}. Segments need a sample, a chromosome, "
            "a start, an end and a value such as seg.mean."
        )
    if "sample" not in found and header[0] and header[0] not in found.values():
        found["sample"] = header[0]
    text = read_table(path, columns=found.values())
    text = text[text[found["start"]] != found["start"]]  # headers repeat in concatenated files
    numeric = ["start", "end", *(_ALLELES if by_alleles else ["value"])]
    table = pd.DataFrame({r: to_numbers(text[found[r]], path) for r in numeric}, text.index)
    table["sample"] = (
        text[found["sample"]] if "sample" in found else columns.sample_of(path, context)
    )
    if by_alleles:
        table["value"] = table.pop("major") + table.pop("minor")
    names = text[found["chromosome"]].str.upper().str.replace(r"^CHR|\.0$", "", regex=True)
    table["chromosome"] = pd.Index(_CHROMOSOMES).get_indexer(names.replace({"23": "X", "24": "Y"}))
    if (wrong := ~(table["start"] <= table["end"]) | (table["sample"] == "")).any():
        raise InputError(
            f"{path}, line {wrong.idxmax()}: a segment needs a sample, a start, and an end after "
            "it. Correct the line; if the file was cut off, copy it again."
        )
    are_copies = by_alleles or bool(columns.matching([found["value"]], [_COPIES]))
    table["are_copies"] = are_copies and not (table["value"] < -0.5).any()
    return table[table["chromosome"] >= 0]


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


def _by_gene(table: pd.DataFrame, build: Build, path: Path) -> pd.DataFrame:
    spans = [f"{edge}_{build.lower()}" for edge in ("start", "end")]
    genes = gene_positions().dropna(subset=spans)
    genes = genes[genes["chromosome"].isin(_CHROMOSOMES)]
    offsets = pd.Index(_CHROMOSOMES).get_indexer(genes["chromosome"]) * _STRIDE
    edges = genes[spans].to_numpy(float).T + offsets + [[0], [1]]
    samples = table.groupby("sample")
    check_shape(path, len(samples), len(genes))
    values = np.empty((len(samples), len(genes)), np.float32)
    for row, (_, segments) in zip(values, samples, strict=True):
        covered, total = _sums(segments, edges)
        row[:] = (total / np.where(covered > 0.5, covered, np.nan)).round(4)
        neutral = 2 if segments["are_copies"].iloc[0] else 0
        lists_changes = (abs(segments["value"] - neutral) >= _NEUTRAL_RATIO).all()
        if lists_changes and np.mean(covered > 0.5) < 0.8:
            row[np.isnan(row)] = neutral
    kept = ~np.isnan(values).all(axis=0)
    return pd.DataFrame(values[:, kept], list(samples.groups), genes.index[kept])


def _sums(segments: pd.DataFrame, edges: np.ndarray) -> Iterator[np.ndarray]:
    """Between each pair of edges, the bases that segments cover and the sum of their values."""
    offsets = segments["chromosome"].to_numpy() * _STRIDE
    points = np.concatenate([segments["start"] + offsets, segments["end"] + offsets + 1])
    order = np.argsort(points, kind="stable")
    for heights in (
        segments["value"].notna().to_numpy(float),
        segments["value"].fillna(0).to_numpy(),
    ):
        levels = np.concatenate([heights, -heights])[order].cumsum()
        areas = np.concatenate([[0], (levels[:-1] * np.diff(points[order])).cumsum()])
        before, after = np.interp(edges, points[order], areas)
        yield after - before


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
        return columns.holds(path, is_segments)

    summary = "Copy-number segments (SEG, CNVkit, ASCAT, FACETS) in GRCh37 or GRCh38, as genes"
    register(OmicsLoader("segments", summary, recognises, load_segments, SegmentOptions))
