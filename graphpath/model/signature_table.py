"""``signature.csv``: all that it takes to work out a signature's score by hand."""

import numpy as np
import pandas as pd

from graphpath.data import Cohort, PathwayNetwork
from graphpath.features import Features
from graphpath.linear import AdditiveModel
from graphpath.linear.selection import Covariance, columns_among

_STAND_INS, _LEAST_CORRELATION = 3, 0.5
#: How a value of each kind enters the score, where that is not as it is given.
_VALUES = {
    "counts": "log2(value + 1)",
    "intensities": "log2(value + 1)",
    "copies": "call from copies",
}


def signature_table(
    model: AdditiveModel,
    cohort: Cohort,
    network: PathwayNetwork,
    candidates: Features,
    covariance: Covariance,
) -> pd.DataFrame:
    """A row for each gene, the most relied on first, and then for each covariate.

    ``intercept + sum(weight * (value - centre) / scale)`` is the score, or its logit. With more
    than two classes, each has such rows. ``covariance`` is that of the ``candidates``.
    """
    features, objective = model.features, model.objective
    genes = features.genes.assign(weight=0.0, centre=0.0, scale=1.0)
    for (name, _), own in features.blocks.items():
        if (layer := features.layers[name]).scale:
            genes.loc[own, "centre"], genes.loc[own, "scale"] = layer.centre, layer.scale
    layers = (cohort.layers[name] for name in genes["layer"])
    names = network.pathways["name"].to_numpy()
    members = features.incidence(network)
    genes = genes.assign(
        intercept=0.0,
        value=[_VALUES.get(each.origin or str(each.kind), "as given") for each in layers],
        stand_ins=_stand_ins(features, candidates, covariance),
        pathways=["; ".join(names[row]) for row in members.tolil().rows],
    )
    covariates = [
        {"layer": "covariate", "gene": each.name, "centre": each.centre, "scale": each.scale}
        | {"value": "as given" if each.level is None else "1 if so, else 0"}
        | dict(zip(("lowest", "highest"), each.fences or (), strict=False))
        for each in features.covariates
    ]
    rows = pd.DataFrame([*genes.to_dict("records"), *covariates])
    order = np.r_[np.argsort(-model.gene_shares, kind="stable"), len(genes) : len(rows)]
    weights = model.weights.T.astype(float) * objective.scale
    intercepts = model.intercept * objective.scale + objective.centre
    if objective.task != "multiclass":
        return rows.assign(weight=weights[0], intercept=intercepts[0]).iloc[order]
    by_class = zip(
        objective.classes, weights, intercepts + np.log(objective.threshold), strict=True
    )
    tables = {name: rows.assign(weight=w, intercept=b).iloc[order] for name, w, b in by_class}
    return pd.concat(tables, names=["class"]).reset_index(0)


def _stand_ins(chosen: Features, candidates: Features, covariance: Covariance) -> list[str]:
    """For each gene, those of its layer outside the signature that follow it most closely."""
    layers, names = pd.factorize(candidates.genes["layer"])[0], candidates.genes["gene"].to_numpy()
    columns = columns_among(chosen, candidates)
    deviations, found = np.sqrt(covariance.variance[: len(names)]) + 1e-9, []
    for column in columns:
        correlations = covariance.row(column)[: len(names)] / deviations / deviations[column]
        correlations[columns] = correlations[layers != layers[column]] = 0
        close = np.flatnonzero(correlations >= _LEAST_CORRELATION)
        best = close[np.argsort(-correlations[close], kind="stable")[:_STAND_INS]]
        found.append("; ".join(f"{names[each]} ({correlations[each]:.2f})" for each in best))
    return found
