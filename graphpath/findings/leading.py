"""The few findings that a reader should see first, and the tables that need no model."""

import pandas as pd

from graphpath.data import Dataset, PathwayNetwork
from graphpath.findings import loci as of_loci
from graphpath.findings.evidence import FDR, Catalogue, Evidence
from graphpath.findings.nuisance import comparable
from graphpath.findings.passing import passing, passing_edges
from graphpath.findings.pathways import pathway_table
from graphpath.findings.retesting import explained_by

_COLUMNS = [
    *("kind", "class", "id", "name", "layer", "change", "direction", "genes", "fdr", "pathways"),
    *("reversed", "explained_by"),
]
_ROWS_OF_A_KIND = 10


def cohort_tables(dataset: Dataset, network: PathwayNetwork) -> dict[str, pd.DataFrame]:
    """``findings``, ``pathways``, ``adjustment`` and, with copy number, the ``loci`` that pass."""
    evidence = Evidence.of(Catalogue(dataset, network))
    return tables_of(evidence, pathway_table(evidence), of_loci.locus_table(evidence))


def tables_of(
    evidence: Evidence,
    pathways: pd.DataFrame,
    loci: pd.DataFrame,
    crosstalk: pd.DataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """As `cohort_tables`, from a `pathway_table`, a `locus_table` and any tests of edges."""
    findings = _leading(passing(evidence, pathways, loci))
    findings = findings.assign(explained_by=explained_by(evidence, findings))[_COLUMNS]
    tables = {"pathways": pathways, "adjustment": _adjustment(evidence)}
    if crosstalk is not None:
        tables["crosstalk"] = crosstalk
        edges = passing_edges(crosstalk).head(_ROWS_OF_A_KIND)
        rows = [*findings.to_dict("records"), *edges.to_dict("records")]
        findings = pd.DataFrame(rows, columns=_COLUMNS)
    tables["findings"] = findings.astype({"pathways": "Int64"})
    if evidence.catalogue.copy_number:
        tables["loci"] = loci.loc[loci["fdr"] <= FDR, of_loci.COLUMNS]
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


def _leading(found: pd.DataFrame) -> pd.DataFrame:
    """One pathway of each group, and no class or arm twice before the others have had a turn.

    A change that a class lacks, or whose direction holds only once adjusted, comes after the rest.
    """
    is_indirect = found["reversed"] | ((found["class"] != "") & (found["sign"] < 0))
    is_indirect &= found["kind"].isin(["locus", "gene"])
    found = found.iloc[is_indirect.argsort(kind="stable")]
    pathways, activities, loci, genes = (
        found[found["kind"] == kind] for kind in ("pathway", "activity", "locus", "gene")
    )
    groups = pathways if len(pathways) else activities
    groups = groups.assign(pathways=groups.groupby("group")["group"].transform("size"))
    loci = _in_turns(loci, [loci["class"], arms(loci["id"])])
    rows = [
        *groups.drop_duplicates("group").index[:_ROWS_OF_A_KIND],
        *_in_turns(loci, [loci["class"]]).groupby("class").head(_ROWS_OF_A_KIND).index,
        *_in_turns(genes, [genes["class"]]).index[:_ROWS_OF_A_KIND],
    ]
    return found.loc[rows].assign(pathways=groups["pathways"].reindex(rows))


def arms(loci: pd.Series) -> pd.Series:
    """``17q`` for ``17q12``."""
    return loci.astype(str).str.rstrip("0123456789.")


def _in_turns(rows: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    return rows.iloc[rows.groupby(keys).cumcount().argsort(kind="stable")]


def _adjustment(evidence: Evidence) -> pd.DataFrame:
    """For each layer, whom the tests used and what they allowed for."""
    dataset = evidence.catalogue.dataset
    return pd.DataFrame(
        {
            "layer": name,
            "samples": (used := int(comparable(dataset, layer).sum())),
            "missing_a_covariate": int(layer.assayed.sum()) - used,
            "batch": " and ".join(dataset.batch_columns),
            "confounded": name in evidence.confounded,
        }
        for name, (_, layer) in evidence.catalogue.layers.items()
    )
