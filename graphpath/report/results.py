"""A run's or a validation's folder, as the report reads it."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphpath.errors import InputError
from graphpath.evaluation.metrics import HEADLINE_METRIC, metric_names
from graphpath.evaluation.verdicts import COVARIATES
from graphpath.report.words import readable
from graphpath.store.run import Run

RunOrFolder = Run | Path | str
_TIME_UNIT = re.compile("day|week|month|year")


class RunView(Run):
    """``results["genes"]`` is genes.csv in the reader's words, or empty if there is none."""

    def __init__(self, folder: Path | str) -> None:
        super().__init__(folder)
        self.task: str = self.manifest["task"]
        self.models: list[str] = self.manifest["models"]
        self.explained: str | None = self.manifest.get("explained_model")
        #: The model shown where there is room for only one.
        self.lead = self.explained or min(self.models, key=lambda name: name == COVARIATES)
        self.metric = HEADLINE_METRIC[self.task]
        self.is_validation = "validation.csv" in self.manifest["files"]
        #: What ``store.description.describe`` said of the cohort. Format 1 has none.
        self.cohort: dict[str, Any] = self.manifest.get("cohort", {})
        self.trained: dict[str, Any] = self.manifest.get("training_cohort", self.cohort)
        naming = self.trained if self.trained.get("class_names") else self.cohort
        names, self.names_from = naming.get("class_names", {}), naming.get("class_names_from")
        #: Each class as the tables spell it, and as the reader knows it.
        self.names = {label: names.get(label, label) for label in self.manifest["classes"]}
        self.classes = list(self.names.values())
        self.covariates = self.trained.get("covariates") or self.manifest.get("settings", {}).get(
            "covariates"
        )
        self._tables: dict[str, pd.DataFrame] = {}

    @classmethod
    def of(cls, source: RunOrFolder) -> "RunView":
        if isinstance(source, cls):
            return source
        return cls(source if isinstance(source, Path | str) else source.folder)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            is_there = (self.folder / f"{name}.csv").exists()
            table = self.table(f"{name}.csv") if is_there else pd.DataFrame()
            if self.manifest["format_version"] == 1 and name == "pathways":
                # That test only asked whether any member carries signal.
                table = table.drop(columns=["p_value", "fdr"], errors="ignore")
            self._tables[name] = self.in_words(table)
        return self._tables[name]

    def require(self, name: str) -> pd.DataFrame:
        if self[name].empty:
            raise InputError(f"{self.folder} has nothing in {name}.csv, which this plot draws.")
        return self[name]

    def in_words(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with the classes' names for their codes, and readable names of pathways."""
        table = with_readable_names(table)
        if self.classes == list(self.names):
            return table
        leading = {
            f"{way} {label}": f"{way} {name}"
            for way in ("towards", "away from")
            for label, name in self.names.items()
        }
        words = dict.fromkeys(("label", "prediction", "class"), self.names)
        words |= dict.fromkeys(("direction", "test_direction", "activity_direction"), leading)
        if "prediction_set" in table:
            words["prediction_set"] = {
                joined: "|".join(self.names.get(name, name) for name in joined.split("|"))
                for joined in table["prediction_set"].dropna().unique()
            }
        for column in words.keys() & set(table):
            spelled = {text: words[column].get(text, text) for text in table[column].unique()}
            table = table.assign(**{column: table[column].map(spelled)})
        return table.rename(columns={f"score_{k}": f"score_{v}" for k, v in self.names.items()})

    @property
    def metric_names(self) -> list[str]:
        """The headline one first."""
        return list(dict.fromkeys([self.metric, *self.estimates["metric"]]))

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """``model, metric, estimate, low, high``. Format 1 has no intervals."""
        if not self["estimates"].empty:
            return self["estimates"]
        means = self["metrics"].groupby("model", sort=False).mean()
        rows = means[metric_names(means)].rename_axis(columns="metric").stack()
        return rows.rename("estimate").reset_index().assign(low=np.nan, high=np.nan)

    def of_model(self, name: str, model: str | None = None) -> pd.DataFrame:
        """One model's rows of a table; by default, the leading model's."""
        model, rows = model or self.lead, self.require(name)
        if model not in self.models:
            raise InputError(f"There is no model {model!r} here, only {', '.join(self.models)}.")
        return rows[rows["model"] == model]

    def scores_of(self, model: str | None = None) -> pd.DataFrame:
        rows = self.of_model("predictions", model)
        return rows if "repeat" in rows else rows.assign(repeat=0)

    def patients(self, model: str | None = None) -> pd.DataFrame:
        """A row for each sample, from the one fit that explains her, or the first that tested her.

        So her call, score and reasons agree. Of all her ``splits``, ``agreeing`` make that call,
        and her score runs from ``lowest`` to ``highest``.
        """
        rows = self.scores_of(model).reset_index(drop=True)
        if self.task == "binary":
            rows["threshold"] = self._thresholds(rows)
        terms = self["patient_pathways"].reindex(columns=["sample", "repeat"])
        explained = rows["sample"].map(terms.groupby("sample")["repeat"].first())
        order = np.lexsort((rows["repeat"], rows["repeat"] != explained))
        table = rows.iloc[order].drop_duplicates("sample").set_index("sample").sort_index()
        calls, scores = rows["sample"].map(table["prediction"]), rows["score"]
        if self.task == "multiclass":
            scores = pd.Series(0.0, rows.index)
            for name in self.classes:
                scores = scores.mask(calls == name, rows[f"score_{name}"])
        spread = scores.groupby(rows["sample"]).agg(splits="size", lowest="min", highest="max")
        if self.task != "regression":
            spread["agreeing"] = (rows["prediction"] == calls).groupby(rows["sample"]).sum()
        return table.drop(columns=["model", "repeat"]).join(spread).reset_index()

    @property
    def time_unit(self) -> str:
        """Such as ``months``, where the name of the column of times tells it; or else that name."""
        column = (self.manifest.get("target") or "time").split(" and ")[0]
        column = (self.manifest.get("outcome_columns") or [column])[0]
        unit = _TIME_UNIT.search(column.lower())
        return f"{unit[0]}s" if unit else f"units of {column}"

    def _thresholds(self, rows: pd.DataFrame) -> pd.Series:
        """The threshold of the fit behind each row of predictions."""
        fits = self["validation"].assign(repeat=0) if self.is_validation else self["metrics"]
        keys = ["model", "repeat"]
        return rows[keys].join(fits.set_index(keys)["threshold"], on=keys)["threshold"]


def with_readable_names(table: pd.DataFrame) -> pd.DataFrame:
    """Pathways' names alone: a gene's or a covariate's may need its underscores."""
    for column in {"name", "source_name", "target_name"}.intersection(table):
        names = table[column].map(
            {name: readable(name) for name in table[column].dropna().unique()}
        )
        if "kind" in table:
            names = names.where(
                table["kind"].isin(["pathway", "activity", "crosstalk"]), table[column]
            )
        table = table.assign(**{column: names})
    return table


def groups_of(pathways: pd.DataFrame) -> pd.DataFrame:
    """The representative of each group, best first, with the group's number of ``members``."""
    if "representative" not in pathways:
        return pathways.assign(members=1)
    members = pathways["group"].map(pathways["group"].value_counts())
    return pathways.assign(members=members)[pathways["representative"]].sort_values("group")
