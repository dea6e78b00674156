"""Empirical p-values and FDR of pathways against the shuffled-label fits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

_PATHWAYS_PER_POOL = 50
_MOST_POOLS = 5


def repeat_correlation(tests: Sequence[pd.Series], samples: int) -> float:
    """A bound on how alike chance makes two repeats' statistics, from each one's test samples.

    Two repeats share some test samples, and each also trains on the other's test samples.
    """
    size = float(np.mean([len(test) for test in tests]))
    times = pd.concat(tests).value_counts()
    shared = (times * (times - 1)).sum() / max(len(tests) * (len(tests) - 1), 1)
    return min(1.0, shared / size + size / max(samples - size, 1))


def significance(
    real: np.ndarray, null: np.ndarray, sizes: np.ndarray, correlation: float
) -> pd.DataFrame:
    """``statistic, p_value, fdr, smallest_p`` from (repeats, pathways) and (draws, pathways).

    Each null draw is a single fit. The real repeats share their labels, so their mean is not as
    steady as that of independent fits: it is put on a single fit's scale by its effective number
    of repeats, about 4 for 30 splits that each test a tenth of the cohort.
    """
    repeats = len(real)
    effective = repeats / (1 + (repeats - 1) * correlation)
    statistic = np.nan_to_num(real).mean(axis=0) * np.sqrt(effective)
    table = pd.DataFrame({"statistic": statistic, "p_value": 1.0, "fdr": 1.0, "smallest_p": 1.0})
    tested = np.flatnonzero(sizes > 0)
    pools = int(np.clip(len(tested) // _PATHWAYS_PER_POOL, 1, _MOST_POOLS))
    for pool in np.array_split(tested[np.argsort(sizes[tested], kind="stable")], pools):
        draws = null[:, pool]
        draws = np.sort(draws[~np.isnan(draws)])
        # The margin makes ties count, whichever way they were rounded.
        as_large = len(draws) - np.searchsorted(draws, statistic[pool] - 1e-5)
        table.loc[pool, "p_value"] = (1 + as_large) / (1 + len(draws))
        table.loc[pool, "smallest_p"] = 1 / (1 + len(draws))
    table.loc[tested, "fdr"] = stats.false_discovery_control(table.loc[tested, "p_value"])
    return table
