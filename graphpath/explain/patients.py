"""Tables that split each patient's logit among pathways, and among genes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Cohort
from graphpath.model.nodes import OTHER_GENES, burden_node
from graphpath.plugin.settings import ExplainOptions
from graphpath.training.explanation import Explanation

_ATTRIBUTIONS_AT_ONCE = 20_000_000
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 32, 512
_MOST_CLASSES_IN_FULL, _LIKELIEST_CLASSES = 5, 2


def chunks(cohort: Cohort, classes: Sequence[str], models: int = 1) -> list[np.ndarray]:
    """Rows to explain together. They interleave, so that each chunk is like the whole."""
    outputs = len(classes) if len(classes) > 2 else 1
    width = models * outputs * sum(len(layer.genes) for layer in cohort.layers.values())
    size = np.clip(_ATTRIBUTIONS_AT_ONCE // max(width, 1), _FEWEST_AT_ONCE, _MOST_AT_ONCE)
    count = -(-len(cohort) // size)
    return [np.arange(start, len(cohort), count) for start in range(count)]


def patient_tables(
    explanations: Sequence[Explanation],
    classes: Sequence[str],
    options: ExplainOptions,
    offset: float = 0,
) -> dict[str, pd.DataFrame]:
    """``patient_pathways`` and ``patient_genes``, from the mean of explanations of one cohort.

    ``offset`` is what is taken from a risk to make its score, so that the terms sum to the score.
    """
    explanations = [
        replace(each, logits=each.logits - offset, constant=each.constant - offset)
        for each in explanations
    ]
    logits = np.mean([each.logits for each in explanations], axis=0)
    samples, outputs = _likeliest(logits, options.classes)
    cases = pd.DataFrame({"sample": explanations[0].samples[samples]})
    if logits.shape[1] > 1:
        cases["class"] = np.array(classes, dtype=object)[outputs]

    terms, values = _mean([_logit_terms(each, samples, outputs) for each in explanations])
    rest = pd.DataFrame([("other", "(other pathways)", "All other pathways")], columns=list(terms))
    blocks = np.where(terms["kind"] == "pathway", 0, -1)
    pathways, kept = _largest(cases, terms, values, options.pathways, blocks, rest)
    pathways = pathways.assign(
        contribution=kept[:, 0],
        own=kept[:, 1],
        neighbours=kept[:, 0] - kept[:, 1],
        logit=logits[samples, outputs].repeat(len(pathways) // len(cases)),
        level=-1,
        typical=np.nan,
    )
    # Of a burden's levels, such as gains and losses, the one that most pushes it its own way.
    for layer, (by_level, medians) in explanations[0].burdens.items():
        own, by_level = pathways["pathway"] == burden_node(layer), by_level[samples, :, outputs]
        levels = (by_level * by_level.sum(axis=1, keepdims=True)).argmax(axis=1)
        pathways.loc[own, "level"], pathways.loc[own, "typical"] = levels, medians[levels]

    features, values = _mean(
        [(each.features, each.attributions[samples, :, outputs, None]) for each in explanations]
    )
    blocks, layers = pd.factorize(features["layer"])
    rest = pd.DataFrame({"layer": layers, "gene": OTHER_GENES})
    genes, kept = _largest(cases, features, values, options.genes, blocks, rest)
    return {"patient_pathways": pathways, "patient_genes": genes.assign(attribution=kept[:, 0])}


def _likeliest(logits: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The sample and the output of each logit that is to be split."""
    if count is None:
        count = 0 if logits.shape[1] <= _MOST_CLASSES_IN_FULL else _LIKELIEST_CLASSES
    outputs = np.sort(np.argsort(-logits, axis=1, kind="stable")[:, : count or None], axis=1)
    return np.arange(len(logits)).repeat(outputs.shape[1]), outputs.ravel()


def _logit_terms(
    explanation: Explanation, samples: np.ndarray, outputs: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """``kind, pathway, name`` of each term, and (logits, terms, 2): whole and own."""
    nodes = explanation.nodes
    kinds = np.where(nodes["auxiliary"], "auxiliary", "pathway").tolist()
    terms = [
        ("constant", "(constant)", "Average training patient"),
        *[("covariate", f"({name})", name) for name in explanation.covariates],
        *zip(kinds, nodes["pathway"], nodes["name"], strict=True),
    ]
    plain = [
        explanation.constant[outputs, None],
        explanation.covariate_contributions[samples, :, outputs],
    ]
    sides = [
        np.concatenate([*plain, side[samples, :, outputs]], axis=1, dtype=np.float32)
        for side in (explanation.contributions, explanation.own)
    ]
    return pd.DataFrame(terms, columns=["kind", "pathway", "name"]), np.stack(sides, axis=-1)


def _mean(parts: Sequence[tuple[pd.DataFrame, np.ndarray]]) -> tuple[pd.DataFrame, np.ndarray]:
    """Of (logits, columns, ...) arrays whose columns a frame names. An absent one counts as 0."""
    if len(parts) == 1:
        return parts[0]
    names = [pd.MultiIndex.from_frame(columns) for columns, _ in parts]
    union, (rows, _, *others) = names[0].append(names[1:]).unique(), parts[0][1].shape
    total = np.zeros((rows, len(union), *others), np.float32)
    for columns, (_, values) in zip(names, parts, strict=True):
        total[:, union.get_indexer(columns)] += values
    return union.to_frame(index=False), total / len(parts)


def _largest(
    cases: pd.DataFrame,
    columns: pd.DataFrame,
    values: np.ndarray,
    top: int,
    blocks: np.ndarray,
    rest: pd.DataFrame,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Flatten (cases, columns, parts) into labelled rows, the largest first.

    Columns of block -1 are always kept. Of the others ``top`` are (0 means all), and what remains
    of block ``b`` is summed into a row labelled ``rest.iloc[b]``.
    """
    order = -np.abs(values[..., 0])
    order[:, blocks < 0] = -np.inf
    count = min(top + (blocks < 0).sum(), len(columns)) if top else len(columns)
    chosen = np.argpartition(order, count - 1, axis=1)[:, :count]
    rows = np.arange(len(values))[:, None]
    chosen = chosen[rows, np.lexsort((chosen, order[rows, chosen]))]
    kept = values[rows, chosen]
    if count < len(columns):
        remaining = values.copy()
        remaining[rows, chosen] = 0
        sums = (blocks == np.arange(len(rest))[:, None]).astype(np.float32) @ remaining
        kept = np.concatenate([kept, sums], axis=1, dtype=np.float32)
        chosen = np.hstack([chosen, np.tile(len(columns) + np.arange(len(rest)), (len(values), 1))])
    labels = [
        cases.iloc[rows.repeat(chosen.shape[1])],
        pd.concat([columns, rest]).iloc[chosen.ravel()],
    ]
    table = pd.concat([part.reset_index(drop=True) for part in labels], axis=1)
    return table, kept.reshape(len(table), values.shape[2])
