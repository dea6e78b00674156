"""Where a layer's genes lie in the genome."""

import numpy as np
import pandas as pd

from graphpath.data import Layer, as_dense, picker
from graphpath.genes.positions import gene_positions

#: The correlation from which two genes' copy number changes together.
LINKED = 0.7

_BAND = r"^(?:chr)?(?P<chromosome>\d\d?|X|Y)(?P<side>[pq])(?P<number>\d+(?:\.\d+)?)"
_MOST_PATIENTS = 600
_FEWEST_CHANGES_TO_PLACE = 10


def places(layer: Layer, copy_number: bool = False) -> pd.DataFrame:
    """``band, arm, start, end, symbol, inferred, order`` for each of the layer's columns.

    The file's own band comes before the shipped one. A column that is no gene, such as a probe,
    lies where its first gene does. In ``copy_number``, a gene that neither source places is
    ``inferred`` to lie in the band that it follows. ``order`` runs along the genome, and then
    over what has no band.
    """
    targets, names = layer.targets, layer.genes.tolist()
    genes = [next(iter(targets.get(name, ())), name) for name in names] if targets else names
    symbols = pd.Series([layer.symbols.get(gene, gene) for gene in genes], dtype=object)
    shipped = gene_positions()
    known = shipped.reindex(symbols.where(symbols.isin(shipped.index), genes)).set_axis(layer.genes)
    bands = known["band"].astype(object)
    if layer.bands:
        own = _parts(pd.Series(layer.bands, dtype=object).reindex(layer.genes))
        bands = (own["chromosome"] + own["side"] + own["number"]).combine_first(bands)
    unplaced = bands.isna()
    if copy_number and unplaced.any() and not unplaced.all():
        bands[unplaced] = _bands_followed(layer, bands)
    parts = _parts(bands)
    arms = parts["chromosome"] + parts["side"]
    table = pd.DataFrame({"band": bands, "arm": arms}).assign(
        start=known["start_grch38"].where(known["arm"] == arms),
        end=known["end_grch38"].where(known["arm"] == arms),
        symbol=symbols.to_numpy(),
        inferred=unplaced,
    )
    # Bands count outwards from the centromere.
    along = parts["number"].astype(float) * np.where(parts["side"] == "p", -1, 1)
    chromosome = pd.Index(shipped["chromosome"].unique()).get_indexer(parts["chromosome"])
    by_name = layer.genes.argsort().argsort()
    # Names sort into families, which must not be taken for neighbours; hashes do not.
    scattered = pd.util.hash_array(symbols.to_numpy())
    keys = (by_name, scattered, table["start"], along, chromosome, chromosome < 0)
    return table.assign(order=np.lexsort(keys).argsort())


def some_rows(layer: Layer) -> np.ndarray:
    """Enough of the layer's rows to tell which genes change together."""
    rows = np.flatnonzero(layer.assayed)
    if len(rows) > _MOST_PATIENTS:
        rows = rows[np.linspace(0, len(rows) - 1, _MOST_PATIENTS, dtype=int)]
    return rows


def unit_columns(calls: np.ndarray) -> np.ndarray:
    """Centred and of length 1, so that their products are correlations."""
    gaps = np.isnan(calls)
    unit = np.where(gaps, np.float32(0), calls)
    unit -= unit.sum(axis=0) / np.maximum(len(calls) - gaps.sum(axis=0), 1).astype(np.float32)
    unit[gaps] = 0
    unit /= np.maximum(np.sqrt(np.einsum("sg,sg->g", unit, unit)), 1e-3)
    return unit


def _parts(bands: pd.Series) -> pd.DataFrame:
    distinct = pd.Index(bands.dropna().unique(), dtype=object)
    return distinct.str.extract(_BAND).set_axis(distinct).reindex(bands).set_axis(bands.index)


def _bands_followed(layer: Layer, bands: pd.Series) -> np.ndarray:
    """For each gene with no band, as with an outdated symbol, the one it is linked to, if any."""
    codes, names = pd.factorize(bands, sort=True)
    calls = layer.values[some_rows(layer)]
    of_bands = unit_columns(as_dense(calls @ picker(codes, len(names)).T))
    of_genes = as_dense(calls[:, np.flatnonzero(codes < 0)])
    correlations = unit_columns(of_genes).T @ of_bands
    is_telling = (np.abs(of_genes) > 0).sum(axis=0) >= _FEWEST_CHANGES_TO_PLACE
    is_linked = is_telling & (correlations.max(axis=1) >= LINKED)
    return names[correlations.argmax(axis=1)].where(is_linked).to_numpy(object)
