"""The default model's graph attention network: the paper's, on the activities of a few pathways."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from scipy import sparse
from torch import Tensor

from graphpath.data import Cohort, Matrix, PathwayNetwork, as_dense
from graphpath.features import Features
from graphpath.features.activity import activity_values, activity_weights, ulm
from graphpath.files import read_arrays, write_arrays
from graphpath.findings.crosstalk import FURTHEST_ACTIVITY
from graphpath.model.explaining import attention_table, embedding, mean_slopes, weighed
from graphpath.nn import GraphPath, PathwayGAT
from graphpath.training import Backend, Explanation, Saved


class Subgraph(BaseModel):
    """All of the network that is not an array. A pathway is its position in the whole graph.

    Each of the ``inputs`` is a layer and a pathway, whose activity has that ``centre`` and
    ``scale`` in training.
    """

    edges: list[tuple[int, int]]
    inputs: list[tuple[str, int]]
    centre: list[float]
    scale: list[float]
    heads: int
    width: int
    residual: float
    outputs: int
    share: float = 1.0

    @property
    def pathways(self) -> np.ndarray:
        return np.unique(self.edges)

    @property
    def nodes(self) -> np.ndarray:
        """Each input's position in `pathways`."""
        return self.pathways.searchsorted([pathway for _, pathway in self.inputs])

    def module(self, backend: Backend, device: str, dropout: float = 0.0) -> GraphPath:
        """Untrained. Each node has a constant input too, which gives its units their bias."""
        count, edges = len(self.pathways), self.pathways.searchsorted(np.transpose(self.edges))
        nodes = np.r_[self.nodes, np.arange(count)]
        layer = PathwayGAT(
            torch.tensor(np.stack([np.arange(len(nodes)), nodes])),
            torch.tensor(np.hstack([edges, edges[::-1]])),
            len(nodes),
            count,
            self.heads,
            self.width,
            dropout,
            self.residual,
            backend,
        )
        return GraphPath(layer, self.outputs).to(device, torch.float32).eval()

    def encode(self, activity: np.ndarray, device: str | torch.device) -> Tensor:
        """What the `module` takes, from the inputs' (samples, inputs) activities."""
        scaled = ((activity - self.centre) / self.scale).clip(-FURTHEST_ACTIVITY, FURTHEST_ACTIVITY)
        constant = np.ones((len(scaled), len(self.pathways)))
        return torch.tensor(np.hstack([scaled, constant]), dtype=torch.float32, device=device)


@dataclass(frozen=True, eq=False)
class AttentionPart:
    """A trained network, whose term in the logit has a mean of 0 over the training samples.

    Attributes
    ----------
    means
        Over the training samples: the ``embedding``, the same with no neighbours (``own``),
        each node's absolute ``contribution``, and each input's ``gain`` on the sum of its genes.
    """

    subgraph: Subgraph
    module: GraphPath
    means: dict[str, np.ndarray]
    features: Features
    network: PathwayNetwork

    @classmethod
    def of(
        cls,
        subgraph: Subgraph,
        module: GraphPath,
        training: Cohort,
        features: Features,
        network: PathwayNetwork,
    ) -> Self:
        means = {"gain": np.empty(len(subgraph.inputs), np.float32)}
        part = cls(subgraph, module, means, features, network)
        values = part._values(training)
        x = part._encode(values)
        means["embedding"], means["own"] = (embedding(module, x, g).mean(axis=0) for g in (1, 0))
        means["contribution"] = np.abs(part._contributions(x)).mean(axis=(0, 2))
        for layer, (inputs, weights) in part._layers.items():
            sums = as_dense(values[layer] @ weights)
            covariances = np.mean(sums * x.cpu().numpy()[:, inputs], axis=0)
            means["gain"][inputs] = covariances / (sums.var(axis=0) + 1e-9)
        return part

    def logits(self, cohort: Cohort) -> np.ndarray:
        return self._contributions(self._encode(self._values(cohort))).sum(axis=1)

    def gene_shares(self) -> np.ndarray:
        """For each of `Features.genes`: a node's contribution, shared equally among its genes."""
        nodes, genes = self.subgraph.nodes, self.features.genes
        of_inputs = (self.means["contribution"] / np.bincount(nodes))[nodes]
        shares = np.zeros(len(genes), np.float32)
        for layer, (inputs, weights) in self._layers.items():
            sizes = abs(weights)
            shares[genes["layer"] == layer] = sizes @ (of_inputs[inputs] / sizes.sum(axis=0))
        return shares

    def added_to(self, found: Explanation, cohort: Cohort, genes: np.ndarray) -> Explanation:
        """The additive part's explanation, with attributions for ``genes``, and then this one's."""
        values, pathways = self._values(cohort), self.subgraph.pathways
        x = self._encode(values)
        contributions, own = found.contributions.copy(), found.own.copy()
        contributions[:, pathways] += (added := self._contributions(x))
        own[:, pathways] += self._contributions(x, "own")
        output_weights = found.output_weights.copy()
        output_weights[pathways] = self._output_weight.sum(axis=0)
        return replace(
            found,
            logits=found.logits + added.sum(axis=1),
            contributions=contributions,
            own=own,
            attributions=found.attributions + self._attributions(values, x, genes),
            output_weights=output_weights,
            attention=attention_table(self.module, [x], self.network.ids[pathways]),
        )

    def _contributions(self, x: Tensor, kind: str = "embedding") -> np.ndarray:
        """(samples, nodes, outputs)."""
        centred = embedding(self.module, x, float(kind == "embedding")) - self.means[kind]
        return weighed(centred, self._output_weight)

    def _attributions(self, values: dict[str, Matrix], x: Tensor, genes: np.ndarray) -> np.ndarray:
        """(samples, genes, outputs): integrated gradients of the activities, passed on to genes.

        An activity is close to a weighted sum of its genes. Each gene gets its own term of that
        sum, and all share alike in what remains.
        """
        found = np.zeros((len(x), len(genes), self.subgraph.outputs), np.float32)
        if not len(genes):
            return found
        start, activity = x[0].clone(), x.cpu().numpy()
        start[: len(self.subgraph.inputs)] = 0
        all_slopes = self.subgraph.share * mean_slopes(self.module, start, x)
        for layer, (inputs, weights) in self._layers.items():
            members = np.flatnonzero(np.diff(weights.indptr))
            own, weights = as_dense(values[layer][:, members]), weights[members].toarray()
            slopes, is_member = all_slopes[..., inputs], weights != 0
            weights = weights * self.means["gain"][inputs]
            remainders = (activity[:, inputs] - own @ weights) / is_member.sum(axis=0)
            shares = own * (slopes @ weights.T) + (slopes * remainders) @ is_member.T
            first = np.argmax(self.features.genes["layer"] == layer)
            places = pd.Index(genes).get_indexer(first + members)
            found[:, places[places >= 0]] = shares[..., places >= 0].transpose(1, 2, 0)
        return found

    @cached_property
    def _layers(self) -> dict[str, tuple[np.ndarray, sparse.csr_array]]:
        """Each layer's positions among the inputs, and its (genes, those inputs) weights."""
        inputs = pd.DataFrame(self.subgraph.inputs, columns=["layer", "pathway"])
        return {
            str(layer): (
                own.index.to_numpy(),
                activity_weights(self.features.layers[layer], self.network)[:, own["pathway"]],
            )
            for layer, own in inputs.groupby("layer")
        }

    def _values(self, cohort: Cohort) -> dict[str, Matrix]:
        layers, encodings = cohort.on_model_scale().layers, self.features.layers
        return {
            name: activity_values(layers[name], encodings[name])
            if name in layers
            else encodings[name].transform(None, len(cohort))
            for name in self._layers
        }

    def _encode(self, values: dict[str, Matrix]) -> Tensor:
        activity = np.empty((next(iter(values.values())).shape[0], len(self.subgraph.inputs)))
        for layer, (inputs, weights) in self._layers.items():
            activity[:, inputs] = ulm(values[layer], weights)
        return self.subgraph.encode(activity, self.module.output_bias.device)

    @property
    def _output_weight(self) -> np.ndarray:
        return self.subgraph.share * self.module.output_weight.detach().cpu().numpy()

    def save(self, folder: Path) -> None:
        state = {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}
        write_arrays(folder / "weights.safetensors", state)
        write_arrays(folder / "means.safetensors", self.means)
        (folder / "subgraph.json").write_text(self.subgraph.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, saved: Saved, features: Features) -> Self:
        subgraph = Subgraph.model_validate_json((saved.folder / "subgraph.json").read_bytes())
        with torch.random.fork_rng(devices=[]):
            module = subgraph.module(saved.backend, saved.device)
        state = read_arrays(saved.folder / "weights.safetensors")
        module.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
        means = read_arrays(saved.folder / "means.safetensors")
        return cls(subgraph, module, means, features, saved.network)
