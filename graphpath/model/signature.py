"""A short signature: a few genes, chosen and weighted to reproduce the default model's scores."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy import optimize

from graphpath.data import Cohort, Dataset, PathwayNetwork, as_dense
from graphpath.data.narrowing import Genes, narrowed
from graphpath.features import Features
from graphpath.linear import AdditiveFit, AdditiveModel, fit_additive, one_thread
from graphpath.linear.selection import (
    Covariance,
    Prior,
    columns_among,
    forward_selection,
    ridge_weights,
)
from graphpath.model.default import DefaultModel
from graphpath.model.signature_table import signature_table
from graphpath.training import Explanation, Fitted, Loss, Saved, Threshold, Training

SIZES = (5, 10, 20, 50, 100)
#: How much the outcome itself counts in the target, beside the full model's 1.
_OUTCOME_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Signature:
    """What fitting ``signature`` returns. Only a fresh fit has ``full``, and a final one tables."""

    additive: AdditiveModel
    network: PathwayNetwork
    full: AdditiveFit | None = field(default=None, repr=False)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(cls, training: Training) -> Self:
        dataset, network = training.everything, training.network
        full = fit_additive(
            Features.fit(dataset.cohort),
            dataset,
            network,
            training.seed,
            progress=lambda done: training.progress(0.7 * done),
        )
        with one_thread():
            student = _Student(dataset, full)
            (additive,) = student.models([training.options.genes])
            if not training.final:
                return cls(additive, network, full)
            table = signature_table(
                additive, dataset.cohort, network, student.features, student.covariance
            )
        return cls(additive, network, tables={"signature": table})

    @property
    def genes(self) -> Genes:
        return {name: layer.genes for name, layer in self.additive.features.layers.items()}

    @property
    def threshold(self) -> Threshold:
        return self.additive.threshold

    def predict(self, cohort: Cohort) -> np.ndarray:
        return self.additive.predict(narrowed(cohort, self.genes))

    def explain(self, cohort: Cohort, genes: bool = True) -> Explanation:
        whole = DefaultModel(self.additive, self.network)
        return whole.explain(narrowed(cohort, self.genes), genes)

    def reliance(self) -> pd.DataFrame:
        return self.additive.reliance()

    def coefficients(self, by_gene: bool = False) -> pd.DataFrame:
        return self.additive.coefficients(by_gene)

    def sizes(self, training: Training) -> dict[int | None, Fitted]:
        """Signatures of other sizes from the same samples, and the full model."""
        assert self.full, "a saved signature is not tested on splits"
        own = training.options.genes
        most = sum(len(layer.genes) for layer in training.train.cohort.layers.values())
        counts = [count for count in SIZES if count != own and count < most]
        with one_thread():
            models = _Student(training.everything, self.full).models(counts) if counts else []
        fits: dict[int | None, Fitted] = {min(own, most): self, None: self.full.model}
        for count, model in zip(counts, models, strict=True):
            fits[count] = Signature(model, self.network)
        return fits

    def save(self, folder: Path) -> None:
        self.additive.save(folder)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        return cls(AdditiveModel.load(saved), saved.network)


class _Student:
    """Learns from the full model's scores, which are far less noisy than the outcome."""

    def __init__(self, dataset: Dataset, full: AdditiveFit) -> None:
        model, cohort = full.model, dataset.cohort
        self.dataset, self.objective = dataset, model.objective
        taught = _standardised(model.logits(model.features.transform(cohort)))
        self.targets = taught + _OUTCOME_SHARE * _standardised(dataset.outcome.scores())
        # Scores of patients who were left out spread only as far as the evidence bears.
        self.calibrated = taught * _spread(full.logits[np.concatenate(full.left_out)])
        self.start = full.logits.mean(axis=0)
        kept = {name: getattr(model.features, name) for name in ("layers", "covariates")}
        self.features = Features(**kept, furthest=model.features.furthest)
        self.covariance = Covariance(self.features.transform(cohort))
        counts = [n for n, each in cohort.layers.items() if "counts" in (each.kind, each.origin)]
        self.prior = Prior.of(self.features, len(dataset), counts)

    def models(self, sizes: list[int]) -> list[AdditiveModel]:
        genes = len(self.features.genes)
        chosen = forward_selection(self.covariance, self.targets, self.prior, genes, max(sizes))
        cohort = narrowed(self.dataset.cohort, self._named(chosen))
        return [self._model(narrowed(cohort, self._named(chosen[:size]))) for size in sizes]

    def _named(self, columns: np.ndarray) -> Genes:
        rows = self.features.genes.iloc[columns]
        return {name: rows["gene"][rows["layer"] == name].tolist() for name in set(rows["layer"])}

    def _model(self, cohort: Cohort) -> AdditiveModel:
        features = Features.plain(cohort)
        inputs, layers = features.transform(cohort), features.genes["layer"].to_numpy()
        values = as_dense(inputs.matrix()).astype(float)
        covariates = np.arange(len(self.features.genes), len(self.prior.l2))
        prior = self.prior.take(np.r_[columns_among(features, self.features), covariates])
        weights = ridge_weights(values, self.targets, prior)
        # The ridge shrinks layers unequally, so each, and each covariate, is scaled afresh.
        parts = pd.factorize(np.r_[layers, covariates.astype(object)])[0]
        centred = values - values.mean(axis=0)
        for own, wanted in zip(weights.T, self.calibrated.T, strict=True):
            terms = centred @ (own[:, None] * np.eye(parts.max() + 1)[parts])
            own *= optimize.nnls(terms, wanted)[0][parts]
        # Values are limited while weights are learned, but not in a score worked out by hand.
        features = features.model_copy(update={"furthest": None})
        inputs = features.transform(cohort)
        model = AdditiveModel.of(features, self.objective, weights, 0 * self.start, inputs)
        return replace(model, intercept=self._intercept(model.logits(inputs)))

    def _intercept(self, logits: np.ndarray) -> np.ndarray:
        if self.objective.task == "survival":  # a risk is told against the median patient's
            return -np.median(logits, axis=0)
        loss = Loss(self.objective, self.dataset.outcome)

        def objective(intercept: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = loss.with_gradient(logits + intercept)
            return value, gradient.sum(axis=0)

        return optimize.minimize(objective, self.start - logits.mean(axis=0), jac=True).x


def _spread(values: np.ndarray) -> float:
    return float(np.sqrt(values.var(axis=0).mean()))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (_spread(values) or 1)
