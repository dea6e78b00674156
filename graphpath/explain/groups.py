"""Pathways that tell one story, as groups."""

import numpy as np
import pandas as pd
from scipy import sparse

#: The share of a pathway's weight from which it is the story of one gene, or of other pathways.
_MOST = 0.5
_LEADING_GENES = 5


def strongest_first(members: sparse.csr_array, weights: np.ndarray) -> pd.DataFrame:
    """``pathway, gene`` positions from (genes, pathways), with each gene's ``place`` in it."""
    order = np.argsort(-weights, kind="stable")
    by_pathway = members[order].tocsc()
    by_pathway.sort_indices()
    pathways = np.repeat(np.arange(members.shape[1]), np.diff(by_pathway.indptr))
    place = np.arange(len(pathways)) - by_pathway.indptr[pathways]
    return pd.DataFrame({"pathway": pathways, "gene": order[by_pathway.indices], "place": place})


def lead_genes(members: sparse.csr_array, weights: np.ndarray, names: np.ndarray) -> pd.DataFrame:
    """``lead_gene, lead_share, leading_genes`` for each pathway."""
    pathways = pd.RangeIndex(members.shape[1])
    leading = strongest_first(members, weights)
    leading = leading[(leading["place"] < _LEADING_GENES) & (weights[leading["gene"]] > 0)]
    leading = leading.assign(name=names[leading["gene"]], weight=weights[leading["gene"]])
    leading = leading.set_index("pathway")
    lead = leading[leading["place"] == 0].reindex(pathways)
    listed = [""] * len(pathways)
    for pathway, name in leading["name"].items():
        listed[pathway] += f", {name}" if listed[pathway] else name
    share = (lead["weight"] / (members.T @ weights)).clip(upper=1).astype("float32")
    return pd.DataFrame(
        {"lead_gene": lead["name"].fillna(""), "lead_share": share, "leading_genes": listed}
    )


def group_pathways(
    members: sparse.csr_array,
    order: np.ndarray,
    passes: np.ndarray,
    leads: pd.DataFrame,
    weights: np.ndarray,
    evidence: np.ndarray,
) -> pd.DataFrame:
    """``group`` (from 1, in ``order``) and ``representative`` (its first) for each pathway.

    A pathway that passes joins an earlier one if those before it hold most of its genes'
    ``evidence``. Any other joins the first with which it shares most of the ``weights`` of each.
    Pathways in which one gene has most of the weight are never apart.
    """
    genes_of = np.split(*_by_pathway(members))
    totals = members.T @ weights
    one_gene = leads["lead_gene"].where(leads["lead_share"] >= _MOST, "").tolist()
    first = np.full(len(order), -1)  # each pathway's representative
    similar, holder = np.full(len(order), -1), np.full(len(weights), -1)
    of_gene: dict[str, int] = {}
    for pathway in order.tolist():
        genes = genes_of[pathway]
        joined = _holding_most(holder[genes], evidence[genes]) if passes[pathway] else -1
        joined = of_gene.get(one_gene[pathway], joined if passes[pathway] else similar[pathway])
        first[pathway] = pathway if joined < 0 else joined
        if one_gene[pathway]:
            of_gene.setdefault(one_gene[pathway], first[pathway])
        if passes[pathway]:
            holder[genes[holder[genes] < 0]] = first[pathway]
        if joined < 0 and totals[pathway]:
            shared = weights[genes] @ members[genes]
            similar[(similar < 0) & (shared >= _MOST * np.maximum(totals, totals[pathway]))] = (
                pathway
            )
    representative = first == np.arange(len(order))
    numbers = np.empty(len(order), int)
    numbers[order] = representative[order].cumsum()
    return pd.DataFrame({"group": numbers[first], "representative": representative})


def _by_pathway(members: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    columns = members.tocsc()
    return columns.indices, columns.indptr[1:-1]


def _holding_most(holders: np.ndarray, evidence: np.ndarray) -> int:
    held = holders >= 0
    if not held.any() or evidence[held].sum() < _MOST * evidence.sum():
        return -1
    return int(pd.Series(evidence[held]).groupby(holders[held]).sum().idxmax())
