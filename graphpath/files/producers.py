"""The programs whose output is read as they document it. Another one takes another line."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from graphpath.errors import InputError
from graphpath.files.headers import key

#: A row is a segment; a gene of one sample; a gene of all samples; or a gene of any sample.
#: A sheet has its headers down the first column.
Layout = Literal["segments", "sample", "matrix", "long", "sheet"]
Scale = Literal["log2", "ratio", "copies", "intensities"]
_TABLE_ENDING = re.compile(r"(\.(gz|txt|[tc]sv|xlsx?))+$")
_DEEPEST_FOLDER = 4


class Producer(NamedTuple):
    """Lists are parted by commas, best first. Headers match in any case and punctuation.

    Attributes
    ----------
    values
        The column to read. ``a+b`` is a sum, and ``*`` stands for a sample's name.
    marks
        Headers of which one must be there too.
    files
        How the names of its results end. Each sample's first is read, and not the rest.
    about
        The columns that describe a row. In a long table: its sample, its gene and its assay.
    controls
        For a column, the cells that mark a row as no measurement of a sample's gene.
    header
        The columns of a file that has no header.
    instead
        The file to use, if this one is known to hold something else.
    """

    name: str
    layout: Layout
    values: str = ""
    scale: Scale | None = None
    marks: str = ""
    files: str = ""
    about: str = ""
    controls: Mapping[str, str] = {}
    header: str = ""
    instead: str = ""


_FLAGGED = dict.fromkeys(["Reverse", "Potential contaminant", "Contaminant"], r"'?\+")
_FLAGGED |= {"Only identified by site": r"'?\+", "Protein IDs": "(REV|CON)__.*"}
_CODE_CLASSES = "Positive.*|Negative|Ligation|SpikeIn|Binding|Purification"
_NANOSTRING = dict.fromkeys(["CodeClass", "Class Name"], _CODE_CLASSES)
_OLINK = {"SampleType": ".*CONTROL", "AssayType": ".*_ctrl", "Assay": ".* control( [0-9]+)?"}
_OLINK |= {"SampleID": "(CONTROL_SAMPLE|NEG_CTRL|PLATE_CTRL).*"}
_CAVEMAN = "segment, chromosome, start, end, normal TCN, normal BCN, tumour TCN, tumour BCN"
_DIANN = "Protein.Group, Genes, N.Sequences, N.Proteotypic.Sequences"

# fmt: off
PRODUCERS = (
    Producer("GATK's allele fractions", "segments", files=".af.igv.seg", instead=".cr.seg"),
    Producer("CNVkit's tests of bins", "segments", files=".bintest.cns", instead=".cns"),
    Producer("ascatNgs", "segments", "tumour TCN", "copies", files=".copynumber.caveman.csv",
             header=_CAVEMAN),
    Producer("GATK", "segments", "MEAN_LOG2_COPY_RATIO, LOG2_COPY_RATIO_POSTERIOR_50", "log2",
             files=".cr.seg, .called.seg, .modelFinal.seg, .cr.igv.seg, .called.igv.seg, "
                   ".modelBegin.seg"),
    Producer("CNVkit", "segments", "log2", "log2", "probes, ci_lo", ".call.cns, .cns"),
    Producer("FACETS", "segments", "tcn.em, tcn", "copies",
             files="_hisens.cncf.txt, .cncf.txt, _cncf.txt, _purity.cncf.txt"),
    Producer("ASCAT", "segments", "nMajor+nMinor, nA+nB", "copies",
             files=".segments.txt, .cnvs.txt, .segments_raw.txt"),
    Producer("Battenberg", "segments", "nMaj1_A+nMin1_A", "copies", files="_subclones.txt"),
    Producer("ABSOLUTE", "segments", "modal_cn, modal_total_cn, modal.a1+modal.a2", "copies",
             files=".segtab.txt"),
    Producer("PURPLE", "segments", "copyNumber", "copies", "bafCount", ".purple.cnv.somatic.tsv"),
    Producer("Sequenza", "segments", "CNt", "copies", files="_segments.txt"),
    Producer("DepMap", "segments", "SegmentAbsoluteCN", "copies"),
    Producer("DepMap", "segments", "Segment_Mean", "ratio", "DepMap_ID, ProfileID, ModelID"),
    Producer("SEG", "segments", "seg.mean, Segment_Mean, Seg.CN, seg.value, Segment_Value, log2, "
             "log2ratio, LOG2_COPY_RATIO, logR", "log2"),
    Producer("SEG", "segments", "Copy_Number, total_cn, total_copy_number, cn, nTotal, "
             "major_cn+minor_cn, Major_Copy_Number+Minor_Copy_Number", "copies"),
    Producer("SEG", "segments", "value, mean", "log2"),

    Producer("kallisto", "sample", "tpm", marks="est_counts", files="abundance.tsv"),
    Producer("salmon", "sample", "TPM", marks="NumReads", files="quant.genes.sf, quant.sf"),
    Producer("RSEM", "sample", "TPM", marks="expected_count",
             files=".genes.results, .isoforms.results"),
    Producer("STAR", "sample", files="ReadsPerGene.out.tab"),
    Producer("the GDC", "sample", "read_count", marks="reads_per_million_miRNA_mapped",
             files=".mirnas.quantification.txt"),
    Producer("the GDC", "sample", "protein_expression", "log2", "AGID", "_RPPA_data.tsv",
             about="peptide_target"),
    Producer("NanoString", "matrix", "*", marks="CodeClass, Class Name", files=".RCC",
             controls=_NANOSTRING),

    Producer("DIA-NN", "long", "PG.MaxLFQ", "intensities", "Precursor.Id",
             about="Run, Genes, Protein.Group"),
    Producer("DIA-NN's precursors", "matrix", marks="Precursor.Id", instead=".pg_matrix.tsv"),
    Producer("DIA-NN", "matrix", "*", "intensities", "Protein.Group, N.Sequences",
             ".pg_matrix.tsv", _DIANN),
    Producer("MaxQuant's peptides or sites", "matrix", marks="Leading razor protein, "
             "Localization prob", instead="proteinGroups.txt"),
    Producer("MaxQuant", "matrix", "LFQ intensity *, Reporter intensity corrected *, Intensity *, "
             "iBAQ *, *", "intensities", "Protein IDs, Majority protein IDs, Gene names",
             "proteinGroups.txt", "Gene names, Majority protein IDs, Protein IDs", _FLAGGED),
    Producer("FragPipe", "matrix", "* MaxLFQ Intensity, * Intensity", "intensities",
             "Combined Total Peptides", "combined_protein.tsv", "Gene, Protein ID"),
    Producer("Olink's wide export", "sheet", marks="OlinkID", instead=".csv of the long export"),
    Producer("Olink", "long", "NPX", "log2", "OlinkID", about="SampleID, Assay, OlinkID",
             controls=_OLINK),
)
# fmt: on


def listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name]


def present(names: Iterable[str], header: Iterable[str]) -> list[str]:
    """Those of the names that a header has, as it spells them."""
    spelled = {key(name): name for name in header}
    return [spelled[key(name)] for name in names if key(name) in spelled]


def value_columns(values: str, header: list[str]) -> dict[str, str]:
    """The columns that the first of a producer's ``values`` to fit names, each with its title."""
    for each in listed(values):
        if "*" not in each:
            if len(found := present(terms := each.split("+"), header)) == len(terms):
                return dict(zip(found, found, strict=True))
            continue
        pattern = "[ ._]".join("(.+)" if word == "*" else re.escape(word) for word in each.split())
        if titles := {h: m[1] for h in header if (m := re.fullmatch(pattern, h, re.IGNORECASE))}:
            return titles
    return {}


def recognise(path: object, header: list[str], *layouts: Layout) -> Producer | None:
    """The first producer whose columns these are. A file of something else is refused."""
    keys, named = set(map(key, header)), _ending(Path(str(path)).name)[0]
    for each in (producer for producer in PRODUCERS if producer.layout in layouts):
        is_marked, is_named = not keys.isdisjoint(map(key, listed(each.marks))), each is named
        if each.instead and (is_marked or is_named):
            raise InputError(f"{path} holds {each.name}. Give the file *{each.instead} instead.")
        has_values = (is_marked or not each.marks) and value_columns(each.values, header)
        if has_values or (each.header and is_named):
            return each
    return None


def without_ending(name: str) -> str:
    """A file's name less what its producer added to the sample's."""
    return _ending(name)[2]


def results(folder: Path, *layouts: Layout) -> list[Path]:
    """Each sample's one result, among the files in or below a folder that producers named."""
    best: dict[tuple[Path, str], tuple[int, Path]] = {}
    for path in below(folder):
        producer, rank, stem = _ending(path.name)
        if producer and producer.layout in layouts and not producer.instead:
            best[path.parent, stem] = min(best.get((path.parent, stem), (rank, path)), (rank, path))
    return sorted(path for _, path in best.values())


def others(folder: Path, chosen: list[Path]) -> list[Path]:
    """The files that are neither ``chosen`` nor written beside one for the same sample."""
    stems: dict[Path, list[str]] = {}
    for path in chosen:
        stem = without_ending(path.name)
        stems.setdefault(path.parent, []).append(stem and path.name[: len(stem) + 1])
    return [
        path
        for path in below(folder)
        if not any(path.name.startswith(tuple(stems.get(above, ()))) for above in path.parents)
    ]


def below(folder: Path) -> list[Path]:
    """The files that are not hidden, down to the depth at which pipelines keep results."""
    found = []
    for place, folders, files in os.walk(folder, followlinks=True):
        is_last = len(Path(place).relative_to(folder).parts) == _DEEPEST_FOLDER
        folders[:] = [] if is_last else [name for name in folders if name[0] != "."]
        found += [Path(place, name) for name in files if name[0] not in ".~"]
    return sorted(found)


#: The longest first, so that ``.call.cns`` is not taken for ``.cns``.
_ENDINGS = sorted(
    (
        (_TABLE_ENDING.sub("", ending.lower()), producer, rank)
        for producer in PRODUCERS
        for rank, ending in enumerate(listed(producer.files))
    ),
    key=lambda each: -len(each[0]),
)


def _ending(name: str) -> tuple[Producer | None, int, str]:
    """The producer that ends its files so, the ending's rank among its results, and the rest."""
    bare = _TABLE_ENDING.sub("", name.lower())
    for ending, producer, rank in _ENDINGS:
        if bare.endswith(ending):
            return producer, rank, name[: len(bare) - len(ending)].rstrip("._-")
    return None, 0, name
