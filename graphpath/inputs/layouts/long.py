"""Long tables: a row for each sample and gene."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Layer
from graphpath.errors import InputError, examples, suggestion
from graphpath.files import TableSource, check_shape, headers, is_missing, read_table, to_numbers
from graphpath.files.headers import says
from graphpath.files.mutations import AlterationList
from graphpath.files.numbers import is_word
from graphpath.inputs.layouts.identifiers import count_genes, gene_columns, gene_labels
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


def long_columns(head: pd.DataFrame, known: set[str], context: Context) -> LongColumns | None:
    """The roles of the columns, if one names samples and another genes.

    Headers and single cells decide, and not repeats, so that one patient's rows are enough.
    """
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
    return LongColumns(named[0], about_genes, values if measures else calls or values)


def value_column(path: TableSource, names: list[str], asked: str | None, context: Context) -> str:
    """The one that was asked for, or the only one, or the most fitting measure."""
    if len(set(names)) == 1:
        return names[0]
    if asked:
        if chosen := [name for name in names if name.casefold() == asked.casefold()]:
            return chosen[0]
        raise InputError(f"{path} has no column {asked!r}. {suggestion(asked, names)}")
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


def read_long(
    path: TableSource,
    columns: LongColumns,
    asked: str | None,
    known: Collection[str],
    context: Context,
) -> Layer:
    """An unlisted pair is unaltered in a list of alterations only, and otherwise unmeasured."""
    value = value_column(path, columns.values, asked, context)
    table = read_table(path, columns=[columns.sample, *columns.genes, value])
    table = table[table[columns.sample] != columns.sample]  # where files were concatenated
    values, are_words = _values(table[value], path)
    rows, samples = pd.factorize(table[columns.sample])
    positions = table.groupby(columns.genes, sort=False).ngroup().to_numpy()
    labels = table[columns.genes].drop_duplicates()
    chosen = (
        [labels.isin(known).sum().idxmax()] if context.features else gene_columns(labels, known)
    )
    codes, genes = pd.factorize(pd.Index(gene_labels(labels, chosen)))
    cells = pd.DataFrame({"row": rows, "column": codes[positions], "value": values}, table.index)
    cells = cells.drop_duplicates()
    if (clashes := cells.duplicated(["row", "column"])).any():
        raise InputError(
            f"{path}, line {clashes.idxmax()}: a second, different value for the same sample and "
            "gene. Keep one."
        )
    where, shape = (cells["row"], cells["column"]), (len(samples), len(genes))
    unlisted = (
        0 if are_words else _unlisted_value(values, len(cells) < shape[0] * shape[1], context)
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
