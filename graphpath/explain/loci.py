"""Copy number by locus: neighbouring genes are gained and lost together."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from graphpath.data import as_dense
from graphpath.findings.changes import CHANGES, directions, extent
from graphpath.findings.evidence import Catalogue, Evidence
from graphpath.findings.places import LINKED, some_calls, unit_columns

COLUMNS = [
    *("class", "locus", "change", "genes", "importance", "direction", "effect", "scale", "size"),
    *("frequency", "chromosome", "start", "end", "p_value", "fdr", "reversed"),
]

#: The correlation from which two genes cannot be told apart.
_TWINS = 0.95
#: The z, given its arm, from which a peak is focal.
_FOCAL_Z = 4
_FEWEST_BANDS_IN_AN_ARM = 3
_GENES_LISTED = 100


def twins(catalogue: Catalogue, layer: str, importance: np.ndarray) -> np.ndarray:
    """For each gene, the most important one on its arm that the layer cannot tell from it."""
    leaders = np.arange(len(catalogue.genes))
    for _, genes, calls in _arms(catalogue, layer):
        if importance[genes].any():
            for clump in _clumps(
                _correlations(calls), importance[genes], np.full(len(genes), _TWINS)
            ):
                leaders[genes[clump]] = genes[clump[0]]
    return leaders


def rank_loci(evidence: Evidence, effects: np.ndarray) -> pd.DataFrame:
    """The rows of loci.csv, from the model's (changes, genes, outputs) ``effects``."""
    catalogue, outcome = evidence.catalogue, evidence.catalogue.dataset.outcome
    rows = [row for name in catalogue.copy_number for row in _loci(evidence, effects, name)]
    if not rows:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.DataFrame(rows)
    # A peak was chosen among all genes, so its FDR is that among all genes.
    peaks = tuple(np.array(table["peak"].tolist()).T)
    table = table.join(evidence.gene_tests(peaks, table["effect"].to_numpy()))
    output = table["output"].to_numpy()
    table = table.assign(
        importance=table["effect"].abs(),
        direction=directions(table["effect"].to_numpy(), outcome, output),
        **{"class": np.array(outcome.classes)[output] if catalogue.outputs > 1 else ""},
    )
    table = table.astype({"start": "Int64", "end": "Int64"})
    return table.sort_values("importance", ascending=False, kind="stable")[COLUMNS].reset_index(
        drop=True
    )


def _loci(evidence: Evidence, effects: np.ndarray, layer: str) -> Iterator[dict[str, object]]:
    catalogue = evidence.catalogue
    pathways = np.diff(catalogue.members.indptr)
    for arm, genes, calls in _arms(catalogue, layer):
        starts, ends = arm["start"].to_numpy(), arm["end"].to_numpy()
        for change, sign in CHANGES["copy number"].items():
            index = catalogue.changes.get_loc((layer, change))
            if not effects[index, genes].any():
                continue
            correlations = _correlations(np.asarray(extent(calls, sign)))
            for output in range(catalogue.outputs):
                z = np.nan_to_num(evidence.z[index, genes, output])
                for name, held in _divide(arm, correlations, z).items():
                    peak, effect = held[0], effects[index, genes[held], output].sum()
                    if not effect:
                        continue
                    # Where the data cannot choose, the genes in most pathways come first.
                    tied = correlations[peak, held] >= _TWINS
                    listed = held[np.lexsort((-pathways[genes[held]] * tied, ~tied))]
                    yield {
                        "output": output,
                        "peak": (index, genes[peak], output),
                        "locus": name,
                        "change": change,
                        "genes": ", ".join(catalogue.names[genes[listed[:_GENES_LISTED]]]),
                        "effect": effect,
                        "scale": "arm" if name[-1] in "pq" else "focal",
                        "size": len(held),
                        "frequency": evidence.prevalence[index, genes[peak]],
                        "chromosome": name.rstrip("0123456789.")[:-1],
                        "start": np.fmin.reduce(starts[held]),
                        "end": np.fmax.reduce(ends[held]),
                    }


def _divide(arm: pd.DataFrame, correlations: np.ndarray, z: np.ndarray) -> dict[str, np.ndarray]:
    """An arm's genes by locus, each with its peak first.

    A peak belongs to the arm as a whole if it changes with the arm, and the arm accounts for its
    association. Otherwise it is named after its band.
    """
    name, bands = arm["arm"].iloc[0], arm["band"].to_numpy()
    spread = np.sqrt(max(correlations.sum(), 1))
    with_arm = np.clip(correlations.sum(axis=1) / spread, 0, _TWINS)
    beyond_arm = np.sign(z) * (z - with_arm * z.sum() / spread) / np.sqrt(1 - with_arm**2)
    is_broad = (with_arm >= LINKED) & (beyond_arm < _FOCAL_Z)
    # A focal peak takes only the genes that follow it more closely than the arm does.
    least = np.where(is_broad, LINKED, np.maximum(LINKED, (1 + with_arm) / 2))
    loci: dict[str, list[int]] = {}
    for clump in _clumps(correlations, np.where(arm["inferred"], -1, np.abs(z)), least):
        spans = name in loci or len(set(bands[clump])) >= _FEWEST_BANDS_IN_AN_ARM
        loci.setdefault(name if is_broad[clump[0]] and spans else bands[clump[0]], []).extend(clump)
    return {locus: np.array(genes) for locus, genes in loci.items()}


def _arms(catalogue: Catalogue, name: str) -> Iterator[tuple[pd.DataFrame, np.ndarray, np.ndarray]]:
    """Each arm's places, its genes' positions in the catalogue, and some patients' calls."""
    _, layer = catalogue.layers[name]
    values = some_calls(layer)
    values = values if isinstance(values, np.ndarray) else values.tocsc()
    for _, arm in catalogue.places[name].sort_values("order").groupby("arm", sort=False):
        calls = as_dense(values[:, layer.genes.get_indexer(arm.index)])
        yield arm, catalogue.genes.get_indexer(arm.index), calls


def _correlations(calls: np.ndarray) -> np.ndarray:
    unit = unit_columns(calls)
    return unit.T @ unit


def _clumps(
    correlations: np.ndarray, strength: np.ndarray, least: np.ndarray
) -> Iterator[np.ndarray]:
    """The strongest gene with all that follow it by its ``least``, strongest first; and so on."""
    left = np.argsort(-strength, kind="stable")
    while len(left):
        follows = correlations[left[0], left] >= least[left[0]]
        follows[0] = True
        yield left[follows]
        left = left[~follows]
