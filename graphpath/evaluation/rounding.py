"""Round numbers, which stand in for a statistic that would be one patient's own value."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike


def significant(values: ArrayLike, digits: int, way: Callable = np.round) -> np.ndarray:
    """To so many digits. ``way`` may be ``np.floor`` or ``np.ceil``."""
    values = np.asarray(values, float)
    return rounded(values, leading_unit(values) / 10 ** (digits - 1), way)


def rounded(values: ArrayLike, unit: ArrayLike, way: Callable = np.round) -> np.ndarray:
    """To a multiple of ``unit``. A multiple stays as it is, despite floating point."""
    return way(np.round(np.divide(values, unit), 9)) * unit


def leading_unit(values: ArrayLike) -> np.ndarray:
    """The power of ten of the first digit, or 1 for 0."""
    sizes = np.abs(values)
    return 10.0 ** np.floor(np.log10(np.where(sizes > 0, sizes, 1)))
