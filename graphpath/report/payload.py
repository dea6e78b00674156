"""The data that the page's script works on, kept small."""

from typing import Any

import numpy as np
import pandas as pd

from graphpath.report.figures.network import drawn_edges
from graphpath.report.results import Results

MOST_GENES = 20_000
MOST_PATIENTS = 10_000
_PATHWAYS_PER_PATIENT = 10
_PATHWAY_COLUMNS = [
    *("rank", "name", "pathway", "importance", "direction", "rank_low", "rank_high"),
    *("top_ten_frequency", "own_share", "size", "degree", "paper_rank", "fdr"),
]
_GENE_COLUMNS = [
    *("rank", "gene", "importance", "direction", "rank_low", "rank_high"),
    *("top_ten_frequency", "pathways", "paper_rank"),
]


def payload(results: Results) -> dict[str, Any]:
    """Tables as lists of columns. Empty for a run that explains no model."""
    if results["pathways"].empty:
        return {}
    return {
        "pathways": _columns(results["pathways"].filter(_PATHWAY_COLUMNS)),
        "genes": _columns(results["genes"].head(MOST_GENES)[_GENE_COLUMNS]),
        "edges": drawn_edges(results).tolist(),
        **_patients(results),
    }


def _patients(results: Results) -> dict[str, Any]:
    terms, genes = results["patient_pathways"], results["patient_genes"]
    keys = ["sample", "class"] if "class" in terms else ["sample"]
    # With several classes, the one with the largest logit is explained.
    patients = terms.loc[terms.groupby("sample")["logit"].idxmax(), [*keys, "logit"]]
    facts = (
        results.of_lead("predictions")
        .drop_duplicates("sample")
        .filter(["sample", "label", "event"])
    )
    patients = patients.merge(facts).head(MOST_PATIENTS)
    positions = patients[keys].assign(patient=np.arange(len(patients)))

    terms = terms.merge(positions)
    place = (terms["kind"] == "pathway").groupby(terms["patient"]).cumsum()
    shown = (terms["kind"] != "other") & (place <= _PATHWAYS_PER_PATIENT)
    terms = terms[shown].sort_values("patient", kind="stable")
    genes = genes.merge(positions)
    genes = genes[genes["repeat"] == genes.groupby("patient")["repeat"].transform("min")]
    genes = genes[genes["gene"] != "(other genes)"].sort_values("patient", kind="stable")
    return {
        "patients": _columns(patients),
        "patientTerms": _by_patient(
            terms, ["kind", "name"], ["contribution", "own"], len(patients)
        ),
        "patientGenes": _by_patient(genes, ["layer", "gene"], ["attribution"], len(patients)),
    }


def _by_patient(
    rows: pd.DataFrame, names: list[str], values: list[str], patients: int
) -> dict[str, Any]:
    """Rows sorted by patient: where each one's start, and each distinct name only once."""
    codes, distinct = pd.MultiIndex.from_frame(rows[names].fillna("")).factorize()
    return {
        "starts": np.searchsorted(rows["patient"], np.arange(patients + 1)).tolist(),
        "names": distinct.tolist(),
        "codes": codes.tolist(),
        **_columns(rows[values]),
    }


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, column in table.items():
        if pd.api.types.is_float_dtype(column):
            columns[name] = [float(f"{x:.5g}") if np.isfinite(x) else None for x in column.tolist()]
        else:
            columns[name] = column.fillna("").tolist()
    return columns
