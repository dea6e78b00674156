"""What a layer's values are, and the scale on which models take each kind."""

from typing import Literal

import numpy as np

from graphpath.data.matrices import Matrix, as_dense

Kind = Literal["calls", "copies", "counts", "intensities", "continuous", "beta"]
#: How the account of a run describes each kind.
KINDS: dict[Kind, str] = {
    "calls": "alteration calls, used as they are",
    "copies": "absolute copy number (2 is normal), turned into calls",
    "counts": "raw counts or TPM, taken as log2(counts per million + 1), then scaled gene by gene",
    "intensities": "linear intensities, taken as log2(value + 1), then scaled gene by gene",
    "continuous": "continuous values, scaled gene by gene",
    "beta": "methylation beta values, scaled gene by gene",
}

_ROWS_INSPECTED = 128
_LARGEST_LOG_VALUE = 50
_FEWEST_GENES_FOR_LIBRARY_SIZE = 50
#: Fewer values than this can look like anything.
_FEWEST_TELLING_VALUES = 20
#: The copies from which a call is -1, 0, 1 and 2.
_COPIES_AT_CALLS = (0.5, 1.5, 2.5, 4.5)
_LOWEST_FLOOR = 1000
_LINEAR = {"counts", "intensities"}


def guess_kind(values: Matrix, assayed: np.ndarray) -> Kind:
    """The kind that evenly spaced samples suggest."""
    known = _inspected(values, assayed)
    present = known[known != 0]
    if not present.size:
        return "calls"
    low, middle, high = np.quantile(_without_extremes(present), [0.02, 0.5, 0.99])
    is_percentage = _nearly_all(present <= 100) and middle > 10
    # Subtracting a background leaves small negative values.
    if high > _LARGEST_LOG_VALUE and low > -high / 50 and not is_percentage:
        if values.shape[1] < _FEWEST_GENES_FOR_LIBRARY_SIZE:
            return "intensities" if high > 20 * _LARGEST_LOG_VALUE else "continuous"
        # Reads are whole, or reach down to a few; a scanner or a spectrometer has a floor.
        is_whole = np.mean(present == np.round(present)) > 0.99
        are_reads = low > -1 and (low < _LOWEST_FLOOR if is_whole else low < 5)
        return "counts" if are_reads else "intensities"
    filled = present.size / known.size
    # Halves count as calls because cBioPortal writes -1.5 for a partial deep deletion.
    if not _nearly_all(2 * present == np.round(2 * present)):
        return "calls" if filled < 0.1 else "beta" if _are_betas(known) else "continuous"
    if filled < 0.8 or (low < 0 and _nearly_all(np.abs(present) <= 2)):
        return "calls"
    is_ploidy = low > 0 and 2 <= middle <= 4 and np.mean(known == middle) > 0.15
    return "copies" if is_ploidy and known.size >= _FEWEST_TELLING_VALUES else "continuous"


def could_be(kind: Kind, values: Matrix, assayed: np.ndarray, seen: float, was_whole: bool) -> bool:
    """Whether nothing in the values speaks against ``kind``. One patient's may say very little.

    ``seen`` is the largest value of that kind so far, and ``was_whole`` whether all were whole.
    """
    guess, known = guess_kind(values, assayed), _inspected(values, assayed)
    is_telling = known.size >= _FEWEST_TELLING_VALUES
    if guess == kind or {guess, kind} <= _LINEAR or not known.any():
        return True
    largest = np.abs(known).max()
    match kind:
        case "calls":
            is_discrete = _are_multiples(known, 0.5) and largest < _LARGEST_LOG_VALUE
            return guess != "copies" and (is_discrete or np.mean(known != 0) < 0.5)
        case "copies":
            return guess not in _LINEAR and _nearly_all(known >= 0) and np.median(known) >= 1
        case "beta":
            return _nearly_all((known >= 0) & (known <= 1))
        case "continuous":
            if guess in _LINEAR:
                return largest < 3 * seen
            # Rounded values, such as staining scores, look like calls or copies in some patients.
            return was_whole or not (is_telling and _are_multiples(known, 0.5))
    is_positive = np.quantile(known, 0.05) > -max(1, largest / 50)
    return is_positive and (largest > _LARGEST_LOG_VALUE or not is_telling)


def are_unlogged(values: Matrix, assayed: np.ndarray, seen: float) -> bool:
    """Whether a signature's few genes are linear, where training's reached only ``seen``."""
    if values.shape[1] >= _FEWEST_GENES_FOR_LIBRARY_SIZE or not 0 < seen < _LARGEST_LOG_VALUE:
        return False
    known = _inspected(values, assayed)
    is_high = known > max(_LARGEST_LOG_VALUE, 3 * seen)
    return bool(known.size and known.min() >= 0 and not _nearly_all(~is_high) and np.median(known))


def are_logarithms(values: Matrix) -> bool:
    """Whether values are too small, or too often negative, to be counts or TPM."""
    known = _inspected(values, np.ones(values.shape[0], bool))
    is_small = known.max(initial=0) < _LARGEST_LOG_VALUE and not _are_multiples(known, 1)
    return bool(is_small or not _nearly_all(known > -1))


def are_whole(values: Matrix, assayed: np.ndarray) -> bool:
    return _are_multiples(_inspected(values, assayed), 0.5)


def largest_value(values: Matrix) -> float:
    stored = values if isinstance(values, np.ndarray) else values.data
    return float(np.fmax.reduce(stored, axis=None, initial=0))


def on_model_scale(values: Matrix, kind: Kind) -> tuple[Matrix, Kind]:
    """Copies as calls and linear values as logarithms, each sample by itself."""
    if kind == "copies":
        copies = as_dense(values)
        calls = np.digitize(copies, _COPIES_AT_CALLS).astype(np.float32) - 2
        return np.where(np.isnan(copies), copies, calls), "calls"
    if kind not in _LINEAR:
        return values, kind
    linear = np.maximum(as_dense(values), 0)
    if kind == "counts":
        library = np.nansum(linear, axis=1, keepdims=True, dtype=np.float64)
        linear *= (1e6 / np.maximum(library, 1)).astype(np.float32)
    else:
        # A spectrometer's 0 means below its floor, which is thousands of times higher.
        floor = np.min(linear, axis=1, keepdims=True, where=linear > 0, initial=np.inf)
        linear = np.maximum(linear, np.where((floor >= _LOWEST_FLOOR) & (floor < np.inf), floor, 0))
    return np.log2(1 + linear), "continuous"


def _inspected(values: Matrix, assayed: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(assayed)
    cells = as_dense(values[rows[:: max(1, len(rows) // _ROWS_INSPECTED)]])
    return cells[~np.isnan(cells)]


def _odd_ones(count: int) -> int:
    """How many of so many values may be mistakes that say nothing about the rest."""
    return (count >= _FEWEST_TELLING_VALUES) + count // 10_000


def _nearly_all(holds: np.ndarray) -> bool:
    return holds.size - int(np.count_nonzero(holds)) <= _odd_ones(holds.size)


def _without_extremes(values: np.ndarray) -> np.ndarray:
    """Among a few hundred values, even a centile would follow a single one."""
    return np.sort(values)[1:-1] if _FEWEST_TELLING_VALUES <= values.size < 200 else values


def _are_multiples(values: np.ndarray, unit: float) -> bool:
    return bool(np.all(values / unit == np.round(values / unit)))


def _are_betas(values: np.ndarray) -> bool:
    """Shares that gather towards both ends, as methylation's do."""
    if not _nearly_all((values >= 0) & (values <= 1)):
        return False
    low, high = np.quantile(values, [0.1, 0.9])
    return bool(low < 0.25 and high > 0.6)
