"""What was measured in each patient, to stand beside her terms."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Cohort, Layer, PathwayNetwork, picker
from graphpath.data.burden import burdens
from graphpath.features.encoding import LayerEncoding
from graphpath.findings.changes import WORDS, Layers, readable, symbols, values_at
from graphpath.model.nodes import OTHER_GENES, burden_node

#: A term names up to three genes, from among the patient's largest.
_GENES_NAMED, GENES_CONSIDERED = 3, 25
_COUNTED = {"copy number": "genes gained or lost", "mutation": "mutations"}
_LEVELS = ("genes gained", "genes lost", "genes amplified", "genes deeply deleted")
#: A burden within this factor of the median is neither few nor many.
_ABOUT_TYPICAL = 1.4


class Burden(NamedTuple):
    """Of a layer in training: how many samples have each gene altered, and their median burden."""

    rates: pd.Series
    typical: float


def with_values(
    tables: Mapping[str, pd.DataFrame],
    cohort: Cohort,
    network: PathwayNetwork,
    scales: Mapping[str, LayerEncoding],
    unmeasured: Iterable[str],
    trained: Mapping[str, Burden],
) -> dict[str, pd.DataFrame]:
    """The patients' tables in the cohort's order, with what was measured in each patient.

    A continuous value is high if it is above its gene's centre in ``scales``. A layer that
    ``trained`` lacks is compared with the cohort's own median burden.
    """
    pathways, genes = (
        table.iloc[cohort.samples.get_indexer(table["sample"]).argsort(kind="stable")].reset_index(
            drop=True
        )
        for table in (tables["patient_pathways"], tables["patient_genes"])
    )
    layers = readable(cohort)
    genes = genes.join(_gene_values(genes, cohort, layers, scales))
    pathways = pathways.assign(
        no_measured_gene=(pathways["kind"] == "pathway") & pathways["pathway"].isin(unmeasured),
        value=_covariate_values(pathways, cohort) + _genes_behind(pathways, genes, cohort, network),
        measurement=np.nan,
    )
    for name, (sort, layer) in layers.items():
        if (own := pathways["pathway"] == burden_node(name)).any() and sort != "continuous":
            found = _burden_values(pathways[own], name, sort, layer, trained.get(name))
            for column, values in found.items():
                pathways.loc[own, column] = values
    genes["gene"] = symbols(genes["gene"], cohort)
    return {"patient_pathways": pathways.drop(columns="level"), "patient_genes": genes}


def _burden_values(
    terms: pd.DataFrame, name: str, sort: str, layer: Layer, trained: Burden | None
) -> dict[str, Any]:
    """Copy number is counted at the level that matters most, where the model says which."""
    by_level = burdens(layer, trained.rates if trained else layer.alterations(), [0])[:, 0]
    totals, rows = by_level[:, :2].sum(axis=1), layer.samples.get_indexer(terms["sample"])
    is_split = terms["typical"].notna() & (sort == "copy number")
    counts = np.where(is_split, by_level[rows, terms["level"]], totals[rows]).round()
    typical = terms["typical"].where(is_split, trained.typical if trained else np.nanmedian(totals))
    whole = _COUNTED.get(sort, f"{name} alterations")
    nouns = np.where(is_split, np.array(_LEVELS)[terms["level"]], whole)
    words = [*map(_amount, nouns, counts, typical.round())]
    return {"value": words, "measurement": counts, "typical": typical.round()}


def _amount(noun: str, count: float, typical: float) -> str:
    if np.isnan(count):
        return f"an unmeasured number of {noun}"
    is_far = max(count, typical) > _ABOUT_TYPICAL * min(count, typical)
    return f"{'a usual number of' if not is_far else 'many' if count > typical else 'few'} {noun}"


def _gene_values(
    genes: pd.DataFrame, cohort: Cohort, layers: Layers, scales: Mapping[str, LayerEncoding]
) -> pd.DataFrame:
    """``value`` in words, and the ``measurement`` itself, for each row."""
    rows = cohort.samples.get_indexer(genes["sample"])
    words = np.where(genes["gene"] == OTHER_GENES, "", "unmeasured").astype(object)
    measurements = np.full(len(genes), np.nan, np.float32)
    for name, (sort, layer) in layers.items():
        own = np.flatnonzero(genes["layer"] == name)
        names = genes["gene"].iloc[own]
        measurements[own] = values_at(cohort.layers[name], rows[own], names)
        values = values_at(layer, rows[own], names)
        if sort == "continuous":
            centres = pd.Series(scales[name].centre, scales[name].genes, dtype=np.float32)
            values -= centres.reindex(names).to_numpy()
        for word, cases in zip(WORDS[sort], (values > 0, values < 0, values == 0), strict=True):
            words[own[cases]] = word
    return pd.DataFrame({"value": words, "measurement": measurements})


def _genes_behind(
    terms: pd.DataFrame, genes: pd.DataFrame, cohort: Cohort, network: PathwayNetwork
) -> np.ndarray:
    """For each term that sums genes, those that push it most the way it goes, with her values."""
    keys = [key for key in ("sample", "class") if key in terms]
    genes = genes[(genes["gene"] != OTHER_GENES) & (genes["attribution"] != 0)]
    genes = genes.assign(place=genes.groupby(keys).cumcount())
    genes = genes[genes["place"] < GENES_CONSIDERED]
    texts = np.full(len(terms), "", dtype=object)
    if genes.empty:
        return texts
    cases = terms.groupby(keys, sort=False).ngroup().to_numpy()
    known = pd.MultiIndex.from_frame(terms[keys].drop_duplicates())
    listed = np.full((len(known), GENES_CONSIDERED), -1)
    listed[known.get_indexer(pd.MultiIndex.from_frame(genes[keys])), genes["place"]] = np.arange(
        len(genes)
    )
    features = genes.groupby(["layer", "gene"], sort=False).ngroup().to_numpy()
    members = cohort.membership(network, genes[["layer", "gene"]].drop_duplicates())
    holders = np.diff(members.indptr)
    members = sparse.hstack([members, sparse.csr_array(holders[:, None] == 0)], "csr")
    members.sort_indices()
    columns = pd.Index([*network.ids, OTHER_GENES]).get_indexer(terms["pathway"])

    # A gene is shared equally among its pathways, and those that are not listed have the rest.
    candidates, shares = listed[cases], np.zeros((len(terms), GENES_CONSIDERED), np.float32)
    rows, places = np.nonzero((candidates >= 0) & (columns >= 0)[:, None])
    if len(rows):
        found = features[candidates[rows, places]]
        shares[rows, places] = (members[found, columns[rows]] > 0) / np.maximum(holders[found], 1)
    rest = np.flatnonzero(terms["kind"] == "other")
    shares[rest] = (1 - picker(cases, len(known)) @ shares)[cases[rest]].round(4)
    shares[rest] *= holders[features[candidates[rest]]] > 0
    pushes = shares * np.r_[genes["attribution"], 0][candidates].astype(np.float32)
    pushes *= np.sign(terms["contribution"].to_numpy())[:, None]

    phrases = symbols(genes["gene"], cohort) + " " + genes["value"].to_numpy(object)
    for separator in ["", *[", "] * (_GENES_NAMED - 1)]:
        rows = np.flatnonzero(pushes.max(axis=1) > 0)
        places = pushes[rows].argmax(axis=1)
        texts[rows] += separator + phrases[candidates[rows, places]]
        pushes[rows, places] = 0
    return texts


def _covariate_values(pathways: pd.DataFrame, cohort: Cohort) -> np.ndarray:
    texts = np.full(len(pathways), "", dtype=object)
    terms = pathways[pathways["kind"] == "covariate"]
    # The longest name comes last, and so wins where one column's name begins another's.
    for column in sorted(cohort.covariates, key=lambda name: len(str(name))):
        own = terms[(terms["name"] == str(column)) | terms["name"].str.startswith(f"{column}=")]
        texts[own.index] = [
            "unmeasured" if pd.isna(value) else value if isinstance(value, str) else f"{value:g}"
            for value in cohort.covariates.loc[own["sample"], column]
        ]
    return texts
