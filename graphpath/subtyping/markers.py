"""What marks each subtype. These data made the subtypes, so there are effects and no p-values."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from graphpath.data import Dataset, Layer, PathwayNetwork, burden
from graphpath.features.activity import activity_table
from graphpath.findings.changes import CHANGES, WORDS, extent
from graphpath.findings.evidence import Catalogue, Evidence
from graphpath.findings.leading import arms
from graphpath.findings.loci import locus_table
from graphpath.findings.pathways import pathway_table
from graphpath.findings.places import unit_columns

COLUMNS = [
    *("subtype", "kind", "layer", "id", "name", "change", "genes"),
    *("in_subtype", "in_others", "effect"),
]
#: The least difference worth naming: in the share of patients, and in standard deviations.
_LEAST_SHARE, _LEAST_DEVIATIONS = 0.15, 0.5
#: The z, given burden, from which a gene is mutated more often than its patients' others.
_BEYOND_BURDEN = 3
_BURDEN_FOLD = 2
_CANDIDATES, _OF_A_KIND, _GENES_OF_A_LOCUS = 40, 8, 3
#: A smaller pathway only repeats its genes under an obscure name.
_FEWEST_MEMBERS = 10
_MOST_SAMPLES = 3000

#: A marker's words, and its value in each sample, NaN where it was not measured.
Candidate = tuple[dict[str, object], np.ndarray]


def marker_tables(dataset: Dataset, network: PathwayNetwork) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The markers of the dataset's classes, strongest first, and (samples, markers) values.

    ``in_subtype`` and ``in_others`` are the shares of patients with an alteration, or the means
    in standard deviations, and ``effect`` is their difference. Of burden they are the medians,
    and their ratio.
    """
    if len(dataset) > _MOST_SAMPLES:
        dataset = dataset.take(
            np.sort(np.random.default_rng(0).permutation(len(dataset))[:_MOST_SAMPLES])
        )
    evidence, subtypes = _evidence(Catalogue(dataset, network)), dataset.outcome.values
    rows, columns = [], []
    for words, values in (*_loci(evidence), *_genes(evidence), *_pathways(evidence)):
        is_own = subtypes == words["subtype"]
        own, others = pd.Series(values[is_own]).mean(), pd.Series(values[~is_own]).mean()
        is_share = words["change"] not in ("high", "low")
        sign = -1 if words["change"] == "low" else 1
        if sign * (own - others) >= (_LEAST_SHARE if is_share else _LEAST_DEVIATIONS):
            rows.append(words | {"in_subtype": own, "in_others": others, "effect": own - others})
            columns.append(values)
    table = pd.DataFrame([*rows, *_burdens(evidence.catalogue)], columns=[*COLUMNS, "story"])
    table = table.iloc[np.lexsort((-table["effect"].abs(), table["subtype"]))]
    table = table.drop_duplicates(["subtype", "kind", "layer", "story"])
    table = table.groupby(["subtype", "kind", "layer"]).head(_OF_A_KIND)
    table["subtype"] = [dataset.outcome.classes[number] for number in table["subtype"]]
    shown = {row: columns[row] for row in table.index if row < len(columns)}
    return table[COLUMNS], pd.DataFrame(shown, dataset.cohort.samples)


def subtype_name(markers: pd.DataFrame, continuous: Collection[str]) -> str:
    """Such as ``1p and 19q loss, IDH1 mutated``, from one subtype's markers.

    A pathway is named only in the ``continuous`` layers, since "high" reads as expression.
    """
    markers = markers[(markers["kind"] != "pathway") | markers["layer"].isin(continuous)]
    is_alteration = ~markers["change"].isin(["high", "low"])
    alterations = markers[is_alteration & (markers["kind"] != "burden")]
    # Only what at least a third of its patients have describes the subtype.
    alterations = alterations[alterations["in_subtype"] >= 1 / 3].groupby("kind").head(2).head(3)
    parts = [
        f"{' and '.join(rows['name'])} {change}"
        for change, rows in alterations.groupby("change", sort=False)
    ]
    burdens = markers[(markers["kind"] == "burden") & (markers["change"] == "high")]
    parts += [f"high {name}" for name in burdens["name"][:1]]
    graded = markers[~is_alteration & (markers["kind"] != "burden")]
    genes = graded[graded["kind"] == "gene"]
    if len(parts) < 2 and len(genes):
        change = "high" if (genes["change"] == "high").any() else "low"
        parts.append(f"{' and '.join(genes.loc[genes['change'] == change, 'name'][:2])} {change}")
    if len(parts) < 2:
        lacking = markers[(markers["kind"] == "burden") & (markers["change"] == "low")]
        parts += [f"low {name}" for name in lacking["name"][:1]]
    if len(parts) < 2:
        parts += [
            f"{row.name} {row.change}"
            for row in graded.query("kind == 'pathway'").head(1).itertuples()
        ]
    return ", ".join(parts) or "no clear marker"


def _evidence(catalogue: Catalogue) -> Evidence:
    """The cohort's tests, but with copy number unadjusted: a subtype's burden may be its loci."""
    evidence, outcome = Evidence.of(catalogue), catalogue.dataset.outcome
    for name in catalogue.copy_number:
        layer = catalogue.layers[name][1]
        layer = layer.take(rows := np.flatnonzero(layer.assayed))
        members = unit_columns(np.eye(len(outcome.classes), dtype=np.float32)[outcome.values[rows]])
        calls, genes = layer.dense(), catalogue.genes.get_indexer(layer.genes)
        for change, sign in CHANGES["copy number"].items():
            z = unit_columns(np.asarray(extent(calls, sign))).T @ members * np.sqrt(len(rows))
            evidence.z[catalogue.changes.get_loc((name, change)), genes] = np.where(z, z, np.nan)
    return evidence


def _column(layer: Layer, gene: str) -> np.ndarray:
    values = layer.with_genes(pd.Index([gene])).dense()[:, 0]
    return np.where(layer.assayed, values, np.nan)


def _has(values: np.ndarray, sign: int) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, sign * values > 0)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1)


def _loci(evidence: Evidence) -> Iterator[Candidate]:
    """A locus is read at its peak. An arm's loci are one story."""
    catalogue, loci = evidence.catalogue, locus_table(evidence)
    loci = loci[loci["z"] > 0].groupby("output").head(_CANDIDATES)
    peaks = catalogue.genes[[members[0] for members in loci["members"]]].unique()
    layers = {name: catalogue.layers[name][1].with_genes(peaks) for name in catalogue.copy_number}
    for row in loci.assign(arm=arms(loci["locus"])).itertuples():
        values = _column(layers[row.layer], catalogue.genes[row.members[0]])
        words = {"subtype": row.output, "kind": "locus", "layer": row.layer, "story": row.arm}
        words |= {"id": row.locus, "name": row.locus, "change": row.change}
        genes = ", ".join(row.genes.split(", ")[:_GENES_OF_A_LOCUS])
        yield words | {"genes": genes}, _has(values, CHANGES["copy number"][row.change])


def _genes(evidence: Evidence) -> Iterator[Candidate]:
    """Copy number's genes are told by their loci, unless their places are unknown."""
    catalogue = evidence.catalogue
    for position, (name, change) in enumerate(catalogue.changes):
        sort, layer = catalogue.layers[name]
        sign, z = CHANGES[sort][change], np.nan_to_num(evidence.z[position])
        if sort == "copy number":
            z[catalogue.bands != ""] = 0
        ways = {"high": z, "low": -z} if sort == "continuous" else {WORDS[sort][sign < 0]: z}
        for word, scores in ways.items():
            best = np.argsort(-scores, axis=0, kind="stable")[: _OF_A_KIND // len(ways)]
            for (_, subtype), gene in np.ndenumerate(best):
                if scores[gene, subtype] >= _BEYOND_BURDEN:
                    values = _column(layer, catalogue.genes[gene])
                    words = {"subtype": subtype, "kind": "gene", "layer": name, "story": gene}
                    words |= {"id": catalogue.genes[gene], "name": catalogue.names[gene]}
                    values = _standardised(values) if sort == "continuous" else _has(values, sign)
                    yield words | {"change": word}, values


def _pathways(evidence: Evidence) -> Iterator[Candidate]:
    """By activity in the continuous layers, or else in the others. A group is one story."""
    catalogue, pathways = evidence.catalogue, pathway_table(evidence).sort_index()
    cohort, sorts = catalogue.dataset.cohort, [sort for sort, _ in catalogue.layers.values()]
    sizes = catalogue.members.sum(axis=0)
    is_broad = sizes >= min(_FEWEST_MEMBERS, sizes.max())
    for position, name in enumerate(catalogue.layers):
        if "continuous" in sorts and sorts[position] != "continuous":
            continue
        z = np.nan_to_num(evidence.activity[position]) * is_broad[:, None]
        alone = type(cohort)({name: cohort.layers[name]}, cohort.covariates)
        activity = activity_table(alone, catalogue.network).to_numpy()
        for (_, subtype), at in np.ndenumerate(np.argsort(-np.abs(z), axis=0)[:_CANDIDATES]):
            if z[at, subtype]:
                row = pathways.iloc[at]
                words = {
                    "subtype": subtype,
                    "kind": "pathway",
                    "layer": name,
                    "story": row["group"],
                }
                words |= {"id": row["pathway"], "name": row["name"]}
                change = "high" if z[at, subtype] > 0 else "low"
                yield words | {"change": change}, _standardised(activity[:, at])


def _burdens(catalogue: Catalogue) -> Iterator[dict[str, object]]:
    subtypes = catalogue.dataset.outcome.values
    for name, (sort, layer) in catalogue.layers.items():
        if sort == "continuous":
            continue
        counts = pd.Series(burden(layer)[:, :2].sum(axis=1))
        for subtype in np.unique(subtypes):
            own, others = counts[subtypes == subtype].median(), counts[subtypes != subtype].median()
            if abs(np.log(fold := (own + 1) / (others + 1))) >= np.log(_BURDEN_FOLD):
                words = {"subtype": subtype, "kind": "burden", "layer": name, "id": name}
                words |= {"name": f"{name} burden", "change": "high" if fold > 1 else "low"}
                yield words | {"in_subtype": own, "in_others": others, "effect": fold}
