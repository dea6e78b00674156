"""The default model: ``logit = additive part + share x graph attention network``."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Cohort, PathwayNetwork, as_dense, picker
from graphpath.data.burden import LEVELS
from graphpath.features import Features, Inputs
from graphpath.linear import AdditiveModel, reliance_table
from graphpath.model.nodes import inputs_to_nodes, node_table
from graphpath.training import Explanation, Objective, Saved, Threshold, Training
from graphpath.training.explanation import attributed_genes

if TYPE_CHECKING:  # a model whose share is 0 scores without torch
    from graphpath.model.attention import AttentionPart

_ATTENTION = "attention"
#: With fewer, left-out patients could not support even a strong interaction.
_ENOUGH_PATIENTS = 150


@dataclass(frozen=True, eq=False)
class DefaultModel:
    """What fitting ``graphpath`` returns. ``attention`` is None where its share is 0.

    ``history`` has the losses of a network's training, if this fit tried one. If it did not,
    ``obstacle`` is ``switched off``, ``patients`` or ``edges``.
    """

    additive: AdditiveModel
    network: PathwayNetwork
    attention: "AttentionPart | None" = None
    history: pd.DataFrame | None = field(default=None, repr=False)
    obstacle: str = ""

    saved_as = "graphpath"

    @classmethod
    def fit(cls, training: Training) -> Self:
        from graphpath.linear import fit_additive, one_thread

        dataset, network, options = training.everything, training.network, training.options
        encoding = options.model_dump(include={"levels", "squash", "burden", "dilute"})
        additive = fit_additive(
            Features.fit(dataset.cohort, **encoding),
            dataset,
            network,
            training.seed,
            loads=options.loads and options.sparse,
            penalty=options.penalty,
            with_sparse=options.sparse,
            progress=lambda done: training.progress(0.8 * done),
        )
        attention = history = None
        obstacle = "switched off" if not options.attention else "patients"
        if options.attention and len(pd.unique(dataset.groups)) >= _ENOUGH_PATIENTS:
            from graphpath.model.attending import fit_attention

            with one_thread():
                attention, history = fit_attention(training, additive)
            obstacle = "edges" if history is None else ""
        training.progress(1)
        return cls(additive.model, network, attention, history, obstacle)

    @property
    def features(self) -> Features:
        return self.additive.features

    @property
    def objective(self) -> Objective:
        return self.additive.objective

    @property
    def threshold(self) -> Threshold:
        return self.additive.threshold

    @property
    def share(self) -> float:
        return self.attention.subgraph.share if self.attention else 0.0

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "attention_tried": self.history is not None,
            "attention_share": round(self.share, 3),
            "attention_edges": len(self.attention.subgraph.edges) if self.attention else 0,
        } | ({"attention_obstacle": self.obstacle} if self.obstacle else {})

    def predict(self, cohort: Cohort) -> np.ndarray:
        """The positive class's probability, a (samples, classes) matrix, a value, or a risk."""
        logits = self.additive.logits(self.features.transform(cohort))
        if self.attention:
            logits += self.attention.logits(cohort)
        return self.objective.scores(logits)

    def coefficients(self, by_gene: bool = False) -> pd.DataFrame:
        """Those of the additive part: see `AdditiveModel.coefficients`."""
        return self.additive.coefficients(by_gene)

    def reliance(self) -> pd.DataFrame:
        """``layer, gene, weight``: each feature's share in the scores of the training samples."""
        return reliance_table(self.features, self._gene_shares)

    def explain(self, cohort: Cohort, genes: bool = True) -> Explanation:
        """Without ``genes`` the attributions have no features, and it is much quicker."""
        additive, features, inputs = self.additive, self.features, self.features.transform(cohort)
        columns, outputs = len(features.owners), self.objective.outputs
        chosen = attributed_genes(self._gene_shares, outputs) if genes else np.zeros(0, int)
        to_genes = picker(pd.Index(chosen).get_indexer(features.owners), len(chosen)).T.tocsr()
        contributions = self._terms(inputs, self._to_nodes)
        covariates = inputs.covariates - additive.means[columns:]
        found = Explanation(
            samples=cohort.samples,
            nodes=self._nodes,
            logits=additive.logits(inputs),
            constant=additive.intercept + additive.means.astype(float) @ additive.weights,
            contributions=contributions,
            own=contributions,
            covariates=tuple(covariate.name for covariate in features.covariates),
            covariate_contributions=covariates[..., None] * additive.weights[columns:],
            features=features.genes.iloc[chosen].reset_index(drop=True),
            attributions=self._terms(inputs, to_genes),
            embedding=contributions.reshape(len(cohort), -1),
            output_weights=np.zeros(contributions.shape[1:], np.float32),
            attention=pd.DataFrame({"source": "", "target": "", "head": 0, "weight": 0.0}, []),
            burdens=self._burdens(inputs),
        )
        if self.attention:
            found = self.attention.added_to(found, cohort, chosen)
            found = replace(found, embedding=found.contributions.reshape(len(cohort), -1))
        return found

    def _terms(self, inputs: Inputs, grouping: sparse.csr_array) -> np.ndarray:
        """(samples, groups, outputs): the additive terms, summed by a (columns, groups) matrix."""
        columns, counts = grouping.shape[0], np.diff(grouping.indptr)
        terms = np.empty((self.objective.outputs, len(inputs.dense), grouping.shape[1]), np.float32)
        for into, weights in zip(terms, self.additive.weights[:columns].T, strict=True):
            weighted = grouping.copy()
            weighted.data *= weights.repeat(counts)
            weighted.eliminate_zeros()
            into[:] = as_dense(inputs.combine(weighted)) - self.additive.means[:columns] @ weighted
        return terms.transpose(1, 2, 0)

    def _burdens(self, inputs: Inputs) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        means, weights = self.additive.means, self.additive.weights
        shape = len(inputs.dense), LEVELS, self.objective.outputs
        found = {
            ramp.layer: (np.zeros(shape), np.full(LEVELS, np.nan)) for ramp in self.features.ramps
        }
        for column, ramp in enumerate(self.features.ramps):
            terms, medians = found[ramp.layer]
            terms[:, ramp.level] += np.outer(
                inputs.dense[:, column] - means[column], weights[column]
            )
            # Ramps end at quantiles, and most samples are past those below the median.
            passed = ramp.high if ramp.mean > 0.5 else ramp.low
            if ramp.mean > 0.5 or np.isnan(medians[ramp.level]):
                medians[ramp.level] = passed
        return found

    @cached_property
    def _to_nodes(self) -> sparse.csr_array:
        return inputs_to_nodes(self.features, self.network)

    @cached_property
    def _nodes(self) -> pd.DataFrame:
        return node_table(self.features, self.network, auxiliary=True)

    @property
    def _gene_shares(self) -> np.ndarray:
        return self.additive.gene_shares + (self.attention.gene_shares() if self.attention else 0)

    def save(self, folder: Path) -> None:
        self.additive.save(folder)
        if self.attention:
            (folder / _ATTENTION).mkdir()
            self.attention.save(folder / _ATTENTION)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        additive, folder = AdditiveModel.load(saved), saved.folder / _ATTENTION
        if not folder.exists():
            return cls(additive, saved.network)
        from graphpath.model.attention import AttentionPart

        attention = AttentionPart.load(replace(saved, folder=folder), additive.features)
        return cls(additive, saved.network, attention)
