"""A finished run's folder and its manifest."""

import json
import os
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_jsonable_python

from graphpath.errors import GraphPathWarning, InputError, examples, suggestion
from graphpath.evaluation.metrics import metric_names
from graphpath.files.spreadsheet import read_csv
from graphpath.store.archive import files_under, opened, sha256

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
MODEL = "model"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or run again.") from None


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1, default=to_jsonable_python).encode() + b"\n"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Describe a folder of ours as it now is: its format, its files and its models' hashes."""
    files = sorted({*files_under(folder), MANIFEST})
    hashes = {name: sha256(folder / name) for name in files if name.startswith(f"{MODEL}/")}
    whole = {"format_version": FORMAT_VERSION, **manifest, "files": files, "hashes": hashes}
    (folder / MANIFEST).write_bytes(json_bytes(whole))


class Run:
    """A finished run's folder, or an exported file, whose ``folder`` is a temporary one."""

    def __init__(self, folder: Path | str) -> None:
        self.location = self.folder = Path(folder)
        if self.location.is_file():
            unpacked = ExitStack()
            self.folder = unpacked.enter_context(opened(self.location))
            weakref.finalize(self, unpacked.close)
        elif self.location.suffix == ".zip" and not self.location.exists():
            raise InputError(f"{folder} does not exist. Check the path.")
        path = self.location / MANIFEST
        if not (self.folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not a finished run: it has no {MANIFEST}. Give the folder that a run "
                "wrote, or an exported file; if a run was interrupted, repeat it."
            )
        self.manifest: dict[str, Any] = read_json(self.folder / MANIFEST)
        version = self.manifest.get("format_version") if isinstance(self.manifest, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format_version {version}, and this GraphPath reads up to "
                f"{FORMAT_VERSION}. Upgrade GraphPath."
            )
        if version not in range(1, FORMAT_VERSION + 1) or "files" not in self.manifest:
            raise InputError(f"{path} is not the manifest of a run. Name another folder.")

    def __repr__(self) -> str:
        return f"Run({str(self.location)!r})"

    @property
    def is_exported(self) -> bool:
        return "exported" in self.manifest

    @property
    def of_models(self) -> "Run":
        """The run that holds the models: this one, or a validation's run of its training cohort."""
        part = self.manifest.get("run")
        return Run(self.folder / part) if part else self

    def check(self) -> None:
        """Refuse models' files that are not as they were written. Format 1 has no hashes."""
        for name, digest in self.manifest.get("hashes", {}).items():
            path = self.folder / name
            if not (path.is_file() and sha256(path) == digest):
                raise InputError(f"{path} is damaged or missing. Copy the run folder again.")

    def table(self, name: str) -> pd.DataFrame:
        """A CSV file of the folder, by its name with or without the suffix."""
        return read_csv(self.folder / (name if (self.folder / name).is_file() else f"{name}.csv"))

    @cached_property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Every table by its name, such as ``loci``. Each is read when it is asked for."""
        return _Tables(self)

    @property
    def metrics(self) -> pd.DataFrame:
        """Each model's test metrics in each repeat."""
        return self.table("metrics.csv")

    @property
    def predictions(self) -> pd.DataFrame:
        """Each model's scores of its test samples."""
        return self.table("predictions.csv")

    def summary(self) -> pd.DataFrame:
        """Over the repeats: a row for each model, and columns ``(metric, "mean" or "std")``."""
        metrics = self.metrics
        if len(gaps := metrics.columns[metrics.isna().any()]):
            text = f"The means of {examples(gaps)} leave out repeats in which they are undefined."
            warnings.warn(text, GraphPathWarning, stacklevel=2)
        return metrics.groupby("model", sort=False)[metric_names(metrics)].agg(["mean", "std"])


class _Tables(Mapping[str, pd.DataFrame]):
    def __init__(self, run: Run) -> None:
        files = run.manifest["files"]
        self._run = run
        self._names = [name[:-4] for name in files if name.endswith(".csv") and "/" not in name]

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._names:
            raise KeyError(f"There is no table {name!r}. {suggestion(name, self._names)}")
        return self._run.table(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Tables({', '.join(self._names)})"
