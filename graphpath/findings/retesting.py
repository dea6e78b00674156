"""Findings put to a second test: in another cohort, or within the values of a clinical column."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, stats

from graphpath.data import Dataset, Layer, as_dense, picker
from graphpath.features.activity import activity_values, activity_weights, comparable_genes, ulm
from graphpath.features.encoding import LayerEncoding
from graphpath.findings.changes import CHANGES, Layers, extent
from graphpath.findings.evidence import Evidence
from graphpath.findings.score_test import ScoreTest, spread_out, two_sided

#: The two-sided p-value at which a finding holds, if it also keeps its direction.
HOLDS = 0.05
#: A column that accounts for more of the outcome than this is the outcome under another name.
_SAME_OUTCOME = 0.9
_FEWEST_IN_A_CATEGORY = 5


def holds(direction: pd.Series, z: pd.Series, p_values: pd.Series | np.ndarray) -> pd.Series:
    """Whether each finding, tested again, has the sign of ``direction`` and is significant."""
    return (z * direction > 0) & (p_values < HOLDS)


class Measures:
    """Each finding as one number for each sample of a cohort, which need not be the one it is from.

    That is a gene's change, the change at a locus's best measured gene, or a pathway's activity.
    Where a pathway's genes go both ways, each takes the sign that it has in the evidence.
    """

    def __init__(
        self, evidence: Evidence, findings: pd.DataFrame, dataset: Dataset, layers: Layers
    ) -> None:
        self.evidence, self.findings, self.layers = evidence, findings, layers
        self.parts: list[tuple[pd.DataFrame, np.ndarray, bool]] = []
        is_set = findings["kind"].isin(["pathway", "activity"])
        for (name, change, of_sets), rows in findings.groupby(["layer", "change", is_set]):
            if name not in layers or change not in (*CHANGES[layers[name][0]], "activity"):
                continue
            sort, layer = layers[name]
            sign = 0 if change in ("high", "activity") else CHANGES[sort][change]
            if change == "activity":
                layer = dataset.cohort.layers[name]
            values = self._sets(rows, layer, sign) if of_sets else self._genes(rows, layer, sign)
            self.parts.append((rows, values, bool(sign) and not of_sets))

    def test(self, dataset: Dataset) -> pd.DataFrame:
        """``correlation, slope, p_value, held`` of each finding; NaN where it cannot be tested."""
        columns = ["correlation", "slope", "z"]
        table = pd.DataFrame(np.nan, self.findings.index, columns)
        names = {rows["layer"].iloc[0] for rows, _, _ in self.parts}
        tests = {name: ScoreTest.of(dataset, self.layers[name][1]) for name in names}
        for rows, values, calls in self.parts:
            if test := tests[rows["layer"].iloc[0]]:
                tested = test.apply(values, calls)
                slope = tested.correlation * np.sqrt(tested.variance)[:, None] / test.deviation
                results = np.stack(
                    [tested.correlation, slope, tested.z if calls else test.student(tested)], -1
                )
                results[np.isnan(slope)] = np.nan
                own = np.arange(len(rows)), rows["output"]
                table.loc[rows.index] = spread_out(results, tested.varies)[own]
        z = table.pop("z")
        p_values, signs = two_sided(z), self.findings["sign"].replace(0, 1)
        return table.assign(p_value=p_values, held=holds(signs, z, p_values))

    def _genes(self, rows: pd.DataFrame, layer: Layer, sign: int) -> np.ndarray:
        positions = layer.genes.get_indexer(self.evidence.catalogue.genes)
        first = [next((at for at in positions[each] if at >= 0), -1) for each in rows["members"]]
        values = np.where(np.array(first) >= 0, as_dense(layer.values[:, first]), np.float32(0))
        return as_dense(extent(values, sign)) if sign else values

    def _sets(self, rows: pd.DataFrame, layer: Layer, sign: int) -> np.ndarray:
        layer = comparable_genes(layer)
        catalogue, encoding = self.evidence.catalogue, LayerEncoding.fit(layer)
        weights = activity_weights(encoding, catalogue.network)[:, rows["members"].tolist()]
        weights = abs(weights) if sign else weights
        if (is_mixed := (rows["sign"] == 0).to_numpy()).any():
            change = catalogue.changes.get_loc(tuple(rows[["layer", "change"]].iloc[0]))
            own = picker(catalogue.genes.get_indexer(encoding.index), len(catalogue.genes)).T
            signs = own @ np.sign(np.nan_to_num(self.evidence.z[change]))
            cells = weights.tocoo()
            turned = abs(cells.data) * signs[cells.row, rows["output"].to_numpy()[cells.col]]
            cells.data = np.where(is_mixed[cells.col], turned, cells.data)
            weights = sparse.csr_array(cells)
        values = activity_values(layer, encoding)
        return ulm(extent(values, sign) if sign else values, weights)


def explained_by(evidence: Evidence, findings: pd.DataFrame) -> pd.Series:
    """For each finding, a clinical column within whose values it fails and loses half its slope.

    Of several, it is the one that leaves least.
    """
    dataset, named = evidence.catalogue.dataset, pd.Series("", findings.index, object)
    if findings.empty or not (columns := list(_confounders(dataset))):
        return named
    measures = Measures(evidence, findings, dataset, evidence.catalogue.layers)
    before, least = measures.test(dataset), pd.Series(0.5, findings.index)
    for column in columns:
        after = measures.test(replace(dataset, batch_columns=(*dataset.batch_columns, column)))
        left = after["slope"].fillna(0) / before["slope"]
        is_better = before["held"] & ~after["held"] & (left < least)
        named[is_better], least[is_better] = column, left[is_better]
    return named


def _confounders(dataset: Dataset) -> Iterator[str]:
    """The columns of categories that go with the outcome, by an analysis of variance."""
    scores = pd.DataFrame(dataset.outcome.scores())
    known = {*dataset.target, *dataset.batch_columns, *dataset.cohort.covariates}
    for name, column in dataset.clinical.items():
        codes, categories = pd.factorize(column, use_na_sentinel=False)
        between, within = len(categories) - 1, len(codes) - len(categories)
        if name in known or not 1 < len(categories) <= len(codes) / _FEWEST_IN_A_CATEGORY:
            continue
        means = scores.groupby(codes).transform("mean")
        # A column that settles most patients' outcome is a finer or coarser cut of it.
        if np.isclose(means, scores).all(axis=1).mean() > 0.5:
            continue
        share = (means.var() / scores.var()).max()
        if share < _SAME_OUTCOME and stats.beta.sf(share, between / 2, within / 2) < HOLDS:
            yield name
