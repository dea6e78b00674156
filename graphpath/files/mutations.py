"""A layer read from a list of alterations, where absence has to be interpreted."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from graphpath.data import Layer


class Panel(NamedTuple):
    """Samples that were sequenced on the same ``genes``, which are None if no list was found."""

    name: str
    samples: pd.Index
    genes: frozenset[str] | None


@dataclass(frozen=True, eq=False)
class AlterationList(Layer):
    """Calls from a file that names only what is altered.

    Attributes
    ----------
    exome_wide
        Samples on none of the ``panels`` are known to be measured in every gene. Otherwise they
        are taken to be measured as a model's training samples were.
    lists_sequenced
        The file names every sample that was sequenced, even one with no alteration.
    are_counts
        The values are numbers of mutations, which add up where two names are one gene.
    panels
        Their genes are named as the layer's own are.
    """

    exome_wide: bool = False
    lists_sequenced: bool = False
    are_counts: bool = False
    panels: tuple[Panel, ...] = ()
