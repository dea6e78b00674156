"""A run folder's files, as the report reads them."""

from pathlib import Path

import pandas as pd

from graphpath.evaluation.metrics import HEADLINE_METRIC
from graphpath.store.run import Run


class Results:
    """``results["genes"]`` is genes.csv, or an empty frame if the run has no such file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._run = Run(folder)
        self.manifest = self._run.manifest
        self.task: str = self.manifest["task"]
        self.classes: list[str] = self.manifest["classes"]
        self.models: list[str] = self.manifest["models"]
        self.explained: str | None = self.manifest["explained_model"]
        #: The model shown where there is room for only one.
        self.lead = self.explained or self.models[0]
        self.metric = HEADLINE_METRIC[self.task]
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            path = self.folder / f"{name}.csv"
            self._tables[name] = self._run.table(path.name) if path.exists() else pd.DataFrame()
        return self._tables[name]

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics, the headline one first."""
        others = self["metrics"].columns.drop(["model", "repeat", "threshold"], errors="ignore")
        return [self.metric, *others.drop(self.metric)]

    def of_lead(self, name: str) -> pd.DataFrame:
        return self[name][self[name]["model"] == self.lead]
