"""Splitting a model's logits among pathways, and attributing them to genes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphpath.data import Cohort
from graphpath.data.cohort import as_dense
from graphpath.model.channels import LEVELS, Signals
from graphpath.model.design import Inputs, picker
from graphpath.model.explanation import Explanation

if TYPE_CHECKING:
    from graphpath.model.fitted import GraphPathModel

_PATH_POINTS = 8
_SAMPLES_FOR_RELIANCE = 192
_DENSE_ROWS = 48  # patients whose inputs are made dense at once


def training_means(model: GraphPathModel, cohort: Cohort) -> dict[str, np.ndarray]:
    means = _averages(model, model.channels.signals(cohort))
    spaced = np.arange(0, len(cohort), 1 + len(cohort) // _SAMPLES_FOR_RELIANCE)
    return means | {"reliance": _reliance(model, means, cohort.take(spaced))}


def _averages(model: GraphPathModel, signals: Signals) -> dict[str, np.ndarray]:
    inputs = model.design.inputs(signals, model.device)
    means: dict[str, Any] = {
        name: sum(part.sum(axis=0) for part in _embeddings(model, inputs, gain))
        / len(inputs.samples)
        for name, gain in (("embedding", 1), ("own", 0))
    }
    totals = (
        _array(inputs.samples.batch(rows).to_dense().sum(0)) for rows in inputs.chunks(_DENSE_ROWS)
    )
    channels = np.r_[signals.scaled.mean(axis=0), signals.calls.sum(axis=0) / len(inputs.samples)]
    return means | {
        "covariates": signals.covariates.mean(axis=0),
        "inputs": np.sum([*totals], axis=0) / len(inputs.samples),
        "channels": channels[model.design.used_channels].astype(np.float32),
    }


def explain(model: GraphPathModel, cohort: Cohort, genes: bool) -> Explanation:
    signals = model.channels.signals(cohort)
    inputs, means, module = model.design.inputs(signals, model.device), model.means, model.module
    weight, bias, covariate_weight = (
        _array(part) for part in (module.output_weight, module.output_bias, module.covariate_weight)
    )
    embedding, own = (np.concatenate([*_embeddings(model, inputs, gain)]) for gain in (1, 0))
    features, attributions = np.zeros(0, int), np.zeros((len(cohort), 0, len(bias)), np.float32)
    if genes:
        features, attributions, _ = _attributions(model, means, signals, inputs, _PATH_POINTS)
    nodes = _nodes(model)
    return Explanation(
        samples=cohort.samples,
        nodes=nodes,
        logits=_array(model.logits(inputs)),
        constant=bias
        + np.einsum("hn,hnk->k", means["embedding"], weight, dtype=np.float64)
        + means["covariates"] @ covariate_weight,
        contributions=np.einsum("shn,hnk->snk", embedding - means["embedding"], weight),
        own=np.einsum("shn,hnk->snk", own - means["own"], weight),
        covariates=tuple(covariate.name for covariate in model.encoding.covariates),
        covariate_contributions=(signals.covariates - means["covariates"])[..., None]
        * covariate_weight,
        features=model.encoding.features.iloc[features].reset_index(drop=True),
        attributions=attributions,
        embedding=embedding.reshape(len(cohort), -1),
        output_weights=weight.sum(axis=0),
        attention=_mean_attention(model, inputs, nodes["pathway"].to_numpy()),
    )


def _nodes(model: GraphPathModel) -> pd.DataFrame:
    network = model.network
    sizes = network.incidence(model.encoding.features["gene"].unique()).sum(axis=0).astype(int)
    pathways = network.pathways.set_axis(["pathway", "name"], axis=1).assign(
        size=sizes, degree=network.degrees, auxiliary=False
    )
    extra = [(*node, 0, 0, True) for node in model.channels.auxiliary_nodes().items()]
    return pd.DataFrame([*pathways.itertuples(index=False), *extra], columns=pathways.columns)


@torch.no_grad()
def _embeddings(model: GraphPathModel, inputs: Inputs, gain: float) -> Iterator[np.ndarray]:
    for rows in inputs.chunks():
        yield _array(model.module.embed(inputs.samples.batch(rows), gain))


@torch.no_grad()
def _mean_attention(model: GraphPathModel, inputs: Inputs, ids: np.ndarray) -> pd.DataFrame:
    totals = []
    for rows in inputs.chunks():
        _, (edges, weights) = model.module.attention(
            inputs.samples.batch(rows), return_attention=True
        )
        totals.append(_array(weights.sum(0)))
    mean = np.sum(totals, axis=0) / len(inputs.samples)
    edge, head = np.indices(mean.shape).reshape(2, -1)
    source, target = ids[_array(edges)[:, edge]]
    return pd.DataFrame({"source": source, "target": target, "head": head, "weight": mean.ravel()})


def _attributions(
    model: GraphPathModel,
    means: dict[str, np.ndarray],
    signals: Signals,
    inputs: Inputs,
    points: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features in use, their attributions, and those of the burden steps.

    Inputs are linear in the channels, so the chain rule carries integrated gradients back exactly.
    """
    design, table = model.design, model.channels.table()
    used, steps = design.used_channels, design.steps.shape[1]
    features, feature_of = np.unique(table["feature"].to_numpy()[used], return_inverse=True)
    to_features, mixing = picker(feature_of, len(features)), design.mixing[used]
    channels = signals.combine(picker(used, len(table)))
    start = torch.tensor(means["inputs"], device=model.device)
    of_features, of_steps = [], []
    for rows in inputs.chunks(_DENSE_ROWS):
        x = inputs.samples.batch(rows).to_dense()
        slopes = _array(_mean_gradients(model, start, x, points))
        values = channels[rows.numpy()]
        moved = as_dense(values) - means["channels"]
        of_features.append(np.stack([(s @ mixing.T * moved) @ to_features.T for s in slopes], 2))
        of_steps.append(np.moveaxis(slopes[..., :steps] * _array(x - start)[:, :steps], 0, 2))
    return features, np.concatenate(of_features), np.concatenate(of_steps)


@torch.enable_grad()
def _mean_gradients(model: GraphPathModel, start: Tensor, end: Tensor, points: int) -> Tensor:
    """(outputs, samples, inputs), along the straight line, by Gauss-Legendre quadrature."""
    total = end.new_zeros(model.objective.outputs, *end.shape)
    frozen = {name: value.detach() for name, value in model.module.named_parameters()}
    for position, share in zip(*np.polynomial.legendre.leggauss(points), strict=True):
        x = torch.lerp(start, end, (position + 1) / 2).contiguous().requires_grad_()
        for output, logits in enumerate(torch.func.functional_call(model.module, frozen, x).T):
            total[output] += share / 2 * torch.autograd.grad(logits.sum(), x, retain_graph=True)[0]
    return total


def _reliance(model: GraphPathModel, means: dict[str, np.ndarray], cohort: Cohort) -> np.ndarray:
    """Burden relies on all of its layer's genes, each as often as it is altered."""
    signals = model.channels.signals(cohort)
    inputs = model.design.inputs(signals, model.device)
    features, of_features, of_steps = _attributions(model, means, signals, inputs, points=1)
    layers = model.encoding.features["layer"].to_numpy()
    reliance = np.zeros(len(layers))
    reliance[features] = np.abs(of_features).mean(axis=(0, 2))
    for position, (name, rates) in enumerate(model.channels.rates.items()):
        burden = of_steps[:, model.design.steps[0] // LEVELS == position].sum(axis=1)
        reliance[layers == name] += np.abs(burden).mean() * np.array(rates) / sum(rates)
    reliance += not reliance.any()  # a constant model needs no gene more than another
    return (reliance / reliance.sum()).astype(np.float32)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
