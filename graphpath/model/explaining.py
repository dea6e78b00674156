"""Splitting a network's logits among pathways, and attributing them to genes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from graphpath.data import Cohort, PathwayNetwork, as_dense, picker
from graphpath.features import Features, Inputs
from graphpath.linear import gene_shares
from graphpath.linear.products import product
from graphpath.model.format_2 import SharedGraphPath
from graphpath.model.input_map import DENSE_CELLS, InputMap
from graphpath.model.nodes import node_table
from graphpath.nn import GraphPath
from graphpath.ops import Batch
from graphpath.training.explanation import Explanation, attributed_genes

Means = dict[str, np.ndarray]
_QUADRATURE_POINTS = 8


@dataclass(frozen=True, eq=False)
class NetworkExplainer:
    """For a network whose inputs are linear in the columns of its features."""

    module: GraphPath
    input_map: InputMap
    features: Features
    network: PathwayNetwork

    def training_means(self, inputs: Inputs) -> Means:
        """Averages over the training samples, from which explanations are measured."""
        totals: dict[str, Any] = {"embedding": 0, "own": 0}
        for _, batch in self._batches(inputs):
            for name, gain in (("embedding", 1), ("own", 0)):
                totals[name] += embedding(self.module, batch, gain).sum(axis=0).astype(float)
        columns = inputs.means()
        mapped = columns @ self.input_map.mixing
        mapped[: len(self.input_map.centre)] -= self.input_map.centre
        centre = torch.tensor(mapped, device=self._device)
        slopes = self.input_map.mixing @ mean_slopes(self.module, centre, centre[None], 1)[:, 0].T
        means = {name: (sums / len(inputs.dense)).astype("f") for name, sums in totals.items()}
        return means | {
            "covariates": inputs.covariates.mean(axis=0),
            "inputs": mapped,
            "columns": columns[self.input_map.used_columns],
            "reliance": gene_shares(self.features, inputs, columns, slopes),
        }

    def explain(self, cohort: Cohort, means: Means, genes: bool) -> Explanation:
        inputs, module = self.features.transform(cohort), self.module
        weight, bias, covariate_weight = map(
            _array, (module.output_weight, module.output_bias, module.covariate_weight)
        )
        chosen = attributed_genes(means["reliance"], len(bias)) if genes else np.zeros(0, int)
        whole = np.empty((len(cohort), *weight.shape[:2]), np.float32)
        contributions, own = np.empty((2, len(cohort), *weight.shape[1:]), np.float32)
        attributions, done = np.empty((len(bias), len(chosen), len(cohort)), np.float32), 0
        for piece, batch in self._batches(inputs):
            at = slice(done, done := done + len(piece.dense))
            whole[at] = embedding(module, batch, 1)
            contributions[at] = weighed(whole[at] - means["embedding"], weight)
            own[at] = weighed(embedding(module, batch, 0) - means["own"], weight)
            if len(chosen):
                attributions[..., at] = self._attributions(piece, batch, means, chosen)
        nodes = node_table(self.features, self.network, weight.shape[1] > len(self.network.ids))
        nodes = nodes.head(weight.shape[1])
        logits = whole.reshape(len(cohort), -1) @ weight.reshape(-1, len(bias))
        covariates = inputs.covariates - means["covariates"]
        batches = (batch for _, batch in self._batches(inputs))
        return Explanation(
            samples=cohort.samples,
            nodes=nodes,
            logits=logits + bias + inputs.covariates @ covariate_weight,
            constant=bias
            + np.einsum("hn,hnk->k", means["embedding"], weight, dtype=np.float64)
            + means["covariates"] @ covariate_weight,
            contributions=contributions,
            own=own,
            covariates=tuple(covariate.name for covariate in self.features.covariates),
            covariate_contributions=covariates[..., None] * covariate_weight,
            features=self.features.genes.iloc[chosen].reset_index(drop=True),
            attributions=attributions.transpose(2, 1, 0),
            embedding=whole.reshape(len(cohort), -1),
            output_weights=weight.sum(axis=0),
            attention=attention_table(module, batches, pd.Index(nodes["pathway"])),
        )

    @property
    def _device(self) -> str:
        return str(self.module.output_bias.device)

    def _batches(self, inputs: Inputs) -> Iterable[tuple[Inputs, Batch]]:
        """Few enough patients at a time for their inputs, made dense, to stay small."""
        size = int(np.clip(DENSE_CELLS // len(self.input_map.feeds.indptr), 16, 256))
        for piece, patients in self.input_map.pieces(inputs, self._device):
            for rows in patients.chunks(size):
                yield piece.take(_array(rows)), patients.samples.batch(rows)

    def _attributions(
        self, inputs: Inputs, batch: Batch, means: Means, genes: np.ndarray
    ) -> list[np.ndarray]:
        """Each output's (genes, samples) integrated gradients, carried back by the chain rule."""
        used = self.input_map.used_columns
        places = pd.Index(genes).get_indexer(self.features.owners[used])
        columns, to_genes = used[places >= 0], picker(places[places >= 0], len(genes))
        values = as_dense(inputs.combine(picker(columns, len(self.features.owners))).T)
        centred = np.subtract(values, means["columns"][places >= 0, None], order="C")
        start = torch.tensor(means["inputs"], device=self._device)
        slopes = mean_slopes(self.module, start, batch.to_dense())
        mixings = self._by_output(self.input_map.mixing[columns], len(slopes))
        pairs = zip(mixings, slopes, strict=True)
        return [product(to_genes, product(mixing, slope.T) * centred) for mixing, slope in pairs]

    def _by_output(self, mixing: sparse.csr_array, outputs: int) -> list[sparse.csr_array]:
        """The part of ``mixing`` that makes the inputs of each output."""
        if not isinstance(self.module, SharedGraphPath):
            return [mixing] * outputs
        return [mixing[:, own] for own in np.arange(mixing.shape[1]).reshape(outputs, -1)]


@torch.no_grad()
def embedding(module: GraphPath, x: Tensor | Batch, neighbour_gain: float) -> np.ndarray:
    # NumPy's tanh is up to nine times as quick as torch's.
    return np.tanh(_array(module.read_out(x, neighbour_gain)))


def weighed(embedding: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(samples, heads, nodes) and (heads, nodes, outputs) to (samples, nodes, outputs)."""
    if len(weight) == 1:
        return embedding[:, 0, :, None] * weight[0]
    by_node = np.ascontiguousarray(embedding.transpose(2, 0, 1))
    return (by_node @ np.ascontiguousarray(weight.swapaxes(0, 1))).swapaxes(0, 1)


@torch.no_grad()
def attention_table(
    module: GraphPath, batches: Iterable[Tensor | Batch], ids: pd.Index
) -> pd.DataFrame:
    """`Explanation.attention`, for nodes with these ids."""
    total, samples = 0, 0
    for batch in batches:
        _, (edges, weights) = module.attention(batch, return_attention=True)
        total, samples = total + _array(weights.sum(0)), samples + len(weights)
    edge, head = np.indices(np.shape(total)).reshape(2, -1)
    source, target = ids.to_numpy()[_array(edges)[:, edge]]
    mean = np.ravel(total) / samples
    return pd.DataFrame({"source": source, "target": target, "head": head, "weight": mean})


@torch.enable_grad()
def mean_slopes(
    module: GraphPath, start: Tensor, end: Tensor, points: int = _QUADRATURE_POINTS
) -> np.ndarray:
    """(outputs, samples, that output's inputs), along the line, by Gauss-Legendre quadrature."""
    frozen = {name: value.detach() for name, value in module.named_parameters()}
    total = end.new_zeros(())
    for position, share in zip(*np.polynomial.legendre.leggauss(points), strict=True):
        x = torch.lerp(start, end, (position + 1) / 2).contiguous().requires_grad_()
        logits = torch.func.functional_call(module, frozen, x).sum(0)
        if isinstance(module, SharedGraphPath):  # outputs share no input, so one pass serves all
            slopes = torch.autograd.grad(logits.sum(), x)[0].view(len(x), len(logits), -1)
        else:
            each = [torch.autograd.grad(one, x, retain_graph=True)[0] for one in logits]
            slopes = torch.stack(each, 1)
        total = total + share / 2 * slopes
    return _array(total).swapaxes(0, 1)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
