"""Metrics that compare a sample only with those of her batch, so that knowing it earns nothing."""

import numpy as np
import pandas as pd

from graphpath.evaluation.influence import Measured, concordance, ranking, ratio


def rows_by_batch(batches: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(batches, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(batches[order])) + 1)


def area_within(
    is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray, batches: np.ndarray
) -> Measured:
    """The batches' AUCs, weighted as in van Elteren's test."""
    parts = []
    for rows in rows_by_batch(batches):
        own = weights[rows]
        cases, controls = own @ is_case[rows], own @ ~is_case[rows]
        if cases and controls:
            shares = own / np.where(is_case[rows], cases, controls)
            area = ranking(is_case[rows], scores[rows], own)[1]
            parts.append((rows, area, cases * controls / (cases + controls), shares))
    return _weighted_mean(parts, len(scores))


def concordance_within(
    times: np.ndarray, events: np.ndarray, risks: np.ndarray, batches: np.ndarray
) -> Measured:
    """The batches' C-indices, weighted by their events."""
    parts = [
        (rows, concordance(times[rows], events[rows], risks[rows]), count, events[rows] / count)
        for rows in rows_by_batch(batches)
        if (count := events[rows].sum())
    ]
    return _weighted_mean([part for part in parts if not np.isnan(part[1].value)], len(risks))


def unexplained_within(truth: np.ndarray, scores: np.ndarray, batches: np.ndarray) -> Measured:
    """1 - R², with both values and errors measured from their batch's mean."""
    table = pd.DataFrame({"errors": truth - scores, "values": truth})
    by_batch = table.groupby(batches)
    errors, values = np.square(table - by_batch.transform("mean")).to_numpy().T
    return ratio(errors, values * (by_batch["values"].nunique().max() > 1))


def balanced_accuracy_within(
    truth: np.ndarray, chosen: np.ndarray, batches: np.ndarray
) -> Measured:
    """From Youden's index in each batch, over the classes that the batch has."""
    sizes = np.zeros((batches.max() + 1, max(truth.max(), chosen.max()) + 1))
    np.add.at(sizes, (batches, truth), 1)
    kinds = (sizes > 0).sum(axis=1)[batches]
    # Calls that ignore the class gain nothing, whichever classes they favour.
    gains = (kinds * (chosen == truth) - (sizes[batches, chosen] > 0)) / np.maximum(kinds - 1, 1)
    noise = (1 / np.where(sizes, sizes, np.inf)).sum(axis=1)[batches]
    weights = (kinds > 1) * kinds / noise / sizes[batches, truth]
    youden, chance = ratio(weights * gains, weights), 1 / len(np.unique(truth))
    value = np.maximum(chance + (1 - chance) * youden.value, 0)
    return Measured(float(value), (1 - chance) * youden.influence)


def _weighted_mean(
    parts: list[tuple[np.ndarray, Measured, float, np.ndarray]], samples: int
) -> Measured:
    """Of each batch's rows, result and weight, and each row's share in that weight."""
    if not (total := sum(weight for _, _, weight, _ in parts)):
        return Measured.undefined(samples)
    value = sum(own.value * weight for _, own, weight, _ in parts) / total
    influence = np.zeros(samples)
    for rows, own, weight, shares in parts:
        # The second term is all the spread that a batch with one case can show.
        influence[rows] = weight / total * (own.influence + shares * (own.value - value))
    return Measured(float(value), influence)
