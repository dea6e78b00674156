"""VCFs annotated by VEP or SnpEff, read with the library of the `vcf` extra."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, examples
from graphpath.files import iter_lines
from graphpath.plugin import Context, OmicsLoader, Options, Register, hookimpl
from graphpath_plugins.loaders import columns
from graphpath_plugins.loaders.gene_panels import on_declared_panel
from graphpath_plugins.loaders.maf import CONSEQUENCES, ROLES
from graphpath_plugins.loaders.variants import MafOptions, count_variants

_COLUMNS = ["sample", "gene", "id", "consequence", "chromosome", "position", "ref", "alt"]
_FIELDS: dict[str, columns.Patterns] = {
    "gene": ROLES["gene"],
    "id": ROLES["id"],
    "consequence": CONSEQUENCES,
    "allele": ("allele",),
    "number": ("allelenum",),
}
_NORMAL = re.compile(r"(.*[-_.])?(normal|germline|blood|control)", re.IGNORECASE)
_NAMELESS = re.compile(r"tumou?r|primary|sample_?1?|unknown|default|none", re.IGNORECASE)
_NORMAL_IN_HEADER = re.compile(r"^##(?:normal_sample=|PEDIGREE=.*Original=)([^,>\r\n]+)", re.M)
#: VarScan's and TCGA's codes in INFO/SS.
_STATUSES = {"0": "Wildtype", "1": "Germline", "3": "LOH"}


def is_vcf(path: Path) -> bool:
    return path.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf"))


def load_vcf(path: Path, options: Options, context: Context) -> Layer:
    try:
        import cyvcf2
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs an extra. In the checkout: pip install '.[vcf]'"
        ) from error
    cyvcf2.cyvcf2.set_htslib_log_level(1)  # it warns of every contig that a header leaves out
    rows: list[tuple[str, ...]] = []
    sequenced: list[str] = []
    for file in context.progress(columns.fitting_files(path, is_vcf, context), "Reading VCFs"):
        try:
            with _tidied(file) as tidy, closing(cyvcf2.VCF(str(tidy))) as reader:
                tumours, normals = _samples(reader, file, context)
                sequenced += tumours.values()
                rows += _rows(reader, file, tumours, normals)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the library raises Exception itself
            raise InputError(
                f"{file} is not a whole, valid VCF ({str(error).strip()}). Copy it again, or "
                "find the fault with `bcftools view`."
            ) from error
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "filter", "status"], dtype=str)
    layer = count_variants(table, sequenced, path, context.options("maf", MafOptions), context)
    return on_declared_panel(layer, context)


@contextmanager
def _tidied(file: Path) -> Iterator[Path]:
    """A copy for the library, which refuses blank lines but accepts a record that is cut short."""
    if file.suffix.lower() == ".bcf":
        yield file.resolve()
        return
    with TemporaryDirectory(prefix="graphpath-") as folder:
        copy, width = Path(folder, file.stem), 0
        with copy.open("w", encoding="utf-8") as text:
            for number, line in enumerate(map(str.rstrip, iter_lines(file)), 1):
                if line.startswith("#CHROM"):
                    width = line.count("\t")
                elif line and line.count("\t") < width:
                    raise InputError(
                        f"{file} is not a whole, valid VCF: line {number} has fewer cells than the "
                        "header. If the file was cut off, copy it again."
                    )
                text.write(line and f"{line}\n")
        yield copy


def _samples(reader: Any, file: Path, context: Context) -> tuple[dict[int, str], list[int]]:
    """Each tumour's id by its column, and the columns of a lone tumour's matched normals."""
    names, declared = reader.samples, _NORMAL_IN_HEADER.findall(reader.raw_header)
    normals = [at for at, name in enumerate(names) if name in declared or _NORMAL.fullmatch(name)]
    tumours = {at: name for at, name in enumerate(names) if at not in normals}
    if names and not tumours:
        return dict(enumerate(names)), []
    if len(tumours) > 1:
        return tumours, normals if len(normals) == 1 else []
    at, name = next(iter(tumours.items()), (0, "unknown"))
    by_file = columns.sample_of(file, context)
    is_known = by_file in context.samples and name not in context.samples
    return {at: by_file if is_known or _NAMELESS.fullmatch(name) else name}, normals


def _annotation(reader: Any, file: Path) -> tuple[str, dict[str, int]]:
    """The INFO key that holds annotations, and where each of their fields is."""
    for key in ("CSQ", "ANN", "vep"):
        if described := re.search(
            rf"^##INFO=<ID={key},.*: *'?([^:]*\|.*?)'? *\"", reader.raw_header, re.M
        ):
            names = [name.strip() for name in described[1].split("|")]
            found = columns.find_columns(names, _FIELDS)
            if {"gene", "consequence"} <= found.keys():
                return key, {role: names.index(name) for role, name in found.items()}
    raise InputError(
        f"{file} does not say which gene each variant is in and what it does. Annotate it first, "
        "with `vep --cache --vcf --symbol -i IN.vcf -o OUT.vcf` or "
        "`snpEff GENOME IN.vcf > OUT.vcf`."
    )


def _rows(
    reader: Any, file: Path, tumours: dict[int, str], normals: list[int]
) -> Iterator[tuple[str, ...]]:
    key, fields = _annotation(reader, file)
    for record in reader:
        genotypes = record.genotypes if reader.samples and "GT" in record.FORMAT else None
        if genotypes is None and len(tumours) > 1:
            raise InputError(
                f"{file} has the samples {examples(tumours.values())} but no genotypes (GT) to "
                "tell whose each variant is. Name the normal in a ##normal_sample= line, or give "
                "one file for each tumour."
            )
        flags = ";".join(record.FILTERS)
        stated = _STATUSES.get(str(record.INFO.get("SS"))) or str(record.INFO.get("STATUS", ""))
        for number, effects in _effects(record, key, fields).items():
            place = record.CHROM, str(record.POS), record.REF, record.ALT[number - 1]
            is_inherited = genotypes and any(number in genotypes[at][:-1] for at in normals)
            status = "Germline" if is_inherited and not _is_called_somatic(record) else stated
            for at, sample in tumours.items():
                if genotypes is None or number in genotypes[at][:-1]:
                    yield from ((sample, *effect, *place, flags, status) for effect in effects)


def _is_called_somatic(record: Any) -> bool:
    return bool(record.INFO.get("SOMATIC")) or "Somatic" in str(record.INFO.get("STATUS"))


def _effects(record: Any, key: str, fields: dict[str, int]) -> dict[int, set[tuple[str, ...]]]:
    """Each alternative allele's genes and consequences, by the allele's number."""
    numbers = {allele: number for number, allele in enumerate(record.ALT, 1)}
    alleles = [record.REF, *(allele for allele in record.ALT if allele != "*")]
    # VEP leaves out the base that pads an insertion or a deletion.
    if key != "ANN" and len({a[0] for a in alleles}) == 1 < len(set(map(len, alleles))):
        numbers |= {allele[1:] or "-": number for allele, number in numbers.items()}
    effects: dict[int, set[tuple[str, ...]]] = {}
    for entry in filter(None, record.INFO.get(key, "").split(",")):
        cells = entry.split("|")
        given = {role: cells[at] for role, at in fields.items() if at < len(cells)}
        effect = tuple(given.get(role, "") for role in ("gene", "id", "consequence"))
        number = int(given.get("number") or numbers.get(given.get("allele"), 0))
        for each in [number] if number else range(1, len(record.ALT) + 1):
            effects.setdefault(each, set()).add(effect)
    return effects


@hookimpl
def register_loaders(register: Register) -> None:
    def recognises(path: Path) -> bool:
        return columns.holds(path, is_vcf, first=None)

    summary = "VCFs annotated by VEP or SnpEff, a file or a folder; the maf settings apply"
    register(OmicsLoader("vcf", summary, recognises, load_vcf))
