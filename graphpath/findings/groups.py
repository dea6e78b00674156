"""Pathways that tell one story, as groups."""

import numpy as np
import pandas as pd
from scipy import sparse

#: The share of a pathway's weight from which it is the story of one gene, or of other pathways.
_MOST = 0.5
_LEADING_GENES = 5
_PATHWAYS_AT_ONCE = 256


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
    genes_of = sparse.csr_array(members.T)[order]
    alike = _alike(genes_of, weights)
    one_gene = leads["lead_gene"].where(leads["lead_share"] >= _MOST, "").to_numpy()[order]
    # From here on a pathway is known by its place in the order.
    first, holder = np.full(len(order), -1), np.full(len(weights), -1)
    of_gene: dict[str, int] = {}
    for place, (lead, passed) in enumerate(zip(one_gene, passes[order], strict=True)):
        if passed:
            genes = _columns(genes_of, place)
            joined = _holding_most(holder[genes], evidence[genes])
        else:
            others = _columns(alike, place)
            joined = others[first[others] == others].min(initial=place)
        first[place] = of_gene.get(lead, place if joined < 0 else joined)
        if lead:
            of_gene[lead] = first[place]
        if passed:
            holder[genes[holder[genes] < 0]] = first[place]
    representative = first == np.arange(len(order))
    groups = {"group": representative.cumsum()[first], "representative": representative}
    return pd.DataFrame(groups, order).sort_index()


def _alike(genes_of: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Which pathways share most of the weight of each."""
    weighted = sparse.csr_array(genes_of * weights)
    weighted.eliminate_zeros()
    totals, members, blocks = weighted.sum(axis=1), sparse.csr_array(genes_of.T), []
    for start in range(0, len(totals), _PATHWAYS_AT_ONCE):
        shared = weighted[start : start + _PATHWAYS_AT_ONCE] @ members
        own = totals[start : start + _PATHWAYS_AT_ONCE].repeat(np.diff(shared.indptr))
        shared.data = shared.data >= _MOST * np.maximum(own, totals[shared.indices])
        shared.eliminate_zeros()
        blocks.append(shared.copy())
    return sparse.vstack(blocks, format="csr")


def _columns(matrix: sparse.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _holding_most(holders: np.ndarray, evidence: np.ndarray) -> int:
    held = holders >= 0
    if not held.any() or evidence[held].sum() < _MOST * evidence.sum():
        return -1
    return int(pd.Series(evidence[held]).groupby(holders[held]).sum().idxmax())
