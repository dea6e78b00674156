"""What harmonising did to new samples, and what it could not settle."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from graphpath.data import Layer
from graphpath.errors import InputError

Reason = Literal[
    "unknown mix", "unusual burden", "unlike training", "uncertain origin", "implausible covariate"
]


class Change(NamedTuple):
    """What was done to a layer, to which samples, and in words."""

    action: Literal["mapped", "shifted", "regraded"]
    samples: np.ndarray
    detail: str


@dataclass(frozen=True, eq=False)
class Doubt:
    """Why the scores of the samples at ``rows`` may mislead. ``source`` is a layer or a covariate.

    With ``readings``, the doubt is how the layer should be read: it has other values that each
    sample might have had on the training platform, one for each of ``rows``, which then repeat.
    """

    reason: Reason
    source: str
    rows: np.ndarray
    readings: Layer | None = None


class UnsuitableReference(InputError):
    """A layer needs a reference, or a better one."""

    def __init__(self, message: str, layer: str = "") -> None:
        super().__init__(message)
        self.layer = layer
