"""Settling, once, what each layer's values are."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from graphpath.data import Assay, Layer
from graphpath.data.kinds import KINDS
from graphpath.errors import InputError, suggestion


def require_layers(
    section: str, named: Collection[str], layers: Collection[str], assay: Assay | None
) -> None:
    """Refuse a setting such as ``kind.rna`` if neither the cohort nor the model has that layer."""
    for name in named:
        if name not in layers and not (assay and name in assay.layers):
            raise InputError(
                f"{section}.{name}: there is no layer {name!r}. {suggestion(name, layers)}"
            )


def settle_kinds(
    layers: Mapping[str, Layer], declared: Mapping[str, str], assay: Assay | None = None
) -> dict[str, Layer]:
    """The user's word comes first, then training's, then the file format's, then a guess."""
    require_layers("kind", declared, layers, assay)
    for name, kind in declared.items():
        if kind not in KINDS:
            raise InputError(f"kind.{name} cannot be {kind!r}. {suggestion(str(kind), KINDS)}")

    def settled(name: str, layer: Layer) -> Layer:
        if name in declared:
            return replace(layer, kind=declared[name])  # type: ignore[arg-type]
        if not assay or name not in assay.layers:
            return layer.settled()
        kind = assay.layers[name].kind_of(layer)
        # Copies become calls only by supposing a diploid tumour, which is the user's to say.
        if (kind, assay.layers[name].kind, layer.kind) == ("copies", "calls", None):
            raise InputError(
                f"The layer {name!r} held calls (0 is normal) in training, and here its values "
                "look like absolute copy number (2 is normal). Supply calls, or add --set "
                f"kind.{name}=copies to have them converted."
            )
        return replace(layer, kind=kind)

    return {name: settled(name, layer) for name, layer in layers.items()}
