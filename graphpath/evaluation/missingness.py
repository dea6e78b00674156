"""Keeping models from learning who was measured, where that predicts the outcome."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from graphpath.data import Dataset, Layer
from graphpath.errors import InputError, examples
from graphpath.evaluation.splits import what_is_lacking
from graphpath.features.covariates import covariate_design

Policy = Literal["guard", "drop", "keep"]
#: Of the outcome's variance. With two equal classes, missingness alone then has an AUC near 0.55.
_NOTABLE_SHARE = 0.01
_SIGNIFICANT = 0.01
_PERMUTATIONS = 999
_FEWEST_WITH_GAPS = 4
_MOST_HIDDEN = 0.5
_KEEP = "The setting missing=keep lets the models use it"


def screen_missing(dataset: Dataset, policy: Policy, warn: Callable[[str], None]) -> Dataset:
    """The dataset to run on; refused if its missingness predicts the outcome and cannot be hidden.

    This sees every label, so it may stop a run but never changes one.
    """
    if policy == "drop":
        dataset = with_every_layer(dataset, warn)
    _screen_covariates(dataset.cohort.covariates, warn)
    for name, layer in dataset.cohort.layers.items():
        if share := _share_explained(dataset, np.arange(len(dataset)), ~layer.assayed):
            text = (
                f"Lacking the layer {name!r} predicts the outcome: "
                f"{_who(dataset, ~layer.assayed)}, which alone explains {share:.0%} of its "
                "variance. A model would learn that as biology."
            )
            if policy != "keep":
                raise InputError(
                    f"{text} Supply their data, leave the layer out, or keep only the samples that "
                    f"have every layer with the setting missing=drop. ({_KEEP}.)"
                )
            warn(text)
        _screen_gaps(dataset, name, layer, policy, warn)
    return dataset


def without_telling_gaps(parts: Sequence[Dataset]) -> tuple[Dataset, ...]:
    """The parts, less the genes whose gaps predict the outcome in training and validation."""
    train, validation = parts[:2]
    if not any(layer.gaps().nnz for layer in train.cohort.layers.values()):
        return tuple(parts)
    learned = train.followed_by(validation)
    layers = learned.cohort.layers
    telling = {name: _telling_genes(learned, layer) for name, layer in layers.items()}

    def without(layer: Layer, genes: np.ndarray) -> Layer:
        if genes.all() or not genes.any():
            return layer
        kept = np.flatnonzero(~genes)
        return replace(layer, values=layer.values[:, kept], genes=layer.genes[kept])

    def hidden(part: Dataset) -> Dataset:
        kept = {name: without(layer, telling[name]) for name, layer in part.cohort.layers.items()}
        return replace(part, cohort=replace(part.cohort, layers=kept))

    return tuple(map(hidden, parts))


def has_every_layer(dataset: Dataset) -> np.ndarray:
    return np.all([layer.assayed for layer in dataset.cohort.layers.values()], axis=0)


def with_every_layer(dataset: Dataset, warn: Callable[[str], None]) -> Dataset:
    """What ``missing=drop`` leaves."""
    has_all = has_every_layer(dataset)
    if has_all.all():
        return dataset
    complete = dataset.take(np.flatnonzero(has_all))
    if lacking := what_is_lacking(complete.outcome, every_class=True):
        raise InputError(
            f"With missing=drop: among those with every layer there are {lacking}. "
            "Leave out the layer that they lack."
        )
    dropped = dataset.cohort.samples[~has_all]
    warn(f"{len(dropped)} samples ({examples(dropped)}) lack a layer and are left out.")
    return complete


def _screen_covariates(covariates: pd.DataFrame, warn: Callable[[str], None]) -> None:
    if len(blank := covariates.columns[covariates.isna().all()]):
        raise InputError(f"No sample has a value of the covariate {examples(blank)}. Leave it out.")
    if lacking := (~covariate_design(covariates).complete).sum():
        warn(
            f"{lacking:,} of {len(covariates):,} samples lack a covariate "
            f"({examples(covariates.columns[covariates.isna().any()])}). Models estimate it from "
            "the others. Tests of what the omics add to the covariates leave those samples out."
        )


def _screen_gaps(
    dataset: Dataset, name: str, layer: Layer, policy: Policy, warn: Callable[[str], None]
) -> None:
    telling = _telling_genes(dataset, layer)
    text = f"Which values of the layer {name!r} are missing predicts the outcome"
    if policy == "keep":
        if telling.any():
            warn(f"{text}. A model would learn that as biology.")
    elif telling.any() and telling.all():
        raise InputError(
            f"{text}, and too many genes have gaps to hide. A model would learn them as biology. "
            "Keep only the genes that all samples have, fill the gaps, or leave the layer out. "
            f"({_KEEP}.)"
        )
    elif telling.any():
        warn(
            f"{text}, for {telling.sum():,} of {len(telling):,} genes "
            f"({examples(layer.genes[telling])}). Each fit leaves out the genes for which its own "
            f"training samples show that. ({_KEEP}.)"
        )


def _telling_genes(dataset: Dataset, layer: Layer) -> np.ndarray:
    """The genes to leave out so that gaps say nothing of the outcome; all, if most must go."""
    rows = np.flatnonzero(layer.assayed)
    gaps = layer.gaps()[rows].astype(np.float32)
    if not gaps.nnz:
        return np.zeros(len(layer.genes), bool)
    telling = _each_predicts(dataset, rows, gaps)
    if _share_explained(dataset, rows, gaps @ ~telling) is None:
        return telling
    # No one of the other genes gives the outcome away, but the number of their gaps does.
    incomplete = gaps.sum(axis=0) > 0
    return incomplete | (incomplete[~telling].mean() > _MOST_HIDDEN)


def _each_predicts(dataset: Dataset, rows: np.ndarray, gaps: sparse.csr_array) -> np.ndarray:
    """Whether each gene's gaps predict the outcome, by a score test corrected for their number."""
    means, outcome = _by_patient(dataset, rows)
    gaps, patients = means @ gaps, len(outcome)
    spread = (gaps**2).sum(axis=0) - gaps.sum(axis=0) ** 2 / patients
    spread = np.where(spread > 1e-3, spread, np.inf)
    moved, variances = np.square(gaps.T @ outcome) / spread[:, None], np.square(outcome).sum(axis=0)
    # With the genes of a panel, one test is made many times over.
    patterns = len(np.unique((gaps.T @ np.sqrt(np.arange(2, patients + 2)))[spread < np.inf]))
    statistic = (patients - 1) * (moved / np.where(variances, variances, np.inf)).max(axis=1)
    is_significant = chdtrc(1, statistic) * patterns * outcome.shape[1] < _SIGNIFICANT
    # The test is too eager where a few patients decide it.
    is_common = spread >= _FEWEST_WITH_GAPS
    return is_significant & is_common & (moved.sum(axis=1) >= _NOTABLE_SHARE * variances.sum())


def _share_explained(dataset: Dataset, rows: np.ndarray, missing: np.ndarray) -> float | None:
    """The share of the outcome's variance that ``missing`` explains, if it is more than luck."""
    if not np.ptp(missing.astype(float)):
        return None
    means, outcome = _by_patient(dataset, rows)
    amounts = means @ missing.astype(float)
    amounts -= amounts.mean()
    total, moved = (
        (amounts @ amounts) * np.square(outcome).sum(),
        np.square(amounts @ outcome).sum(),
    )
    if not total or moved < _NOTABLE_SHARE * total:
        return None
    rng = np.random.default_rng(0)
    by_luck = [np.square(rng.permutation(amounts) @ outcome).sum() for _ in range(_PERMUTATIONS)]
    p_value = (1 + np.sum(np.array(by_luck) >= moved * (1 - 1e-9))) / (1 + _PERMUTATIONS)
    return float(moved / total) if p_value <= _SIGNIFICANT else None


def _by_patient(dataset: Dataset, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """A matrix that averages the rows by patient, and the patients' centred outcomes.

    Samples of one group that differ in their class or event count separately.
    """
    outcome = dataset.outcome.take(rows)
    patient = pd.Series(rows).groupby([dataset.groups[rows], outcome.strata]).ngroup().to_numpy()
    means = sparse.csr_array((1 / np.bincount(patient)[patient], (patient, np.arange(len(rows)))))
    scores = means @ outcome.scores()
    return means, scores - scores.mean(axis=0)


def _who(dataset: Dataset, lacking: np.ndarray) -> str:
    outcome = dataset.outcome
    if not outcome.classes:
        return f"{lacking.sum():,} of {len(lacking):,} samples lack it"
    without, sizes = np.bincount(outcome.values, lacking).astype(int), np.bincount(outcome.values)
    shares = without / np.maximum(sizes, 1)
    most, least = (
        f"{without[code]:,} of {sizes[code]:,} of class {outcome.classes[code]!r}"
        for code in (shares.argmax(), shares.argmin())
    )
    return f"{most} lack it, against {least}"
