"""Long tables: a row for each sample and gene."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer
from graphpath.errors import InputError
from graphpath.files import (
    TableSource,
    check_shape,
    headers,
    is_missing,
    producers,
    read_header,
    read_table,
    to_numbers,
)
from graphpath.files.headers import says
from graphpath.files.mutations import AlterationList
from graphpath.files.numbers import is_word
from graphpath.inputs.layouts.identifiers import count_genes, feature_names, part_columns, row_names
from graphpath.inputs.layouts.produced import value_column, without_controls
from graphpath.plugin import Context

_WIDEST = 60
#: Words for copy-number calls. As in cBioPortal, a bare "deletion" is deep, and a "loss" is not.
_CALLS = {
    2: r"(high( level)? |deep )?amp(l|lification|lified)?",
    1: r"(low( level)? |shallow )?(gain|amp(lification)?)|dup(lication)?",
    0: r"neutral|diploid|normal|none|wt|unaltered|no (change|alteration)|(cn|copy neutral) ?loh",
    -1: r"loss|(shallow|hetero(zygous)?|het|hemi(zygous)?) ?(del(etion)?|loss)",
    -2: r"del(etion|eted)?|(deep|homo(zygous)?|hom) ?(del(etion)?|loss)",
}


class LongColumns(NamedTuple):
    sample: str
    genes: list[str]
    values: list[str]
    producer: producers.Producer | None = None


def long_columns(
    path: TableSource,
    head: pd.DataFrame,
    producer: producers.Producer | None,
    known: set[str],
    context: Context,
) -> LongColumns | None:
    """The roles of the columns, if one names samples and another genes.

    Headers and single cells decide, and not repeats, so that one patient's rows are enough.
    """
    if producer and producer.layout == "long":
        header = read_header(path)
        for name in (about := producers.listed(producer.about)):
            if not producers.present([name], header):
                raise InputError(f"{path} lacks {producer.name}'s column {name!r}. Put it back.")
        sample, *genes = producers.present(about, header)
        return LongColumns(sample, genes, header, producer)
    if (
        producer
        and producer.about
        and not any(says(n, headers.SAMPLE, headers.PATIENT) for n in head)
    ):
        return None
    if head.shape[1] > _WIDEST or head.columns.has_duplicates or head.empty:
        return None
    names = [name for name in head if name and not headers.numbers_rows(head[name])]
    texts = [name for name in names if head[name].map(is_word).any()]
    rest = [name for name in names if name not in texts and not headers.is_annotation(name)]
    calls = [name for name in texts if _as_calls(head[name]).notna().mean() > 0.8]
    measures = [name for name in names if says(name, *headers.MEASURES)]
    if not measures and any(name in known or name in context.samples for name in rest):
        return None
    named = [name for name in names if says(name, headers.SAMPLE)]
    named += [name for name in names if says(name, headers.PATIENT)]
    about_genes = [
        name
        for name in names
        if name not in named + measures
        and (
            says(name, headers.SYMBOL, headers.GENE_ID)
            or (name in texts and count_genes(head[name], known) > len(head) / 2)
        )
    ]
    others = [name for name in names if name not in about_genes + measures + calls]
    named += [n for n in others if n in texts and head[n].isin(context.samples).any()]
    if measures:  # as melt and pivot_longer leave it
        named += [name for name in others if re.fullmatch(r"(?i)id|variable|name|key|var\d", name)]
    values = [name for name in dict.fromkeys(measures + calls + rest) if name not in named]
    if not (named and about_genes and values) or any(
        name in known for name in rest if name not in measures
    ):
        return None
    about_genes = list(
        dict.fromkeys(about_genes + part_columns(head[[n for n in texts if n not in named]]))
    )
    return LongColumns(named[0], about_genes, values if measures else calls or values)


def read_long(
    path: TableSource,
    columns: LongColumns,
    asked: str | None,
    known: Collection[str],
    context: Context,
) -> Layer:
    """An unlisted pair is unaltered in a list of alterations only, and otherwise unmeasured."""
    producer = columns.producer
    value = value_column(path, columns.values, asked, context, producer)
    flags = producers.present(producer.controls, columns.values) if producer else []
    table = read_table(path, columns=[columns.sample, *columns.genes, *flags, value])
    table = table[table[columns.sample] != columns.sample]  # where files were concatenated
    if producer:
        table = table[without_controls(path, table, producer, context)]
    values, are_words = _values(table[value], path)
    rows, samples = pd.factorize(table[columns.sample])
    positions = table.groupby(columns.genes, sort=False).ngroup().to_numpy()
    labels = table[columns.genes].drop_duplicates()
    if context.features:
        codes, genes = pd.factorize(pd.Index(feature_names(labels, known)))
    elif producer:  # a gene's assays have a column each, and are merged as any repeated gene is
        codes, genes = np.arange(len(labels)), pd.Index(labels.iloc[:, 0])
    else:
        codes, genes = pd.factorize(pd.Index(row_names(labels, known)))
    cells = pd.DataFrame({"row": rows, "column": codes[positions], "value": values}, table.index)
    cells = cells.drop_duplicates()
    if (clashes := cells.duplicated(["row", "column"])).any():
        row, column = cells.loc[clashes, ["row", "column"]].iloc[0]
        raise InputError(
            f"{path}, line {clashes.idxmax()}: a second, different value for the sample "
            f"{samples[row]!r} and the gene {genes[column]!r}. Keep one."
        )
    where, shape = (cells["row"], cells["column"]), (len(samples), len(genes))
    has_gaps = len(cells) < shape[0] * shape[1]
    unlisted = (
        0 if are_words else np.nan if producer else _unlisted_value(values, has_gaps, context)
    )
    if unlisted == 0:
        calls = sparse.csr_array((cells["value"], where), shape)
        calls.eliminate_zeros()
        return AlterationList.of(calls, samples, genes, "calls")
    check_shape(path, *shape)
    matrix = np.full(shape, unlisted, np.float32)
    matrix[where] = cells["value"]
    if unlisted == 2:
        listed = Layer.of(matrix, samples, genes, "copies").on_model_scale().values
        context.tell(f"{path} lists absolute copy number where it is not 2: read as calls.")
        return AlterationList.of(listed, samples, genes, "calls")
    return Layer.of(matrix, samples, genes)


def _as_calls(cells: pd.Series) -> pd.Series:
    """NaN for what is not a word for a call."""

    def call(cell: str) -> float:
        said = headers.words(cell)
        return next((n for n, pattern in _CALLS.items() if re.fullmatch(pattern, said)), np.nan)

    return cells.map({cell: call(cell) for cell in cells.unique()}).astype(float)


def _values(cells: pd.Series, path: TableSource) -> tuple[np.ndarray, bool]:
    """The numbers, and whether they were words."""
    if not _as_calls(cells.head(1000)[lambda first: first.map(is_word)]).notna().any():
        return to_numbers(cells, path), False
    calls = _as_calls(cells)
    if (unknown := calls.isna() & ~is_missing(cells)).any():
        raise InputError(
            f"{path}, line {unknown.idxmax()}, column {cells.name!r}: {cells[unknown].iloc[0]!r} "
            "is not a copy-number call. Use Amp, Gain, Neutral, Loss and Del, or 2 to -2."
        )
    return calls.to_numpy(), True


def _unlisted_value(values: np.ndarray, has_gaps: bool, context: Context) -> float:
    """What a table leaves out: 0 among calls, 2 among copies, and else nothing that is known."""
    trained = context.assay.layers.get(context.layer) if context.assay else None
    declared = context.section("kind").get(context.layer)
    kind = declared or (trained and trained.kind)
    given = values[~np.isnan(values)]
    is_discrete = given.size and (given % 0.5 == 0).all()
    if (
        is_discrete
        and given.min() >= 0
        and 2 not in given
        and (
            declared == "copies"
            or (not kind and has_gaps and 0 in given and given.max() > 2 and np.median(given) < 10)
        )
    ):
        return 2
    # Counts of mutations can be large, but most are 1.
    are_calls = is_discrete and (np.abs(given).max() <= 2 or np.mean(given == 1) > 0.5)
    is_list = declared == "calls" or (are_calls and kind in (None, "calls"))
    return 0 if is_list and 0 not in given else np.nan
