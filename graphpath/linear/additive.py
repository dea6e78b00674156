"""The additive model: a weight for each input. It scores with NumPy alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graphpath.data import Cohort, picker
from graphpath.features import Features, Inputs
from graphpath.files import read_arrays, write_arrays
from graphpath.training import Objective, Saved, Threshold

#: The inputs of a gene with calls, in the order of their levels.
_LEVELS = ("above 0", "below 0", "deeply above", "deeply below")
_ARRAYS = ("weights", "intercept", "means", "gene_shares")
_ROWS_FOR_SPREAD = 256


class _Description(BaseModel):
    features: Features
    objective: Objective


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """``logits = intercept + inputs @ weights``, where `Features` makes the inputs.

    Attributes
    ----------
    weights : (inputs, outputs)
        For the columns of `Inputs.dense`, `Inputs.calls` and `Inputs.covariates`, in that order.
    intercept : (outputs,)
    means : (inputs,)
        Over the training samples.
    gene_shares
        How much the scores rely on each of `Features.genes`.
    """

    features: Features
    objective: Objective
    weights: np.ndarray
    intercept: np.ndarray
    means: np.ndarray
    gene_shares: np.ndarray

    @classmethod
    def of(
        cls,
        features: Features,
        objective: Objective,
        weights: np.ndarray,
        intercept: np.ndarray,
        training: Inputs,
    ) -> Self:
        means = training.means()
        shares = gene_shares(features, training, means, weights[: len(means)])
        means = np.r_[means, training.covariates.mean(axis=0)]
        return cls(features, objective, weights.astype(np.float32), intercept, means, shares)

    @property
    def threshold(self) -> Threshold:
        return self.objective.threshold

    def logits(self, inputs: Inputs) -> np.ndarray:
        return inputs.times(self.weights) + self.intercept

    def predict(self, cohort: Cohort) -> np.ndarray:
        return self.objective.scores(self.logits(self.features.transform(cohort)))

    def reliance(self) -> pd.DataFrame:
        return reliance_table(self.features, self.gene_shares)

    def coefficients(self, by_gene: bool = False) -> pd.DataFrame:
        """The weights, with a column for each output and a row for each ``layer, gene, term``.

        Burden has no gene, and a covariate no layer. ``by_gene`` leaves burden out, and has a row
        for each ``layer, gene``. For calls that row is the mean effect on the gene's carriers in
        training, with a loss's effect negated.
        """
        features, outputs = self.features, self.weights.shape[1]
        labels = list(self.objective.classes) if outputs > 1 else ["weight"]
        covariates = [("", each.name, "covariate") for each in features.covariates]
        if by_gene:
            rows = [*features.genes.itertuples(index=False), *(row[:2] for row in covariates)]
            weights = np.vstack([self._gene_slopes(), self.weights[len(features.owners) :]])
            return pd.DataFrame(weights, _index(rows, ["layer", "gene"]), labels)
        rows = [
            (ramp.layer, "", f"count {_LEVELS[ramp.level]}, from {ramp.low:g} to {ramp.high:g}")
            for ramp in features.ramps
        ]
        for layer, level in features.blocks:
            term = _LEVELS[level] if level >= 0 else "value"
            rows += [(layer, gene, term) for gene in features.layers[layer].genes]
        return pd.DataFrame(
            self.weights, _index(rows + covariates, ["layer", "gene", "term"]), labels
        )

    def _gene_slopes(self) -> np.ndarray:
        owners = self.features.owners
        signed, carriers = np.zeros((2, len(owners)))
        for (_, level), own in self.features.blocks.items():
            rates = np.maximum(self.means[own], 1e-9) if level >= 0 else 1
            signed[own] = -rates if level in (1, 3) else rates
            carriers[own] = rates if level < 2 else 0  # a deep event is a gain or a loss too
        to_genes = picker(owners, len(self.features.genes))
        totals = to_genes @ (signed[:, None] * self.weights[: len(owners)])
        return totals / (to_genes @ carriers)[:, None]

    def save(self, folder: Path) -> None:
        described = _Description(features=self.features, objective=self.objective)
        (folder / "additive.json").write_text(described.model_dump_json(), encoding="utf-8")
        write_arrays(folder / "additive.safetensors", {n: getattr(self, n) for n in _ARRAYS})

    @classmethod
    def is_in(cls, saved: Saved) -> bool:
        return (saved.folder / "additive.json").exists()

    @classmethod
    def load(cls, saved: Saved) -> Self:
        described = _Description.model_validate_json((saved.folder / "additive.json").read_bytes())
        return cls(**dict(described), **read_arrays(saved.folder / "additive.safetensors"))


def _index(rows: list, names: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(pd.DataFrame(rows, columns=names))


def gene_shares(
    features: Features, inputs: Inputs, means: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Each gene's (columns, outputs) ``slopes``, times how far patients lie from the ``means``.

    Burden relies on all of its layer's genes, each as often as it is altered.
    """
    rows, first_call = inputs.dense.shape
    centred = inputs.dense[:: 1 + rows // _ROWS_FOR_SPREAD] - means[:first_call]
    of_calls = 2 * inputs.counts / rows * (1 - inputs.counts / rows)
    sizes = np.abs(slopes).mean(axis=1) * np.r_[np.abs(centred).mean(axis=0), of_calls]
    ramps, layers = len(features.ramps), features.genes["layer"].to_numpy()
    shares = np.bincount(features.owners[ramps:], sizes[ramps:], len(layers)).astype(float)
    for name in {ramp.layer for ramp in features.ramps}:
        own = np.flatnonzero([ramp.layer == name for ramp in features.ramps])
        rates = features.layers[name].altered.to_numpy()
        shares[layers == name] += np.abs(centred[:, own] @ slopes[own]).mean() * rates / rates.sum()
    return shares.astype(np.float32)


def reliance_table(features: Features, shares: np.ndarray) -> pd.DataFrame:
    """``layer, gene, weight``, summing to 1. A constant model needs no gene more than another."""
    weights = shares.astype(float) + (not shares.any())
    table = features.genes.assign(weight=weights / weights.sum())
    return table[table["weight"] > 0].reset_index(drop=True)
