"""Splitting a model's logits among pathways, and attributing them to genes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from graphpath.data import Cohort, as_dense, picker
from graphpath.features import Inputs
from graphpath.linear.products import product
from graphpath.model.design import DENSE_CELLS, Patients, auxiliary_nodes
from graphpath.ops import Batch
from graphpath.training.explanation import Explanation

if TYPE_CHECKING:
    from graphpath.model.fitted import GraphPathModel

#: Points of quadrature: few for pathway scores, in which a model is nearly linear.
_PATH_POINTS = {False: 8, True: 2}
#: A sample has at most this many attributions, those of the features most relied on.
_MOST_ATTRIBUTIONS = 50_000


def training_means(
    model: GraphPathModel, signals: Inputs, progress: Callable[[float], None] | None = None
) -> dict[str, np.ndarray]:
    """Averages over the training samples, from which explanations are measured."""
    design, count, done = model.design, len(signals.dense), 0
    totals: dict[str, Any] = {"embedding": 0, "own": 0}
    for piece, patients in design.pieces(signals, model.device):
        for rows in _chunks(model, patients):
            batch = patients.samples.batch(rows)
            for name, gain in (("embedding", 1), ("own", 0)):
                totals[name] += _embedding(model, batch, gain).sum(axis=0).astype(float)
        done += len(piece.dense)
        if progress:
            progress(done / count)
    columns = signals.means()
    inputs = columns @ design.mixing
    inputs[: len(design.centre)] -= design.centre
    means = {name: (total / count).astype(np.float32) for name, total in totals.items()}
    return means | {
        "covariates": signals.covariates.mean(axis=0),
        "inputs": inputs,
        "columns": columns[design.used_columns],
        "reliance": _reliance(model, signals, columns, inputs),
    }


def explain(model: GraphPathModel, cohort: Cohort, genes: bool) -> Explanation:
    signals, means, module = model.features.transform(cohort), model.means, model.module
    weight, bias, covariate_weight = (
        _array(part) for part in (module.output_weight, module.output_bias, module.covariate_weight)
    )
    embedding = np.empty((len(cohort), *weight.shape[:2]), np.float32)
    contributions, own = np.empty((2, len(cohort), *weight.shape[1:]), np.float32)
    attributing = _Attributing(model, len(cohort), genes)
    attention, done = 0, 0
    for piece, patients in model.design.pieces(signals, model.device):
        for rows in _chunks(model, patients):
            batch, at = patients.samples.batch(rows), slice(done, done := done + len(rows))
            embedding[at] = _embedding(model, batch, 1)
            contributions[at] = _weighed(embedding[at] - means["embedding"], weight)
            own[at] = _weighed(_embedding(model, batch, 0) - means["own"], weight)
            with torch.no_grad():
                _, (edges, weights) = module.attention(batch, return_attention=True)
            attention = attention + _array(weights.sum(0)) / len(cohort)
            attributing.fill(at, piece.take(_array(rows)), batch)
    nodes = _nodes(model)
    edge, head = np.indices(np.shape(attention)).reshape(2, -1)
    source, target = nodes["pathway"].to_numpy()[_array(edges)[:, edge]]
    logits = embedding.reshape(len(cohort), -1) @ weight.reshape(-1, len(bias))
    return Explanation(
        samples=cohort.samples,
        nodes=nodes,
        logits=logits + bias + signals.covariates @ covariate_weight,
        constant=bias
        + np.einsum("hn,hnk->k", means["embedding"], weight, dtype=np.float64)
        + means["covariates"] @ covariate_weight,
        contributions=contributions,
        own=own,
        covariates=tuple(covariate.name for covariate in model.features.covariates),
        covariate_contributions=(signals.covariates - means["covariates"])[..., None]
        * covariate_weight,
        features=model.features.genes.iloc[attributing.features].reset_index(drop=True),
        attributions=attributing.attributions.transpose(2, 1, 0),
        embedding=embedding.reshape(len(cohort), -1),
        output_weights=weight.sum(axis=0),
        attention=pd.DataFrame(
            {"source": source, "target": target, "head": head, "weight": np.ravel(attention)}
        ),
    )


def _nodes(model: GraphPathModel) -> pd.DataFrame:
    network, features = model.network, model.features
    members = features.incidence(network)
    if len(features.layers) > 1:
        members = members[np.flatnonzero(~features.genes["gene"].duplicated())]
    count, nodes = len(network.ids), model.design.feeds.shape[1]
    extra = dict([*auxiliary_nodes(features).items()][: nodes - count])
    return pd.DataFrame(
        {
            "pathway": [*network.ids.tolist(), *extra],
            "name": [*network.pathways["name"].tolist(), *extra.values()],
            "size": np.bincount(members.indices, minlength=nodes),
            "degree": np.pad(network.degrees, (0, nodes - count)),
            "auxiliary": np.arange(nodes) >= count,
        }
    )


def _chunks(model: GraphPathModel, patients: Patients) -> tuple[Tensor, ...]:
    """Few enough patients for their inputs, made dense, to stay small."""
    return patients.chunks(int(np.clip(DENSE_CELLS // len(model.design.feeds.indptr), 16, 256)))


@torch.no_grad()
def _embedding(model: GraphPathModel, batch: Batch, neighbour_gain: float) -> np.ndarray:
    # NumPy's tanh is up to nine times as quick as torch's.
    return np.tanh(_array(model.module.read_out(batch, neighbour_gain)))


def _weighed(embedding: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(samples, heads, nodes) and (heads, nodes, outputs) to (samples, nodes, outputs)."""
    if len(weight) == 1:
        return embedding[:, 0, :, None] * weight[0]
    by_node = np.ascontiguousarray(embedding.transpose(2, 0, 1))
    return (by_node @ np.ascontiguousarray(weight.swapaxes(0, 1))).swapaxes(0, 1)


class _Attributing:
    """Integrated gradients of ``features``, as (outputs, features, samples) ``attributions``.

    Inputs are linear in the columns, so the chain rule carries them back exactly.
    """

    def __init__(self, model: GraphPathModel, samples: int, genes: bool) -> None:
        self.model, outputs, used = model, model.objective.outputs, model.design.used_columns
        owners = model.features.owners[used]
        features = np.unique(owners[owners >= 0])
        ranked = np.argsort(-model.means["reliance"][features], kind="stable")
        self.features = np.sort(features[ranked[: genes * _MOST_ATTRIBUTIONS // outputs]])
        self.attributions = np.empty((outputs, len(self.features), samples), np.float32)
        kept = np.isin(owners, self.features)
        self._columns = picker(used[kept], len(model.features.owners))
        self._means = model.means["columns"][kept, None]
        self._mixings = _by_output(model, model.design.mixing[used[kept]])
        self._to_features = picker(np.searchsorted(self.features, owners[kept]), len(self.features))

    def fill(self, at: slice, signals: Inputs, batch: Batch) -> None:
        if not len(self.features):
            return
        model, end = self.model, batch.to_dense()
        start = torch.tensor(model.means["inputs"], device=model.device)
        slopes = _mean_slopes(model, start, end, _PATH_POINTS[model.blueprint.pathway_scores])
        moved = np.subtract(as_dense(signals.combine(self._columns).T), self._means, order="C")
        for into, mixing, slope in zip(self.attributions, self._mixings, slopes, strict=True):
            shares = product(mixing, slope.T)
            shares *= moved
            into[:, at] = product(self._to_features, shares)


def _by_output(model: GraphPathModel, mixing: sparse.csr_array) -> list[sparse.csr_array]:
    """The part of ``mixing`` that makes the inputs of each output."""
    outputs, nodes = model.objective.outputs, model.design.feeds.shape[1]
    if not model.blueprint.pathway_scores or outputs == 1:
        return [mixing] * outputs
    by_input = mixing.tocsc()
    return [
        by_input[:, first : first + nodes].tocsr() for first in range(0, outputs * nodes, nodes)
    ]


@torch.enable_grad()
def _mean_slopes(model: GraphPathModel, start: Tensor, end: Tensor, points: int) -> np.ndarray:
    """(outputs, samples, that output's inputs), along the line, by Gauss-Legendre quadrature."""
    frozen = {name: value.detach() for name, value in model.module.named_parameters()}
    total = end.new_zeros(())
    for position, share in zip(*np.polynomial.legendre.leggauss(points), strict=True):
        x = torch.lerp(start, end, (position + 1) / 2).contiguous().requires_grad_()
        logits = torch.func.functional_call(model.module, frozen, x).sum(0)
        if model.blueprint.pathway_scores:  # outputs share no input, so one pass serves them all
            slopes = torch.autograd.grad(logits.sum(), x)[0].view(len(x), len(logits), -1)
        else:
            each = [torch.autograd.grad(one, x, retain_graph=True)[0] for one in logits]
            slopes = torch.stack(each, 1)
        total = total + share / 2 * slopes
    return _array(total).swapaxes(0, 1)


def _reliance(
    model: GraphPathModel, signals: Inputs, columns: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    """Each column's slope at the mean patient, times how far patients lie from that mean.

    Burden relies on all of its layer's genes, each as often as it is altered.
    """
    centre = torch.tensor(inputs, device=model.device)
    pairs = zip(
        _by_output(model, model.design.mixing),
        _mean_slopes(model, centre, centre[None], points=1),
        strict=True,
    )
    slopes = np.column_stack([mixing @ slope[0] for mixing, slope in pairs])
    rows, first_call = len(signals.dense), signals.dense.shape[1]
    moved = signals.dense[:: 1 + rows // 256] - columns[:first_call]
    of_calls = 2 * np.abs(columns[first_call:]) * (1 - signals.counts / rows)
    sizes = np.abs(slopes).mean(axis=1) * np.r_[np.abs(moved).mean(axis=0), of_calls]
    ramps, layers = len(model.features.ramps), model.features.genes["layer"].to_numpy()
    reliance = np.bincount(model.features.owners[ramps:], sizes[ramps:], len(layers))
    for name in {ramp.layer for ramp in model.features.ramps}:
        own = np.flatnonzero([ramp.layer == name for ramp in model.features.ramps])
        rates = model.features.layers[name].altered.to_numpy()
        reliance[layers == name] += np.abs(moved[:, own] @ slopes[own]).mean() * rates / rates.sum()
    reliance += not reliance.any()  # a constant model needs no gene more than another
    return (reliance / reliance.sum()).astype(np.float32)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
