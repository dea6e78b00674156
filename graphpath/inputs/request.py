"""What a user says about a cohort."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class CohortRequest(BaseModel):
    """Each field is the command-line option of the same name."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    cohort: str | None = None
    omics: dict[str, str] = {}
    labels: str | None = None
    target: str | None = None
    positive: str | None = None
    task: Literal["binary", "multiclass", "regression", "survival"] | None = None
    time: str | None = None
    event: str | None = None
    group: str | None = None
    covariates: tuple[str, ...] = ()
