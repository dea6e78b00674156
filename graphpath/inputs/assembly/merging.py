"""Selecting and merging the rows or columns of a matrix, dense or sparse."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Matrix, as_dense

Rule = Literal["sum", "strongest call", "mean"]


def gather(values: Matrix, pairs: np.ndarray, size: int, rule: Rule, axis: int) -> Matrix:
    """``size`` rows (axis 0) or columns; ``pairs`` holds new positions above old ones.

    A position with no source is zero, and one with several is merged by ``rule``.
    """
    new, old = pairs
    if size == values.shape[axis] == len(new) and (pairs == np.arange(size)).all():
        return values
    repeated = np.bincount(new, minlength=size)[new] > 1
    source = np.full(size, -1)
    source[new[~repeated]] = old[~repeated]
    if repeated.any():
        lines = _take(values, old[repeated], axis)
        lines = np.moveaxis(as_dense(lines), axis, 0)
        groups = pd.Series(new[repeated]).groupby(new[repeated]).indices
        merged = np.stack([_merge(lines[members], rule) for members in groups.values()], axis)
        source[list(groups)] = values.shape[axis] + np.arange(len(groups))
        values = _append(values, merged, axis)
    if (source < 0).any():
        source[source < 0] = values.shape[axis]
        blank = np.expand_dims(np.zeros(values.shape[1 - axis], np.float32), axis)
        values = _append(values, blank, axis)
    return _take(values, source, axis)


def _merge(lines: np.ndarray, rule: Rule) -> np.ndarray:
    """Unmeasured values are passed over. Of a gain and a loss equally strong, the loss is kept."""
    low: np.ndarray = np.fmin.reduce(lines)
    high: np.ndarray = np.fmax.reduce(lines)
    if rule == "strongest call":
        return np.where(high > -low, high, low)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all unmeasured
        merged = (np.nansum if rule == "sum" else np.nanmean)(lines, axis=0, dtype=np.float64)
    return np.where(np.isnan(low), low, merged).astype(np.float32)


def _take(values: Matrix, positions: np.ndarray, axis: int) -> Matrix:
    if isinstance(values, np.ndarray):
        return values.take(positions, axis=axis)
    taken = values[:, positions] if axis else values[positions]
    taken.sort_indices()
    return taken


def _append(values: Matrix, lines: np.ndarray, axis: int) -> Matrix:
    if isinstance(values, np.ndarray):
        return np.concatenate([values, lines], axis=axis)
    return (sparse.hstack if axis else sparse.vstack)([values, sparse.csr_array(lines)], "csr")
