"""Segments of X and Y, measured against the number of each that a patient was born with."""

import numpy as np
import pandas as pd

from graphpath.errors import counted
from graphpath.plugin import Context
from graphpath_plugins.loaders.segment_tables import CHROMOSOMES, lengths_of, usual_level

_X, _Y = CHROMOSOMES.index("X"), CHROMOSOMES.index("Y")
#: Less of a chromosome than this does not show its level. Reads do not map to half of Y.
_FEWEST_BASES = {_X: 75e6, _Y: 10e6}
#: For copies and for log2 ratios: below the first is one copy, and below the second is none.
_LEVELS = {True: (1.5, 0.5), False: (-0.5, -2)}


def as_if_diploid(table: pd.DataFrame, source: str, context: Context) -> pd.DataFrame:
    """A man's single X and Y become neutral, and a woman's absent Y unmeasured."""
    are_copies = bool(table["are_copies"].iloc[0])
    below_two, below_one = _LEVELS[are_copies]
    values, men, unsure = table["value"].copy(), list[object](), list[object]()
    for sample, segments in table[(table["chromosome"] >= _X) & values.notna()].groupby("sample"):
        x, y = (_level(segments, chromosome) for chromosome in (_X, _Y))
        sex = context.sexes.get(str(sample)) or _sex_of_normal(segments)
        # A log2 ratio of 0 on Y may be two women's noise, so only copies show that Y is there.
        has_y, has_one_x = y >= below_one and (are_copies or x < below_two), x < below_two
        if sex == "male" or (not sex and (has_y or has_one_x)):
            if are_copies or has_one_x:
                values[segments.index] += segments["value"] if are_copies else -x
                (men if sex or has_y else unsure).append(sample)
        elif sex or (y < below_one and not np.isnan(x)):
            values[segments.index[segments["chromosome"] == _Y]] = np.nan
    if men:
        context.tell(f"{source}: a single X is neutral in men: {counted(men)}.")
    if unsure:
        context.tell(
            f"{source}: a single X is taken to be a man's, and neutral, in {counted(unsure)}. "
            "A column 'sex' in the labels would show a woman's loss of X."
        )
    return table.assign(value=values)


def _level(segments: pd.DataFrame, chromosome: int) -> float:
    on_it = segments["chromosome"].to_numpy() == chromosome
    values, lengths = segments["value"].to_numpy()[on_it], lengths_of(segments)[on_it]
    return usual_level(values, lengths) if lengths.sum() >= _FEWEST_BASES[chromosome] else np.nan


def _sex_of_normal(segments: pd.DataFrame) -> str | None:
    copies = segments["normal"].min()
    return None if np.isnan(copies) else "male" if copies < 2 else "female"
