"""Harrell's concordance index."""

import numpy as np

_EVENTS_AT_ONCE = 512


def concordance_index(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> float:
    """The share of comparable pairs whose earlier event has the higher risk; NaN with no pair.

    Tied risks count a half. A sample censored at the time of an event outlived that event.
    """
    times, events, risks = np.asarray(times), np.asarray(events, bool), np.asarray(risks)
    failed = np.flatnonzero(events)
    pairs, balance = 0, 0.0
    for start in range(0, len(failed), _EVENTS_AT_ONCE):
        rows = failed[start : start + _EVENTS_AT_ONCE, None]
        outlived = (times > times[rows]) | ((times == times[rows]) & ~events)
        pairs += int(outlived.sum())
        balance += float(np.sign(risks[rows] - risks)[outlived].sum())
    return 0.5 + balance / (2 * pairs) if pairs else float("nan")
