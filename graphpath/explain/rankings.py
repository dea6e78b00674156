"""Pathways and genes, ranked by their contribution to held-out patients over all repeats."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphpath.data import Dataset, Outcome, PathwayNetwork
from graphpath.explain.summary import Summary

_PAPER_TOP_PATHWAYS = 20


def rank_pathways(
    summaries: Sequence[Summary],
    network: PathwayNetwork,
    dataset: Dataset,
    slopes: pd.DataFrame,
) -> pd.DataFrame:
    """The rows of pathways.csv."""

    def by_repeat(column: str) -> np.ndarray:
        return np.array([each["nodes"][column][: len(network.ids)] for each in summaries], float)

    own, neighbours = by_repeat("own").mean(axis=0), by_repeat("neighbours").mean(axis=0)
    own_share = pd.Series(own) / (own + neighbours)
    sizes = by_repeat("size").max(axis=0).astype(int)
    member_slopes = network.incidence(slopes.index).T @ slopes.to_numpy()
    weights = pd.Series(by_repeat("weight").mean(axis=0))
    table = network.pathways.rename(columns={"id": "pathway"}).join(
        _stability(by_repeat("importance"), _directions(member_slopes, dataset.outcome))
    )
    table = table.assign(
        size=sizes,
        degree=network.degrees,
        own_share=own_share,
        neighbour_share=1 - own_share,
        no_measured_gene=sizes == 0,
        paper_weight=weights,
        paper_rank=_ranks(weights),
    )
    return table.sort_values("rank", ignore_index=True)


def rank_genes(
    summaries: Sequence[Summary],
    network: PathwayNetwork,
    outcome: Outcome,
    slopes: pd.DataFrame,
    pathways: pd.DataFrame,
) -> pd.DataFrame:
    """The rows of genes.csv: a gene's importance is the sum of its layers'."""
    genes, repeats = slopes.index, len(summaries)
    features = pd.concat([each["features"].assign(repeat=r) for r, each in enumerate(summaries)])
    rows = genes.get_indexer(features["gene"])
    layer_codes, layers = pd.factorize(features["layer"], sort=True)
    importance = np.zeros((repeats, len(layers), len(genes)))
    importance[features["repeat"], layer_codes, rows] = features["importance"]
    incidence = network.incidence(genes)
    leading = pathways["paper_weight"].where(pathways["paper_rank"] <= _PAPER_TOP_PATHWAYS, 0)
    paper_score = incidence @ leading.set_axis(pathways["pathway"])[network.ids].to_numpy()
    table = _stability(importance.sum(axis=1), _directions(slopes.to_numpy(), outcome))
    table.insert(0, "gene", genes)
    table["pathways"] = incidence.sum(axis=1).astype(int)
    table[[f"importance_{layer}" for layer in layers]] = importance.mean(axis=0).T.astype("float32")
    table["paper_score"] = paper_score.astype("float32")
    table["paper_rank"] = _ranks(table["paper_score"])
    return table.sort_values("rank", ignore_index=True)


def gene_slopes(summaries: Sequence[Summary]) -> pd.DataFrame:
    """For each gene and output, how the logit moves as the gene is altered or its values rise."""
    slopes = pd.DataFrame(np.concatenate([each["slopes"] for each in summaries]))
    genes = pd.concat([each["features"]["gene"] for each in summaries], ignore_index=True)
    return slopes.groupby(genes).sum()


def mean_attention(summaries: Sequence[Summary], network: PathwayNetwork) -> pd.DataFrame:
    """The rows of attention.csv, with the names of both ends."""
    rows = pd.concat([each["attention"] for each in summaries])
    table = rows.groupby(["source", "target", "head"], as_index=False)["weight"].mean()
    names = network.pathways.set_index("id")["name"]
    named = {
        f"{end}_name": table[end].map(names).fillna(table[end]) for end in ("source", "target")
    }
    return table.assign(**named).sort_values(["target", "head", "source"])


def rank_auxiliary(summaries: Sequence[Summary]) -> pd.DataFrame:
    """Auxiliary nodes and covariates, with their importance on the pathways' scale."""
    terms = pd.concat([each["terms"] for each in summaries])
    terms = terms[terms["kind"].isin(["auxiliary", "covariate"])]
    importance = terms.groupby(["kind", "name"])["importance"].sum() / len(summaries)
    return importance.sort_values(ascending=False).reset_index()


def _stability(importance: np.ndarray, directions: np.ndarray) -> pd.DataFrame:
    """Mean importance, its rank, and how the rank varies among the (repeats, items) values."""
    # Ties take the worst rank, so that items with no contribution are never in the top ten.
    ranks = pd.DataFrame(importance).rank(axis=1, ascending=False, method="max").to_numpy(int)
    table = pd.DataFrame({"importance": importance.mean(axis=0).astype("float32")})
    return table.assign(
        direction=directions,
        rank=_ranks(table["importance"]),
        rank_low=np.quantile(ranks, 0.05, axis=0, method="lower"),
        rank_high=np.quantile(ranks, 0.95, axis=0, method="higher"),
        top_ten_frequency=(ranks <= 10).mean(axis=0),
    )


def _ranks(values: pd.Series) -> pd.Series:
    return values.rank(ascending=False, method="first").astype(int)


def _directions(slopes: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Words for where (items, outputs) slopes lead; none for an item that leads nowhere."""
    if slopes.shape[1] == 1:
        slopes = np.hstack([-slopes, slopes])
    ends = outcome.classes or {"survival": ("lower risk", "higher risk")}.get(
        outcome.task, ("lower values", "higher values")
    )
    words = np.array([f"towards {end}" for end in ends])
    return np.where(slopes.any(axis=1), words[slopes.argmax(axis=1)], "")
