"""Patients' features as the projection reads them: a dense block, then sparse columns."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from graphpath.ops import binary
from graphpath.ops.structure import LARGEST_INDEX, Seal

#: For a column_patient on a device that is known to be sound: its seal and its sizes.
_sound = WeakIdKeyDictionary()


@cache
@torch.inference_mode(False)  # they may later be saved for a backward pass
def _no_columns(kind: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    start = torch.zeros(1, dtype=torch.int32, device=device)
    return start, start.new_zeros(0), start.new_zeros(0, dtype=kind)


class Batch(NamedTuple):
    """(patients, features) in two blocks: ``dense``, and after it a matrix in CSC form.

    Patients ascend within a column. Entries after the last column's are padding.
    """

    dense: Tensor
    column_start: Tensor
    column_patient: Tensor
    column_value: Tensor

    @classmethod
    def of(cls, x: "Tensor | Batch | Draw") -> "Batch":
        """From a dense tensor, which may require a gradient, or a sparse one of any layout."""
        if isinstance(x, Batch):
            return x
        if isinstance(x, Draw):
            return x.samples.batch(x.rows)
        if x.ndim != 2:
            raise ValueError(f"x must be (patients, features), not {tuple(x.shape)}.")
        if x.layout == torch.strided:
            return cls(x, *_no_columns(x.dtype, x.device))
        if x.requires_grad:
            return cls.of(x.to_dense())
        columns = x.to_sparse_csc()
        dense = torch.zeros(len(x), 0, dtype=x.dtype, device=x.device)
        return cls(
            dense, columns.ccol_indices().int(), columns.row_indices().int(), columns.values()
        )

    @property
    def features(self) -> int:
        return self.dense.shape[1] + self.column_start.numel() - 1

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
        if self.features == dense.shape[1]:  # there is no index to follow
            return
        seal, sizes = _sound.get(patient, (None, None))
        if sizes == (len(dense), len(value)) and seal.holds(start, patient):
            return
        starts = start.cpu().numpy()
        spans = len(starts) and starts[0] == 0 and starts[-1] <= len(patient) == len(value)
        if not spans or (starts[1:] < starts[:-1]).any():
            raise ValueError("column_start must rise from 0 to the number of entries.")
        # Read as unsigned, a negative index is a very large one.
        patients = patient.cpu().numpy()[: starts[-1]].view(np.uint32)
        if len(patients) and patients.max() >= len(dense):
            raise ValueError(f"A sparse entry's patient is outside 0 to {len(dense) - 1}.")
        ascends = np.empty(len(patients) + 1, bool)
        np.greater(patients[1:], patients[:-1], out=ascends[1:-1])
        ascends[starts] = True
        if not ascends.all():
            raise ValueError("Patients must ascend within each column, with none repeated.")
        self._vouched()

    def to_dense(self) -> Tensor:
        dense, start, patient, value = self
        columns, patients = len(start) - 1, len(dense)
        if not columns:
            return dense
        # Padding is counted as one more column, and lands in one spare cell.
        sizes = start.diff(append=start.new_full((1,), len(patient))).long()
        column = torch.repeat_interleave(sizes, output_size=len(patient))
        cells = dense.new_zeros(columns * patients + 1)
        cells.index_add_(0, column * patients + patient * (column < columns), value)
        return torch.cat([dense.T, cells[:-1].view(columns, patients)]).T

    def split(self, size: int) -> Iterator["Batch"]:
        """Runs of ``size`` patients, from a checked batch."""
        _, start, patient, value = self
        entry = torch.arange(len(patient), device=patient.device)
        for turn, dense in enumerate(self.dense.split(size)):
            own = (patient // size == turn) & (entry < start[-1])
            before = torch.cat([start[:1], own.cumsum(0, dtype=torch.int32)])
            order = own.argsort(descending=True, stable=True)
            if own.is_cpu:  # elsewhere the host would wait for this size, so the padding stays
                order = order[: int(before[-1])]
            yield Batch(dense, before[start], patient[order] - turn * size, value[order])

    def _vouched(self) -> "Batch":
        """Spare `check` from reading these indices back from a device."""
        dense, start, patient, value = self
        if not patient.is_cpu:
            _sound[patient] = Seal(start, patient), (len(dense), len(value))
        return self


class Samples:
    """A cohort's float32 features, checked once and kept on the device that draws batches.

    Parameters
    ----------
    dense : (patients, dense features) array
    calls : (patients, sparse features) SciPy sparse matrix
    """

    def __init__(self, dense: np.ndarray, calls: Any, device: str | torch.device = "cpu") -> None:
        calls = sparse.csr_array(calls, dtype=np.float32, copy=True)
        calls.check_format(full_check=True)
        calls.sum_duplicates()
        if dense.ndim != 2 or len(dense) != calls.shape[0]:
            raise ValueError("The dense and sparse blocks must be matrices with the same rows.")
        self._columns = calls.shape[1]
        #: The most entries that any k distinct rows hold, which the host knows without asking.
        self._most_entries = np.append(0, np.sort(np.diff(calls.indptr))[::-1]).cumsum()
        self.dense = torch.tensor(dense, dtype=torch.float32, device=device)
        starts = torch.tensor(calls.indptr, dtype=torch.long, device=device)
        self._row_bounds = starts[:-1], starts[1:]
        self._row_feature = torch.from_numpy(calls.indices.astype(np.int32, copy=False)).to(device)
        self._row_value = torch.from_numpy(calls.data).to(device)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def device(self) -> torch.device:
        return self.dense.device

    @property
    def features(self) -> int:
        return self.dense.shape[1] + self._columns

    def calls(self) -> sparse.csr_array:
        """The sparse block, on the host."""
        starts = np.append(0, self._row_bounds[1].cpu().numpy())
        if starts[-1] <= LARGEST_INDEX:  # or SciPy would copy the features to match
            starts = starts.astype(np.int32)
        parts = self._row_value.cpu().numpy(), self._row_feature.cpu().numpy(), starts
        return sparse.csr_array(parts, (len(self), self._columns))

    def batch(self, rows: Tensor) -> Batch:
        """Give ``rows`` on the device, and the host does not wait. They may not repeat there."""
        entries = int(self._most_entries[min(len(rows), len(self))])
        exact = rows.is_cpu
        rows = rows.to(self.device)
        dense = self.dense.index_select(0, rows)
        begin, end = (part.index_select(0, rows) for part in self._row_bounds)
        if exact:
            entries = int((end - begin).sum())
        if entries > LARGEST_INDEX:
            raise ValueError(f"A batch holds at most {LARGEST_INDEX} non-zeros. Use fewer rows.")
        build = self._gather if binary.extension and dense.is_cpu else self._sort
        return Batch(dense, *build(begin, end, entries))._vouched()

    def _gather(self, begin: Tensor, end: Tensor, entries: int) -> tuple[Tensor, ...]:
        columns = {
            "column_start": torch.empty(self._columns + 1, dtype=torch.int32),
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
        sizes = {"patients": len(begin), "features": self._columns}
        binary.extension.gather_columns(torch.get_num_threads(), sizes | pointers)
        return tuple(columns.values())

    def _sort(self, begin: Tensor, end: Tensor, capacity: int) -> tuple[Tensor, ...]:
        """The same columns, padded to ``capacity``, by steps whose sizes are known beforehand."""
        filled = (end - begin).cumsum(0)
        torch._assert_async((filled <= capacity).all(), "Rows given on a device may not repeat.")
        slot = torch.arange(capacity, device=self.device)
        patient = torch.searchsorted(filled, slot, right=True, out_int32=True)
        padding = patient == len(begin)
        shift = (end - filled).index_select(0, patient.masked_fill(padding, 0))
        entry = (slot + shift).masked_fill_(padding, 0)
        feature = self._row_feature[entry].masked_fill_(padding, self._columns)
        feature, order = feature.sort(stable=True)
        columns = torch.arange(self._columns + 1, dtype=torch.int32, device=self.device)
        start = torch.searchsorted(feature, columns, out_int32=True)
        return start, patient[order], self._row_value[entry[order]]


class Draw(NamedTuple):
    """Stands for ``samples.batch(rows)`` where the samples are visited again and again.

    `pathway_logits` may then arrange them all on first use, which makes later calls quicker.
    """

    samples: Samples
    rows: Tensor
