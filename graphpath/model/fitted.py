"""The paper's model: its network, how a cohort enters it, and its form on disk."""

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
from graphpath.linear import reliance_table
from graphpath.model.explaining import NetworkExplainer
from graphpath.model.format_1 import upgrade
from graphpath.model.format_2 import SharedGAT, SharedGraphPath
from graphpath.model.input_map import InputMap, Patients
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
    """What fitting ``graphpath-paper`` returns. ``module`` is the torch module.

    The default models of formats 1 and 2 open as one of these too.
    """

    saved_as = "graphpath"

    def __init__(
        self,
        blueprint: Blueprint,
        input_map: InputMap,
        network: PathwayNetwork,
        backend: str = "auto",
        device: str = "cpu",
    ) -> None:
        self.blueprint, self.input_map, self.network, self.device = (
            blueprint,
            input_map,
            network,
            device,
        )
        self.backend = resolve_backend(backend, device)
        self.features, self.objective = blueprint.features, blueprint.objective
        self.threshold = self.objective.threshold
        self.history = pd.DataFrame(columns=["epoch", "train_loss", "validation_loss"])
        #: Averages over the training samples, from which explanations are measured.
        self.means: dict[str, np.ndarray] = {}
        shared, edges = blueprint.pathway_scores, network.both_directions
        edges = edges[:, edges[0] > edges[1]] if blueprint.one_way else edges
        feeds = input_map.feeds[: input_map.feeds.shape[1]] if shared else input_map.feeds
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
        return self.input_map.patients(self.features.transform(cohort), self.device)

    @torch.no_grad()
    def logits(self, patients: Patients) -> Tensor:
        return torch.cat([self.module(*patients.batch(rows)) for rows in patients.chunks()])

    def predict(self, cohort: Cohort) -> np.ndarray:
        """The positive class's probability, a (samples, classes) matrix, a value, or a risk."""
        pieces = self.input_map.pieces(self.features.transform(cohort), self.device)
        return self.objective.scores(torch.cat([self.logits(patients) for _, patients in pieces]))

    def explain(self, cohort: Cohort, genes: bool = True) -> Explanation:
        """Without ``genes`` the attributions have no features, and it is much quicker."""
        return self._explainer.explain(cohort, self.means, genes)

    def remember(self, training: Cohort) -> None:
        """Keep the averages from which explanations are measured."""
        self.means = self._explainer.training_means(self.features.transform(training))

    def reliance(self) -> pd.DataFrame:
        """``layer, gene, weight``: each feature's share of the attributions in training."""
        return reliance_table(self.features, self.means["reliance"])

    @property
    def _explainer(self) -> NetworkExplainer:
        return NetworkExplainer(self.module, self.input_map, self.features, self.network)

    def save(self, folder: Path) -> None:
        state = {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}
        input_map = {field.name: getattr(self.input_map, field.name) for field in fields(InputMap)}
        groups = {"module": state, "design": input_map, "mean": self.means}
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
        blueprint, input_map = Blueprint(**described), InputMap(**groups["design"])
        with torch.random.fork_rng(devices=[]):
            model = cls(blueprint, input_map, saved.network, saved.backend, saved.device)
        model.module.load_state_dict({k: torch.tensor(v) for k, v in groups["module"].items()})
        model.means = groups["mean"]
        return model
