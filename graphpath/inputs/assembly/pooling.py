"""Several studies as one dataset."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer, PathwayNetwork, Pool
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, counted, examples
from graphpath.harmonising.platforms import FEWEST_IN_REFERENCE
from graphpath.harmonising.scale import Scale
from graphpath.harmonising.sharing import shared_layers, tell_shared
from graphpath.inputs.assembly.overlap import Roster, find_overlap, reasons
from graphpath.inputs.clinical.table import Clinical
from graphpath.inputs.loading import Labelled, as_dataset, read_labelled
from graphpath.plugin import Context

STUDY = "study"
#: Months against days, or years against months, differ by more; follow-up seldom does.
_OTHER_UNIT = 8
_UNIT = re.compile("day|week|month|year")


def load_pooled(
    network: PathwayNetwork,
    context: Context,
    requests: Sequence[Mapping[str, Any]],
    read: Callable[..., Labelled] = read_labelled,
) -> Dataset:
    """The studies that ``requests`` name, on the features that all measure, each patient once."""
    parts: dict[str, Labelled] = {}
    groups, earlier = [], dict[str, Roster]()
    for name, request in zip(_names(requests), requests, strict=True):
        context.tell(f"Study {name}:")
        part = _own_samples(read(network, context, dict(request)), request, requests)
        patients = part.clinical.groups(part.grouping, context)
        for other, samples in earlier.items():
            kept = _unrepeated(name, part, patients, other, samples, context)
            part, patients = _taken(part, kept), patients[kept]
        parts[name], earlier[name] = part, _samples(part, patients)
        groups.append(patients)
    first, measured = next(iter(parts.values())), {name: p.layers for name, p in parts.items()}
    shared = shared_layers(measured)
    tell_shared(measured, shared, context.tell)
    studies = np.repeat(list(parts), [len(each) for each in groups])
    layers = {name: _stacked(each) for name, each in shared.items()}
    clinical = _clinical(parts, studies)
    titles = [part.title or name for name, part in parts.items()]
    whole = replace(first, layers=layers, clinical=clinical, title=" and ".join(titles))
    dataset = as_dataset(whole, context, np.concatenate(groups))
    origins = {
        study: {name: each[number].origin for name, each in shared.items()}
        for number, study in enumerate(parts)
    }
    pool = Pool(studies, {n: each for n, each in layers.items() if each.kind != "calls"}, origins)
    dataset = replace(dataset, pool=pool, batch_columns=("study",))
    return _harmonised(dataset, np.arange(len(dataset)), context)


def harmonised_from(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """A pooled dataset, harmonised anew so that only ``rows`` shape the scale.

    A study that has too few of the rows, as a held-out one has, is its own reference.
    """
    if dataset.pool is None or len(rows) == len(dataset):
        return dataset
    return _harmonised(dataset, rows, Context(show=lambda note: None))


def _harmonised(dataset: Dataset, rows: np.ndarray, context: Context) -> Dataset:
    pool, layers = dataset.pool, dict(dataset.cohort.layers)
    assert pool
    for name, layer in pool.layers.items():
        learned = np.isin(np.arange(len(dataset)), rows) & layer.assayed
        members = {study: pool.studies == study for study in pd.unique(pool.studies).tolist()}
        anchor = max(members, key=lambda study: np.sum(members[study] & learned))
        parts = {
            study: replace(layer.take(np.flatnonzero(among)), origin=pool.origins[study][name])
            for study, among in members.items()
        }
        scale = Scale.of(parts[anchor].take(np.flatnonzero(learned[members[anchor]])))
        values = layer.dense().copy()
        for study, part in parts.items():
            own = np.flatnonzero(learned[members[study]])
            reference = part.take(own) if len(own) >= FEWEST_IN_REFERENCE else None
            if study != anchor and (mapped := _mapped(name, study, part, reference, scale)):
                values[members[study]] = mapped.dense()
                context.tell(
                    f"{name}: {study} is on another platform or scale than {anchor}, and was "
                    "harmonised to it gene by gene, without labels. Each split does this anew."
                )
            elif study != anchor:
                context.tell(f"{name}: {study} is on the scale of {anchor}, and was left as it is.")
        layers[name] = replace(layer, values=values, origin=parts[anchor].origin)
    return replace(dataset, cohort=Cohort(layers, dataset.cohort.covariates))


def _mapped(
    name: str, study: str, layer: Layer, reference: Layer | None, scale: Scale
) -> Layer | None:
    try:
        # Studies of several tissues may be pooled, so their correlations need not agree.
        mapped, change, _ = scale.harmonise(name, layer, reference, min_agreement=0)
    except InputError as error:
        raise InputError(
            f"The {name} values of {study} are on a scale of their own, and harmonising takes "
            f"{FEWEST_IN_REFERENCE} samples from it. Add samples, or leave that study out."
        ) from error
    if not change:
        return None
    # A gene that has no scale to be mapped onto would tell the studies apart.
    unmapped = np.outer(change.samples, ~mapped.genes.isin(scale.encoding.genes))
    return replace(mapped, values=np.where(unmapped, np.float32("nan"), mapped.dense()))


def _stacked(layers: Sequence[Layer]) -> Layer:
    # A layer that keeps its gaps in a way of its own must do the stacking.
    whole = max(layers, key=lambda layer: type(layer) is not Layer).take(np.arange(0))
    for layer in layers:
        whole = whole.followed_by(layer)
    return replace(whole, lists_exome=all(layer.lists_exome for layer in layers))


def _locations(request: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    omics = {("omics", name): file for name, file in request["omics"].items()}
    return {("cohort", ""): request["cohort"], **omics, ("labels", ""): request["labels"]}


def _names(requests: Sequence[Mapping[str, Any]]) -> list[str]:
    """The first part of a path that tells all the studies apart."""
    for locations in zip(*(_locations(request).values() for request in requests), strict=True):
        paths = [PurePath(str(location)) for location in locations]
        for names in ([p.name.split(".")[0] for p in paths], [p.parent.name for p in paths]):
            if all(names) and len({name.casefold() for name in names}) == len(names):
                return names
    return [f"study {number}" for number in range(1, len(requests) + 1)]


def _own_samples(
    part: Labelled, request: Mapping[str, Any], requests: Sequence[Mapping[str, Any]]
) -> Labelled:
    """Where studies share the labels and a layer's file, those list the others' samples too."""
    if not request["labels"] or any(other["labels"] != request["labels"] for other in requests):
        return part
    own = [
        layer.assayed
        for name, layer in part.layers.items()
        if name not in request["omics"]
        or any(other["omics"][name] != request["omics"][name] for other in requests)
    ]
    return _taken(part, np.flatnonzero(np.any(own, axis=0))) if own else part


def _samples(part: Labelled, patients: np.ndarray) -> Roster:
    return Roster(part.clinical.table.index, part.layers, patients, part.clinical.table)


def _taken(part: Labelled, rows: np.ndarray) -> Labelled:
    layers = {name: layer.take(rows) for name, layer in part.layers.items()}
    return replace(part, layers=layers, clinical=part.clinical.of(part.clinical.table.index[rows]))


def _unrepeated(
    name: str, part: Labelled, patients: np.ndarray, other: str, seen: Roster, context: Context
) -> np.ndarray:
    repeated = find_overlap(seen, _samples(part, patients))
    if len(repeated) == len(patients):
        raise InputError(
            f"Every sample of {name} is also in {other} ({reasons(repeated)}: "
            f"{examples(repeated['sample'])}). Name each study once; if these are other patients, "
            "give them ids of their own."
        )
    if len(repeated):
        context.tell(
            f"{name}: left out repeated samples, which are also in {other} ({reasons(repeated)}): "
            f"{counted(repeated['sample'])}.",
            warning=True,
        )
    return np.flatnonzero(~part.clinical.table.index.isin(repeated["sample"]))


def _clinical(parts: Mapping[str, Labelled], studies: np.ndarray) -> Clinical:
    """All the tables, with columns spelled as they first were, and a column of studies."""
    first = next(iter(parts.values())).target
    spelled, tables = {STUDY: STUDY}, []
    for name, part in parts.items():
        if (part.target.task, part.target.positive) != (first.task, first.positive):
            raise InputError(f"{name} has an outcome of its own. Name one for all, with --target.")
        for covariate in part.covariates:
            if covariate.casefold() != STUDY:
                part.clinical.column(covariate)  # refuses a study that lacks it
        pairs = zip(first.columns, part.target.columns, strict=True)
        table = part.clinical.table.assign(**{a: part.clinical.column(b) for a, b in pairs})
        table = table.rename(columns=lambda column: spelled.setdefault(column.casefold(), column))
        tables.append(table.loc[:, ~table.columns.duplicated(keep="last")])
    table = pd.concat(tables).fillna("")
    given = table.get(STUDY, pd.Series("", table.index))
    table[STUDY] = given.where(given != "", studies)
    sources = dict.fromkeys(part.clinical.source for part in parts.values())
    if first.columns:
        _require_one_outcome(parts)
    return Clinical(table, " and ".join(sources))


def _require_one_outcome(parts: Mapping[str, Labelled]) -> None:
    """Labels in other words, or times in another unit, would pass for a difference in patients."""
    for (name, one), (other_name, other) in combinations(parts.items(), 2):
        columns = [(each.clinical, each.target.columns[0]) for each in (one, other)]
        if one.target.task == "survival":
            timed = zip((name, other_name), columns, strict=True)
            require_one_unit({study: (c, table.numbers(c)) for study, (table, c) in timed})
        elif one.target.task != "regression":
            ours, theirs = (set(table.column(c).map(label_key)) for table, c in columns)
            if len(ours) == len(theirs) == 2 and one.target.task != "multiclass" and ours != theirs:
                raise InputError(
                    f"{name} has the labels {examples(sorted(ours))}, and {other_name} has "
                    f"{examples(sorted(theirs))}. Spell them alike, or add --task multiclass."
                )


def require_one_unit(cohorts: Mapping[str, tuple[str, np.ndarray]]) -> None:
    """Each of two named cohorts has the name of its column of survival times, and the times."""
    low, high = sorted(np.quantile(times, 0.9) for _, times in cohorts.values())
    units = {unit[0] for column, _ in cohorts.values() if (unit := _UNIT.search(column.lower()))}
    # Where the columns' own names differ in unit, far less of a gap is needed.
    if high > (2 if len(units) > 1 else _OTHER_UNIT) * low:
        raise InputError(
            f"The times of {' and '.join(cohorts)} reach about {low:g} in one and {high:g} in the "
            "other. Give them in one unit."
        )
