"""The ``--set`` keys that belong to no plugin."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from graphpath.data.kinds import KINDS
from graphpath.plugin.specs import Options


class GeneralOptions(Options):
    batch: str | None = None
    """A column of the labels table. Patients are compared within its values."""
    implausible: Literal["guard", "keep"] = "guard"
    """Samples and values that cannot be real: name them and leave them out, or keep them."""
    missing: Literal["guard", "drop", "keep"] = "guard"
    """Where missing values predict the outcome: hide them or stop, drop samples, or keep them."""


class TuneOptions(Options):
    trials: int = Field(0, ge=0)
    """Settings to try on the validation part of each split; 0 keeps the defaults."""


class PredictOptions(Options):
    min_measured: float = Field(default=0.5, ge=0, le=1)
    """Refuse a cohort that measures less than this share of what the model relies on."""
    min_agreement: float | None = Field(default=None, ge=0, le=1)
    """Refuse a cohort that keeps less of training's gene-to-gene correlations; 0 refuses none."""
    usual_mix: bool = False
    """Take samples from another platform to be a mix of patients like training's."""
    sets: bool = True
    """In a validation, fit five folds of training too, for prediction sets and held-out results."""


class GeneOptions(Options):
    hgnc: str | None = None
    """HGNC's table of gene names: a file, a URL, `download` or `never`."""


class ExplainOptions(Options):
    genes: NonNegativeInt = 100
    """How many of each patient's largest gene attributions to write; 0 writes all."""
    pathways: NonNegativeInt = 25
    """How many of each patient's largest pathway contributions to write; 0 writes all."""
    classes: NonNegativeInt | None = None
    """A patient's likeliest classes to explain; 0 is all. Unset: all of up to five, or else two."""


#: Sections whose keys are the names of layers, as in ``kind.expression``.
LAYER_SECTIONS = {
    "kind": f"What a layer's values are, if they do not show it: {', '.join(KINDS)}.",
    "features": "A table that maps a layer's features, such as probes, to genes.",
}
#: By the prefix of their keys.
CORE_SECTIONS: dict[str, type[Options]] = {
    "": GeneralOptions,
    "genes": GeneOptions,
    "tune": TuneOptions,
    "predict": PredictOptions,
    "explain": ExplainOptions,
}
