"""One task's result: a zip of JSON, Arrow and safetensors files, and never a pickle."""

import json
from collections.abc import Mapping
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd


def pack_result(sections: Mapping[str, Mapping[str, Any]]) -> bytes:
    """Each section maps names to data frames or bytes."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for section, items in sections.items():
            for name, item in items.items():
                content = item if isinstance(item, bytes) else _feather(item)
                archive.writestr(f"{section}/{name}", content)
    return buffer.getvalue()


def _feather(table: pd.DataFrame) -> bytes:
    table.to_feather(buffer := BytesIO(), compression="uncompressed")
    return buffer.getvalue()


class StoredResult:
    """Read section by section, so that the weights of many repeats are never in memory together."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def is_whole(self) -> bool:
        """Whether the file is there and passes its checksums."""
        try:
            with ZipFile(self.path) as archive:
                return archive.testzip() is None and bool(self.record)
        except (OSError, BadZipFile, KeyError, EOFError):
            return False

    @cached_property
    def record(self) -> dict[str, Any]:
        return json.loads(self._files("task")["record.json"])

    def section(self, section: str) -> dict[str, pd.DataFrame]:
        files = self._files(section).items()
        return {name: pd.read_feather(BytesIO(data), use_threads=False) for name, data in files}

    def extract_model(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, content in self._files("model").items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def _files(self, section: str) -> dict[str, bytes]:
        with ZipFile(self.path) as archive:
            names = (name for name in archive.namelist() if name.startswith(f"{section}/"))
            return {name.partition("/")[2]: archive.read(name) for name in names}
