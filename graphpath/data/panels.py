"""Layers whose samples were each measured on a panel of genes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data.cohort import Layer

_MOST_GAPS_WRITTEN = 10_000_000


def on_panels(layer: Layer, panels: Mapping[str, frozenset[str]]) -> Layer:
    """The layer with each sample unmeasured off its panel's genes, unless it is altered there.

    A sample that ``panels`` does not name stays as it is.
    """
    parts = {each.name: getattr(layer, each.name) for each in fields(Layer)}
    implicit = _PanelLayer(**parts, panels=panels)
    if sum(rows.size * off.sum() for rows, off in implicit.blocks()) > _MOST_GAPS_WRITTEN:
        return implicit
    if (gaps := implicit.off_panel().astype(np.float32)).nnz:
        gaps.data[:] = np.nan
        parts["values"] = layer.values + gaps
    return Layer(**parts)


@dataclass(frozen=True, eq=False)
class _PanelLayer(Layer):
    """``values`` holds 0 off a sample's panel, where NaN would outweigh the data many times."""

    panels: Mapping[str, frozenset[str]] = field(kw_only=True)

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each panel, its samples' rows and which genes are off it."""
        rows = defaultdict(list)
        for row, sample in enumerate(self.samples.tolist()):
            if sample in self.panels:
                rows[self.panels[sample]].append(row)
        return ((np.array(members), ~self.genes.isin(genes)) for genes, members in rows.items())

    def off_panel(self) -> sparse.csr_array:
        blocks = list(self.blocks())
        taken = np.zeros((len(self.samples), len(blocks)), bool)
        lacking = np.zeros((len(blocks), len(self.genes)), bool)
        for panel, (rows, off) in enumerate(blocks):
            taken[rows, panel], lacking[panel] = True, off
        cells = sparse.csr_array(taken) @ sparse.csr_array(lacking)
        return cells > sparse.csr_array(self.values != 0)

    def gaps(self) -> sparse.csr_array:
        return super().gaps() + self.off_panel()

    def dense(self) -> np.ndarray:
        return np.where(self.off_panel().toarray(), np.float32("nan"), super().dense())

    def measured(self, weights: pd.Series) -> np.ndarray:
        offered, total = self.of_genes(weights), super().measured(weights)
        for rows, off in self.blocks():
            total[rows] -= offered @ off - (self.values[rows] != 0) @ (offered * off)
        return self.assayed * total

    def followed_by(self, other: Layer) -> Layer:
        both = {**self.panels, **getattr(other, "panels", {})}
        return Layer.followed_by(replace(self, panels=both), other)
