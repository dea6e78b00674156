"""A layer from a table of numbers: a matrix either way round, a long table, or a file a sample."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Literal

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, counted, examples
from graphpath.files import (
    NumberTable,
    TableSource,
    check_shape,
    files_in,
    headers,
    producers,
    read_head,
    read_matrix,
    to_numbers,
)
from graphpath.files.headers import says
from graphpath.files.numbers import is_word
from graphpath.inputs.layouts.identifiers import (
    bare_genes,
    count_genes,
    feature_names,
    inspected,
    placed,
    row_names,
    sample_column,
    with_unique_headers,
    without_shared_words,
)
from graphpath.inputs.layouts.long import long_columns, read_long
from graphpath.inputs.layouts.produced import of_kind, read_produced, value_column
from graphpath.inputs.samples import loosely
from graphpath.plugin import Context, Options

Side = Literal["rows", "columns"]
#: Alignments, and the files of mass spectrometers.
_RUN_ENDINGS = re.compile(r"(\.(bam|cram|raw|d|wiff|mzml|dia))+$", re.IGNORECASE)


class MatrixOptions(Options):
    genes_in: Literal["auto", "rows", "columns"] = "auto"
    """Where the genes are, for a matrix whose names do not show it."""
    values: str | None = None
    """The column to read, where a table has several measures, such as `NumReads` or `iBAQ`."""


def load_matrix(path: TableSource, options: MatrixOptions, context: Context) -> Layer:
    """Read a matrix, a long table, one sample's file or a folder of those."""
    if isinstance(path, Path) and path.is_dir():
        return _read_folder(path, options, context)
    known, head = _known_names(context), read_head(path)
    producer = _producer(path, head)
    if columns := long_columns(path, head, producer, known, context):
        return of_kind(read_long(path, columns, options.values, known, context), producer)
    table = _read(path, head, producer, known, options, context)
    genes, bands = _row_names(table.labels, known, context)
    side = options.genes_in
    if side == "auto":
        side = _find_genes(path, table, genes, known, context)
    _require_numbers(path, table, context.samples if side == "rows" else known)
    if table.skipped:
        context.tell(f"{path}: left out rows that describe columns: {counted(table.skipped)}.")
    if side == "columns":
        samples = sample_column(table.labels, context.samples)
        if others := [name for name in table.labels if name.strip() and name != samples]:
            context.tell(f"{path}: left out columns that describe samples: {examples(others)}.")
        return Layer.of(
            table.values, _as_listed(path, table.labels[samples], context), table.columns
        )
    if options.genes_in == "auto" and not context.features:
        _require_names(path, table.labels, genes)
    layer = replace(
        Layer.of(table.values.T, _as_listed(path, table.columns, context), genes), bands=bands
    )
    layer = of_kind(layer, producer)
    if _are_measures(layer.samples, context):
        name = _file_names([Path(str(path))], [], context.samples)
        return replace(_one_measure(path, layer, options, context), samples=pd.Index(name))
    return layer


def _known_names(context: Context) -> set[str]:
    """What the layer's genes may be called: as in its map of features, training or the network."""
    if context.features:
        return set(context.features)
    trained = context.assay.layers.get(context.layer) if context.assay else None
    members = context.network.genes.tolist() if context.network else []
    return {*members, *(trained.genes if trained else ())}


def _producer(path: TableSource, head: pd.DataFrame) -> producers.Producer | None:
    producers.recognise(path, head.iloc[:, 0].tolist(), "sheet")
    return producers.recognise(path, list(head), "sample", "matrix", "long")


def _read(
    path: TableSource,
    head: pd.DataFrame,
    producer: producers.Producer | None,
    known: set[str],
    options: MatrixOptions,
    context: Context,
) -> NumberTable:
    """HTSeq and STAR write a sample's counts with no header."""
    first, *others = head.columns
    is_row = len(others) == 1 and not is_word(others[0]) and count_genes([first], known)
    has_header = not (is_row or first == "N_unmapped")
    if producer:
        table = read_produced(path, head, producer, options.values, context)
    else:
        table = read_matrix(path, header=has_header)
    return replace(table, labels=with_unique_headers(table.labels))


def _row_names(
    labels: pd.DataFrame, known: set[str], context: Context
) -> tuple[list[str], dict[str, str]]:
    """The rows' names and cytobands, should the rows be genes."""
    if context.features:
        return feature_names(labels, known), {}
    return placed(row_names(labels, known), labels)


def _find_genes(
    path: TableSource, table: NumberTable, genes: list[str], known: set[str], context: Context
) -> Side:
    """The first kind of evidence that points clearly one way decides."""
    columns, listed = table.columns.tolist(), set(map(loosely, context.samples))

    def like_genes(names: list[str]) -> float:
        some = inspected(bare_genes(names, known))
        return count_genes(some, known) * len(names) / len(some)

    def like_samples(names: list[str]) -> int:
        return sum(loosely(name) in listed or name.startswith("TCGA") for name in names)

    def sides() -> Iterator[tuple[float, ...]]:
        yield tuple(
            sum(n in known and not n.isdecimal() for n in names) for names in (genes, columns)
        )
        yield like_genes(genes), like_genes(columns)
        yield like_samples(columns), max(like_samples(c.tolist()) for _, c in table.labels.items())
        yield (
            any(
                says(name, headers.SYMBOL, headers.GENE_ID, headers.PROBE) for name in table.labels
            ),
            any(re.search("(?i)sample|patient|barcode|case", name) for name in table.labels),
        )
        keys = set(map(loosely, known))
        yield tuple(len(keys.intersection(map(loosely, names))) for names in (genes, columns))

    for in_rows, in_columns in sides():
        if max(in_rows, in_columns) > 4 * min(in_rows, in_columns):
            return "rows" if in_rows > in_columns else "columns"
    raise InputError(
        f"{path}: cannot tell whether the genes are its rows ({examples(genes)}) or its columns "
        f"({examples(columns)}); the pathways have genes like {examples(sorted(known))}. "
        "Add --set matrix.genes_in=rows or =columns."
    )


def _as_listed(path: TableSource, samples: Iterable[str], context: Context) -> list[str]:
    """Programs name a sample by its file, as ``bam/S1.bam``, where the labels say ``S1``."""
    given, listed = list(samples), set(map(loosely, context.samples))
    stems = [_RUN_ENDINGS.sub("", PureWindowsPath(name).name) for name in given]

    def matches(names: list[str]) -> int:
        return len(listed.intersection(map(loosely, names)))

    if matches(given):
        return given
    bare = max(stems, without_shared_words(given), without_shared_words(stems), key=matches)
    is_run = all(map(_RUN_ENDINGS.search, given))
    after = matches(bare) or is_run
    # What is left of a number could match by chance, and barcodes have their own rules.
    if not after or (not is_run and (bare[0].isdecimal() or given[0].upper().startswith("TCGA"))):
        return given
    context.tell(
        f"{path}: sample ids are read without paths and endings ({given[0]} as {bare[0]})."
    )
    return bare


def _require_numbers(path: TableSource, table: NumberTable, measured: Collection[str]) -> None:
    """Words in the column of a gene or a sample are a mistake, and not annotation."""
    for name, cells in table.labels.iloc[:, 1:].items():
        if name in measured and not headers.is_annotation(str(name)):
            to_numbers(cells, path)


def _require_names(path: TableSource, labels: pd.DataFrame, genes: list[str]) -> None:
    """Numbers that are not Entrez ids would match the wrong genes."""
    if not all(map(str.isdecimal, genes)):
        return
    numbers = np.array(genes, float)
    if any(says(name, headers.GENE_ID) for name in labels) and (np.diff(numbers) != 1).any():
        return
    # Entrez ids are spread over millions. Row numbers stay close together even after filtering.
    are_dense = len(genes) > 2 and numbers.max() <= 2 * len(genes) and len(set(genes)) == len(genes)
    if are_dense or any(says(name, headers.PROBE) for name in labels):
        raise InputError(
            f"{path} has no column of gene names: its rows are only numbered ({examples(genes)}). "
            "Add the names, or map probes to genes with --set features.LAYER=FILE. If these are "
            "Entrez ids, add --set matrix.genes_in=rows."
        )


def _are_measures(columns: pd.Index, context: Context) -> bool:
    """Whether columns are called ``TPM`` and the like, so that they are all of one sample."""
    return all(name not in context.samples and says(name, *headers.MEASURES) for name in columns)


def _one_measure(
    path: TableSource, layer: Layer, options: MatrixOptions, context: Context
) -> Layer:
    column = value_column(path, layer.samples.tolist(), options.values, context)
    return layer.take(np.flatnonzero(layer.samples == column)[:1])


def _read_folder(folder: Path, options: MatrixOptions, context: Context) -> Layer:
    """Each file is a sample. A gene that only some files have is unmeasured in the others."""
    if len(whole := producers.results(folder, "matrix")) == 1:
        context.tell(f"{folder}: read its result, {whole[0].relative_to(folder)}.")
        return load_matrix(context.record(whole[0]), options, context)
    paths, known, rows, titles = _results(folder, context), _known_names(context), [], []
    labels, quiet = pd.DataFrame(), context.given(notes=[], show=lambda note: None)
    for path in context.progress(paths, f"Reading {folder.name}"):
        head = read_head(context.record(path))
        told = context if path == paths[0] else quiet  # the first speaks for all
        table = _read(path, head, _producer(path, head), known, options, told)
        if not table.labels.equals(labels):
            labels = table.labels
            genes, bands = _row_names(labels, known, context)
            if options.genes_in == "auto" and not context.features:
                _require_names(path, labels, genes)
            repeats = pd.Series(genes).groupby(genes).cumcount()
            index = pd.MultiIndex.from_arrays([genes, repeats])
        layer = _one_measure(path, Layer.of(table.values.T, table.columns, genes), options, told)
        rows.append(pd.Series(layer.dense()[0], index))
        titles.append(layer.samples[0])
        check_shape(folder, len(rows), len(genes))
    _require_one_measure(paths, titles, context)
    values = pd.concat(rows, axis=1)
    samples = _file_names(paths, titles, context.samples)
    context.tell(f"{folder}: each file is a sample: {counted(samples)}.")
    layer = Layer.of(values.to_numpy().T, samples, values.index.get_level_values(0).tolist())
    return replace(layer, bands=bands)


def _results(folder: Path, context: Context) -> list[Path]:
    """The results that a known program wrote there, or else every data file."""
    if not (paths := producers.results(folder, "sample", "matrix")):
        return files_in(folder)
    if others := [path.relative_to(folder) for path in producers.others(folder, paths)]:
        text = f"{folder}: left out files that are not like {paths[0].name}: {counted(others)}."
        context.tell(text, warning=True)
    return paths


def _require_one_measure(paths: list[Path], titles: list[str], context: Context) -> None:
    kinds = {
        headers.words(title): path
        for path, title in zip(paths, titles, strict=True)
        if _are_measures(pd.Index([title]), context)
    }
    if len(kinds) > 1:
        raise InputError(
            f"The files {examples(kinds.values())} hold different measures ({examples(kinds)}). "
            "Keep one kind in the folder, or name a column with --set matrix.values=COLUMN."
        )


def _file_names(paths: list[Path], titles: list[str], listed: Collection[str]) -> list[str]:
    """Each file's sample: what the labels list, or else the first name that tells all apart."""
    stems = [re.sub(r"(\.[A-Za-z]\w*)+$", "", producers.without_ending(p.name)) for p in paths]
    folders = [path.absolute().parent.name for path in paths]
    titled = [titles] if titles and not any(says(t, *headers.MEASURES) for t in titles) else []
    if titled and any(re.search(r"[/\\]|\.[bs]am$", title) for title in titles):
        titled = []  # featureCounts heads its column with the path of the alignment
    ways = [*titled, stems, folders]
    usual = next((names for names in ways if all(names) and len(set(names)) == len(names)), None)
    usual = usual or [stem or folder for stem, folder in zip(stems, folders, strict=True)]

    def listed_name(row: int) -> str | None:
        name = paths[row].name
        starts = [name[: found.start()] for found in re.finditer(r"[._ -]", name)][::-1]
        offered = [*(names[row] for names in ways), *starts, *re.split(r"[._ ]", name)]
        offered += [] if stems[row] else paths[row].parts[::-1]
        return next((each for each in offered if each in listed), None)

    return [listed_name(row) or name for row, name in enumerate(usual)]
