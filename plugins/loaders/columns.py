"""Finding a table's columns, and the samples of a folder's files, however tools name them."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from graphpath.errors import InputError
from graphpath.files import read_header
from graphpath.plugin import Context

#: Patterns for headers in lower case with only their letters and digits, the surest first.
SAMPLE = (
    "tumou?rsamplebarcode",
    "(tumou?r)?sample(id|name|barcode)?s?",
    "(tumou?r|specimen|gdcaliquot|aliquot|model|depmap|cellline)(id|name|barcode)|gdcaliquot",
    "(icgc|submitted)?(patient|case|donor|subject|participant|individual)(id|name|barcode)?",
    "barcode|cellline|ind|tumou?r",
)
CHROMOSOME = ("chr|chrom|chromosome|seqnames|contig",)
START = ("(loc|seg|chromosome|chrom|genome)?start(pos|position|bp)?", "pos|position")
_ASIDE = re.compile("manifest|readme|annotations|licen[cs]e|label|clinical|sheet", re.IGNORECASE)
_STEPS = re.compile(
    r"([._-](gz|bgz|txt|[tc]sv|xlsx|maf|[vb]cf|seg|cns|call|vep|ann|annotated|snpeff|somatic|"
    r"filtered|pass|snvs?|snps?|indels?|mutect2?|strelka2?|varscan2?|hg\d\d|grch\d\d|multianno))+$",
    re.IGNORECASE,
)


def matching(header: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The headers that fit, in the order of the patterns."""
    keys = {name: re.sub(r"[\W_]", "", name.lower()) for name in header}
    found = (name for pattern in patterns for name in keys if re.fullmatch(pattern, keys[name]))
    return list(dict.fromkeys(found))


def find_columns(header: Iterable[str], roles: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """The best header for each role that has one."""
    header = list(header)
    return {role: found[0] for role in roles if (found := matching(header, roles[role]))}


def header_of(path: Path) -> list[str]:
    """No names for what is not a table, since another loader may know it."""
    try:
        return read_header(path)
    except InputError:
        return []


def files_in(path: Path) -> list[Path]:
    """A file itself, or those in a folder and its subfolders, as GDC's downloads have them."""
    if not path.is_dir():
        return [path]
    found = (file for depth in ("[!.]*", "[!.]*/[!.]*") for file in path.glob(depth))
    return sorted(file for file in found if file.is_file())


def holds(path: Path, fits: Callable[[Path], bool]) -> bool:
    """Whether a file fits, or one of a folder's first few does."""
    return any(map(fits, files_in(path)[:5]))


def fitting_files(path: Path, fits: Callable[[Path], bool], context: Context) -> list[Path]:
    """The files to read. One that is named like them but does not fit is read too, and refused."""
    if not path.is_dir():
        return [path]
    files = files_in(path)
    fitting = set(filter(fits, files))
    endings = {tuple(file.suffixes[-2:]) for file in fitting}
    return [
        context.record(file)
        for file in files
        if file in fitting
        or (tuple(file.suffixes[-2:]) in endings and not _ASIDE.search(file.name))
    ]


def sample_of(file: Path, context: Context) -> str:
    """The labelled sample that starts a file's name, or else the name less its tools' endings."""
    name = file.name
    starts = [name[: cut.start()] for cut in re.finditer(r"[._-]", name)]
    plain = _STEPS.sub("", name)
    # Only a dot surely ends an id: P1_relapse is not P1.
    known = [s for s in starts if s in context.samples and (s == plain or name[len(s)] == ".")]
    return known[-1] if known and not plain[len(known[-1]) + 1 :][:1].isdigit() else plain
