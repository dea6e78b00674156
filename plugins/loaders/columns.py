"""Finding a table's columns, and the samples of a folder's files, however tools name them."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from graphpath.errors import InputError, counted
from graphpath.files import files_in, headers, read_header
from graphpath.plugin import Context

#: Text is a pattern for a header's letters and digits in lower case. The rest are the core's.
Patterns = Iterable[str | re.Pattern[str]]

SAMPLE: Patterns = (
    "tumou?rsamplebarcode",
    "(tumou?r)?sample(id|name|barcode)?",
    headers.SAMPLE,
    headers.PATIENT,
    "gdcaliquot|icgcdonorid|case|ind|tumou?r",
)
CHROMOSOME = (headers.CHROMOSOME, "contig")
START = ("(loc|seg|chromosome|chrom|genome)?start(pos|position|bp)?", "pos|position")
_INDEXES = (".tbi", ".csi", ".idx", ".stats", ".html")
_STEPS = re.compile(
    r"([._-](gz|bgz|txt|[tc]sv|xlsx|maf|[vb]cf|seg|cns|call|vep|ann|annotated|snpeff|somatic|"
    r"filtered|pass|snvs?|snps?|indels?|mutect2?|strelka2?|varscan2?|hg\d\d|grch\d\d|multianno))+$",
    re.IGNORECASE,
)


def matching(header: Iterable[str], patterns: Patterns) -> list[str]:
    """The headers that fit, in the order of the patterns. A matched normal's never do."""
    keys = {name: re.sub(r"[\W_]", "", name.lower()) for name in header}
    found = (
        name
        for pattern in patterns
        for name, key in keys.items()
        if (re.fullmatch(pattern, key) if isinstance(pattern, str) else headers.says(name, pattern))
    )
    return [name for name in dict.fromkeys(found) if "norm" not in keys[name]]


def find_columns(header: Iterable[str], roles: Mapping[str, Patterns]) -> dict[str, str]:
    """The best header for each role that has one."""
    header = list(header)
    return {role: found[0] for role in roles if (found := matching(header, roles[role]))}


def header_of(path: Path) -> list[str]:
    """No names for a matrix or for what is not a table, since another loader may know it."""
    try:
        header = read_header(path)
    except InputError:
        return []
    return header if len(header) <= headers.WIDEST_LIST else []


def holds(path: Path, fits: Callable[[Path], bool], first: int | None = 3) -> bool:
    """Whether a file fits, or one of a folder's ``first`` few does."""
    try:
        return any(map(fits, files_in(path)[:first] if path.is_dir() else [path]))
    except InputError:  # the general reader then names the fault
        return False


def fitting_files(path: Path, fits: Callable[[Path], bool], context: Context) -> list[Path]:
    """The file itself, or those of a folder that fit."""
    if not path.is_dir():
        return [path]
    files = {file: fits(file) for file in files_in(path)}
    if others := [f.name for f, fit in files.items() if not fit and f.suffix not in _INDEXES]:
        context.tell(f"{path}: left out files of another kind: {counted(others)}.", warning=True)
    return [context.record(file) for file, fit in files.items() if fit]


def sample_of(file: Path, context: Context) -> str:
    """The labelled sample that starts a file's name, or else the name less its tools' endings."""
    name = file.name
    starts = [name[: cut.start()] for cut in re.finditer(r"[._-]", name)]
    plain = _STEPS.sub("", name)
    # Only a dot surely ends an id: P1_relapse is not P1.
    known = [s for s in starts if s in context.samples and (s == plain or name[len(s)] == ".")]
    return known[-1] if known and not plain[len(known[-1]) + 1 :][:1].isdigit() else plain
