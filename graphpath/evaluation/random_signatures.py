"""How often random signatures rank patients as well as a given one (Venet et al. 2011)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from graphpath.data import Dataset

#: A larger cohort is judged on this many random pairs of patients, the same for every signature.
_MOST_PAIRS = 100_000
_PAIRS_AT_ONCE = 1000


def concordant_pairs(test: Dataset, scores: np.ndarray) -> pd.DataFrame:
    """For (samples, signatures, outputs) scores: each one's ``pairs``, and how many are ``right``.

    A pair is two samples of one batch whose outcomes are in a known order. Ties count a half.
    """
    outcome, count, batches = test.outcome, len(test), test.batches
    if count**2 <= _MOST_PAIRS:
        high, low = np.indices((count, count)).reshape(2, -1)
    else:
        high, low = np.random.default_rng(0).integers(count, size=(2, _MOST_PAIRS))
    values, events = outcome.values, outcome.events
    if events is not None:
        outlived = (values[low] > values[high]) | ((values[low] == values[high]) & ~events[low])
        is_ordered = events[high] & outlived
    else:
        compare = np.not_equal if outcome.task == "multiclass" else np.greater
        is_ordered = compare(values[high], values[low])
    kept = np.flatnonzero(is_ordered & (batches[high] == batches[low]))
    lead, scores = np.zeros(scores.shape[1]), scores.astype(np.float32)
    for part in np.array_split(kept, 1 + len(kept) // _PAIRS_AT_ONCE):
        output = values[high[part]] if outcome.task == "multiclass" else 0
        lead += np.sign(scores[high[part], :, output] - scores[low[part], :, output]).sum(axis=0)
    right = (lead + len(kept)) / 2
    return pd.DataFrame({"signature": range(len(lead)), "pairs": len(kept), "right": right})


def against_random(pairs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """``random_signatures.csv``, from each model's `concordant_pairs`. Signature 0 is its own."""
    rows = []
    for model, table in pairs.items():
        sums = table.groupby("signature")[["right", "pairs"]].sum()
        own, *others = sums["right"] / sums["pairs"]
        if not np.isnan(own):
            as_good = int(np.sum(np.array(others) >= own))
            centiles = np.quantile(others, [0.5, 0.95])
            p_value = (as_good + 1) / (len(others) + 1)
            rows.append((model, own, len(others), *centiles, as_good, p_value))
    of_random = ["random_signatures", "random_median", "random_95th", "as_good", "p_value"]
    return pd.DataFrame(rows, columns=["model", "concordance", *of_random])


def in_words(table: pd.DataFrame) -> list[str]:
    return [
        f"{row.as_good:,} of {row.random_signatures:,} random signatures of the same size did as "
        f"well as {row.model} (concordance {row.concordance:.3f}, against their median of "
        f"{row.random_median:.3f})."
        for row in table.itertuples()
    ]
