"""A program's table of segments, as positions with log2 ratios or numbers of copies."""

import re
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from graphpath.errors import InputError, examples
from graphpath.files import headers, iter_lines, producers, read_header, read_table, to_numbers
from graphpath.plugin import Context, Options
from graphpath_plugins.loaders import columns

CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
_PLACE: dict[str, columns.Patterns] = {
    "chromosome": columns.CHROMOSOME,
    "start": columns.START,
    "end": ("(loc|seg|chromosome|chrom)?(end|stop)(pos|position|bp)?",),
}
_SAMPLE = (*columns.SAMPLE, "profileid|cclename", "id")
_BY_GENE = ("(hugo|gene)?symbol|gene(name|id)?|ensembl.*|entrez.*",)
_HEADERLESS = re.compile(r"\S*\t(chr)?(\d\d?|[XY])\t\d+\t\d{5,}\t.*")
_SCALES = {"log2": "log2 ratios", "ratio": "linear ratios", "copies": "numbers of copies"}
#: A genome's usual level is 0 as a log2 ratio, and 1 or more on the other scales.
_HIGHEST_USUAL_LOG2 = 0.25
_LOWEST_RATIO = 2**-10


class SegmentOptions(Options):
    build: Literal["GRCh37", "GRCh38", "hg19", "hg38"] | None = None
    """The genome build, for a file whose name and positions do not show it."""
    calls: bool = False
    """Give calls from -2 to 2. Log2 ratios are cut at -1, -0.2, 0.2 and 0.9."""
    values: str | None = None
    """The column to read, or a sum such as `major+minor`, if the program is not a known one."""
    scale: Literal["log2", "ratio", "copies"] | None = None
    """Whether the values are log2 ratios, linear ratios (1 is neutral) or numbers of copies."""


def is_segments(path: Path) -> bool:
    if path.name.lower().endswith((".seg", ".seg.gz", ".seg.txt", ".cns")):
        return True
    header = columns.header_of(path)
    if len(columns.find_columns(header, _PLACE)) < len(_PLACE):
        return bool(_HEADERLESS.fullmatch("\t".join(header[:5])))
    # A table with a row for each gene or probe may give positions too.
    if producer := producers.recognise(path, header, "segments"):
        return bool(producer.marks) or not columns.matching(header, _BY_GENE)
    if columns.matching(header, [*_BY_GENE, headers.PROBE, *headers.MEASURES]):
        return bool(columns.matching(header, ["n(um)?probes|probes"]))
    if columns.matching(header[:1], [*columns.CHROMOSOME, *columns.SAMPLE]):
        return True
    # A sample has many segments, whereas a matrix names each row once.
    return bool(header[0] and read_table(path, columns=header[:1]).duplicated().mean() > 0.5)


class Reading(NamedTuple):
    """``how`` a ``file`` was read, in words."""

    file: str
    are_copies: bool
    how: str


def read_segments(
    path: Path, options: SegmentOptions, context: Context
) -> tuple[pd.DataFrame, Reading]:
    """Rows of ``sample, chromosome, start, end, value``, and the copies in the ``normal``.

    A chromosome is its place in `CHROMOSOMES`, or -1.
    """
    header = read_header(path)
    producer = producers.recognise(path, header, "segments")
    if is_headless := bool(_HEADERLESS.fullmatch("\t".join(header[:5]))):
        if not (producer and len(producers.listed(producer.header)) == len(header)):
            raise InputError(
                f"{path} holds segments without a header. Add one, such as ID, chrom, start, end, "
                "seg.mean. ascatNgs's file is known by its name, *.copynumber.caveman.csv."
            )
        header = producers.listed(producer.header)
    found = columns.find_columns(header, _PLACE)
    if len(found) < len(_PLACE):
        raise InputError(
            f"{path} has the columns {examples(header, 20)}. Segments need columns called "
            "chromosome, start and end, and one of values."
        )
    values, scale, how = _values(path, header, producer, options)
    normal = producers.present(["normal TCN", "normal_total_cn"], header)[:1]
    # SEG's first column is the sample, whatever it is called.
    named = columns.matching(header, _SAMPLE) or header[: header.index(found["chromosome"]) == 1]
    if is_headless:
        text, named = read_table(path, header=False).set_axis(header, axis=1), []
    else:
        text = read_table(path, columns=[*found.values(), *values, *normal, *named[:1]])
    text = text[text[found["start"]] != found["start"]]  # headers repeat in concatenated files
    if named and named[0] and not (len(text) > 2 and headers.counts_up(text[named[0]])):
        samples = text[named[0]].tolist()
    else:
        samples = [_sample_in_header(path)] * len(text)
    if len(set(samples)) == 1:
        samples = [columns.lone_sample(samples[0], path, context)] * len(text)
    start, end = (to_numbers(text[found[edge]], path) for edge in ("start", "end"))
    if text.empty:
        raise InputError(f"{path} has a header but no segments. Check that it is complete.")
    if (wrong := ~(start <= end) | (np.array(samples, object) == "")).any():
        raise InputError(
            f"{path}, line {text.index[wrong][0]}: a segment needs a sample, a start, and an end "
            "after it. Correct the line; if the file was cut off, copy it again."
        )
    chromosome = np.array(list(map(_chromosome, text[found["chromosome"]].tolist())))
    value = np.sum([to_numbers(text[name], path) for name in values], axis=0)
    known = np.isfinite(value) & (chromosome >= 0) & (chromosome < CHROMOSOMES.index("X"))
    # A few events can be at any level.
    if not options.scale and len(set(chromosome[known])) >= 3:
        _require_scale(path, value[known], (end - start + 1)[known], scale, how)
    if scale == "ratio":
        value = np.log2(np.maximum(value, _LOWEST_RATIO))
    elif scale == "copies":  # PURPLE's estimate can fall below zero
        value = np.maximum(value, 0)
    return pd.DataFrame(
        {
            "sample": samples,
            "chromosome": chromosome,
            "start": start,
            "end": end,
            "value": value,
            "normal": to_numbers(text[normal[0]], path) if normal else np.nan,
        }
    ), Reading(path.name, scale == "copies", how)


@cache
def _chromosome(name: str) -> int:
    name = name.upper().removeprefix("CHR").removesuffix(".0")
    name = {"23": "X", "24": "Y"}.get(name, name)
    return CHROMOSOMES.index(name) if name in CHROMOSOMES else -1


def usual_level(values: np.ndarray, lengths: np.ndarray) -> float:
    """The median over the bases."""
    order = np.argsort(values)
    return float(values[order][np.searchsorted(lengths[order].cumsum(), lengths.sum() / 2)])


def lengths_of(segments: pd.DataFrame) -> np.ndarray:
    return segments["end"].to_numpy() - segments["start"].to_numpy() + 1


def _values(
    path: Path, header: list[str], producer: producers.Producer | None, options: SegmentOptions
) -> tuple[list[str], str, str]:
    """The columns that add up to the value, its scale, and those facts in words."""
    values = list(
        producers.value_columns(options.values or (producer.values if producer else ""), header)
    )
    if not values:
        lacking = f"no column {options.values!r}" if options.values else "no known column of values"
        raise InputError(
            f"{path} holds segments with {lacking}: it has {examples(header, 30)}. Name one with "
            "--set segments.values=COLUMN, and add --set segments.scale=log2, =ratio or =copies."
        )
    if options.values and not (producer and producers.value_columns(producer.values, values)):
        producer = producers.recognise("", values, "segments")
    scale = options.scale or (producer and producer.scale)
    if not scale:
        raise InputError(
            f"{path}: say what {options.values!r} holds, with --set segments.scale=log2, =ratio "
            "(1 is neutral) or =copies."
        )
    whose = f"{producer.name}'s " if producer and not options.values else ""
    return values, scale, f"{whose}{' + '.join(map(repr, values))} as {_SCALES[scale]}"


def _require_scale(
    path: Path, values: np.ndarray, lengths: np.ndarray, scale: str, how: str
) -> None:
    """A column's name is believed unless most of the genome says otherwise."""
    level = usual_level(values, lengths)
    has_negatives = np.average(values < 0, weights=lengths) > 0.01
    is_linear = level > _HIGHEST_USUAL_LOG2
    if (is_linear and not has_negatives) if scale == "log2" else (has_negatives and not is_linear):
        raise InputError(
            f"{path} would be read by {how}, but the median is {level:g} and "
            f"{'many values are' if has_negatives else 'next to no value is'} negative. Say what "
            "they are with --set segments.scale=log2, =ratio (1 is neutral) or =copies. Allele "
            "fractions are no copy number."
        )


def comments_of(path: Path) -> list[str]:
    return list(takewhile(lambda line: line[:1] in ("#", "@"), iter_lines(path, whole=False)))


def _sample_in_header(path: Path) -> str:
    """GATK names the sample in a read group."""
    found = re.search(r"^@RG.*\WSM:([^\t,;\n]+)", "\n".join(comments_of(path)), re.MULTILINE)
    return found[1] if found else ""
