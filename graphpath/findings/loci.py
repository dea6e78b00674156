"""Copy number by locus: neighbouring genes are gained and lost together."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import DEEP_CALL, as_dense
from graphpath.data.matrices import as_sparse
from graphpath.findings.changes import CHANGES, directions, extent
from graphpath.findings.evidence import Catalogue, Evidence
from graphpath.findings.places import LINKED, some_rows, unit_columns

COLUMNS = [
    *("class", "locus", "layer", "change", "genes", "direction", "scale", "size", "frequency"),
    *("class_frequency", "chromosome", "start", "end", "p_value", "fdr", "reversed"),
]

#: The correlation from which two genes cannot be told apart.
_TWINS = 0.95
#: The z, given its arm, from which a peak is focal.
_FOCAL_Z = 4
_FEWEST_BANDS_IN_AN_ARM = 3
#: The z from which mutations and deep events point to a gene. Within 1 of the best is a tie.
_POINTING_Z = 3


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


def locus_table(evidence: Evidence) -> pd.DataFrame:
    """Every locus, the most associated first.

    After `COLUMNS` come the ``output``, its peak's ``z``, and its ``members``: their positions in
    the catalogue, the peak first.
    """
    catalogue, outcome = evidence.catalogue, evidence.catalogue.dataset.outcome
    rows = [row for name in catalogue.copy_number for row in _loci(evidence, name)]
    columns = [*COLUMNS, "output", "z", "members"]
    if not rows:
        return pd.DataFrame(columns=columns)
    table = pd.DataFrame(rows).astype({"start": "Int64", "end": "Int64"})
    # A peak was chosen among all genes, so its FDR is that among all genes.
    peaks = tuple(np.array(table["peak"].tolist()).T)
    z, output = np.nan_to_num(evidence.z[peaks]), peaks[2]
    table = table.join(evidence.gene_tests(peaks, z)).assign(
        output=output,
        z=z,
        frequency=evidence.prevalence[peaks[:2]],
        class_frequency=_class_frequencies(catalogue, *peaks),
        direction=directions(z, outcome, output),
        **{"class": np.array(outcome.classes)[output] if catalogue.outputs > 1 else ""},
    )
    return table.iloc[np.argsort(-np.abs(z), kind="stable")][columns].reset_index(drop=True)


def _class_frequencies(
    catalogue: Catalogue, changes: np.ndarray, genes: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """With several classes, the share of each peak's own class that has its change."""
    shares, labels = np.full(len(genes), np.nan, np.float32), catalogue.dataset.outcome.values
    for change, output in set(zip(changes, outputs, strict=True)) if catalogue.outputs > 1 else ():
        name, way = catalogue.changes[change]
        layer, own = catalogue.layers[name][1], (changes == change) & (outputs == output)
        layer = layer.take(np.flatnonzero(layer.assayed & (labels == output)))
        calls = layer.with_genes(catalogue.genes[genes[own]]).dense()
        changed = CHANGES["copy number"][way] * calls > 0
        shares[own] = changed.sum(axis=0) / np.maximum((calls == calls).sum(axis=0), 1)
    return shares


def _loci(evidence: Evidence, layer: str) -> Iterator[dict[str, object]]:
    catalogue = evidence.catalogue
    pathways, mutated = np.diff(catalogue.members.indptr), _mutated(catalogue, layer)
    burden = mutated.sum(axis=1)
    for arm, genes, calls in _arms(catalogue, layer):
        starts, ends = arm["start"].to_numpy(), arm["end"].to_numpy()
        mutations = mutated[:, genes].toarray()
        for change, sign in CHANGES["copy number"].items():
            index = catalogue.changes.get_loc((layer, change))
            if np.isnan(evidence.z[index, genes]).all():
                continue
            extents = np.asarray(extent(calls, sign))
            correlations, pointers = _correlations(extents), _pointers(extents, mutations, burden)
            for output in range(catalogue.outputs):
                z = evidence.z[index, genes, output]
                for name, held in _divide(arm, correlations, np.nan_to_num(z)).items():
                    if np.isnan(z[held[0]]):
                        continue
                    is_twin = correlations[held[0], held] >= _TWINS
                    listed = held[_reading_order(pointers[held], is_twin, pathways[genes[held]])]
                    yield {
                        "peak": (index, genes[held[0]], output),
                        "members": genes[held],
                        "locus": name,
                        "layer": layer,
                        "change": change,
                        "genes": ", ".join(catalogue.names[genes[listed]]),
                        "scale": "arm" if name[-1] in "pq" else "focal",
                        "size": len(held),
                        "chromosome": name.rstrip("0123456789.")[:-1],
                        "start": np.fmin.reduce(starts[held]),
                        "end": np.fmax.reduce(ends[held]),
                    }


def _mutated(catalogue: Catalogue, layer: str) -> sparse.csc_array:
    """Which of the catalogue's genes are mutated, in the patients whose calls `_arms` gives."""
    rows = some_rows(catalogue.layers[layer][1])
    mutated = sparse.csc_array((len(rows), len(catalogue.genes)), dtype=np.float32)
    for sort, other in catalogue.layers.values():
        if sort == "mutation":
            mutated += as_sparse(other.take(rows).with_genes(catalogue.genes).values) > 0
    return sparse.csc_array(mutated)


def _pointers(extents: np.ndarray, mutations: np.ndarray, burden: np.ndarray) -> np.ndarray:
    """A z for each gene of an arm: how far second hits and deep events single it out.

    Second hits are mutations in the patients who have the change, beyond those patients' share
    of all mutations, so a gene that is merely long has none.
    """
    changed, hits = extents > 0, mutations.sum(axis=0)
    share = (burden @ changed) / max(burden.sum(), 1)
    second_hits = (mutations * changed).sum(axis=0) - share * hits
    deep = (extents >= DEEP_CALL).sum(axis=0)
    usual = np.median(deep)
    scores = (
        second_hits / np.sqrt(hits * share * (1 - share) + 1),
        (deep - usual) / np.sqrt(deep + usual + 1),
    )
    return np.maximum(scores, 0).sum(axis=0)


def _reading_order(pointers: np.ndarray, is_twin: np.ndarray, pathways: np.ndarray) -> np.ndarray:
    """The genes that are pointed to, then the peak's twins, then the rest as they came.

    Where the data cannot choose, the genes in most pathways come first.
    """
    is_pointed = pointers >= _POINTING_Z
    steps_behind = np.where(is_pointed, np.floor(pointers.max() - pointers), np.inf)
    is_tied = is_pointed | is_twin
    return np.lexsort((-pathways * is_tied, ~is_tied, steps_behind))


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
    values = layer.values[some_rows(layer)]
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
