"""What a layer's values mean to a reader: gains and losses, mutations, or high and low."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Cohort, Layer, Matrix, Outcome

Layers = dict[str, tuple[str, Layer]]

#: The words for a value above zero, below it, and at it, in each sort of layer.
WORDS = {
    "copy number": ("gain", "loss", "no change"),
    "mutation": ("mutated", "mutated", "not mutated"),
    "calls": ("altered", "altered", "not altered"),
    "continuous": ("high", "low", "average"),
}
#: The changes that are told apart in each sort of layer, with the sign of their values.
CHANGES = {
    "copy number": {"gain": 1, "loss": -1},
    "mutation": {"mutation": 1},
    "calls": {"altered": 1},
    "continuous": {"high": 1},
}

_COPY_NUMBER = re.compile(r"(?<![a-z])s?cn[av]?s?(?![a-z])|copy|gistic|segment", re.IGNORECASE)
_LOSSES_ONLY = re.compile(r"del|loss", re.IGNORECASE)
_MUTATION = re.compile(r"mut|snv|maf|variant", re.IGNORECASE)
#: The log2 ratios from which a change is shallow, and deep.
_RATIOS_AT_CALLS = (0.2, 1.0)


def readable(cohort: Cohort) -> Layers:
    """Each layer's sort (a key of `CHANGES`), and its values: calls, unless it is continuous."""
    return {name: _readable(name, layer) for name, layer in sorted(cohort.layers.items())}


def extent(calls: Matrix, sign: int) -> Matrix:
    """How far each call goes in the direction of ``sign``. NaN stays."""
    if isinstance(calls, np.ndarray):
        return np.maximum(sign * calls, 0)
    kept = calls.copy()
    kept.data = np.maximum(sign * kept.data, 0)
    kept.eliminate_zeros()
    return kept


def values_at(layer: Layer, rows: np.ndarray, genes: pd.Series) -> np.ndarray:
    """The value of each gene in the row beside it, or NaN if it was not measured."""
    columns = layer.genes.get_indexer(genes)
    measured = (columns >= 0) & layer.assayed[rows]
    values = np.full(len(rows), np.nan, np.float32)
    if measured.any():
        # A sparse row is searched from its start for each value, so first keep the genes asked for.
        asked, places = np.unique(columns[measured], return_inverse=True)
        values[measured] = layer.values[:, asked][rows[measured], places]
    return values


def symbols(genes: Iterable[str], cohort: Cohort) -> np.ndarray:
    """Readers know a gene by their own files' symbol, not by the id that the network uses."""
    known = {k: v for layer in cohort.layers.values() for k, v in layer.symbols.items()}
    return np.array([known.get(gene, gene) for gene in genes], dtype=object)


def directions(effects: np.ndarray, outcome: Outcome, output: np.ndarray | int) -> np.ndarray:
    """Words for where each effect on an ``output`` leads; none for one that leads nowhere."""
    if outcome.task == "multiclass":
        words = [(f"away from {name}", "", f"towards {name}") for name in outcome.classes]
    else:
        quantity = "risk" if outcome.task == "survival" else "values"
        low, high = outcome.classes or (f"lower {quantity}", f"higher {quantity}")
        words = [(f"towards {low}", "", f"towards {high}")]
    return np.array(words, dtype=object)[output, 1 + np.sign(effects).astype(int)]


def leanings(signs: np.ndarray, outcome: Outcome, output: np.ndarray) -> np.ndarray:
    """As `directions`, for a set of genes, whose sign is 0 if they go both ways."""
    mixed = [f"in mixed directions for {name}" for name in outcome.classes]
    if outcome.task != "multiclass":
        mixed = ["in mixed directions"]
    return np.where(signs == 0, np.array(mixed, object)[output], directions(signs, outcome, output))


def _readable(name: str, given: Layer) -> tuple[str, Layer]:
    layer = given.on_model_scale()
    stored = layer.values if isinstance(layer.values, np.ndarray) else layer.values.data
    has_negative = bool((stored < 0).any())
    is_named = bool(_COPY_NUMBER.search(name)) and not _LOSSES_ONLY.search(name)
    if layer.kind == "calls":
        if is_named or has_negative or given.kind == "copies":
            return "copy number", layer
        return "mutation" if _MUTATION.search(name) else "calls", layer
    if not is_named:
        return "continuous", layer
    ratios = layer.dense()
    if not has_negative:  # linear, where most of the genome is at the normal level
        normal = np.nanmedian(ratios[layer.assayed])
        ratios = np.log2(np.maximum(ratios / (normal or 1), 0.01))
    calls = np.sign(ratios) * sum(np.abs(ratios) >= np.float32(cut) for cut in _RATIOS_AT_CALLS)
    calls = sparse.csr_array(np.where(layer.assayed[:, None], calls, 0), dtype=np.float32)
    return "copy number", replace(layer, values=calls, kind="calls")
