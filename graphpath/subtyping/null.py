"""How many subtypes there are, judged against single clouds that look like the cohort."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from graphpath.subtyping.blocks import MUTATION, Block
from graphpath.subtyping.centroids import k_means
from graphpath.subtyping.space import Space

MOST_SUBTYPES = 10
DRAWS = 20
LEVEL = 0.05
#: What each further subtype must add to the gap. In real tumours it widens a little for ever.
COST = 0.01
MOST_TESTED = 600
_PATIENTS_A_SUBTYPE = 10
_STARTS = 3
_TRADES = 40

#: From a rotation of the patients to one layer of a cloud.
Drawer = Callable[[np.ndarray], Block]


def evidence_for_k(
    blocks: Sequence[Block],
    rng: np.random.Generator,
    also: int = 2,
    progress: Callable[[range], Iterable[int]] = iter,
) -> pd.DataFrame:
    """``k, spread, null_spread, gap, null_deviation, p_value``, from 2 up to ``also`` at least.

    ``spread`` is the share of the variance that k-means leaves, as in SigClust, and ``gap`` the
    clouds' less the cohort's, after Tibshirani et al. (2001). Each cloud goes through
    all that the cohort does. The p-value is Student's for one more draw, times the number of k.
    """
    blocks = _tested(blocks, rng)
    count = len(blocks[0].assayed)
    most = min(max(count // _PATIENTS_A_SUBTYPE, 2), MOST_SUBTYPES)
    ks = sorted({*range(2, most + 1), min(max(also, 2), count - 1)})
    drawers = [_mutations(each, rng) if each.sort == MUTATION else _copula(each) for each in blocks]

    def spreads(cloud: Sequence[Block]) -> np.ndarray:
        places = Space.fit(cloud).place(cloud)
        left = [k_means(places, k, _STARTS, rng)[1] for k in ks]
        return np.array(left) / (count * places.var(axis=0).sum() + 1e-9)

    own, draws = spreads(blocks), []
    for _ in progress(range(DRAWS)):
        rotation = stats.ortho_group.rvs(count, random_state=rng).astype(np.float32)
        draws.append(spreads([draw(rotation) for draw in drawers]))
    mean, deviation = np.mean(draws, axis=0), np.std(draws, axis=0, ddof=1) + 1e-6
    p = stats.t.sf((mean - own) / deviation / np.sqrt(1 + 1 / DRAWS), DRAWS - 1)
    table = pd.DataFrame({"k": ks, "spread": own, "null_spread": mean})
    return table.assign(gap=mean - own, null_deviation=deviation, p_value=(p * len(ks)).clip(max=1))


def chosen_k(evidence: pd.DataFrame) -> int:
    """Of those that pass, the one whose gap most exceeds its cost; or else 1."""
    worth = (evidence["gap"] - COST * (evidence["k"] - 1)).where(evidence["p_value"] <= LEVEL, 0)
    return int(evidence["k"][worth.idxmax()]) if worth.max() > 0 else 1


def _tested(blocks: Sequence[Block], rng: np.random.Generator) -> list[Block]:
    rows = np.sort(rng.permutation(len(blocks[0].assayed))[:MOST_TESTED])
    return [block.take(rows) for block in blocks if block.assayed[rows].sum() > 2]


def _copula(block: Block) -> Drawer:
    """Rotating the patients keeps the covariance of normal scores, within layers and between.

    Each gene's own values are then dealt out in the order of its rotated scores.
    """
    own = block.values[block.assayed].T
    scores, ordered = _normal_scores(own), np.sort(own, axis=1)

    def draw(rotation: np.ndarray) -> Block:
        order = np.argsort(scores @ rotation[np.ix_(block.assayed, block.assayed)], axis=1)
        dealt, values = np.empty_like(ordered), np.zeros_like(block.values)
        np.put_along_axis(dealt, order, ordered, axis=1)
        values[block.assayed] = dealt.T
        return block._replace(values=values)

    return draw


def _mutations(block: Block, rng: np.random.Generator) -> Drawer:
    """Genes are made independent, with every burden and every gene's frequency kept exactly.

    Patients are then dealt out as values are in `_copula`, by their burdens.
    """
    own = block.take(np.flatnonzero(block.assayed))
    calls = own.values > 0
    scores, by_burden = _normal_scores(own.burden[None])[0], np.argsort(own.burden)

    def draw(rotation: np.ndarray) -> Block:
        _trade(calls, rng)
        rotated = scores @ rotation[np.ix_(block.assayed, block.assayed)]
        donors = by_burden[np.argsort(np.argsort(rotated))]
        values, burden = np.zeros_like(block.values), np.zeros_like(block.burden)
        values[block.assayed], burden[block.assayed] = calls[donors], own.burden[donors]
        return block._replace(values=values, burden=burden)

    return draw


def _trade(calls: np.ndarray, rng: np.random.Generator) -> None:
    """Random pairs shuffle the mutations that they do not share: Strona et al.'s curveball."""
    (rows, genes), count = np.nonzero(calls), len(calls)
    for _ in range(_TRADES):
        partners, (one, other) = (
            np.arange(count),
            rng.permutation(count)[count % 2 :].reshape(2, -1),
        )
        partners[one], partners[other] = other, one
        free = np.flatnonzero(~calls[partners[rows], genes])
        pairs = np.minimum(rows[free], partners[rows[free]])
        calls[rows[free], genes[free]] = False
        rows[free[np.argsort(pairs + rng.random(len(free)))]] = rows[free[np.argsort(pairs)]]
        calls[rows[free], genes[free]] = True


def _normal_scores(rows: np.ndarray) -> np.ndarray:
    scores = special.ndtri((stats.rankdata(rows, axis=1) - 0.5) / rows.shape[1]).astype(np.float32)
    return scores - scores.mean(axis=1, keepdims=True)
