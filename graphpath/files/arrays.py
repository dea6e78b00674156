"""Named arrays, dense or sparse, in a safetensors file: a way to save a model with no pickle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safe_arrays
from scipy import sparse


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    plain = {}
    for name, array in arrays.items():
        if sparse.issparse(array):
            cells = array.tocoo()
            plain[f"{name}.index"] = np.stack(cells.coords).astype(np.int32)
            plain[f"{name}.value"] = cells.data
            plain[f"{name}.shape"] = np.array(cells.shape, np.int64)
        else:
            plain[name] = np.array(array, order="C")
    path.write_bytes(safe_arrays.save(plain))


def read_arrays(path: Path) -> dict[str, Any]:
    arrays: dict[str, Any] = safe_arrays.load(path.read_bytes())
    for name in [key.removesuffix(".shape") for key in arrays if key.endswith(".shape")]:
        index, value, shape = (arrays.pop(f"{name}.{part}") for part in ("index", "value", "shape"))
        arrays[name] = sparse.csr_array((value, tuple(index)), tuple(shape))
    return arrays
