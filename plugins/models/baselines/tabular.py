"""What the linear and tree baselines share: one table of inputs, and a form on disk."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Cohort, Dataset, Matrix
from graphpath.features import Features, Inputs, merge_duplicates
from graphpath.files import read_arrays, write_arrays
from graphpath.plugin import Saved
from graphpath.training import Objective, Threshold

Part = Literal["all", "burden", "covariates"]


class _Description(BaseModel):
    features: Features
    objective: Objective
    part: Part


@dataclass(frozen=True, eq=False)
class Table:
    """A ``part`` of the inputs, with duplicate calls merged. Covariates are the last columns."""

    features: Features
    objective: Objective
    part: Part
    merge: sparse.csr_array

    @classmethod
    def fit(
        cls, train: Dataset, part: Part = "all", fewest: int = 1, *, trees: bool = False
    ) -> tuple[Self, Matrix]:
        """The table and its training rows, less calls made in under ``fewest`` of them.

        ``trees`` split a call by level and by burden themselves, much faster from one column.
        """
        features = Features.fit(
            train.cohort, levels=not trees, dilute=not trees, outliers=part == "burden"
        )
        inputs = features.transform(train.cohort, training=True)
        merge = merge_duplicates(inputs.calls, fewest)
        merge = merge if part == "all" else merge[:, :0]
        table = cls(features, Objective.balanced(train.outcome), part, merge)
        return table, table._matrix(inputs)

    def __call__(self, cohort: Cohort) -> Matrix:
        return self._matrix(self.features.transform(cohort))

    def of_inputs(self, weights: np.ndarray) -> np.ndarray:
        """From (columns, outputs) weights to those of all the inputs that give the same logits."""
        dense, calls, covariates = np.split(weights, np.cumsum([self._width, self.merge.shape[1]]))
        unused = len(self.features.owners) - self.merge.shape[0] - self._width
        return np.vstack([np.pad(dense, [(0, unused), (0, 0)]), self.merge @ calls, covariates])

    @property
    def _width(self) -> int:
        """How many of the dense inputs it has."""
        dense = len(self.features.owners) - self.merge.shape[0]
        return {"all": dense, "burden": len(self.features.ramps), "covariates": 0}[self.part]

    def _matrix(self, inputs: Inputs) -> Matrix:
        calls = inputs.calls @ self.merge
        return replace(inputs, dense=inputs.dense[:, : self._width], calls=calls).matrix()


@dataclass(frozen=True, eq=False)
class TabularModel:
    """A model of a `Table` whose parameters are ``arrays``."""

    saved_as: ClassVar[str]
    table: Table
    arrays: dict[str, Any]

    @property
    def threshold(self) -> Threshold:
        return self.table.objective.threshold

    def logits(self, matrix: Matrix) -> np.ndarray:
        raise NotImplementedError

    def predict(self, cohort: Cohort) -> np.ndarray:
        logits = self.logits(self.table(cohort)).reshape(len(cohort), -1)
        return self.table.objective.scores(logits)

    def save(self, folder: Path) -> None:
        described = _Description(**vars(self.table)).model_dump_json()
        (folder / "model.json").write_text(described, encoding="utf-8")
        write_arrays(folder / "weights.safetensors", self.arrays | {"merge": self.table.merge})

    @classmethod
    def load(cls, saved: Saved) -> Self:
        described = _Description.model_validate_json((saved.folder / "model.json").read_bytes())
        arrays = read_arrays(saved.folder / "weights.safetensors")
        return cls(Table(**dict(described), merge=arrays.pop("merge")), arrays)
