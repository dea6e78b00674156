"""What makes two runs the same run, so that one may carry on from the other."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from graphpath.data import Dataset, PathwayNetwork
from graphpath.evaluation.splits import Split
from graphpath.store.run import sha256
from graphpath.version import __version__


@dataclass(frozen=True)
class Identity:
    """``inputs`` maps files to their SHA-256; ``data`` is a digest of what was read from them."""

    settings: dict[str, Any]
    inputs: dict[str, str]
    data: str
    version: str = __version__

    @classmethod
    def of_finished(cls, manifest: Mapping[str, Any]) -> "Identity":
        version = manifest["versions"]["graphpath"]
        return cls(manifest["settings"], manifest["inputs"], manifest["data_digest"], version)

    def changes_since(self, before: "Identity") -> list[str]:
        old, new = _flat(before.settings), _flat(self.settings)
        changes = [
            f"{key} was {old.get(key, 'not set')} and is now {new.get(key, 'not set')}"
            for key in sorted(old | new)
            if old.get(key) != new.get(key)
        ]
        if self.version != before.version:
            changes.append(f"GraphPath was version {before.version}")
        changes += [
            f"{path} has changed"
            for path, digest in self.inputs.items()
            if before.inputs.get(path, digest) != digest
        ]
        return changes or (["the data have changed"] if self.data != before.data else [])


def hash_files(paths: Iterable[Path]) -> dict[str, str]:
    resolved = sorted({Path(path).resolve() for path in paths})
    return {str(path): sha256(path) for path in resolved if path.is_file()}


def digest_data(dataset: Dataset, network: PathwayNetwork, splits: Sequence[Split]) -> str:
    parts: list[Any] = [network.pathways.to_csv(), network.membership.to_csv(), network.edge_index]
    parts += [rows for split in splits for rows in split]
    outcome = dataset.outcome
    parts += [outcome.task, repr(outcome.classes), outcome.values, outcome.events]
    parts.append(dataset.cohort.covariates.to_csv())
    for name, layer in sorted(dataset.cohort.layers.items()):
        values = layer.values
        parts += [name, layer.kind, "\n".join(layer.genes), layer.assayed, dict(layer.targets)]
        if isinstance(values, np.ndarray):
            parts.append(values)
        else:
            parts += [values.data, values.indices, values.indptr]
    return _digest(parts)


def _digest(parts: Iterable[Any]) -> str:
    # One by one, so that it does not matter which parts are the same object in memory.
    return hashlib.sha256("".join(joblib.hash(part) for part in parts).encode()).hexdigest()


def _flat(recipe: Mapping[str, Any]) -> dict[str, str]:
    options = {**recipe, **recipe["settings"]}
    del options["settings"]
    return {key: str(value) for key, value in options.items() if value is not None}
