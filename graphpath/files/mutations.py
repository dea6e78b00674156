"""A layer read from a list of mutations, where absence has to be interpreted."""

from dataclasses import dataclass

from graphpath.data import Layer


@dataclass(frozen=True, eq=False)
class MutationLayer(Layer):
    """Counts of mutations.

    If ``exome_wide``, a gene with no column was sequenced and is wild type; None leaves that to
    the assay of training. Unless ``lists_sequenced``, a sample with no row may have been
    sequenced and have no mutation.
    """

    exome_wide: bool | None = None
    lists_sequenced: bool = False
