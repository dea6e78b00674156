"""The table of pathways: the two tests of each, in order of evidence."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from graphpath.data import Dataset, PathwayNetwork
from graphpath.errors import GraphPathWarning
from graphpath.features.plausibility import screened
from graphpath.findings.changes import directions, leanings
from graphpath.findings.evidence import FDR, Catalogue, Evidence, tests
from graphpath.findings.groups import group_pathways, lead_genes
from graphpath.findings.score_test import two_sided

#: The p-value up to which what a test saw is given.
_NOTABLE = 0.05


def pathway_test(dataset: Dataset, network: PathwayNetwork) -> pd.DataFrame:
    """Test each pathway against comparable genes, and its activity by itself, with no model.

    Returns
    -------
    DataFrame
        The columns of ``pathways.csv`` that need no model, the smallest ``p_value`` first.
    """
    dataset = screened(dataset, lambda text: warnings.warn(text, GraphPathWarning, stacklevel=2))
    return pathway_table(Evidence.of(Catalogue(dataset, network))).reset_index(drop=True)


def pathway_table(evidence: Evidence, gene_weights: np.ndarray | None = None) -> pd.DataFrame:
    """The best first, indexed by position in the network.

    ``gene_weights`` choose the lead genes and the groups. By default they are the evidence's.
    """
    catalogue, own_weights = evidence.catalogue, evidence.gene_weights()
    weights = own_weights if gene_weights is None else gene_weights
    varies = ~np.isnan(evidence.z).all(axis=(0, 2))
    sizes = (catalogue.members.T @ varies).astype(int)
    outcome, seen, active = catalogue.dataset.outcome, standing_out(evidence), differing(evidence)
    way = leanings(seen["sign"].to_numpy(), outcome, seen["output"].to_numpy())
    saw = seen[["layer", "change"]].assign(direction=way).where(seen["p_value"] <= _NOTABLE)
    words = saw["layer"] + ": " + saw["change"] + " " + saw["direction"]
    way = directions(active["sign"].to_numpy(), outcome, active["output"].to_numpy())
    is_notable = active["p_value"] <= _NOTABLE
    table = named_pathways(catalogue.network).join(seen[["p_value", "fdr", "statistic"]])
    table = table.join(saw.fillna("").add_prefix("test_")).assign(
        evidence=words.fillna(""),
        activity_p_value=active["p_value"],
        activity_fdr=active["fdr"],
        activity_layer=active["layer"].where(is_notable, ""),
        activity_direction=np.where(is_notable, way, ""),
        size=sizes,
        degree=catalogue.network.degrees,
        no_measured_gene=sizes == 0,
    )
    order = np.lexsort((active["p_value"], -seen["statistic"].fillna(-np.inf), seen["p_value"]))
    leads = lead_genes(catalogue.members, weights, catalogue.names)
    passes = (seen["fdr"] <= FDR).to_numpy()
    groups = group_pathways(catalogue.members, order, passes, leads, weights, own_weights)
    leads.update(_genes_behind(evidence, seen[seen["p_value"] <= _NOTABLE]))
    return table.join([leads, groups]).iloc[order]


def _genes_behind(evidence: Evidence, seen: pd.DataFrame) -> pd.Series:
    """The ``leading_genes`` of what the test saw: that change, class and direction."""
    catalogue, genes = evidence.catalogue, pd.Series("", seen.index, object, "leading_genes")
    is_signed = catalogue.weights.data.min(initial=0) < 0
    for (*change, output, sign), rows in seen.groupby(["layer", "change", "output", "sign"]):
        z = np.nan_to_num(evidence.z[catalogue.changes.get_loc(tuple(change)), :, output])
        weights = np.abs(z) if is_signed or not sign else np.maximum(sign * z, 0)
        leads = lead_genes(catalogue.members[:, rows.index], weights, catalogue.names)
        genes[rows.index] = leads["leading_genes"].to_numpy()
    return genes


def named_pathways(network: PathwayNetwork) -> pd.DataFrame:
    return network.pathways.rename(columns={"id": "pathway"})


def standing_out(evidence: Evidence) -> pd.DataFrame:
    """Each pathway's ``p_value, fdr`` against comparable genes, and its strongest comparison.

    That has a ``statistic``, a ``layer, change, output``, and a ``sign`` that is 0 if mixed.
    """
    p = np.moveaxis(np.nan_to_num(evidence.sets, nan=1), 1, 0)
    smallest = p.min(axis=3).reshape(len(p), -1)
    change, output = np.unravel_index(smallest.argmin(axis=1), p.shape[1:3])
    up, down, _ = p[np.arange(len(p)), change, output].T
    least = pd.Series(smallest.min(axis=1).clip(1e-300))
    changes = evidence.catalogue.changes.to_frame(index=False).iloc[change]
    return tests(evidence.sets, over=(0, 2, 3)).assign(
        statistic=stats.norm.isf(least.where(least < 1)).astype("float32"),
        layer=changes["layer"].to_numpy(),
        change=changes["change"].to_numpy(),
        output=output,
        sign=np.sign(down - up) * (np.minimum(up, down) <= _NOTABLE),
    )


def differing(evidence: Evidence) -> pd.DataFrame:
    """``p_value, fdr`` of each pathway's activity, with its strongest ``layer, output, sign``."""
    z = np.moveaxis(np.nan_to_num(evidence.activity), 1, 0)
    layer, output = np.unravel_index(np.abs(z).reshape(len(z), -1).argmax(axis=1), z.shape[1:])
    return tests(two_sided(evidence.activity), over=(0, 2)).assign(
        layer=np.array([*evidence.catalogue.layers], object)[layer],
        change="activity",
        output=output,
        sign=np.sign(z[np.arange(len(z)), layer, output]),
    )
