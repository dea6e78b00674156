"""Reading a finished run."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from graphpath.errors import InputError
from graphpath.experiment.comparison import metric_names
from graphpath.explain.spreadsheet import read_csv

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MODEL = "model"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or run again.") from None


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def repeat_folder(run_folder: Path, repeat: int) -> Path:
    return run_folder / MODEL / f"repeat-{repeat}"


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
        if version != FORMAT_VERSION or not {"files", "data_digest"} <= self.manifest.keys():
            raise InputError(f"{path} is not the manifest of a run. Name another folder.")

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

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
