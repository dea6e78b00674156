"""The compiled extension, if this installation has a usable one."""

from importlib import import_module
from typing import Any

import torch  # first, so that the extension shares torch's OpenMP runtime

_INTERFACE = 4
#: The lane count that selects the CUDA thread grid, on a device or on the host.
GRID_LANES = 32


def _load() -> tuple[Any, str | None]:
    try:
        module = import_module("_graphpath_native")
    except ImportError as error:
        return None, f"it was not built, which needs a C++ compiler, or does not load ({error})"
    if module.interface != _INTERFACE:
        return None, "it was built from another version of GraphPath"
    return module, None


#: The module and None, or None and the reason.
extension, missing_because = _load()


def addresses(**tensors: torch.Tensor) -> dict[str, int]:
    """Pointers to contiguous tensors, which the caller keeps alive."""
    return {name: tensor.data_ptr() for name, tensor in tensors.items()}
