"""A published signature: the weighted sum of its genes. Training only scales it to the outcome."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Cohort, Dataset, Layer, as_dense
from graphpath.data.narrowing import narrowed
from graphpath.errors import InputError, examples, suggestion
from graphpath.features import Features
from graphpath.files import read_arrays, write_arrays
from graphpath.linear import AdditiveModel, Regressors, fista, one_thread
from graphpath.plugin import Saved, Training
from graphpath.training import Loss, Objective, Threshold

_RANDOM_SIGNATURES = 1000
#: Keeps a slope finite where the score separates the classes.
_L2 = 1.0
#: A slope that the user's direction overrules is kept just large enough to rank patients.
_LEAST_SLOPE = 0.01


class Published(NamedTuple):
    """``genes`` has the file's ``name`` and ``weight`` for each ``gene``, and perhaps a layer."""

    genes: pd.DataFrame
    options: Any


@dataclass(frozen=True, eq=False)
class PublishedModel:
    """``weights`` are the file's, for the model's genes; ``direction`` is 0 if it was learned."""

    additive: AdditiveModel
    weights: np.ndarray
    direction: int

    @property
    def threshold(self) -> Threshold:
        return self.additive.threshold

    def predict(self, cohort: Cohort) -> np.ndarray:
        return self.additive.predict(cohort)

    def reliance(self) -> pd.DataFrame:
        return self.additive.reliance()

    def coefficients(self, by_gene: bool = False) -> pd.DataFrame:
        return self.additive.coefficients(by_gene)

    def random_scores(self, training: Dataset, cohort: Cohort) -> np.ndarray:
        """The sum of its genes, and then the same weights on random genes of the same layers.

        Each is turned to rise with the outcome in training, unless the user set the direction.
        """
        sums, new = np.zeros((len(training), 1 + _RANDOM_SIGNATURES)), np.zeros((len(cohort), 1))
        features = self.additive.features
        for (name, _), own in features.blocks.items():
            layer = training.cohort.layers[name].on_model_scale()
            values, means = _filled(layer)
            sets = _gene_sets(layer, values, features.layers[name].index, self.weights[own])
            other = cohort.layers[name].on_model_scale().with_genes(layer.genes)
            sums, new = (
                sums + as_dense(values @ sets),
                new + as_dense(_filled(other, means)[0] @ sets),
            )
        slopes = sums.T @ training.outcome.scores()
        return new[..., None] * (self.direction or np.sign(slopes))

    def save(self, folder: Path) -> None:
        self.additive.save(folder)
        arrays = {"weights": self.weights, "direction": np.array([self.direction])}
        write_arrays(folder / "published.safetensors", arrays)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        arrays = read_arrays(saved.folder / "published.safetensors")
        return cls(AdditiveModel.load(saved), arrays["weights"], int(arrays["direction"][0]))


load = PublishedModel.load


def fit(training: Training) -> PublishedModel:
    """One slope for the sum, beside any covariates."""
    dataset, (listed, options) = training.everything, training.options
    objective, direction = Objective.balanced(dataset.outcome), {"up": 1, "down": -1}
    sign = direction.get(options.direction, 0)
    if sign and objective.outputs > 1:
        raise InputError("With more than two classes, published.direction must be 'learned'.")
    listed = _in_layers(listed, dataset.cohort, options.layer)
    wanted = {str(name): rows["gene"].tolist() for name, rows in listed.groupby("layer")}
    cohort = narrowed(dataset.cohort.on_model_scale(), wanted)
    if not cohort.layers:
        raise InputError(
            f"No gene of {options.genes} ({examples(listed['name'])}) is in the cohort. Name the "
            "genes as the cohort does, or match other names with --set genes.hgnc=FILE."
        )
    features = Features.plain(cohort)
    used = features.genes.merge(listed, on=["layer", "gene"])
    if len(lost := listed[~listed["line"].isin(used["line"])]):
        text = (
            f"The published signature lacks {len(lost)} of its {len(listed)} genes, which are "
            f"unmeasured or constant in training: {examples(lost['name'], 10)}."
        )
        warnings.warn(text, stacklevel=1)
    scales = [each.scale or np.ones(len(each.genes)) for each in features.layers.values()]
    weights, inputs = used["weight"].to_numpy(float), features.transform(cohort)
    of_inputs, values = weights * np.concatenate(scales), as_dense(inputs.matrix()).astype(float)
    of_inputs /= np.std(values[:, : len(used)] @ of_inputs) or 1
    regressors = Regressors.of(np.c_[values[:, : len(used)] @ of_inputs, inputs.covariates])
    with one_thread():
        loss, everyone = Loss(objective, dataset.outcome), np.ones((1, len(dataset)))
        fits = fista(regressors, loss, everyone, _L2, tolerance=1e-7)
        if sign * fits.weights[0, 0, 0] < 0:
            l2 = np.where(np.arange(len(regressors.mean)), _L2, 1e9)
            fits = fista(regressors, loss, everyone, l2, tolerance=1e-7)
            fits.weights[0, 0, 0] = sign * _LEAST_SLOPE
    slopes = fits.weights[0].T
    if training.final and not sign and objective.outputs == 1 and slopes[0, 0] < 0:
        warnings.warn(
            "In training the published signature ran against the outcome, so it was turned round. "
            "If it should rise with the outcome, add --set published.direction=up.",
            stacklevel=1,
        )
    intercept = fits.intercept[0, :, 0] - regressors.mean @ slopes
    slopes = np.vstack([np.outer(of_inputs, slopes[0]), slopes[1:]])
    additive = AdditiveModel.of(features, objective, slopes, intercept, inputs)
    return PublishedModel(additive, weights, sign)


def _in_layers(listed: pd.DataFrame, cohort: Cohort, chosen: str | None) -> pd.DataFrame:
    if chosen or "layer" not in listed:
        if not chosen and len(cohort.layers) > 1:
            raise InputError(
                f"Say which layer the published signature is of ({examples(cohort.layers)}), with "
                "--set published.layer=NAME or a column 'layer' in its file."
            )
        listed = listed.assign(layer=chosen or next(iter(cohort.layers)))
    for name in set(listed["layer"]) - cohort.layers.keys():
        raise InputError(
            f"The published signature is of the layer {name!r}, which the cohort lacks. "
            + suggestion(name, cohort.layers)
        )
    if len(twice := listed[listed.duplicated(["layer", "gene"])]):
        raise InputError(f"The published signature has {examples(twice['name'])} twice. Keep one.")
    return listed


def _filled(layer: Layer, means: np.ndarray | None = None) -> tuple[Any, np.ndarray]:
    """The values, with a gap as the model fills it: no call, or the gene's training mean."""
    if layer.kind == "calls":
        calls = sparse.csr_array(layer.values, copy=True)
        np.nan_to_num(calls.data, copy=False)
        return calls, np.zeros(0)
    values = layer.dense()
    known = ~np.isnan(values) & layer.assayed[:, None]
    if means is None:
        means = values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, values - means, 0), means


def _gene_sets(layer: Layer, values: Any, own: pd.Index, weights: np.ndarray) -> sparse.csc_array:
    """(genes, signatures): the published one, and random ones of the genes that vary.

    The draws depend on the genes' names alone, so every split tests the same signatures, but for
    a gene that does not vary in it, whose place the next one takes.
    """
    rng, order = np.random.default_rng(0), np.argsort(layer.genes.to_numpy(), kind="stable")
    varies = as_dense(values.max(axis=0)) > as_dense(values.min(axis=0))
    shuffled = rng.permutation(order)
    usable = np.flatnonzero(varies[shuffled])
    places = [rng.choice(len(order), len(own), replace=False) for _ in range(_RANDOM_SIGNATURES)]
    drawn = shuffled[usable[usable.searchsorted(places) % len(usable)]]
    rows = np.vstack([layer.genes.get_indexer(own), drawn])
    cells = rows.ravel(), np.arange(len(rows)).repeat(len(own))
    return sparse.csc_array((np.tile(weights, len(rows)), cells), (len(order), len(rows)))
