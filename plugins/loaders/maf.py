"""Lists with a row for each mutation: MAF, and those of Xena, ANNOVAR, VEP, DepMap and others."""

import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import pandas as pd

from graphpath.data import Layer
from graphpath.errors import InputError, examples
from graphpath.files import (
    AlterationList,
    find_column,
    headers,
    iter_lines,
    read_header,
    read_table,
)
from graphpath.plugin import Context, OmicsLoader, Register, hookimpl
from graphpath_plugins.loaders import columns
from graphpath_plugins.loaders.columns import find_columns, matching
from graphpath_plugins.loaders.consequences import class_of
from graphpath_plugins.loaders.gene_panels import on_declared_panel
from graphpath_plugins.loaders.variants import MafOptions, count_variants

_ANNOVAR = "(ref|ens|known|wgencode).*"
ROLES: dict[str, columns.Patterns] = {
    "sample": columns.SAMPLE,
    "gene": (
        "hugo(gene)?symbol",
        "(hgnc|gene)?symbol|genename|hugo",
        f"gene{_ANNOVAR}",
        "genes?|geneaffected",
        "(entrez|ensembl)?(gene)?id(?<!^id)",
    ),
    "id": ("entrez(gene)?id", "(ensembl)?geneid|gene"),
    "chromosome": columns.CHROMOSOME,
    "position": (*columns.START, "location|mutationgenomeposition"),
    "ref": ("ref|reference|(ref|reference|referencegenome|genomicwt)allele",),
    "alt": (
        "tumorseqallele2",
        "alt|var|(alt|alternate|variant|tumor|mutatedto|genomicmut)?allele",
    ),
    "change": (f"hgvsp(short)?|(protein|aminoacid|aa)change({_ANNOVAR})?|aamutation|mutationaa",),
    "filter": ("filters?",),
    "status": ("(mutation|somatic)status|ms",),
    "validation": ("validationstatus|vs",),
}
#: The surest first. Which of these hold consequences is told from their cells.
CONSEQUENCES = (
    "variantclassification",
    "consequence",
    "(?!exonicfunc|alleffects).*(consequence|effect|classification|mutationtype).*",
    "annotation|variantinfo|mutation(description|class)?|function|ontology",
    "(variant|alteration)?(type|class)",
)
_ANNOVAR_CONSEQUENCES = (f"exonicfunc({_ANNOVAR})?", f"func({_ANNOVAR})?")
#: vcf2maf gives these classes even to a variant that its Consequence calls intronic or synonymous.
_VAGUE = ["", "Splice_Region", "Targeted_Region"]
_TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".parquet"}


def is_list(path: Path) -> bool:
    if path.name.lower().endswith((".maf", ".maf.gz", ".maf.txt")):
        return True
    header = columns.header_of(path)
    found = find_columns(header, ROLES)
    if "gene" not in found or not found.keys() & {"sample", "position"}:
        return False
    if {"ref", "alt"} <= found.keys() or "change" in found:
        return True
    if not found.keys() & {"sample", "alt"}:
        return False
    candidates = matching(header, (*CONSEQUENCES, *_ANNOVAR_CONSEQUENCES))
    if matching(header, CONSEQUENCES[:1]):
        return True
    if candidates and _telling_columns(read_table(path, columns=candidates)):
        return True
    if "sample" not in found or candidates or matching(header, headers.MEASURES):
        return False
    is_maf = len(matching(header, ["hugosymbol", "tumorsamplebarcode"])) == 2
    return is_maf or (len(header) == 2 and bool(_TABLES.intersection(path.suffixes)))


def load_maf(path: Path, options: MafOptions, context: Context) -> Layer:
    return on_declared_panel(read_mutations(path, options, context), context)


def read_mutations(
    path: Path, options: MafOptions, context: Context, sequenced: Iterable[str] = ()
) -> AlterationList:
    """One file, or a folder of them. A file with no column of samples is named after its sample."""
    tables, listed = [], list(sequenced)
    for file in columns.fitting_files(path, is_list, context):
        table = _read_rows(file, options)
        listed += _sequenced_in_header(file)
        if "sample" in table and table["sample"].nunique() == 1:
            table["sample"] = columns.lone_sample(table["sample"].iloc[0], file, context)
        if "sample" not in table or (table.empty and file != path):
            listed.append(columns.sample_of(file, context))
            table["sample"] = listed[-1]
            if file == path:
                context.tell(
                    f"{path.name} has no column of samples, so it is all the sample "
                    f"{listed[-1]!r}. If it has one, name it with --set maf.sample=COLUMN.",
                    warning=True,
                )
        tables.append(table)
    rows = pd.concat(tables, ignore_index=True).fillna("") if tables[1:] else tables[0]
    return count_variants(rows, listed, path, options, context)


def _read_rows(path: Path, options: MafOptions) -> pd.DataFrame:
    header = read_header(path)
    found = find_columns(header, ROLES)
    if options.sample:
        found["sample"] = find_column(pd.DataFrame(columns=header), options.sample, path)
    if "gene" not in found:
        raise InputError(
            f"{path} has no column of genes, only {examples(header, 20)}. A list of mutations "
            "needs Hugo_Symbol (or gene) and Tumor_Sample_Barcode (or sample)."
        )
    candidates = matching(header, CONSEQUENCES)
    annovar = [name for kind in _ANNOVAR_CONSEQUENCES for name in matching(header, [kind])[:1]]
    # From a VCF, ANNOVAR keeps FILTER under this name.
    kept_filter = [] if "filter" in found else matching(header, ["otherinfo10"])
    table = read_table(path, columns=[*found.values(), *candidates, *annovar, *kept_filter])
    table = table[table[found["gene"]] != found["gene"]]  # headers repeat in concatenated files
    rows = pd.DataFrame({role: table[name] for role, name in found.items()})
    if "sample" in rows and (unnamed := rows["sample"] == "").any():
        raise InputError(
            f"{path}, line {unnamed.idxmax()}: no {found['sample']}. Fill it in, or if the file "
            "was cut off, copy it again."
        )
    if kept_filter and (table[kept_filter[0]] == "PASS").any():
        rows["filter"] = table[kept_filter[0]]
    telling = _telling_columns(table[candidates])
    surest = matching(header, CONSEQUENCES[:2])
    if annovar and not set(telling) & set(surest):
        both = table[annovar[0]] + ";" + table[annovar[-1]]
        rows["consequence"] = both.str.replace(r"\x3b", ";")
    elif named := telling or surest:
        rows["consequence"] = table[named[0]]
        for name in named[1:]:
            is_vague = rows["consequence"].isin(_VAGUE) & (table[name] != "")
            is_vague &= name in surest or rows["consequence"] == ""
            rows["consequence"] = rows["consequence"].mask(is_vague, table[name])
    return rows


def _telling_columns(table: pd.DataFrame) -> list[str]:
    """The columns in which most words are known consequences."""

    def is_telling(cells: pd.Series) -> bool:
        counts = cells.value_counts().drop(["", ".", "NA"], errors="ignore").head(100)
        return counts[[bool(class_of(word)) for word in counts.index]].sum() > counts.sum() / 2

    return [name for name, cells in table.items() if is_telling(cells)]


def _sequenced_in_header(path: Path) -> list[str]:
    if path.suffix == ".parquet":
        return []
    for line in takewhile(lambda line: line.startswith("#"), iter_lines(path, whole=False)):
        if line.startswith("#sequenced_samples:"):
            return re.findall(r"[^\s,;]+", line.partition(":")[2])
    return []


@hookimpl
def register_loaders(register: Register) -> None:
    def recognises(path: Path) -> bool:
        return columns.holds(path, is_list)

    summary = "Mutations in MAF, or as Xena, ANNOVAR or VEP list them: a file or a folder"
    register(OmicsLoader("maf", summary, recognises, load_maf, MafOptions))
