"""From rows of variants, whatever file they came from, to counts by sample and gene."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from graphpath.errors import InputError, counted, examples
from graphpath.files import AlterationList, Tally
from graphpath.plugin import Context, Options
from graphpath_plugins.loaders.consequences import class_of
from graphpath_plugins.loaders.gene_panels import read_list

_ABSENT = {"", ".", "-", "na", "nan", "none", "null", "unknown"}
#: MC3's two wga flags say how the sample's DNA was prepared, not that a call failed. Of MuSE's
#: five tiers of confidence, the GDC keeps four.
_PASSING = {"pass", "passed", "ok", "wga", "native_wga_mix", *_ABSENT}
_PASSING |= {"tier1", "tier2", "tier3", "tier4"}
#: Fewer calls than this can all fail in a tumour that was sequenced well.
_MANY_CALLS = 10
UNCARRIED, UNANNOTATED = "are carried by no tumour", "have no annotation"
_MENDS = {
    UNCARRIED: "Check the genotypes, and which column is the tumour",
    UNANNOTATED: "Annotate them first, with `vep --cache --vcf --symbol -i IN.vcf -o OUT.vcf` or "
    "`snpEff GENOME IN.vcf > OUT.vcf`",
}
_TOLERATE = "; or, to go on without them, add --set maf.tolerate=1."
_NOT_SOMATIC = ("none", "loh", "wildtype", "uncalled")
_VARIANT = ["sample", "gene", "chromosome", "position", "ref", "alt"]


class MafOptions(Options):
    ignore: str = "Silent,Intron,3'UTR,5'UTR,3'Flank,5'Flank,IGR,RNA,lincRNA"
    """The variant classes that do not count, with commas between. Unset, TERT's promoter counts."""
    germline: bool = False
    """Count germline variants too."""
    filters: str = ""
    """FILTER values that count besides PASS, with commas between them, or `all`."""
    tolerate: float = Field(0.5, ge=0, le=1)
    """The share of rows that may be unusable. With 1, a sample that has no other is unmeasured."""
    sample: str | None = None
    """The column of sample ids, if it is not the one found."""
    sequenced: str | None = None
    """A file that lists every sequenced sample, so that those with no mutation are known."""
    panel: str | None = None
    """A file of the genes that were sequenced, `exome`, or `listed` for those that have a row."""


class NoSamples(InputError):
    """A file that names no sample."""


def count_variants(
    rows: pd.DataFrame,
    sequenced: Iterable[str],
    path: Path,
    options: MafOptions,
    context: Context,
) -> AlterationList:
    """A sample was sequenced if it has a row, even one that does not count, or is listed.

    ``rows`` has ``sample`` and ``gene``, and any of ``id``, ``consequence``, ``chromosome``,
    ``position``, ``ref``, ``alt``, ``change``, ``filter``, ``status``, ``validation``, the
    ``fault`` that makes a row unusable, and the ``file`` that it is from. A row of nobody's has the
    sample ``""``.
    """
    confirmed = []
    if options.sequenced:
        confirmed = read_list(context.locate(options.sequenced), "case_list_ids")
    listed = [*sequenced, *confirmed]
    if rows.empty and not listed:
        raise NoSamples(
            f"{path} has a header but no mutations. If its samples have none, list them with "
            "--set maf.sequenced=FILE; otherwise check that it is complete."
        )
    rows = _with_one_gene_each(rows)
    owners = rows["sample"].mask(rows["sample"] == "")
    tally = Tally(path.name, "rows", owners, context.tell, options.tolerate, rows.get("file"))
    _keep_somatic(rows, tally, options, context)
    unknown = _failed_samples(tally, confirmed, options, context)
    _keep_coding(rows, tally, options, context)
    if unknown := sorted({*unknown, *tally.only(tally.lost)}.difference(confirmed)):
        context.tell(f"{path.name}: samples left unmeasured: {counted(unknown)}.", warning=True)
    samples = pd.Index(sorted({*rows["sample"].unique(), *listed} - {"", *unknown}), dtype=str)
    named = (rows["gene"] != "").to_numpy()
    rows, counts = rows[named], tally.kept[named]
    columns, genes = pd.factorize(_gene_names(rows), sort=True)
    where = samples.get_indexer(rows["sample"])[counts], columns[counts]
    values = sparse.csr_array(
        (np.ones(counts.sum(), np.float32), where), (len(samples), len(genes))
    )
    assayed = np.ones(len(samples), bool)
    layer = AlterationList(values, samples, pd.Index(genes, dtype=str), assayed, "calls")
    return replace(layer, lists_sequenced=bool(listed or unknown), are_counts=True)


def _each(cells: pd.Series, convert: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
    """A column has millions of cells but few different ones."""
    codes, distinct = pd.factorize(cells)
    return np.fromiter(map(convert, distinct), dtype, len(distinct))[codes]


def _words(text: str) -> set[str]:
    return {word.strip().lower() for word in re.split("[,;]", text)} - {""}


def _with_one_gene_each(rows: pd.DataFrame) -> pd.DataFrame:
    """ANNOVAR writes overlapping genes as ``A;B``, and distances or transcripts in brackets."""

    def genes(cell: str) -> list[str]:
        named = re.sub(r"\([^)]*[=:][^)]*\)", "", cell).replace(r"\x3b", ";")
        return sorted({gene.strip() for gene in re.split("[;,]", named)})

    if "id" in rows:
        is_id = re.compile(r"[1-9]\d*(?=(\.0)?$)|ENSG\d+")
        rows = rows.assign(id=_each(rows["id"], lambda c: (is_id.match(c) or [""])[0], object))
    if (are_several := _each(rows["gene"], lambda cell: genes(cell) != [cell])).any():
        several = rows[are_several].assign(gene=lambda part: part["gene"].map(genes))
        several = several.explode("gene").assign(**({"id": ""} if "id" in rows else {}))
        rows = pd.concat([rows[~are_several], several])
    unnamed = _each(rows["gene"], lambda gene: gene.lower() in _ABSENT)
    rows = rows.assign(gene=rows["gene"].mask(unnamed, rows.get("id", "")))
    return rows.reset_index(drop=True)


def _gene_names(rows: pd.DataFrame) -> np.ndarray:
    """``SYMBOL|ID`` where any of a symbol's rows gives an id."""
    pairs = rows.reindex(columns=["gene", "id"], fill_value="").drop_duplicates()
    ids = pairs[(pairs["id"] != "") & (pairs["id"] != pairs["gene"])].groupby("gene")["id"].min()
    names = (ids.index + "|" + ids).to_dict()
    return _each(rows["gene"], lambda gene: names.get(gene, gene), object)


def _leave_out(
    tally: Tally, cells: pd.Series, fails: np.ndarray, why: str, setting: str, context: Context
) -> None:
    if not (fails := tally.kept & fails).any():
        return
    reason = f"do not count, {why} {examples(cells[fails].value_counts().index, 10)}"
    reason += f" (--set maf.{setting})" if setting else ""
    # One new patient may well have none, but a cohort to train on would be misread.
    if (fails == tally.kept).all() and not context.assay:
        raise InputError(
            f"{tally.source}: {fails.sum():,} of {len(fails):,} rows {reason}. That leaves no "
            "mutation. Check that column."
        )
    tally.leave_out(fails, reason)


def _keep_somatic(rows: pd.DataFrame, tally: Tally, options: MafOptions, context: Context) -> None:
    if "filter" in rows and options.filters.lower() != "all":
        passing = _PASSING | _words(options.filters)
        fails = _each(rows["filter"], lambda flags: not _words(flags) <= passing)
        _leave_out(tally, rows["filter"], fails, "having failed the filters", "filters", context)
    for column, refused, setting in [
        ("status", _NOT_SOMATIC, ""),
        ("status", () if options.germline else ("germline",), "germline=true"),
        ("validation", ("redacted",), ""),
    ]:
        if column in rows:
            fails = _each(rows[column], partial(_starts, words=refused))
            _leave_out(tally, rows[column], fails, "their status being", setting, context)


def _failed_samples(
    tally: Tally, confirmed: list[str], options: MafOptions, context: Context
) -> list[str]:
    """A sample whose many calls all failed, or are all germline, is not known to be unmutated."""
    text = f"{tally.source}: samples with no somatic call that passed"
    failed = sorted(set(tally.only(~tally.kept, _MANY_CALLS)).difference(confirmed))
    if failed and options.tolerate < 1:
        raise InputError(
            f"{text}, of {_MANY_CALLS} or more: {counted(failed)}. Choose what counts with --set "
            f"maf.filters, or list them as unmutated in --set maf.sequenced=FILE{_TOLERATE}"
        )
    if quiet := sorted(set(tally.only(~tally.kept)).difference(failed)):
        context.tell(f"{text}, kept as unmutated: {counted(quiet)}.", warning=True)
    return failed


def _keep_coding(rows: pd.DataFrame, tally: Tally, options: MafOptions, context: Context) -> None:
    for fault, mend in _MENDS.items() if "fault" in rows else ():
        tally.lose(rows["fault"] == fault, fault, mend + _TOLERATE)
    if "consequence" in rows:
        effects = pd.Series(
            _each(rows["consequence"], lambda c: class_of(c) or c, object), dtype=object
        )
        _leave_out(
            tally, effects, _ignored(effects, rows["gene"], options), "being", "ignore", context
        )
        if (unknown := tally.kept & _each(rows["consequence"], lambda c: not class_of(c))).any():
            text = (
                f"{tally.source}: {unknown.sum():,} rows whose class is not known: "
                f"{counted(effects[unknown].unique())}. They count, unless you add their class to "
                f'--set maf.ignore="{options.ignore}".'
            )
            if unknown.sum() > len(rows) / 2 and "ignore" not in options.model_fields_set:
                raise InputError(f"{text} As they are most rows, give that setting either way.")
            context.tell(text, warning=True)
    elif len(rows):
        context.tell(
            f"{tally.source} has no column of consequences, such as Variant_Classification, so "
            "every mutation counts.",
            warning=True,
        )
    mend = f"Annotate them with gene symbols{_TOLERATE}"
    tally.lose(rows["gene"] == "", "would count, but have no usable gene", mend)
    repeats = np.zeros(len(rows), bool)
    repeats[tally.kept] = _repeats(rows[tally.kept])
    tally.leave_out(repeats, "repeat a variant, which counts once")


def _starts(cell: str, words: tuple[str, ...]) -> bool:
    return re.sub(r"[\W_]", "", cell.lower()).startswith(words)


def _ignored(effects: pd.Series, genes: pd.Series, options: MafOptions) -> np.ndarray:
    classes = {(class_of(word) or word).lower() for word in _words(options.ignore)}
    ignored = _each(effects, lambda name: name.lower() in classes)
    if "ignore" in options.model_fields_set:
        return ignored
    is_tert = _each(genes, lambda gene: gene.upper() in ("TERT", "7015", "ENSG00000164362"))
    return ignored & ~(is_tert & (effects == "5'Flank").to_numpy())


def _repeats(rows: pd.DataFrame) -> np.ndarray:
    """Rows for another transcript or from another caller. With no position, by protein change."""
    repeats, placed = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    for column, identity in (("position", _VARIANT), ("change", ["sample", "gene", "change"])):
        if column in rows and not placed.all():
            given = ~placed & rows[column].str.contains(r"\d").to_numpy(bool)
            repeats |= given & rows.duplicated(rows.columns.intersection(identity)).to_numpy()
            placed |= given
    return repeats
