"""Each patient's activity of each pathway, which needs no labels."""

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Cohort, Layer, Matrix, PathwayNetwork, as_dense, picker
from graphpath.features.encoding import LayerEncoding

#: A gene counts up to this many standard deviations, or mutations, so that none is a pathway.
FURTHEST = 4
#: The share of samples in which a gene's call may be missing.
_RARELY = 0.01
#: Dense values are taken a few samples at a time, so that they stay in the processor's cache.
_CELLS_AT_ONCE = 2**19
#: The share of filled cells from which a sparse block is multiplied sooner as a dense one.
_DENSE_FROM = 0.05


def activity_table(
    cohort: Cohort, network: PathwayNetwork, standardise: bool = True
) -> pd.DataFrame:
    """Samples by pathway ids, or by ``layer:id`` with several layers.

    It is NaN where none of a pathway's genes both varies and was measured in the sample.
    """
    tables = []
    for name, given in cohort.layers.items():
        layer = comparable_genes(given)
        if standardise or layer.kind == "calls":
            encoding = LayerEncoding.fit(layer)
            values = activity_values(layer, encoding)
        else:
            genes, targets = layer.genes.tolist(), dict(layer.targets)
            encoding = LayerEncoding(kind="continuous", genes=genes, targets=targets)
            values = _filled_by_sample(layer.dense())
        weights = activity_weights(encoding, network)
        activity, sizes = ulm(values, weights), (weights != 0).sum(axis=0)
        activity[~layer.assayed] = activity[:, sizes == 0] = np.nan
        gaps = layer.gaps() @ picker(layer.genes.get_indexer(encoding.index), len(layer.genes))
        gaps = (gaps @ (weights != 0)).tocoo()
        is_whole = gaps.data == sizes[gaps.col]
        activity[gaps.row[is_whole], gaps.col[is_whole]] = np.nan
        prefix = f"{name}:" if len(cohort.layers) > 1 else ""
        tables.append(pd.DataFrame(activity, cohort.samples, prefix + network.ids))
    return pd.concat(tables, axis=1).rename_axis(index="sample", columns=None)


def comparable_genes(layer: Layer) -> Layer:
    """The layer on the models' scale, less any calls that only some samples' panels have.

    A call that was not measured would count as unaltered, and activity would tell the panel.
    """
    layer = layer.on_model_scale()
    if layer.kind != "calls" or not (gaps := layer.gaps()).nnz:
        return layer
    return layer.with_genes(layer.genes[gaps.sum(axis=0) <= _RARELY * layer.assayed.sum()])


def activity_weights(encoding: LayerEncoding, network: PathwayNetwork) -> sparse.csr_array:
    """(genes, pathways), for the genes of an encoding."""
    features = pd.DataFrame({"layer": "", "gene": encoding.index})
    return network.weights_of(features, {"": encoding.targets})


def activity_values(layer: Layer, encoding: LayerEncoding) -> Matrix:
    """Calls as they are, and other values standardised. ``layer`` is on the models' scale."""
    values = encoding.transform(layer, len(layer.samples))
    stored = values if isinstance(values, np.ndarray) else values.data
    stored.clip(-FURTHEST, FURTHEST, out=stored)
    return values


def layer_activity(layer: Layer, encoding: LayerEncoding, weights: sparse.csr_array) -> np.ndarray:
    """(samples, pathways): the `ulm` of the `activity_values`.

    A sample's activity depends on others only through ``encoding``. It is 0 if it lacks the layer.
    """
    return ulm(activity_values(layer, encoding), weights)


def ulm(values: Matrix, weights: sparse.csr_array) -> np.ndarray:
    """(samples, pathways): the t of the slope of a sample's values on a pathway's weights.

    This is the univariate linear model of Badia-i-Mompel et al. (2022). It is 0 for a pathway
    with no gene, and for a sample whose values are all the same.

    Parameters
    ----------
    values : (samples, genes), with no NaN
    weights : (genes, pathways)
    """
    (samples, genes), precision = values.shape, np.result_type(values.dtype, np.float32)
    t = np.zeros((samples, weights.shape[1]), precision)
    if not genes:
        return t
    by_pathway = sparse.csr_array(weights.T, dtype=np.float64)
    sums, scales = _sums_and_scales(by_pathway)
    by_pathway = sparse.csr_array(by_pathway * scales[:, None], dtype=precision)
    mean_weights = (sums * scales / genes).astype(precision)
    is_dense = values.size > _DENSE_FROM * samples * genes
    step = max(_CELLS_AT_ONCE // (genes if is_dense else len(sums)), 1)
    for start in range(0, samples, step):
        block = values[start : start + step].astype(precision, copy=False)
        block = as_dense(block) if is_dense else block
        sums, scales = (each.astype(precision)[:, None] for each in _sums_and_scales(block))
        correlation = (as_dense(by_pathway @ block.T).T - sums * mean_weights) * scales
        unexplained = np.maximum(1 - correlation**2, 1e-6)
        t[start : start + step] = correlation * np.sqrt(max(genes - 2, 1) / unexplained)
    return t


def _filled_by_sample(values: np.ndarray) -> np.ndarray:
    """A gap takes its sample's mean, which moves no slope."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    means = np.nansum(values, axis=1) / np.maximum((~gaps).sum(axis=1), 1).astype(values.dtype)
    return np.where(gaps, means[:, None], values)


def _sums_and_scales(rows: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum, and what brings it to length 1 once centred; 0 if it is constant."""
    sums = rows.sum(axis=1)
    is_dense = isinstance(rows, np.ndarray)
    squares = np.einsum("rg,rg->r", rows, rows) if is_dense else (rows * rows).sum(axis=1)
    centred = squares - sums**2 / rows.shape[1]
    return sums, 1 / np.sqrt(np.where(centred > 1e-5 * squares, centred, np.inf))
