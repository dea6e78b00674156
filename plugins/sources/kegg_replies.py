"""The formats of KEGG's REST replies. Each reader refuses a reply of any other kind."""

import re
from pathlib import Path
from xml.etree import ElementTree

from graphpath.errors import InputError
from graphpath.files import read_lines

_SPECIES = " - Homo sapiens (human)"
_MAP = re.compile(r"(?:path:)?(hsa\d{5})\t([^\t]+).*")
_GENE = re.compile(r"hsa:(\d+)(?:.*\t|$)(.*)")
_LINK = re.compile(r"(?:path:)?(hsa\d{5})\thsa:(\d+)")
_FAMILY = re.compile(r"C\s+\d{5}\s+(.+?)\s*\[BR:[a-z]+(\d{5})\]")
_MEMBER = re.compile(r"D\s+(\d+)\s")
_MAP_NUMBER = re.compile(r"\d{5}")


def read_maps(path: Path) -> dict[str, str]:
    """``list/pathway/hsa``: each map's name by its id."""
    return {id_: name.removesuffix(_SPECIES) for id_, name in _rows(path, _MAP, "list of maps")}


def read_symbols(path: Path) -> dict[str, list[str]]:
    """``list/hsa``: the symbol and then the aliases, by Entrez id, of each gene that has one."""
    symbols = {
        entrez: [name.strip() for name in text.partition(";")[0].split(",")]
        for entrez, text in _rows(path, _GENE, "list of genes")
        if ";" in text
    }
    if not symbols:
        raise _not_kegg(path, "list of genes (none has a symbol)")
    return symbols


def read_members(path: Path) -> list[tuple[str, ...]]:
    """``link/hsa/pathway``: pairs of map id and Entrez id."""
    return _rows(path, _LINK, "list of links")


def read_families(path: Path) -> dict[tuple[str, str], list[str]]:
    """``get/br:hsa00001``: the Entrez ids in each BRITE family, by its id and name."""
    lines = [line.rstrip() for line in read_lines(path) if line.strip() and line[0] != "#"]
    if lines[-1:] != ["!"] or not any(line.startswith("C") for line in lines):
        raise _not_kegg(path, "BRITE hierarchy")
    families: dict[tuple[str, str], list[str]] = {}
    members: list[str] = []
    for line in lines:
        if member := _MEMBER.match(line):
            members.append(member[1])
        elif family := _FAMILY.match(line):
            members = families.setdefault((f"hsa{family[2]}", family[1]), [])
        elif line.startswith("C"):
            members = []
    return families


def read_linked_maps(path: Path) -> set[str]:
    """``get/<map>/kgml``: the human ids of the maps that it links to, whatever their prefix."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise _not_kegg(path, f"KGML file ({error})") from error
    if root.tag != "pathway":
        raise _not_kegg(path, "KGML file")
    names = " ".join(entry.get("name", "") for entry in root.iterfind("entry[@type='map']"))
    return {f"hsa{number}" for number in _MAP_NUMBER.findall(names)}


def require_last_line(path: Path) -> None:
    """A list has no end marker, so a missing final newline is the only sign of a cut."""
    if not path.read_bytes().endswith((b"\n", _SPECIES.encode())):
        raise ValueError("it stops in the middle of a line")


def _rows(path: Path, pattern: re.Pattern[str], what: str) -> list[tuple[str, ...]]:
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        cells = (cell.strip(' "') for cell in line.rstrip().split("\t"))
        if match := pattern.fullmatch("\t".join(cells)):
            rows.append(match.groups())
        elif line.strip():
            raise _not_kegg(path, f"{what} (line {number} is {line[:40]!r})")
    if not rows:
        raise _not_kegg(path, what)
    return rows


def _not_kegg(path: Path, what: str) -> InputError:
    return InputError(f"{path} is not a whole KEGG {what}. Save that reply again, unchanged.")
