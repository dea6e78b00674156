"""A finished run's folder and its manifest."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from graphpath.errors import InputError
from graphpath.evaluation.metrics import metric_names
from graphpath.files.spreadsheet import read_csv

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MODEL = "model"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or run again.") from None


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def files_under(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Describe a folder of ours as it now is: its format, its files and its models' hashes."""
    files = sorted({*files_under(folder), MANIFEST})
    hashes = {name: sha256(folder / name) for name in files if name.startswith(f"{MODEL}/")}
    whole = {"format_version": FORMAT_VERSION, **manifest, "files": files, "hashes": hashes}
    (folder / MANIFEST).write_bytes(json_bytes(whole))


class Run:
    """A finished run's folder."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        path = self.folder / MANIFEST
        if not path.is_file():
            raise InputError(
                f"{folder} is not a finished run: it has no {MANIFEST}. Give the --out folder of "
                "'graphpath run'; if that was interrupted, repeat the command to finish it."
            )
        self.manifest: dict[str, Any] = read_json(path)
        version = self.manifest.get("format_version") if isinstance(self.manifest, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format_version {version}, and this GraphPath reads up to "
                f"{FORMAT_VERSION}. Upgrade GraphPath."
            )
        if version not in range(1, FORMAT_VERSION + 1) or "files" not in self.manifest:
            raise InputError(f"{path} is not the manifest of a run. Name another folder.")

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def check(self) -> None:
        """Refuse models' files that are not as they were written. Format 1 has no hashes."""
        for name, digest in self.manifest.get("hashes", {}).items():
            path = self.folder / name
            if not (path.is_file() and sha256(path) == digest):
                raise InputError(f"{path} is damaged or missing. Copy the run folder again.")

    def table(self, name: str) -> pd.DataFrame:
        return read_csv(self.folder / name)

    @property
    def metrics(self) -> pd.DataFrame:
        return self.table("metrics.csv")

    @property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions.csv")

    def summary(self) -> pd.DataFrame:
        """A row for each model, and columns ``(metric, "mean" or "std")``."""
        metrics = self.metrics
        return metrics.groupby("model", sort=False)[metric_names(metrics)].agg(["mean", "std"])
