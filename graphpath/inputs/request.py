"""What a user says about a cohort."""

import os
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

Location = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, os.PathLike) else v)]


class CohortRequest(BaseModel):
    """Each field is the command-line option of the same name."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    cohort: Location | None = None
    omics: dict[str, Location] = {}
    labels: Location | None = None
    id: str | None = None
    target: str | None = None
    positive: str | None = None
    task: Literal["binary", "multiclass", "regression", "survival"] | None = None
    time: str | None = None
    event: str | None = None
    group: str | None = None
    covariates: tuple[str, ...] = ()
