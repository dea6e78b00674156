"""What it means that a list of alterations never names a gene."""

from collections.abc import Iterable

from graphpath.errors import InputError
from graphpath.files import MutationLayer
from graphpath.plugin import Context

_LARGEST_PANEL = 1000


def wild_type_genes(
    name: str, layer: MutationLayer, trained: set[str], listed: Iterable[str], context: Context
) -> list[str]:
    """The genes of training that a list of mutations never names, though they were sequenced."""
    # On a panel the same few genes come up again and again; across an exome they do not.
    looks_like_panel = len(layer.genes) <= min(_LARGEST_PANEL, layer.values.sum() / 2)
    if layer.exome_wide is None and looks_like_panel and len(trained) > _LARGEST_PANEL:
        raise InputError(
            f"{name}: training covered {len(trained):,} genes, and these mutations keep to "
            f"{len(layer.genes):,}, as a panel's do. Give the panel's genes with --set "
            "maf.panel=GENE_LIST, or add --set maf.panel=exome."
        )
    if wild_type := sorted(trained.difference(listed)):
        context.tell(
            f"{name}: taken to be sequenced as in training, so {len(wild_type):,} of the model's "
            "genes that it never lists are wild type. For another panel, add --set "
            "maf.panel=GENE_LIST."
        )
    return wild_type
