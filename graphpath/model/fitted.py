"""A GraphPath model: its network, how a cohort enters it, and its form on disk."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel, PositiveInt
from torch import Tensor

from graphpath.data import Cohort, PathwayNetwork
from graphpath.features import Features
from graphpath.files import read_arrays, write_arrays
from graphpath.model import explaining
from graphpath.model.design import Design, Patients
from graphpath.model.format_1 import upgrade
from graphpath.model.shared import SharedGAT, SharedGraphPath
from graphpath.nn import GraphPath, PathwayGAT
from graphpath.ops import resolve_backend
from graphpath.training import Objective, Saved
from graphpath.training.explanation import Explanation


class Blueprint(BaseModel):
    """All of a model that is not an array."""

    features: Features
    objective: Objective
    heads: PositiveInt
    width: PositiveInt
    dropout: float
    residual: float = 0.0
    separate_heads: bool = False
    #: The inputs are each output's score for each node, and move no other output.
    pathway_scores: bool = False
    #: Each edge carries messages only from the pathway listed later to the one listed earlier.
    one_way: bool = False


class GraphPathModel:
    """What fitting ``graphpath`` or ``graphpath-paper`` returns. ``module`` is the torch module."""

    saved_as = "graphpath"

    def __init__(
        self,
        blueprint: Blueprint,
        design: Design,
        network: PathwayNetwork,
        backend: str = "auto",
        device: str = "cpu",
    ) -> None:
        self.blueprint, self.design, self.network, self.device = blueprint, design, network, device
        self.backend = resolve_backend(backend, device)
        self.features, self.objective = blueprint.features, blueprint.objective
        self.threshold = self.objective.threshold
        self.history = pd.DataFrame(columns=["epoch", "train_loss", "validation_loss"])
        #: Averages over the training samples, from which explanations are measured.
        self.means: dict[str, np.ndarray] = {}
        shared, edges = blueprint.pathway_scores, network.both_directions
        edges = edges[:, edges[0] > edges[1]] if blueprint.one_way else edges
        feeds = design.feeds[: design.feeds.shape[1]] if shared else design.feeds
        attention = (SharedGAT if shared else PathwayGAT)(
            torch.tensor(np.stack(feeds.nonzero())),
            torch.tensor(edges),
            features=feeds.shape[0],
            nodes=feeds.shape[1],
            heads=blueprint.heads,
            width=blueprint.width,
            dropout=blueprint.dropout,
            residual=blueprint.residual,
            backend=self.backend,
        )
        outputs, covariates = self.objective.outputs, len(self.features.covariates)
        self.module = (
            SharedGraphPath(attention, outputs, covariates)
            if isinstance(attention, SharedGAT)
            else GraphPath(attention, outputs, covariates, blueprint.separate_heads)
        )
        self.module.to(device, torch.float32).eval()

    def patients(self, cohort: Cohort) -> Patients:
        return self.design.patients(self.features.transform(cohort), self.device)

    @torch.no_grad()
    def logits(self, patients: Patients) -> Tensor:
        return torch.cat([self.module(*patients.batch(rows)) for rows in patients.chunks()])

    def predict(self, cohort: Cohort) -> np.ndarray:
        """The positive class's probability, a (samples, classes) matrix, a value, or a risk."""
        pieces = self.design.pieces(self.features.transform(cohort), self.device)
        return self.objective.scores(torch.cat([self.logits(patients) for _, patients in pieces]))

    def explain(self, cohort: Cohort, genes: bool = True) -> Explanation:
        """Without ``genes`` the attributions have no features, and it is much quicker."""
        return explaining.explain(self, cohort, genes)

    def reliance(self) -> pd.DataFrame:
        """``layer, gene, weight``: each feature's share of the attributions in training."""
        table = self.features.genes.assign(weight=self.means["reliance"].astype(float))
        return table[table["weight"] > 0].reset_index(drop=True)

    def save(self, folder: Path) -> None:
        state = {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}
        design = {field.name: getattr(self.design, field.name) for field in fields(Design)}
        groups = {"module": state, "design": design, "mean": self.means}
        arrays = {f"{group}.{k}": v for group, each in groups.items() for k, v in each.items()}
        write_arrays(folder / "weights.safetensors", arrays)
        (folder / "model.json").write_text(self.blueprint.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, saved: Saved) -> "GraphPathModel":
        described = json.loads((saved.folder / "model.json").read_bytes())
        arrays = read_arrays(saved.folder / "weights.safetensors")
        if "channels" in described:
            upgrade(described, arrays)
        groups: dict[str, dict] = {"module": {}, "design": {}, "mean": {}}
        for key, array in arrays.items():
            group, name = key.split(".", 1)
            groups[group][name] = array
        blueprint, design = Blueprint(**described), Design(**groups["design"])
        with torch.random.fork_rng(devices=[]):
            model = cls(blueprint, design, saved.network, saved.backend, saved.device)
        model.module.load_state_dict({k: torch.tensor(v) for k, v in groups["module"].items()})
        model.means = groups["mean"]
        return model
