"""From an encoded cohort to the network's inputs, and which nodes each input feeds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from graphpath.data import Cohort, Encoding, PathwayNetwork
from graphpath.errors import InputError
from graphpath.ops import Batch, Samples

_PATIENTS_AT_ONCE = 160  # keeps a batch's activations in cache


class Inputs(NamedTuple):
    samples: Samples
    covariates: Tensor

    def batch(self, rows: Tensor) -> tuple[Batch, Tensor]:
        return self.samples.batch(rows), self.covariates[rows]

    def chunks(self) -> tuple[Tensor, ...]:
        return torch.arange(len(self.samples)).split(_PATIENTS_AT_ONCE)


class Design(BaseModel):
    encoding: Encoding
    columns: list[int]

    @classmethod
    def of_members(cls, cohort: Cohort, network: PathwayNetwork) -> "Design":
        encoding = Encoding.fit(cohort)
        columns = np.flatnonzero(encoding.features["gene"].isin(network.genes))
        if not len(columns):
            raise InputError("No gene of any pathway varies among the training samples.")
        return cls(encoding=encoding, columns=columns.tolist())

    @property
    def features(self) -> pd.DataFrame:
        return self.encoding.features.iloc[self.columns].reset_index(drop=True)

    def membership(self, network: PathwayNetwork) -> Tensor:
        return torch.tensor(np.stack(network.incidence(self.features["gene"]).nonzero()))

    def inputs(self, cohort: Cohort, device: str) -> Inputs:
        encoded = self.encoding.transform(cohort)
        columns, dense = np.array(self.columns), encoded.scaled.shape[1]
        scaled = encoded.scaled[:, columns[columns < dense]]
        calls = encoded.calls[:, columns[columns >= dense] - dense]
        return Inputs(
            Samples(scaled, calls, device), torch.tensor(encoded.covariates, device=device)
        )
