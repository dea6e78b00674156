"""Unpacking zip and tar archives that may be hostile."""

import gzip
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from graphpath.errors import InputError
from graphpath.files import limits
from graphpath.files.text import is_gzip, signature

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    is_regular: bool
    open: Callable[[], Any]


def is_archive(path: Path | str) -> bool:
    return Path(path).is_file() and str(path).lower().endswith((".zip", ".tar", ".tar.gz", ".tgz"))


def zip_names(path: Path) -> list[str]:
    """The entries of a zip file, or none for anything else."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except _DAMAGE:
        return []


@contextmanager
def unpacked(path: Path | str, wanted: Callable[[str], bool] = lambda name: True) -> Iterator[Path]:
    """A temporary folder with the ``wanted`` files. Errors raised inside name the archive."""
    path = Path(path)
    signature(path)  # refuses a pointer to the archive
    with TemporaryDirectory(prefix="graphpath-") as folder:
        try:
            _unpack(path, Path(folder), wanted)
        except _DAMAGE as error:
            raise InputError(
                f"Cannot unpack {path} ({error}). If it is cut off, download or copy it again."
            ) from error
        try:
            yield Path(folder)
        except InputError as error:
            raise InputError(str(error).replace(folder, str(path))) from error


def _unpack(path: Path, folder: Path, wanted: Callable[[str], bool]) -> None:
    is_zip = path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)
    expanded = 0
    for count, entry in enumerate((_zip_entries if is_zip else _tar_entries)(path), 1):
        limits.check(path, count, limits.ARCHIVE_ENTRIES, "entries")
        name = PurePosixPath(entry.name.replace("\\", "/"))
        if PureWindowsPath(entry.name).anchor or ".." in name.parts or not entry.is_regular:
            raise InputError(
                f"{path} is unsafe: its entry {entry.name!r} is a link or leads outside the "
                "archive's folder. Repack it with plain files only."
            )
        keep = wanted(str(name)) and not name.name.startswith("._") and not entry.name.endswith("/")
        # A tar must be unpacked even to skip an entry.
        expanded += entry.size if keep or not is_zip else 0
        limits.check_expansion(path, expanded)
        if keep:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with entry.open() as source, (folder / name).open("xb") as target:
                shutil.copyfileobj(source, target, 2**20)


def _zip_entries(path: Path) -> Iterator[_Entry]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            regular = not stat.S_ISLNK(info.external_attr >> 16)
            yield _Entry(info.filename, info.file_size, regular, partial(archive.open, info))


class _BoundedGzip(gzip.GzipFile):
    """A tar's own headers can be of any size, and are read before an entry is seen."""

    def read(self, size: int | None = -1) -> bytes:
        limits.check_expansion(Path(self.name), self.tell() + (size or 0))
        return super().read(size)


def _tar_entries(path: Path) -> Iterator[_Entry]:
    file = _BoundedGzip(path) if is_gzip(path) else path.open("rb")
    with file, tarfile.open(fileobj=file, mode="r:") as archive:
        for info in archive:
            name = f"{info.name}/" if info.isdir() else info.name
            regular = info.isfile() or info.isdir()
            yield _Entry(name, info.size, regular, partial(archive.extractfile, info))
