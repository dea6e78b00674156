"""Finding a table's columns, and the samples of a folder's files, however tools name them."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from graphpath.errors import InputError, counted
from graphpath.files import files_in, headers, producers, read_header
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
_INDEXES = (".tbi", ".csi", ".idx", ".stats", ".html", ".png", ".pdf")
_STEPS = re.compile(
    r"(_vs_.*|(^|[._-])(gz|bgz|txt|[tc]sv|xlsx|maf|[vb]cf|seg|cns|call|vep|ann|annotated|snpeff|"
    r"funcotated|somatic|germline|loh|hc|(un)?filtered|pass|snvs?|snps?|indels?|mutect2?|strelka2?|"
    r"varscan2?|muse|pindel|hg\d\d|grch\d\d|multianno))+$",
    re.IGNORECASE,
)
#: What programs call a sample whose name they were not given.
_NAMELESS = re.compile(r"|tumou?r|sample|_*unknown_*|default|none|variants", re.IGNORECASE)


def matching(header: Iterable[str], patterns: Patterns) -> list[str]:
    """The headers that fit, in the order of the patterns. A matched normal's never do."""
    keys = {name: headers.key(name) for name in header}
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


def fitting_files(
    path: Path, fits: Callable[[Path], bool], context: Context, *layouts: producers.Layout
) -> list[Path]:
    """The file itself; or a folder's results in these ``layouts``, and the other files that fit."""
    if not path.is_dir():
        return [path]
    chosen = producers.results(path, *layouts)
    rest = producers.others(path, chosen) if chosen else files_in(path)
    if chosen:
        context.tell(
            f"{path}: read one result for each sample: {counted([f.name for f in chosen])}."
        )
    files = {file: fits(file) for file in rest}
    if others := [f.name for f, fit in files.items() if not fit and f.suffix not in _INDEXES]:
        context.tell(f"{path}: left out files of another kind: {counted(others)}.", warning=True)
    return [context.record(file) for file in chosen + [file for file in rest if files[file]]]


def sample_of(file: Path, context: Context) -> str:
    """The labelled sample that starts a file's name, or else the name less its tools' endings.

    Where that is no sample, a folder above may be, as in ``S1/results/somatic.snvs.vcf``.
    """
    name = file.name
    starts = [name[: cut.start()] for cut in re.finditer(r"[._-]", name)]
    plain = _STEPS.sub("", producers.without_ending(name))
    # Only a dot surely ends an id: P1_relapse is not P1.
    known = [s for s in starts if s in context.samples and (s == plain or name[len(s)] == ".")]
    if known and not plain[len(known[-1]) + 1 :][:1].isdigit():
        return known[-1]
    if not _NAMELESS.fullmatch(plain):
        return plain
    above = [folder.name for folder in file.absolute().parents]
    labelled = [each for each in above if each in context.samples]
    return (labelled or [each for each in above if each not in ("results", "variants")])[0]


def lone_sample(name: str, file: Path, context: Context) -> str:
    """A file's only sample goes by the file's name if it has none, or if the labels do."""
    by_file = sample_of(file, context)
    is_known = by_file in context.samples and name not in context.samples
    return by_file if is_known or _NAMELESS.fullmatch(name) else name
