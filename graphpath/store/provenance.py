"""What a run's saved models remember of their training."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel

from graphpath.data import Dataset, Task
from graphpath.evaluation.decision import Decision
from graphpath.harmonising.profile import Profile


class Entry(BaseModel):
    """One saved model: the registered model that can load it, and where its fits are."""

    saved_as: str
    decision: Decision
    folders: list[str]


class Provenance(BaseModel):
    """``models`` starts with the one that scores by default."""

    task: Task
    classes: tuple[str, ...]
    outcome_columns: tuple[str, ...]
    positive: str | None
    settings: dict[str, Any]
    samples: list[str]
    profile: Profile
    models: dict[str, Entry]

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
