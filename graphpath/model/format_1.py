"""Bringing a model of format version 1 up to date."""

from typing import Any

import numpy as np
from scipy import sparse

from graphpath.data.burden import LEVELS


def upgrade(described: dict[str, Any], arrays: dict[str, Any]) -> None:
    """In place. Its steps of burden become ramps, which agree with them at every whole count."""
    channels = described.pop("channels")
    layers, counted = channels["encoding"]["layers"], list(channels["rates"])
    for name, layer in layers.items():
        layer["kind"] = "calls" if layer["kind"] == "calls" else "continuous"
        layer["rates"] = channels["rates"].get(name, [])
    columns, thresholds, gates = arrays.pop("design.steps")
    means = arrays["design.centre"][: len(gates)] / gates
    ramps = [
        (counted[column // LEVELS], column % LEVELS, low, low + 1, mean)
        for column, low, mean in zip(
            columns.astype(int).tolist(), np.floor(thresholds).tolist(), means.tolist(), strict=True
        )
    ]
    described["features"] = channels | channels["encoding"] | {"ramps": ramps}
    described["objective"]["threshold"] = described["threshold"]
    mixing, first = arrays["design.mixing"], np.arange(len(gates))
    of_ramps = sparse.csr_array((gates, (first, first)), (len(gates), mixing.shape[1]))
    arrays["design.mixing"] = sparse.vstack([of_ramps, mixing], "csr", np.float32)
    ramp_means = arrays["mean.inputs"][: len(gates)] / gates + means
    arrays["mean.columns"] = np.r_[ramp_means, arrays.pop("mean.channels")]
