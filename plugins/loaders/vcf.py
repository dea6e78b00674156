"""VCFs annotated by VEP, SnpEff or Funcotator, as rows of variants."""

import csv
from collections.abc import Iterator
from contextlib import closing
from itertools import tee
from pathlib import Path

import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, counted
from graphpath.files import iter_lines
from graphpath.plugin import Context, OmicsLoader, Options, Register, hookimpl
from graphpath_plugins.loaders import columns
from graphpath_plugins.loaders.gene_panels import on_declared_panel
from graphpath_plugins.loaders.variants import UNANNOTATED, UNCARRIED, MafOptions, count_variants
from graphpath_plugins.loaders.vcf_annotations import Annotation, Effect
from graphpath_plugins.loaders.vcf_samples import STATUSES, Samples, call_of

_VARIANT = ["sample", "chromosome", "position", "ref", "alt"]
_COLUMNS = [*_VARIANT, "gene", "id", "consequence", "filter", "status", "fault"]
#: A gVCF's stretches of reference, and the mark of a deletion that another record describes.
_NO_VARIANT = {".", "*", "<*>", "<NON_REF>"}
_FIRST_SAMPLE = 9


def is_vcf(path: Path) -> bool:
    return path.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf"))


def load_vcf(path: Path, options: Options, context: Context) -> Layer:
    files = columns.fitting_files(path, is_vcf, context)
    rows: list[tuple[str, ...]] = []
    has_normal: dict[str, bool] = {}
    for file in context.progress(files, "Reading VCFs"):
        reader = _Reader(file, context)
        rows += ((*row, file.name) for row in reader.rows())
        for at, sample in reader.samples.tumours.items():
            has_normal[sample] = has_normal.get(sample, False) or bool(reader.samples.normals[at])
    if alone := [sample for sample, is_paired in has_normal.items() if not is_paired]:
        context.tell(
            f"{path.name}: tumours with no matched normal, whose germline variants count unless "
            f"the caller left them out: {counted(alone)}."
        )
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "file"], dtype=str)
    if files[1:]:
        table = _without_earlier_steps(table, path, context)
    settings = context.options("maf", MafOptions)
    return on_declared_panel(count_variants(table, has_normal, path, settings, context), context)


def _without_earlier_steps(table: pd.DataFrame, path: Path, context: Context) -> pd.DataFrame:
    """A folder may also hold a sample's records as they were before annotation or filtering."""
    for is_earlier in (table["fault"] == UNANNOTATED, table["filter"].isin([".", "unfiltered"])):
        if (is_earlier := is_earlier[table.index]).any() and not is_earlier.all():
            has_later = (~is_earlier).groupby([table[name] for name in _VARIANT]).transform("any")
            if (dropped := is_earlier & has_later).any():
                context.tell(
                    f"{path.name}: {dropped.sum():,} records are read from another file of their "
                    "sample, which has them annotated or filtered."
                )
                table = table[~dropped]
    return table


class _Reader:
    def __init__(self, file: Path, context: Context) -> None:
        self._file = file
        self._unread, head = self._lines(), []
        for _, cells in self._unread:
            head.append(cells)
            if not cells[0].startswith("##"):
                break
        if not head or head[-1][0] != "#CHROM" or len(head[-1]) < _FIRST_SAMPLE - 1:
            raise InputError(f"{file} is not a whole, valid VCF: it has no #CHROM line with tabs.")
        header = "\n".join(",".join(cells) for cells in head)
        self._width, self._annotation = len(head[-1]), Annotation(header)
        self._is_unfiltered = "##filtering_status=Warning: unfiltered" in header
        self.samples = Samples(head[-1][_FIRST_SAMPLE:], header, file, context)

    def rows(self) -> Iterator[tuple[str, ...]]:
        """A row for each carrier of each allele, or one with its fault if there is none."""
        records, ahead = tee(self._records())
        samples, is_genotyped = self.samples, any(map(self._has_genotype, ahead))
        del ahead  # or it would hold every record
        for cells in records:
            chromosome, position, _, ref, written, _, flags, given, keys, *own = cells
            info = dict(entry.partition("=")[::2] for entry in given.split(";"))
            stated = STATUSES.get(info.get("SS", "")) or info.get("STATUS", "")
            is_somatic = "SOMATIC" in info or "Somatic" in stated
            flags = "unfiltered" if self._is_unfiltered and flags == "." else flags
            alts = written.split(",")
            effects = self._annotation.effects(info.get(self._annotation.key, ""), ref, alts)
            alleles = []
            for number, alt in enumerate(alts, 1):
                if alt not in _NO_VARIANT:
                    calls = [call_of(cell, keys, number, alt[:2]) for cell in own]
                    carriers = samples.carriers(calls, is_genotyped, is_somatic)
                    alleles.append((alt, effects[number - 1], calls, carriers))
            # An allele that nobody has is no loss, unless the record has no other.
            for alt, reported, calls, carriers in [a for a in alleles if a[-1]] or alleles[:1]:
                fault = UNCARRIED if not carriers else "" if reported else UNANNOTATED
                for at in carriers or [min(samples.tumours)]:
                    status = calls[at].status or stated
                    if carriers:
                        is_germline = not is_somatic and samples.is_inherited(at, calls)
                    else:
                        is_germline = any(call.is_carrier for call in calls)
                    status = "Germline" if is_germline and status != "LOH" else status
                    filters = ";".join(filter(None, [flags, calls[at].flags]))
                    sample = samples.tumours[at] if carriers or len(samples.tumours) == 1 else ""
                    place = sample, chromosome, position, ref, alt
                    for effect in reported or [Effect()]:
                        yield *place, *effect[:3], filters, status, fault

    def _has_genotype(self, cells: list[str]) -> bool:
        keys, *own = cells[_FIRST_SAMPLE - 1 :]
        return any(
            call_of(own[at], keys, 1, "").in_genotype is not None for at in self.samples.tumours
        )

    def _records(self) -> Iterator[list[str]]:
        """A file with no samples is given one that says nothing."""
        blanks = ["."] * (_FIRST_SAMPLE + 1 - self._width)
        for number, cells in self._unread:
            if cells[0][:1] == "#":
                continue
            if len(cells) != self._width or not cells[1].isdecimal():
                raise InputError(
                    f"{self._file} is not a whole, valid VCF: line {number} does not fit the "
                    "header. If the file was cut off, copy it again."
                )
            yield cells + blanks

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        """The cells of each line that has any, less the quotes and padding of a spreadsheet."""
        is_binary = self._file.suffix.lower() == ".bcf"
        for number, line in enumerate((_bcf_lines if is_binary else iter_lines)(self._file), 1):
            if line := line.strip():
                is_quoted = line[0] == '"' or '\t"' in line
                yield (
                    number,
                    next(csv.reader([line], "excel-tab")) if is_quoted else line.split("\t"),
                )


def _bcf_lines(file: Path) -> Iterator[str]:
    try:
        import cyvcf2
    except ImportError as error:
        raise InputError(
            f"Reading {file} needs an extra. In the checkout: pip install '.[vcf]'"
        ) from error
    try:
        with closing(cyvcf2.VCF(str(file.resolve()))) as reader:
            yield from reader.raw_header.splitlines()
            yield from map(str, reader)
    except Exception as error:  # the library raises Exception itself
        raise InputError(f"{file} is not a whole, valid BCF ({error}). Copy it again.") from error


@hookimpl
def register_loaders(register: Register) -> None:
    def recognises(path: Path) -> bool:
        return columns.holds(path, is_vcf, first=None)

    summary = "Annotated VCFs (VEP, SnpEff, Funcotator), a file or a folder; the maf settings apply"
    register(OmicsLoader("vcf", summary, recognises, load_vcf))
