"""The ``--set`` keys that belong to no plugin."""

from pydantic import Field

from graphpath.explain import ExplainOptions
from graphpath.inputs import GeneOptions
from graphpath.plugin import Options


class GeneralOptions(Options):
    batch: str | None = None
    """A column of the labels table. The run warns if it predicts the outcome."""


class TuneOptions(Options):
    trials: int = Field(0, ge=0)
    """Settings to try on the validation part of each split; 0 keeps the defaults."""


class PredictOptions(Options):
    min_measured: float = Field(0.5, ge=0, le=1)
    """Refuse a cohort that measures less than this share of what the model relies on."""


#: By the prefix of their keys.
CORE_SECTIONS: dict[str, type[Options]] = {
    "": GeneralOptions,
    "genes": GeneOptions,
    "tune": TuneOptions,
    "predict": PredictOptions,
    "explain": ExplainOptions,
}
