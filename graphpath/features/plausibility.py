"""Naming what cannot be real, and leaving it out, before any fit or test.

The bars are far beyond biology: they catch a code for "missing", a slip of units, or a sample that
was never logged. Values that are merely extreme stay, and scaling tames them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer, as_dense
from graphpath.data.kinds import guess_kind
from graphpath.data.matrices import column_quantiles
from graphpath.errors import InputError, counted, examples

Warn = Callable[[str], None]

#: Codes for "missing". One counts as such if it is this many times any other value of its sign.
_CODES, _CODE_FOLD = (-99999, -9999, -999, -99, -9, 99, 999, 9999, 99999), 3
#: Other values must be this many times the size of the rest, and at most this share of them.
_FOLD, _RARE = 5, 0.05
#: A stray sample is this many times as far from the middle as the usual one, and as the next one.
_FAR, _APART = 6, 2
_MOST_STRAYS = 0.1
_FEWEST_SAMPLES, _FEWEST_GENES = 8, 20
_SAMPLES_SEEN, _GENES_SEEN, _CELLS_SEEN = 200, 500, 50_000


def screened(dataset: Dataset, warn: Warn) -> Dataset:
    """The dataset less its impossible samples and outcomes. Other impossible values become NaN."""
    return screened_rows(dataset, warn)[0]


def screened_rows(dataset: Dataset, warn: Warn) -> tuple[Dataset, np.ndarray]:
    """`screened`, and the rows that it keeps."""
    cohort, pool, outcome = dataset.cohort, dataset.pool, dataset.outcome
    # Harmonising would disguise a pooled study's faults, so its own values are judged.
    raw = replace(cohort, layers={**cohort.layers, **pool.layers}) if pool else cohort
    clean, rows = screened_cohort(raw, warn, dataset.batches)
    if not outcome.classes and (is_odd := _is_impossible(outcome.values[rows])).any():
        odd = rows[is_odd]
        named = _with_values(cohort.samples[odd], outcome.values[odd])
        warn(f"Samples whose outcome cannot be real are left out: {named}.")
        clean, rows = clean.take(np.flatnonzero(~is_odd)), rows[~is_odd]
    if clean is raw:
        return dataset, rows
    kept = dataset if len(rows) == len(dataset) else dataset.take(rows)
    if kept.pool:
        own = {name: clean.layers[name] for name in kept.pool.layers}
        mapped = {name: _with_gaps_of(own[name], kept.cohort.layers[name]) for name in own}
        clean = replace(clean, layers={**clean.layers, **mapped})
        kept = replace(kept, pool=replace(kept.pool, layers=own))
    return replace(kept, cohort=clean, unlabelled=dataset.unlabelled), rows


def screened_cohort(
    cohort: Cohort, warn: Warn, batches: np.ndarray | None = None
) -> tuple[Cohort, np.ndarray]:
    """The same with no outcome. A sample is compared with those of her batch."""
    if batches is None or np.bincount(batches).min() < _FEWEST_SAMPLES:
        batches = np.zeros(len(cohort), int)
    for name, layer in cohort.layers.items():
        cells = _impossible_cells(layer)
        is_stray = _is_stray(name, _blanked(layer, cells), batches)
        is_stray |= np.bincount(cells[0], minlength=len(cohort)) > max(len(layer.genes) / 2, 1)
        if is_stray.any():
            warn(
                f"{name}: samples whose values cannot be real beside the others' are left out: "
                f"{counted(cohort.samples[is_stray])}. Were they logged and scaled like the rest?"
            )
            rows = np.flatnonzero(~is_stray)
            layers = {n: _mended(each, each.take(rows)) for n, each in cohort.layers.items()}
            rest = Cohort(layers, cohort.covariates.iloc[rows])
            rest, kept = screened_cohort(rest, warn, pd.factorize(batches[rows])[0])
            return rest, rows[kept]
    return without_impossible_values(cohort, warn), np.arange(len(cohort))


def without_impossible_values(cohort: Cohort, warn: Warn) -> Cohort:
    """The same samples, with NaN for each cell or covariate that cannot be real."""
    for name, layer in cohort.layers.items():
        rows, columns = cells = _impossible_cells(layer)
        if len(rows):
            places = [
                f"{layer.genes[column]} of {cohort.samples[row]}: {layer.values[row, column]:g}"
                for row, column in zip(rows[:4], columns, strict=False)
            ]
            warn(
                f"{name}: values that cannot be real count as unmeasured: {len(rows):,} "
                f"({examples(places)})."
            )
            cohort = replace(cohort, layers={**cohort.layers, name: _blanked(layer, cells)})
    for column, values in cohort.covariates.select_dtypes("number").items():
        if (is_odd := _is_impossible(values.to_numpy(float, na_value=np.nan))).any():
            named = _with_values(cohort.samples[is_odd], values[is_odd].to_numpy(float))
            warn(
                f"Values of the covariate {column!r} that cannot be real count as missing: {named}."
            )
            cohort = replace(cohort, covariates=cohort.covariates.copy())
            cohort.covariates[column] = values.mask(is_odd)
    return cohort


def _with_values(samples: pd.Index, values: np.ndarray) -> str:
    return counted([f"{name}: {value:g}" for name, value in zip(samples, values, strict=True)])


def _is_impossible(values: np.ndarray) -> np.ndarray:
    codes, limit = _limits(values[~np.isnan(values)])
    return np.isin(values, codes) | (np.abs(values) > limit)


def _limits(values: np.ndarray) -> tuple[list[int], float]:
    """The codes among the values, and the largest size that can be real."""
    is_code = np.isin(values, _CODES)
    others = values[~is_code]
    if not len(others):
        return [], np.inf
    low, high = _CODE_FOLD * min(others.min(), 0), _CODE_FOLD * max(others.max(), 0)
    codes = [code for code in np.unique(values[is_code]) if not low <= code <= high]
    sizes = np.sort(np.abs(others[others != 0]))
    if len(sizes) < _FEWEST_SAMPLES:
        return codes, np.inf
    top = sizes[-1 - int(np.ceil(_RARE * len(sizes))) :]
    # Values with a long tail, as PSA has, can jump as far again as that tail reaches.
    limits = top[:-1] * np.maximum(_FOLD, top[:-1] / sizes[len(sizes) // 2])
    return codes, limits[top[1:] > limits].min(initial=np.inf)


def _impossible_cells(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """Their rows and columns."""
    values, nowhere = layer.values, (np.zeros(0, int), np.zeros(0, int))
    stored = values.ravel("K") if isinstance(values, np.ndarray) else values.data
    seen = np.random.default_rng(0).choice(stored, min(len(stored), _CELLS_SEEN), replace=False)
    if not len(seen := seen[~np.isnan(seen)]):
        return nowhere
    low, high = np.quantile(seen, [0.001, 0.999])
    codes, limit = _limits(np.r_[seen, np.unique(stored[(stored < low) | (stored > high)])])
    if layer.kind == "calls":  # one gene may well have many times the mutations of any other
        limit = np.inf
    if not codes and limit == np.inf:
        return nowhere
    rows, columns = (abs(values) >= min([limit, *np.abs(codes)])).nonzero()
    cells = np.asarray(values[rows, columns])
    suspects, position = np.unique(columns, return_inverse=True)
    # A feature may have a scale of its own.
    usual = pd.DataFrame(as_dense(abs(values[:, suspects]))).median().to_numpy()[position]
    is_odd = np.isin(cells, codes) | (np.abs(cells) > np.maximum(limit, _FOLD * usual))
    return rows[is_odd], columns[is_odd]


def _blanked(layer: Layer, cells: tuple[np.ndarray, np.ndarray]) -> Layer:
    if not len(cells[0]):
        return layer
    values = layer.values.copy()
    values[cells] = np.nan
    return _mended(layer, replace(layer, values=values))


def _mended(faulty: Layer, layer: Layer) -> Layer:
    """A kind that was guessed from faulty values is guessed again."""
    if faulty.origin or faulty.kind != guess_kind(faulty.values, faulty.assayed):
        return layer
    return replace(layer, kind=guess_kind(layer.values, layer.assayed))


def _with_gaps_of(own: Layer, mapped: Layer) -> Layer:
    return replace(mapped, values=np.where(np.isnan(own.dense()), np.nan, mapped.dense()))


def _is_stray(name: str, layer: Layer, batches: np.ndarray) -> np.ndarray:
    """Whether most of each sample's values lie far from those of all the others."""
    is_stray = np.zeros(len(batches), bool)
    if layer.kind in ("calls", "copies") or len(layer.genes) < _FEWEST_GENES:
        return is_stray
    seen = np.sort(layer.genes.argsort()[:: -(-len(layer.genes) // _GENES_SEEN)])
    few = replace(layer, values=layer.values[:, seen], genes=layer.genes[seen])
    values = few.on_model_scale().dense()
    for batch in np.unique(batches):
        rows = np.flatnonzero((batches == batch) & layer.assayed)
        if len(rows) >= _FEWEST_SAMPLES:
            distances = _distances(values[rows])
            ranked = np.sort(distances[distances > 0])
            ranked = ranked[len(ranked) // 2 :]
            bars = np.maximum(_APART * ranked[:-1], _FAR * ranked[:1])
            is_stray[rows] = distances > bars[ranked[1:] > bars].min(initial=np.inf)
    if is_stray.sum() > max(2, _MOST_STRAYS * layer.assayed.sum()):
        raise InputError(
            f"The layer {name!r} holds values on two scales. These samples are far from the rest: "
            f"{counted(layer.samples[is_stray])}. Put all on one scale, or give them as separate "
            "studies, which are harmonised."
        )
    return is_stray


def _distances(values: np.ndarray) -> np.ndarray:
    """Each sample's median deviation over the genes, in units of each gene's median deviation."""
    seen = values[:: -(-len(values) // _SAMPLES_SEEN)]
    middle = column_quantiles(seen, [0.5])[0]
    spread = column_quantiles(np.abs(seen - middle), [0.5])[0]
    if (varies := spread > 0).sum() < _FEWEST_GENES:
        return np.zeros(len(values))
    return column_quantiles((np.abs(values - middle)[:, varies] / spread[varies]).T, [0.5])[0]
