"""A fitted GraphPath model."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor

from graphpath.data import Cohort, PathwayNetwork
from graphpath.model.design import Design, Inputs
from graphpath.model.explanation import Explanation
from graphpath.nn import GraphPath, PathwayGAT
from graphpath.ops import resolve_backend
from graphpath.training import Objective


class Blueprint(BaseModel):
    design: Design
    objective: Objective
    heads: int
    width: int
    dropout: float
    threshold: float = 0.5


class GraphPathModel:
    def __init__(
        self,
        blueprint: Blueprint,
        network: PathwayNetwork,
        backend: str = "auto",
        device: str = "cpu",
    ) -> None:
        self.blueprint, self.network, self.device = blueprint, network, device
        self.backend = resolve_backend(backend, device)
        self.design, self.objective = blueprint.design, blueprint.objective
        self.encoding, self.threshold = self.design.encoding, blueprint.threshold
        self.history = pd.DataFrame(columns=["epoch", "train_loss", "validation_loss"])
        edges = torch.tensor(np.hstack([network.edge_index, network.edge_index[::-1]]))
        features, nodes = len(self.design.columns), len(network.ids)
        attention = PathwayGAT(
            self.design.membership(network),
            edges,
            features,
            nodes,
            blueprint.heads,
            blueprint.width,
            blueprint.dropout,
            backend=self.backend,
        )
        self.module = (
            GraphPath(attention, self.objective.outputs, len(self.encoding.covariates))
            .to(device)
            .eval()
        )
        self.means: dict[str, Tensor] = {}

    @torch.no_grad()
    def logits(self, inputs: Inputs) -> Tensor:
        return torch.cat([self.module(*inputs.batch(rows)) for rows in inputs.chunks()])

    def predict(self, cohort: Cohort) -> np.ndarray:
        return self.objective.scores(self.logits(self.design.inputs(cohort, self.device)))

    @torch.no_grad()
    def _embed(self, inputs: Inputs, gain: float) -> Tensor:
        return torch.cat(
            [self.module.embed(inputs.batch(rows)[0], gain) for rows in inputs.chunks()]
        )

    def centre_on(self, inputs: Inputs) -> None:
        x = torch.cat([inputs.batch(rows)[0].to_dense() for rows in inputs.chunks()])
        self.means = {
            "embedding": self._embed(inputs, 1).mean(0),
            "own": self._embed(inputs, 0).mean(0),
            "x": x.mean(0),
            "spread": x.std(0),
            "covariates": inputs.covariates.mean(0),
        }

    def reliance(self) -> pd.DataFrame:
        weight = (
            self.module.attention.weight.detach().flatten(1).norm(dim=1) * self.means["spread"]
        ).numpy()
        return self.design.features.assign(weight=weight / weight.sum())

    def explain(self, cohort: Cohort, genes: bool = True) -> Explanation:
        inputs = self.design.inputs(cohort, self.device)
        w = self.module.output.weight.detach().T
        cw = self.module.covariate_weight.detach()
        p = self._embed(inputs, 1)
        x = inputs.batch(torch.arange(len(cohort)))[0].to_dense()
        features = self.design.features
        attributions = torch.zeros(*x.shape, w.shape[1])
        if genes:
            for step in (0.125, 0.375, 0.625, 0.875):
                point = torch.lerp(self.means["x"], x, step).requires_grad_()
                out = self.module(point)
                for k in range(w.shape[1]):
                    attributions[..., k] += (
                        torch.autograd.grad(out[:, k].sum(), point, retain_graph=True)[0]
                        * (x - self.means["x"])
                        / 4
                    )
        with torch.no_grad():
            edges, weights = self.module.attention(x, return_attention=True)[1]
        ids, heads = self.network.ids, weights.shape[2]
        return Explanation(
            samples=cohort.samples,
            nodes=pd.DataFrame(
                {
                    "pathway": ids,
                    "name": self.network.pathways["name"],
                    "size": self.network.incidence(features["gene"].unique()).sum(0).astype(int),
                    "degree": self.network.degrees,
                    "auxiliary": False,
                }
            ),
            logits=self.logits(inputs).numpy(),
            constant=(
                self.module.output.bias.detach()
                + self.means["embedding"] @ w
                + self.means["covariates"] @ cw
            ).numpy(),
            contributions=((p - self.means["embedding"])[..., None] * w).numpy(),
            own=((self._embed(inputs, 0) - self.means["own"])[..., None] * w).numpy(),
            covariates=tuple(c.name for c in self.encoding.covariates),
            covariate_contributions=(
                (inputs.covariates - self.means["covariates"])[..., None] * cw
            ).numpy(),
            features=features,
            attributions=attributions.numpy(),
            embedding=p.numpy(),
            output_weights=w.numpy(),
            attention=pd.DataFrame(
                {
                    "source": ids[edges[0].numpy()].repeat(heads),
                    "target": ids[edges[1].numpy()].repeat(heads),
                    "head": np.tile(np.arange(heads), edges.shape[1]),
                    "weight": weights.mean(0).flatten().numpy(),
                }
            ),
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tensors = self.module.state_dict() | {f"mean.{k}": v for k, v in self.means.items()}
        (folder / "weights.safetensors").write_bytes(
            save({k: v.contiguous() for k, v in tensors.items()})
        )
        (folder / "model.json").write_text(self.blueprint.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(
        cls, folder: Path, network: PathwayNetwork, backend: str = "auto", device: str = "cpu"
    ) -> "GraphPathModel":
        model = cls(
            Blueprint.model_validate_json((folder / "model.json").read_bytes()),
            network,
            backend,
            device,
        )
        tensors = load((folder / "weights.safetensors").read_bytes())
        model.means = {k[5:]: tensors.pop(k) for k in list(tensors) if k.startswith("mean.")}
        model.module.load_state_dict(tensors)
        return model
