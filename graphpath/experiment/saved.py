"""The ``model/`` folder: every repeat's weights, and what it remembers of its training samples."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from graphpath.data import Dataset
from graphpath.data.kinds import kind_of
from graphpath.errors import InputError
from graphpath.experiment.folder import MODEL, Run, repeat_folder
from graphpath.plugin.specs import Backend

if TYPE_CHECKING:
    from graphpath.model import GraphPathModel

PROVENANCE = "training.json"


class Provenance(BaseModel):
    """``burden`` has the 5th, 50th and 95th centile of altered genes in each layer of calls."""

    threshold: float
    samples: list[str]
    burden: dict[str, tuple[float, float, float]]

    @classmethod
    def of(cls, train: Dataset, validation: Dataset, threshold: float) -> Self:
        burden = {
            name: tuple(np.quantile(layer.burden()[layer.assayed], [0.05, 0.5, 0.95]))
            for name, layer in sorted(train.cohort.layers.items())
            if layer.assayed.any() and kind_of(layer) == "calls"
        }
        samples = sorted([*train.cohort.samples, *validation.cohort.samples])
        return cls(threshold=threshold, samples=samples, burden=burden)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(f"{path} is damaged. Restore it, or run again.") from None


def load_models(
    run: Run, backend: Backend = "auto", device: str = "cpu"
) -> tuple[list[GraphPathModel], list[Provenance]]:
    """Every repeat of the model that a run saved."""
    if not run.manifest["explained_model"]:
        raise InputError(f"{run.folder} has no saved model. Run again with --model graphpath.")
    from graphpath.model import GraphPathModel, load_saved_network

    network = load_saved_network(run.folder / MODEL)
    folders = [repeat_folder(run.folder, repeat) for repeat in range(run.manifest["repeats"])]
    models = [GraphPathModel.load(folder, network, backend, device) for folder in folders]
    return models, [Provenance.read(folder / PROVENANCE) for folder in folders]
