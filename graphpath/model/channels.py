"""A cohort as one column for each gene and kind of signal, before any selection."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from graphpath.data import Cohort, Encoding, Layer
from graphpath.data.cohort import Matrix
from graphpath.data.levels import call_levels

LEVELS = 4
#: The deviation of tanh of a standard normal.
_SQUASHED_DEVIATION = np.float32(0.63)
#: Below this share of a layer's expected alterations, a sample's burden counts as unknown.
_LEAST_COVERAGE = 0.005


@dataclass(frozen=True, eq=False)
class Signals:
    """The channels (``scaled``, then ``calls``) and ``burden``, which is NaN where unknown."""

    scaled: np.ndarray
    calls: sparse.csr_array
    burden: np.ndarray
    covariates: np.ndarray

    def combine(self, weights: sparse.csr_array) -> Matrix:
        """The product with a (channels, outputs) matrix; sparse if it draws on calls only."""
        of_scaled, of_calls = weights[: self.scaled.shape[1]], weights[self.scaled.shape[1] :]
        from_calls = self.calls @ of_calls
        return self.scaled @ of_scaled + from_calls.toarray() if of_scaled.nnz else from_calls


class Channels(BaseModel):
    """The paper's channels are the encoded features; the default model's are ``extended``.

    With ``levels`` a call is four indicators: above 0, below 0, deeply above and deeply below.
    With ``squash`` a continuous value passes through tanh, which tames outliers. ``rates`` holds,
    for each layer of calls, how many training samples have each gene altered.
    """

    encoding: Encoding
    extended: bool = False
    levels: bool = False
    squash: bool = False
    rates: dict[str, list[int]] = {}

    @classmethod
    def extend(cls, cohort: Cohort, *, levels: bool, squash: bool) -> "Channels":
        encoding = Encoding.fit(cohort)
        rates = {
            name: layer.transform(cohort.layers[name], len(cohort)).astype(bool).sum(0).tolist()
            for name, layer in encoding.layers.items()
            if layer.kind == "calls" and layer.genes
        }
        return cls(encoding=encoding, extended=True, levels=levels, squash=squash, rates=rates)

    def table(self) -> pd.DataFrame:
        """Each channel's ``feature`` (a row of the encoding's), ``layer``, ``gene``, ``level``."""
        features = self.encoding.features.rename_axis("feature").reset_index().assign(level=-1)
        is_call = features["layer"].isin(self.rates) & self.levels
        levels = [features[is_call].assign(level=level) for level in range(LEVELS)]
        return pd.concat([features[~is_call], *levels], ignore_index=True)

    def auxiliary_nodes(self) -> dict[str, str]:
        """Ids and names of the nodes that follow the pathways in the default model."""
        burdens = {f"(burden: {layer})": f"Burden of {layer} alterations" for layer in self.rates}
        return {"(other genes)": "Genes in no pathway", **burdens} if self.extended else {}

    def signals(self, cohort: Cohort, *, training: bool = False) -> Signals:
        """For ``training``, a gene altered in one sample alone is hidden, as a new sample's is."""
        encoded = self.encoding.transform(cohort)
        scaled = np.tanh(encoded.scaled) / _SQUASHED_DEVIATION if self.squash else encoded.scaled
        if not self.rates:
            no_burden = np.zeros((len(cohort), 0), np.float32)
            return Signals(scaled, encoded.calls, no_burden, encoded.covariates)
        calls = encoded.calls
        if training:
            calls.data[np.concatenate([*self.rates.values()])[calls.indices] == 1] = 0
        levels = call_levels(calls)
        calls = sparse.hstack(levels, "csr", np.float32) if self.levels else calls
        return Signals(scaled, calls, self._burden(cohort, levels), encoded.covariates)

    def _burden(self, cohort: Cohort, levels: list[Matrix]) -> np.ndarray:
        """Counts for each layer and level, scaled up for the genes that were not measured."""
        layer_of = np.repeat(np.arange(len(self.rates)), [len(r) for r in self.rates.values()])
        in_layer = np.eye(len(self.rates), dtype=np.float32)[layer_of]
        counts = np.stack([level @ in_layer for level in levels], axis=2)
        coverage = np.column_stack([self._coverage(cohort, name) for name in self.rates])
        coverage[coverage < _LEAST_COVERAGE] = np.nan
        return (counts / coverage[:, :, None]).reshape(len(cohort), -1).astype(np.float32)

    def _coverage(self, cohort: Cohort, name: str) -> np.ndarray:
        layer: Layer | None = cohort.layers.get(name)
        if layer is None:
            return np.zeros(len(cohort))
        rates = pd.Series(self.rates[name], self.encoding.layers[name].genes, dtype=float)
        offered = rates.reindex(layer.genes, fill_value=0).to_numpy()
        gaps = layer.values != layer.values  # NaN, in a way that suits a sparse matrix too
        return layer.assayed * (offered.sum() - gaps @ offered) / rates.sum()
