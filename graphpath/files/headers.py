"""What a column's header says that it holds. The patterns are matched against its `words`."""

import re

import numpy as np
import pandas as pd

#: A table of more columns is a matrix, and not a list such as a MAF.
WIDEST_LIST = 1000
#: What pandas, R and readr call a column that had no name.
UNNAMED = re.compile(r"|unnamed 0( \d)?|index|level 0|x( 1)?|v 1|rn|row ?names?")
SYMBOL = re.compile(
    r"(hugo|hgnc|gene|approved|official)?( gene)? ?symbols?|(.* )?gene ?(names?|symbol)"
    r"|(pg |target )?genes?|hugo|feature name"
)
GENE_ID = re.compile(r"(entrez|locus|ensembl|ncbi|gene)( ?gene)?( ?ids?)?( version)?")
#: Numbers under these headers are a platform's own, and not Entrez ids.
PROBE = re.compile(r"id ref|.*(probe|cluster|spot|reporter).*")
PATIENT = re.compile(
    r"(bcr )?(patient|subject|donor|participant|individual)( ?(id|identifier|barcode|uuid|code"
    r"|name|no|nr|num|number))?|(cases? )?case (submitter )?id|cases submitter id|(pt|pat) ?id"
)
SAMPLE = re.compile(
    r"(.* )?(sample|specimen|aliquot|tumou?r)s?( submitter)? ?(id|identifier|name|barcode)s?"
    r"|samples?|specimen|barcode|submitter id|cell ?line( name)?|(model|dep ?map) id|geo accession"
)
_ANY_ID = re.compile(r"(.* )?(ids?|identifier|barcode|accession)|case")
SEX = re.compile(r"(.* )?(sex|gender)( at birth)?")
TRANSCRIPT = re.compile(r"(ensembl )?(transcript|tx|isoform)( stable)? ?(id|name)?( version)?")
SITE = re.compile(r"(phospho ?)?sites?|residue|modification|antibody( name| id)?")
BAND = re.compile(r"cyto ?band|band|cytogenetic band|map location")
CHROMOSOME = re.compile(r"chr|chrom|chromosome( name)?|seqnames?")
_ABOUT_A_ROW = re.compile(
    r"id|description|strand|width|(gene |eff |effective |transcript |sequence )?length|gc content"
    r"|(gene |chrom |tx )?(start|end|stop)( position| bp)?|genomic coordinate|(gene )?(bio)?type"
    r"|base ?mean|ave expr|log( 2)? ?(fc|fold change)|lfc se|p ?adj|fdr|(adj )?[pq] ?val(ue)?"
    r"|mol weight k da|(unique |razor unique )?peptides|sequence coverage"
)
#: What a column of one sample's values, or of a long table's, is called: the most fitting first.
MEASURES = [
    re.compile(pattern)
    for pattern in (
        r"values?|npx",
        r"(log 2 )?tpm( unstranded)?",
        r"unstranded|(raw |read |expected |est |normali[sz]ed )?counts?|num reads",
        r"(log 2 )?([fr]pkm( uq)?( unstranded)?|cpm|rsem|expr|(protein )?expression)"
        r"|(log 2 )?(intensity|abundance)"
        r"|stranded (first|second)|scaled estimate|signal|beta( value)?|z ?score|log( 2)? ?ratio"
        r"|log 2|cn|cna|cnv|((min|max) )?copy ?number|call|alteration",
    )
]


def words(header: object) -> str:
    """The header in lower case, with spaces where ``_PATIENT`` or ``sampleID`` part words."""
    parted = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(header)).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", parted))


def key(header: str) -> str:
    """The header's letters and digits in lower case, which R and spreadsheets leave alone."""
    return re.sub(r"[\W_]", "", header.lower())


def says(header: object, *patterns: re.Pattern[str]) -> bool:
    said = words(header)
    return any(pattern.fullmatch(said) for pattern in patterns)


def names_ids(header: object) -> bool:
    return says(header, SAMPLE, PATIENT, _ANY_ID)


def is_annotation(header: str) -> bool:
    """Whether a matrix's column describes the rows, though it may hold numbers."""
    if header == "X" or (header[-1:].isdecimal() and ":" not in header):  # X1 names a sample too
        return False
    return bool(_ANNOTATION.fullmatch(words(header)))


def numbers_rows(cells: pd.Series) -> bool:
    """Whether a column is only the row numbers that a program wrote, perhaps after filtering."""
    if not len(cells) or not cells.str.fullmatch(r"0|[1-9]\d{0,8}").all():
        return False
    is_unnamed = says(cells.name, UNNAMED) or str(cells.name).startswith("...")
    return is_unnamed or (counts_up(cells) and not names_ids(cells.name))


def counts_up(cells: pd.Series) -> bool:
    """Whether the cells are 1, 2, 3 and so on, or start from 0."""
    return any(
        np.array_equal(cells.to_numpy(str), np.arange(first, first + len(cells)).astype(str))
        for first in (0, 1)
        if len(cells) and cells.iloc[0] == str(first)
    )


_ANNOTATION = re.compile(
    "|".join(
        pattern.pattern
        for pattern in (UNNAMED, SYMBOL, GENE_ID, PATIENT, SAMPLE, BAND, CHROMOSOME, _ABOUT_A_ROW)
    )
)
