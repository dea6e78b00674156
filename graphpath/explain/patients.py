"""Tables that split each patient's logit among pathways, and among genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphpath.training import Explanation


class MeanOverRepeats:
    """Averages (samples, columns, ...) arrays from repeats that differ in samples and columns.

    A column is named by a row of a data frame, and counts as zero in a repeat that lacks it.
    """

    def __init__(self, samples: pd.Index) -> None:
        self.samples = samples
        self.columns = pd.DataFrame()
        self._positions: dict[tuple[str, ...], int] = {}
        self._repeats = np.zeros(len(samples), np.float32)
        self._total: np.ndarray = np.zeros(0, np.float32)

    def add(self, samples: Sequence[str], columns: pd.DataFrame, values: np.ndarray) -> None:
        names = zip(*(column.tolist() for _, column in columns.items()), strict=True)
        positions = [self._positions.setdefault(name, len(self._positions)) for name in names]
        new = len(self._positions) - len(self._total)
        if new or not self._positions:
            self.columns = pd.DataFrame(list(self._positions), columns=columns.columns)
            grown = np.zeros((new, len(self.samples), *values.shape[2:]), np.float32)
            self._total = np.concatenate([self._total, grown]) if self._total.size else grown
        rows = self.samples.get_indexer(samples)
        self._total[np.ix_(positions, rows)] += values.swapaxes(0, 1)
        self._repeats[rows] += 1

    def mean(self) -> np.ndarray:
        return np.moveaxis(np.moveaxis(self._total, 1, -1) / self._repeats, -1, 0)


def logit_terms(explanation: Explanation) -> tuple[pd.DataFrame, np.ndarray]:
    """``kind, pathway, name`` of each term, and (samples, terms, outputs, 2): whole and own.

    The first term is the logit itself, and the others sum to it.
    """
    nodes = explanation.nodes
    kinds = np.where(nodes["auxiliary"], "auxiliary", "pathway").tolist()
    terms = [
        ("logit", "(logit)", "Logit"),
        ("constant", "(constant)", "Average training patient"),
        *[("covariate", f"({name})", name) for name in explanation.covariates],
        *zip(kinds, nodes["pathway"], nodes["name"], strict=True),
    ]
    logits = explanation.logits[:, None]
    constant = np.broadcast_to(explanation.constant, logits.shape)
    plain = [logits, constant, explanation.covariate_contributions]
    sides = [
        np.concatenate([*plain, side], axis=1, dtype=np.float32)
        for side in (explanation.contributions, explanation.own)
    ]
    return pd.DataFrame(terms, columns=["kind", "pathway", "name"]), np.stack(sides, axis=-1)


def pathway_table(
    terms: MeanOverRepeats, classes: Sequence[str], unmeasured: pd.Index, top: int = 0
) -> pd.DataFrame:
    """A row for each sample, output and term. Pathways beyond the ``top`` largest share one row."""
    values, columns = terms.mean(), terms.columns
    rest = pd.DataFrame(
        [("other", "(other pathways)", "All other pathways")], columns=list(columns)
    )
    logits, values, columns = values[:, 0, :, 0], values[:, 1:], columns.iloc[1:]
    blocks = np.where(columns["kind"] == "pathway", 0, -1)
    table, kept = _largest(terms.samples, columns, values, classes, top, blocks, rest)
    logits = np.repeat(logits.ravel(), len(table) // logits.size)
    return table.assign(
        contribution=kept[:, 0],
        own=kept[:, 1],
        neighbours=kept[:, 0] - kept[:, 1],
        no_measured_gene=(table["kind"] == "pathway") & table["pathway"].isin(unmeasured),
        logit=logits,
    )


def gene_table(
    samples: pd.Index,
    features: pd.DataFrame,
    attributions: np.ndarray,
    classes: Sequence[str],
    top: int,
) -> pd.DataFrame:
    """Each sample's ``top`` largest attributions, then the rest of each layer in one row."""
    blocks, layers = pd.factorize(features["layer"])
    rest = pd.DataFrame({"layer": layers, "gene": "(other genes)"})
    table, kept = _largest(samples, features, attributions[..., None], classes, top, blocks, rest)
    return table.assign(attribution=kept[:, 0])


def _largest(
    samples: pd.Index,
    columns: pd.DataFrame,
    values: np.ndarray,
    classes: Sequence[str],
    top: int,
    blocks: np.ndarray,
    rest: pd.DataFrame,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Flatten (samples, columns, outputs, parts) into labelled rows, the largest first.

    Columns of block -1 are always kept. Of the others ``top`` are (0 means all), and what remains
    of block ``b`` is summed into a row labelled ``rest.iloc[b]``.
    """
    outputs, parts = values.shape[2:]
    values = values.swapaxes(1, 2).reshape(len(samples) * outputs, len(columns), parts)
    order = np.where(blocks < 0, -np.inf, -np.abs(values[..., 0]))
    count = min(top + (blocks < 0).sum(), len(columns)) if top else len(columns)
    chosen = np.argpartition(order, count - 1, axis=1)[:, :count]
    rows = np.arange(len(values))[:, None]
    chosen = chosen[rows, np.lexsort((chosen, order[rows, chosen]))]
    kept = values[rows, chosen]
    if count < len(columns):
        remaining = values.copy()
        remaining[rows, chosen] = 0
        sums = [
            remaining[:, blocks == block].sum(axis=1, dtype=float) for block in range(len(rest))
        ]
        kept = np.concatenate([kept, np.stack(sums, axis=1)], axis=1, dtype=np.float32)
        chosen = np.hstack([chosen, np.tile(len(columns) + np.arange(len(rest)), (len(values), 1))])
    table = pd.concat([columns, rest]).iloc[chosen.ravel()].reset_index(drop=True)
    if outputs > 1:
        table.insert(0, "class", np.tile(np.repeat(classes, chosen.shape[1]), len(samples)))
    table.insert(0, "sample", samples.repeat(outputs * chosen.shape[1]))
    return table, kept.reshape(len(table), parts)
