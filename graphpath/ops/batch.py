"""Patients' features as the projection reads them: a dense block, then sparse columns."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphpath.ops import binary
from graphpath.ops.structure import LARGEST_INDEX


class Batch(NamedTuple):
    """(patients, features) in two blocks: ``dense``, and after it a matrix in CSC form."""

    dense: Tensor
    column_start: Tensor
    column_patient: Tensor
    column_value: Tensor

    @classmethod
    def of(cls, x: "Tensor | Batch") -> "Batch":
        """From a dense tensor, which may require a gradient, or a sparse one of any layout."""
        if isinstance(x, Batch):
            return x
        if x.ndim != 2:
            raise ValueError(f"x must be (patients, features), not {tuple(x.shape)}.")
        if x.layout == torch.strided:
            start = torch.zeros(1, dtype=torch.int32, device=x.device)
            return cls(x, start, start.new_zeros(0), x.new_zeros(0))
        if x.requires_grad:
            return cls.of(x.to_dense())
        columns = x.to_sparse_csc()
        dense = torch.zeros(len(x), 0, dtype=x.dtype, device=x.device)
        return cls(
            dense, columns.ccol_indices().int(), columns.row_indices().int(), columns.values()
        )

    @property
    def features(self) -> int:
        return self.dense.shape[1] + len(self.column_start) - 1

    def check(self) -> None:
        """Raise unless every index is safe to follow."""
        dense, start, patient, value = self
        if (
            [part.ndim for part in self] != [2, 1, 1, 1]
            or {start.dtype, patient.dtype} != {torch.int32}
            or value.dtype != dense.dtype
            or len({part.device for part in self}) > 1
        ):
            raise ValueError("A Batch is a matrix, two int32 vectors and values, on one device.")
        starts = start.cpu().numpy()
        spans = len(starts) and starts[0] == 0 and starts[-1] == len(patient) == len(value)
        if not spans or (starts[1:] < starts[:-1]).any():
            raise ValueError("column_start must rise from 0 to the number of entries.")
        # Read as unsigned, a negative index is a very large one.
        if len(patient) and patient.cpu().numpy().view(np.uint32).max() >= len(dense):
            raise ValueError(f"A sparse entry's patient is outside 0 to {len(dense) - 1}.")

    def to_dense(self) -> Tensor:
        columns = len(self.column_start) - 1
        if not columns:
            return self.dense
        column = torch.repeat_interleave(self.column_start.diff().long())
        cells = self.dense.new_zeros(columns * len(self.dense))
        cells.index_add_(0, column * len(self.dense) + self.column_patient, self.column_value)
        return torch.cat([self.dense.T, cells.view(columns, len(self.dense))]).T


class Samples:
    """A cohort's float32 features, from which batches are drawn.

    Parameters
    ----------
    dense : (patients, dense features) array
    calls : (patients, sparse features) SciPy sparse matrix
    """

    def __init__(self, dense: np.ndarray, calls: Any, device: str | torch.device = "cpu") -> None:
        self._calls = sparse.csr_array(calls, dtype=np.float32, copy=True)
        self._calls.check_format(full_check=True)
        self._calls.sum_duplicates()
        if dense.ndim != 2 or len(dense) != self._calls.shape[0]:
            raise ValueError("The dense and sparse blocks must be matrices with the same rows.")
        self._dense = torch.tensor(dense, dtype=torch.float32, device=device)
        self._row_start = torch.tensor(self._calls.indptr, dtype=torch.long)
        self._row_feature = torch.from_numpy(self._calls.indices.astype(np.int32, copy=False))
        self._row_value = torch.from_numpy(self._calls.data)

    def __len__(self) -> int:
        return len(self._dense)

    def batch(self, rows: Tensor) -> Batch:
        device = self._dense.device
        if binary.extension:
            columns = self._gather(rows)
        else:
            chosen = self._calls[rows.numpy()].tocsc()
            parts = chosen.indptr.astype(np.int32), chosen.indices.astype(np.int32), chosen.data
            columns = [torch.from_numpy(part) for part in parts]
        dense = self._dense.index_select(0, rows.to(device))
        return Batch(dense, *(part.to(device) for part in columns))

    def _gather(self, rows: Tensor) -> list[Tensor]:
        begin, end = self._row_start[:-1].index_select(0, rows), self._row_start[1:][rows]
        entries, features = int((end - begin).sum()), self._calls.shape[1]
        if entries > LARGEST_INDEX:
            raise ValueError(f"A batch holds at most {LARGEST_INDEX} non-zeros. Use fewer rows.")
        columns = {
            "column_start": torch.empty(features + 1, dtype=torch.int32),
            "column_patient": torch.empty(entries, dtype=torch.int32),
            "column_value": torch.empty(entries, dtype=torch.float32),
        }
        pointers = binary.addresses(
            row_begin=begin,
            row_end=end,
            row_feature=self._row_feature,
            row_value=self._row_value,
            **columns,
        )
        sizes = {"patients": len(rows), "features": features}
        binary.extension.gather_columns(torch.get_num_threads(), sizes | pointers)
        return list(columns.values())
