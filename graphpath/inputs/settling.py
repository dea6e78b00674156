"""Settling, once, what each layer's values are."""

from collections.abc import Mapping
from dataclasses import replace

from graphpath.data import Assay, Layer
from graphpath.data.kinds import KINDS
from graphpath.errors import InputError, suggestion


def settle_kinds(
    layers: Mapping[str, Layer], declared: Mapping[str, str], assay: Assay | None = None
) -> dict[str, Layer]:
    """The user's word comes first, then the file format's, then training's, then a guess."""
    trained = assay.layers if assay else {}
    for name, kind in declared.items():
        if name not in layers and name not in trained:
            raise InputError(f"kind.{name}: there is no layer {name!r}. {suggestion(name, layers)}")
        if kind not in KINDS:
            raise InputError(f"kind.{name} cannot be {kind!r}. {suggestion(str(kind), KINDS)}")

    def settled(name: str, layer: Layer) -> Layer:
        kind = declared.get(name) or layer.kind
        if not kind and name in trained:
            kind = trained[name].kind_of(layer)
        return replace(layer, kind=kind).settled()  # type: ignore[arg-type]

    return {name: settled(name, layer) for name, layer in layers.items()}
