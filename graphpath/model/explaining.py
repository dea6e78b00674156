"""Splitting a model's logits among pathways, and attributing them to genes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphpath.data import Cohort, as_dense, picker
from graphpath.features import Inputs
from graphpath.model.design import Patients, auxiliary_nodes
from graphpath.training.explanation import Explanation

if TYPE_CHECKING:
    from graphpath.model.fitted import GraphPathModel

_PATH_POINTS = 8
_SAMPLES_FOR_RELIANCE = 192
_DENSE_ROWS = 48  # patients whose inputs are made dense at once


def training_means(model: GraphPathModel, cohort: Cohort) -> dict[str, np.ndarray]:
    means = _averages(model, model.features.transform(cohort))
    spaced = np.arange(0, len(cohort), 1 + len(cohort) // _SAMPLES_FOR_RELIANCE)
    return means | {"reliance": _reliance(model, means, cohort.take(spaced))}


def _averages(model: GraphPathModel, signals: Inputs) -> dict[str, np.ndarray]:
    patients = model.design.patients(signals, model.device)
    means: dict[str, Any] = {
        name: sum(part.sum(axis=0) for part in _embeddings(model, patients, gain))
        / len(patients.samples)
        for name, gain in (("embedding", 1), ("own", 0))
    }
    totals = (
        _array(patients.samples.batch(rows).to_dense().sum(0))
        for rows in patients.chunks(_DENSE_ROWS)
    )
    columns = np.r_[signals.dense.mean(axis=0), signals.calls.sum(axis=0) / len(patients.samples)]
    return means | {
        "covariates": signals.covariates.mean(axis=0),
        "inputs": np.sum([*totals], axis=0) / len(patients.samples),
        "columns": columns[model.design.used_columns].astype(np.float32),
    }


def explain(model: GraphPathModel, cohort: Cohort, genes: bool) -> Explanation:
    signals = model.features.transform(cohort)
    patients, means, module = (
        model.design.patients(signals, model.device),
        model.means,
        model.module,
    )
    weight, bias, covariate_weight = (
        _array(part) for part in (module.output_weight, module.output_bias, module.covariate_weight)
    )
    embedding, own = (np.concatenate([*_embeddings(model, patients, gain)]) for gain in (1, 0))
    features, attributions = np.zeros(0, int), np.zeros((len(cohort), 0, len(bias)), np.float32)
    if genes:
        features, attributions, _ = _attributions(model, means, signals, patients, _PATH_POINTS)
    nodes = _nodes(model)
    return Explanation(
        samples=cohort.samples,
        nodes=nodes,
        logits=_array(model.logits(patients)),
        constant=bias
        + np.einsum("hn,hnk->k", means["embedding"], weight, dtype=np.float64)
        + means["covariates"] @ covariate_weight,
        contributions=np.einsum("shn,hnk->snk", embedding - means["embedding"], weight),
        own=np.einsum("shn,hnk->snk", own - means["own"], weight),
        covariates=tuple(covariate.name for covariate in model.features.covariates),
        covariate_contributions=(signals.covariates - means["covariates"])[..., None]
        * covariate_weight,
        features=model.features.genes.iloc[features].reset_index(drop=True),
        attributions=attributions,
        embedding=embedding.reshape(len(cohort), -1),
        output_weights=weight.sum(axis=0),
        attention=_mean_attention(model, patients, nodes["pathway"].to_numpy()),
    )


def _nodes(model: GraphPathModel) -> pd.DataFrame:
    network = model.network
    sizes = (
        model.features.membership(network)[~model.features.columns["gene"].duplicated().to_numpy()]
        .sum(axis=0)
        .astype(int)
    )
    pathways = network.pathways.set_axis(["pathway", "name"], axis=1).assign(
        size=sizes, degree=network.degrees, auxiliary=False
    )
    extra = [(*node, 0, 0, True) for node in auxiliary_nodes(model.features).items()]
    extra = extra[: model.design.feeds.shape[1] - len(pathways)]
    return pd.DataFrame([*pathways.itertuples(index=False), *extra], columns=pathways.columns)


@torch.no_grad()
def _embeddings(model: GraphPathModel, patients: Patients, gain: float) -> Iterator[np.ndarray]:
    for rows in patients.chunks():
        yield _array(model.module.embed(patients.samples.batch(rows), gain))


@torch.no_grad()
def _mean_attention(model: GraphPathModel, patients: Patients, ids: np.ndarray) -> pd.DataFrame:
    totals = []
    for rows in patients.chunks():
        _, (edges, weights) = model.module.attention(
            patients.samples.batch(rows), return_attention=True
        )
        totals.append(_array(weights.sum(0)))
    mean = np.sum(totals, axis=0) / len(patients.samples)
    edge, head = np.indices(mean.shape).reshape(2, -1)
    source, target = ids[_array(edges)[:, edge]]
    return pd.DataFrame({"source": source, "target": target, "head": head, "weight": mean.ravel()})


def _attributions(
    model: GraphPathModel,
    means: dict[str, np.ndarray],
    signals: Inputs,
    patients: Patients,
    points: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features in use, their attributions, and those of the ramps of burden in use.

    Inputs are linear in the columns, so the chain rule carries integrated gradients back exactly.
    """
    design, table = model.design, model.features.columns
    used = design.used_columns
    owners = table["feature"].to_numpy()[used]
    features = np.unique(owners[owners >= 0])
    to_features = picker(pd.Index(features).get_indexer(owners), len(features))
    values, mixing = signals.combine(picker(used, len(table))), design.mixing[used]
    start = torch.tensor(means["inputs"], device=model.device)
    of_features, of_ramps = [], []
    for rows in patients.chunks(_DENSE_ROWS):
        x = patients.samples.batch(rows).to_dense()
        moved = as_dense(values[rows.numpy()]) - means["columns"]
        shares = [s @ mixing.T * moved for s in _array(_mean_gradients(model, start, x, points))]
        of_features.append(np.stack([share @ to_features.T for share in shares], 2))
        of_ramps.append(np.stack([share[:, owners < 0] for share in shares], 2))
    return features, np.concatenate(of_features), np.concatenate(of_ramps)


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
    signals = model.features.transform(cohort)
    patients = model.design.patients(signals, model.device)
    features, of_features, of_ramps = _attributions(model, means, signals, patients, points=1)
    layers = model.features.genes["layer"].to_numpy()
    reliance = np.zeros(len(layers))
    reliance[features] = np.abs(of_features).mean(axis=(0, 2))
    ramps = model.features.columns.iloc[model.design.used_columns[: of_ramps.shape[1]]]
    for name in ramps["layer"].unique():
        burden = of_ramps[:, ramps["layer"] == name].sum(axis=1)
        rates = np.array(model.features.layers[name].rates)
        reliance[layers == name] += np.abs(burden).mean() * rates / rates.sum()
    reliance += not reliance.any()  # a constant model needs no gene more than another
    return (reliance / reliance.sum()).astype(np.float32)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
