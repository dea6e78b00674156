"""The few rows that a reader should see first, and what they come to in words."""

from collections.abc import Mapping

import pandas as pd

from graphpath.findings.evidence import FDR

Tables = Mapping[str, pd.DataFrame]

COLUMNS = [
    *("kind", "class", "id", "name", "change", "direction", "genes", "importance", "fdr"),
    *("pathways", "reversed"),
]

_ROWS_OF_A_KIND = 10
_GENES_LISTED = 5
_ROWS_IN_BRIEF = 3


def findings_table(tables: Tables) -> pd.DataFrame:
    """The groups of pathways, the loci and the genes that pass, each best first."""
    pathways = _passing(tables["pathways"])
    groups = pathways[pathways["representative"]].sort_values("group").head(_ROWS_OF_A_KIND)
    # The test's own account, since the model's direction may be that of another change.
    seen = groups["evidence"].str.extract(
        r": (?P<change>\w+) (?P<direction>(?:towards|away|in mixed).*)"
    )
    parts = {
        "pathway": groups.assign(
            id=groups["pathway"],
            genes=groups["leading_genes"],
            pathways=groups["group"].map(pathways["group"].value_counts()),
            reversed=False,
            **seen,
        )
    }
    if "loci" in tables:
        loci = _passing(tables["loci"]).groupby("class").head(_ROWS_OF_A_KIND)
        listed = [", ".join(genes.split(", ")[:_GENES_LISTED]) for genes in loci["genes"]]
        parts["locus"] = loci.assign(id=loci["locus"], name=loci["locus"], genes=listed)
    if "genes" in tables:
        genes = _passing(tables["genes"])
        # A gene with no known position still travels with its neighbours, whose locus is listed.
        has_loci = "loci" in tables and not tables["loci"].empty
        in_a_locus = genes["change"].isin(["gain", "loss"]) & has_loci
        genes = genes[~in_a_locus].head(_ROWS_OF_A_KIND)
        parts["gene"] = genes.assign(id=genes["gene"], name=genes["gene"], genes="", pathways=None)
    rows = [
        row for kind, part in parts.items() for row in part.assign(kind=kind).to_dict("records")
    ]
    table = pd.DataFrame(rows).reindex(columns=COLUMNS)
    table = table.astype({"class": object, "importance": "float32", "pathways": "Int64"})
    return table.assign(**{"class": table["class"].where(table["class"].notna(), "")})


def headline(tables: Tables) -> str:
    """What passes, in a sentence or two, from a run's tables by name."""
    pathways, findings = tables["pathways"], tables["findings"]
    passing = _passing(pathways)
    if len(passing):
        count, groups = len(passing), passing["group"].nunique()
        text = (
            f"{_counted(count, 'pathway')}, in {_counted(groups, 'group')}, "
            f"{'is' if count == 1 else 'are'} more associated with the outcome than comparable "
            f"genes are (FDR {FDR})."
        )
    elif len(findings):
        text = (
            f"No pathway passes (FDR {FDR}): the signal lies in single genes or loci, and a "
            "pathway's rank reflects which of them it holds."
        )
    elif "importance" in pathways:
        text = (
            f"No pathway passes (FDR {FDR}), nor does any locus or gene that the model uses: "
            "the rankings may be noise."
        )
    else:
        text = f"No pathway passes (FDR {FDR})."
    if len(tables.get("auxiliary", ())):
        largest, top = tables["auxiliary"].iloc[0], pathways["importance"].max()
        if largest["importance"] > top:
            times = f"{largest['importance'] / top:.1f} times" if top else "more than"
            text += f' In the model, "{largest["name"]}" weighs {times} the top pathway.'
    return text


def brief(tables: Tables, class_names: Mapping[str, str] | None = None) -> list[str]:
    """Lines for a terminal: the `headline`, then the first few findings of each kind.

    ``class_names`` has the cohort's words for classes that are mere codes.
    """
    worded = {
        f"{way} {code}": f"{way} {name}"
        for code, name in (class_names or {}).items()
        for way in ("towards", "away from")
    }
    lines = [headline(tables)]
    for row in tables["findings"].groupby("kind").head(_ROWS_IN_BRIEF).itertuples():
        is_group = row.kind == "pathway" and row.pathways > 1
        others = f" and {row.pathways - 1:.0f} like it" if is_group else ""
        genes = f" ({row.genes})" if pd.notna(row.genes) and row.genes else ""
        what = f"{row.change} {worded.get(row.direction, row.direction)}".removeprefix("high in ")
        if row.reversed:
            what += " for its burden and covariates (unadjusted, the other way)"
        lines.append(f"{row.kind.title()} {row.name}{others}{genes}: {what}, FDR {row.fdr:.2g}")
    return lines


def _passing(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["fdr"] <= FDR]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
