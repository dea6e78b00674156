"""From a cohort to the network's inputs, and which nodes each input feeds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphpath.data.cohort import as_dense
from graphpath.model.channels import Signals
from graphpath.ops import Batch, Samples

_PATIENTS_AT_ONCE = 160  # keeps a batch's activations in cache


class Inputs(NamedTuple):
    samples: Samples
    covariates: Tensor

    def batch(self, rows: Tensor) -> tuple[Batch, Tensor]:
        return self.samples.batch(rows), self.covariates[rows]

    def chunks(self, size: int = _PATIENTS_AT_ONCE) -> tuple[Tensor, ...]:
        return torch.arange(len(self.samples)).split(size)


@dataclass(frozen=True, eq=False)
class Design:
    """The inputs are ``channels @ mixing``, less ``centre``, plus steps of burden.

    Attributes
    ----------
    mixing : (channels, inputs)
        Picks or sums channels and holds their gates. A burden step's column is empty.
    centre : (dense inputs,)
        The inputs after these draw on calls alone and stay sparse.
    steps : (3, steps)
        For each of the first inputs: a column of burden, the threshold to pass, and the gate.
    feeds : (inputs, nodes)
    """

    mixing: sparse.csr_array
    centre: np.ndarray
    steps: np.ndarray
    feeds: sparse.csr_array

    @property
    def used_channels(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.mixing.indptr))

    def blocks(self, signals: Signals) -> tuple[np.ndarray, sparse.csr_array]:
        dense = signals.combine(self.mixing[:, : len(self.centre)])
        dense = as_dense(dense)
        column, threshold, gate = self.steps
        burden = signals.burden[:, column.astype(int)]
        dense[:, : len(gate)] = np.where(np.isnan(burden), np.nan, (burden > threshold) * gate)
        calls = signals.combine(self.mixing[:, len(self.centre) :])
        return np.nan_to_num(dense - self.centre), calls

    def inputs(self, signals: Signals, device: str) -> Inputs:
        samples = Samples(*self.blocks(signals), device)
        return Inputs(samples, torch.tensor(signals.covariates, device=device))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"centre": self.centre, "steps": self.steps}
        for name, matrix in (("mixing", self.mixing.tocoo()), ("feeds", self.feeds.tocoo())):
            arrays[f"{name}.index"] = np.stack(matrix.coords).astype(np.int32)
            arrays[f"{name}.value"] = matrix.data
            arrays[f"{name}.shape"] = np.array(matrix.shape, np.int64)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Design":
        mixing, feeds = (
            sparse.csr_array(
                (arrays[f"{name}.value"], tuple(arrays[f"{name}.index"])),
                tuple(arrays[f"{name}.shape"]),
            )
            for name in ("mixing", "feeds")
        )
        return cls(mixing, arrays["centre"], arrays["steps"], feeds)


def picker(rows: np.ndarray, count: int) -> sparse.csr_array:
    """The (count, len(rows)) matrix that picks those rows' columns."""
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, np.arange(len(rows)))), (count, len(rows)))
