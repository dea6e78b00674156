"""Which of a table's columns and rows are measurements, by what its producer documents."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Layer
from graphpath.data.kinds import are_logarithms
from graphpath.errors import InputError, examples, suggestion
from graphpath.files import (
    NumberTable,
    TableSource,
    Tally,
    headers,
    producers,
    read_header,
    read_matrix,
)
from graphpath.files.headers import says
from graphpath.files.numbers import is_word
from graphpath.files.producers import Producer
from graphpath.plugin import Context


def read_produced(
    path: TableSource, head: pd.DataFrame, producer: Producer, asked: str | None, context: Context
) -> NumberTable:
    """A matrix, or one sample's file, with only its samples' values and no controls."""
    header = list(head) if producer.layout == "sample" else read_header(path)
    flags = producers.present(producer.controls, header)
    about = producers.present(producers.listed(producer.about), header)
    titles = {}
    if producer.layout == "sample":
        titles = dict.fromkeys([name := value_column(path, header, asked, context, producer)], name)
        about = about or [
            name
            for name, cells in head.items()
            if any(map(is_word, cells.tolist())) or says(name, headers.GENE_ID) or name == header[0]
        ]
    elif producer.values != "*":
        titles = _measure(path, header, producer, asked, context)
    table = read_matrix(path, labels=[*about, *flags], values=titles)
    kept = without_controls(path, table.labels, producer, context)
    if titles and producer.layout == "matrix" and about:
        table = replace(table, labels=table.labels[about])
    return replace(
        table,
        labels=table.labels[kept],
        values=table.values if kept.all() else table.values[kept],
        columns=table.columns.map(titles) if titles else table.columns,
    )


def _measure(
    path: TableSource, header: list[str], producer: Producer, asked: str | None, context: Context
) -> dict[str, str]:
    """Each sample by its column of one measure. Nothing if the columns are only samples' names."""
    measures = [f"{asked} *", f"* {asked}"] if asked else producers.listed(producer.values)
    for measure in measures:
        if measure != "*" and (titles := producers.value_columns(measure, header)):
            context.tell(f"{path}: read {producer.name}'s {measure!r} (--set matrix.values).")
            return titles
    if asked:
        raise InputError(f"{path} has no columns '{asked} SAMPLE', only {examples(header, 30)}.")
    return {}


def without_controls(
    path: TableSource, table: pd.DataFrame, producer: Producer, context: Context
) -> np.ndarray:
    """Which rows are measurements of a sample's gene."""
    if not producer.controls:
        return np.ones(len(table), bool)
    tally = Tally(str(path), "rows", pd.Series(str(path), table.index), context.tell)
    for column, pattern in producer.controls.items():
        for name in producers.present([column], table):
            kinds = pd.Series(table[name].unique())
            kinds = kinds[kinds.str.fullmatch(pattern, case=False)]
            reason = f"are left out as controls or decoys, by {name!r} ({examples(kinds)})"
            tally.leave_out(table[name].isin(kinds), reason)
    if not tally.kept.any():
        raise InputError(f"{path} has only controls. Check that it is complete.")
    return tally.kept


def of_kind(layer: Layer, producer: Producer | None) -> Layer:
    """The layer with the kind that its producer writes, unless its logarithm was taken since."""
    if producer and producer.scale == "log2" and are_logarithms(layer.values):
        return replace(layer, kind="continuous")
    if producer and producer.scale == "intensities" and not are_logarithms(layer.values):
        return replace(layer, kind="intensities")
    return layer


def value_column(
    path: TableSource,
    names: list[str],
    asked: str | None,
    context: Context,
    producer: Producer | None = None,
) -> str:
    """The one that was asked for, or the only one, or its producer's, or the usual measure."""
    if len(set(names)) == 1:
        return names[0]
    if asked:
        if chosen := [name for name in names if name.casefold() == asked.casefold()]:
            return chosen[0]
        raise InputError(f"{path} has no column {asked!r}. {suggestion(asked, names)}")
    if producer:
        (chosen_by_it,) = producers.value_columns(producer.values, names)
        context.tell(f"{path}: read {producer.name}'s {chosen_by_it!r} (--set matrix.values).")
        return chosen_by_it
    for pattern in headers.MEASURES:
        if len(chosen := [name for name in names if says(name, pattern)]) == 1 or (
            chosen and headers.words(chosen[0]) == "copy number"
        ):
            context.tell(
                f"{path}: of {examples(names, 6)}, the values are {chosen[0]!r} "
                "(--set matrix.values)."
            )
            return chosen[0]
    raise InputError(
        f"{path} has several columns of values ({examples(names, 6)}). "
        "Name one with --set matrix.values=COLUMN."
    )
