"""From the inputs that every model is offered to the network's own, and their nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphpath.data import as_dense
from graphpath.features import Inputs
from graphpath.ops import Batch, Samples

PATIENTS_AT_ONCE = 160  # keeps a batch's activations in cache
#: The most cells that are written out at once.
DENSE_CELLS = 2**21


class Patients(NamedTuple):
    """A cohort on the device, ready for batches."""

    samples: Samples
    covariates: Tensor

    def batch(self, rows: Tensor) -> tuple[Batch, Tensor]:
        return self.samples.batch(rows), self.covariates[rows]

    def chunks(self, size: int = PATIENTS_AT_ONCE) -> tuple[Tensor, ...]:
        return torch.arange(len(self.samples), device=self.covariates.device).split(size)


@dataclass(frozen=True, eq=False)
class InputMap:
    """The network's inputs are ``columns @ mixing``, less ``centre``.

    Attributes
    ----------
    mixing : (columns of the features, inputs)
        Picks columns, or sums them with weights.
    centre : (dense inputs,)
        The inputs after these draw on calls alone and stay sparse.
    feeds : (inputs, nodes)
    """

    mixing: sparse.csr_array
    centre: np.ndarray
    feeds: sparse.csr_array

    @property
    def used_columns(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.mixing.indptr))

    @cached_property
    def _halves(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        return self.mixing[:, : len(self.centre)], self.mixing[:, len(self.centre) :]

    def blocks(self, inputs: Inputs) -> tuple[np.ndarray, sparse.csr_array]:
        dense, calls = map(inputs.combine, self._halves)
        return as_dense(dense) - self.centre, calls

    def pieces(self, inputs: Inputs, device: str) -> Iterator[tuple[Inputs, Patients]]:
        """A cohort of any size, a few patients at a time."""
        size = max(16, DENSE_CELLS // max(len(self.centre), self.feeds.shape[1]))
        for first in range(0, len(inputs.dense), size):
            piece = inputs if size >= len(inputs.dense) else inputs.take(slice(first, first + size))
            yield piece, self.patients(piece, device)

    def patients(self, inputs: Inputs, device: str) -> Patients:
        samples = Samples(*self.blocks(inputs), device)
        return Patients(samples, torch.tensor(inputs.covariates, device=device))
