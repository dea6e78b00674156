"""What a run's saved models remember of their training."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from graphpath.data import Cohort, Dataset, Task
from graphpath.data.narrowing import narrowed
from graphpath.evaluation.decision import Decision
from graphpath.harmonising.platforms import inspected
from graphpath.harmonising.profile import Profile
from graphpath.training import Capabilities, Fitted

#: Settings that say what a gene or a mutation is. Others describe the training files alone.
_CARRIED_OVER = ("genes.", "maf.ignore", "maf.germline", "maf.filters")


class Entry(BaseModel):
    """One saved model: the registered model that can load it, and where its fits are.

    ``covariates`` has each one's share in the scores. The omics have the rest. A model of a few
    genes has its own ``profile``, of those alone.
    """

    saved_as: str
    decision: Decision
    folders: list[str]
    covariates: dict[str, float] = {}
    profile: Profile | None = None

    @classmethod
    def of(cls, fitted: Fitted, training: Dataset, saved_as: str, folder: str) -> Self:
        genes = Capabilities.of(fitted).genes
        return cls(
            profile=Profile.of(narrowed(training.cohort, genes)) if genes else None,
            saved_as=saved_as,
            decision=Decision.of(fitted, training),
            folders=[folder],
            covariates=_covariate_shares(fitted, training.cohort),
        )


def _covariate_shares(fitted: Fitted, cohort: Cohort) -> dict[str, float]:
    """How far the scores move when a covariate is missing, against how far the omics move them."""
    names = cohort.covariates.columns
    if names.empty:
        return {}
    cohort = cohort.take(inspected(len(cohort)))

    def without(blank: Iterable[str]) -> np.ndarray:
        kept = cohort.covariates
        table = kept.assign(**{name: kept[name].mask(np.ones(len(kept), bool)) for name in blank})
        return np.asarray(fitted.predict(Cohort(cohort.layers, table)), float)

    whole, omics = without(()), without(names)
    moves = {str(name): np.abs(whole - without([name])).mean() for name in names}
    total = sum(moves.values()) + np.abs(omics - omics.mean(axis=0)).mean()
    return {name: move / (total or 1) for name, move in moves.items()}


class Provenance(BaseModel):
    """``models`` starts with the one that scores by default.

    In an exported file ``samples`` is None, and so is each setting whose value was left out.
    """

    task: Task
    classes: tuple[str, ...]
    outcome_columns: tuple[str, ...]
    positive: str | None
    settings: dict[str, Any]
    samples: list[str] | None
    profile: Profile
    models: dict[str, Entry]

    @property
    def carried_over(self) -> dict[str, Any]:
        """The settings that apply to new samples too."""
        given = self.settings.items()
        return {k: value for k, value in given if k.startswith(_CARRIED_OVER) and value is not None}

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        models: Mapping[str, Entry],
        settings: Mapping[str, Any],
        positive: str | None = None,
    ) -> Self:
        return cls(
            task=dataset.outcome.task,
            classes=dataset.outcome.classes,
            outcome_columns=dataset.target,
            positive=positive,
            settings=dict(settings),
            samples=sorted(map(str, dataset.cohort.samples)),
            profile=Profile.of(dataset.cohort),
            models=dict(models),
        )


def shared_settings(provenance: Provenance) -> dict[str, Any]:
    """Every key, with a value only if scoring needs it and it cannot be a path or a sample's id."""
    kept = provenance.carried_over
    if kept.get("genes.hgnc") not in ("never", "download"):
        kept.pop("genes.hgnc", None)
    return dict.fromkeys(provenance.settings) | kept
