"""A GraphPath model: its network, how a cohort enters it, and its form on disk."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel, PositiveInt
from safetensors import SafetensorError
from safetensors import numpy as safe_arrays
from torch import Tensor

from graphpath.data import Cohort, PathwayNetwork
from graphpath.errors import InputError
from graphpath.model import explaining
from graphpath.model.channels import Channels
from graphpath.model.design import Design, Inputs
from graphpath.model.explanation import Explanation
from graphpath.nn import GraphPath, PathwayGAT
from graphpath.ops import resolve_backend
from graphpath.training import Objective


class Blueprint(BaseModel):
    """All of a model that is not an array."""

    channels: Channels
    objective: Objective
    heads: PositiveInt
    width: PositiveInt
    dropout: float
    residual: float = 0.0
    separate_heads: bool = False
    threshold: float = 0.5


class GraphPathModel:
    """What fitting ``graphpath`` or ``graphpath-paper`` returns. ``module`` is the torch module."""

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
        self.channels, self.objective = blueprint.channels, blueprint.objective
        self.encoding = self.channels.encoding
        self.history = pd.DataFrame(columns=["epoch", "train_loss", "validation_loss"])
        #: Averages over the training samples, from which explanations are measured.
        self.means: dict[str, np.ndarray] = {}
        attention = PathwayGAT(
            torch.tensor(np.stack(design.feeds.nonzero())),
            torch.tensor(network.both_directions),
            features=design.feeds.shape[0],
            nodes=design.feeds.shape[1],
            heads=blueprint.heads,
            width=blueprint.width,
            dropout=blueprint.dropout,
            residual=blueprint.residual,
            backend=self.backend,
        )
        outputs, covariates = self.objective.outputs, len(self.encoding.covariates)
        self.module = GraphPath(attention, outputs, covariates, blueprint.separate_heads)
        self.module.to(device, torch.float32).eval()

    @property
    def threshold(self) -> float:
        return self.blueprint.threshold

    def inputs(self, cohort: Cohort) -> Inputs:
        return self.design.inputs(self.channels.signals(cohort), self.device)

    @torch.no_grad()
    def logits(self, inputs: Inputs) -> Tensor:
        return torch.cat([self.module(*inputs.batch(rows)) for rows in inputs.chunks()])

    def predict(self, cohort: Cohort) -> np.ndarray:
        """The positive class's probability, a (samples, classes) matrix, a value, or a risk."""
        return self.objective.scores(self.logits(self.inputs(cohort)))

    def explain(self, cohort: Cohort, genes: bool = True) -> Explanation:
        """Without ``genes`` the attributions have no features, and it is much quicker."""
        return explaining.explain(self, cohort, genes)

    def reliance(self) -> pd.DataFrame:
        """``layer, gene, weight``: each feature's share of the attributions in training."""
        table = self.encoding.features.assign(weight=self.means["reliance"].astype(float))
        return table[table["weight"] > 0].reset_index(drop=True)

    def save(self, folder: Path) -> None:
        state = {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}
        groups = {"module": state, "design": self.design.to_arrays(), "mean": self.means}
        arrays = {
            f"{group}.{name}": np.array(array, order="C")
            for group, members in groups.items()
            for name, array in members.items()
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "weights.safetensors").write_bytes(safe_arrays.save(arrays))
        (folder / "model.json").write_text(self.blueprint.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(
        cls, folder: Path, network: PathwayNetwork, backend: str = "auto", device: str = "cpu"
    ) -> "GraphPathModel":
        backend = resolve_backend(backend, device)
        try:
            blueprint = Blueprint.model_validate_json((folder / "model.json").read_bytes())
            groups: dict[str, dict[str, np.ndarray]] = {"module": {}, "design": {}, "mean": {}}
            for key, array in safe_arrays.load(
                (folder / "weights.safetensors").read_bytes()
            ).items():
                group, name = key.split(".", 1)
                groups[group][name] = array
            with torch.random.fork_rng(devices=[]):
                model = cls(
                    blueprint, Design.from_arrays(groups["design"]), network, backend, device
                )
            model.module.load_state_dict({k: torch.tensor(v) for k, v in groups["module"].items()})
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(
                f"The model in {folder} is damaged ({reason}). Copy it again."
            ) from error
        model.means = groups["mean"]
        return model
