"""The network that a stored model was trained on, as JSON."""

import json
from pathlib import Path

import pandas as pd

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError

_TABLES = ("pathways", "membership", "edges", "gene_names")


def save_network(network: PathwayNetwork, folder: Path) -> None:
    tables = {name: getattr(network, name).to_dict("list") for name in _TABLES}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "network.json").write_text(json.dumps(tables), encoding="utf-8")


def load_saved_network(folder: Path) -> PathwayNetwork:
    path = folder / "network.json"
    try:
        tables = json.loads(path.read_bytes())
        return PathwayNetwork(*(pd.DataFrame(tables[name]) for name in _TABLES))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Copy the run folder again.") from error
