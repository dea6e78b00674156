"""An exported model's zip file: a folder's files, and a list of their SHA-256 hashes."""

import hashlib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from graphpath.errors import InputError
from graphpath.files import unpacked

#: As ``sha256sum -c`` reads it.
_HASHES = "SHA256SUMS"
_MOST_BYTES, _MOST_FILES = 2**29, 1000


def packed(folder: Path) -> bytes:
    """The same files give the same bytes, since no entry has a date or an owner."""
    files = {name: (folder / name).read_bytes() for name in files_under(folder)}
    files[_HASHES] = _listing(folder)
    _check_size("The model", {name: len(content) for name, content in files.items()})
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return buffer.getvalue()


@contextmanager
def opened(path: Path) -> Iterator[Path]:
    """A temporary folder of its files, unless any was changed, added or lost."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    except (zipfile.BadZipFile, ValueError, RuntimeError):
        sizes = {}
    _check_size(path, sizes)
    if _HASHES not in sizes:
        raise InputError(
            f"{path} is damaged, or is not an exported model. Give a whole copy of the file that "
            "was exported, or the folder of a run."
        )
    with unpacked(path) as folder:
        if (folder / _HASHES).read_bytes() != _listing(folder):
            raise InputError(
                f"{path} is damaged: its files do not match their hashes. Copy it again."
            )
        yield folder


def files_under(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _listing(folder: Path) -> bytes:
    names = (name for name in files_under(folder) if name != _HASHES)
    return "".join(f"{sha256(folder / name)}  {name}\n" for name in names).encode()


def _check_size(what: object, sizes: Mapping[str, int]) -> None:
    if sum(sizes.values()) > _MOST_BYTES or len(sizes) > _MOST_FILES:
        raise InputError(
            f"{what} is too large: {len(sizes):,} files of {sum(sizes.values()):,} bytes, where an "
            f"exported model may have {_MOST_FILES:,} files of {_MOST_BYTES:,} bytes."
        )
