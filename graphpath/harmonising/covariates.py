"""Noticing a numeric covariate that is in another unit than training's, or cannot be real."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphpath.errors import InputError, examples
from graphpath.harmonising.doubts import Doubt
from graphpath.harmonising.platforms import FEWEST_IN_REFERENCE

_OTHER_UNIT = 3


class Span(NamedTuple):
    """A covariate's least, median and greatest value in training. A code has only the two."""

    low: float
    middle: float
    high: float
    is_code: bool

    @classmethod
    def of(cls, values: pd.Series) -> "Span":
        low, middle, high = values.astype(float).quantile([0, 0.5, 1])
        return cls(low, middle, high, values.nunique() == 2)

    def admits(self, values: pd.Series) -> pd.Series:
        """As far again as training reached, on a linear scale or, as suits a skew, a log one."""
        low, middle, high, is_code = self
        if is_code:
            return values.between(low, high)
        top = max(2 * high - low, high**2 / middle if middle > 0 else -np.inf)
        bottom = min(low / 2, low**2 / middle) if low > 0 else 2 * low - high
        return values.between(bottom, top)

    def suits_batch(self, values: pd.Series) -> bool:
        here = values.median()
        if len(values) < FEWEST_IN_REFERENCE or self.low <= here <= self.high or self.middle <= 0:
            return True
        return bool(1 / _OTHER_UNIT < here / self.middle < _OTHER_UNIT)


def spans_of(covariates: pd.DataFrame) -> dict[str, Span]:
    numbers = covariates.select_dtypes("number").items()
    return {str(name): Span.of(values) for name, values in numbers if values.nunique() > 1}


def within_spans(
    covariates: pd.DataFrame, spans: Mapping[str, Span]
) -> tuple[pd.DataFrame, list[Doubt]]:
    """A few values that are far outside training's become missing, and more are refused."""
    doubts = []
    for name, span in spans.items():
        values = covariates[name].astype(float)
        known, is_stray = values.dropna(), values.notna() & ~span.admits(values)
        if is_stray.sum() > len(known) / 4 or not span.suits_batch(known):
            shown = values[is_stray] if is_stray.any() else known
            raise InputError(
                f"The covariate {name!r} has values such as {examples(f'{v:g}' for v in shown)}, "
                f"and in training it ran from {span.low:g} to {span.high:g}. Give it in the unit "
                "and coding of training, or empty those values."
            )
        if is_stray.any():
            covariates = covariates.assign(**{name: values.mask(is_stray)})
            doubts.append(Doubt("implausible covariate", name, np.flatnonzero(is_stray)))
    return covariates, doubts
