"""What the tables of findings come to, in words."""

from collections.abc import Iterator, Mapping

import pandas as pd

from graphpath.findings.evidence import FDR
from graphpath.findings.leading import arms
from graphpath.findings.retesting import HOLDS

Tables = Mapping[str, pd.DataFrame]

#: What one finding of each kind is called, and several.
KINDS = {
    "pathway": ("pathway", "pathways"),
    "activity": ("pathway activity", "pathway activities"),
    "locus": ("locus", "loci"),
    "gene": ("gene", "genes"),
    "crosstalk": ("pair of pathways", "pairs of pathways"),
}
_ROWS_IN_BRIEF = 3
_LOCI_IN_BRIEF = 6


def headline(tables: Tables) -> str:
    """What passes, in a few sentences, from a run's tables by name."""
    return " ".join([*_answers(tables), *_cautions(tables)])


def brief(tables: Tables, class_names: Mapping[str, str] | None = None) -> list[str]:
    """Lines for a terminal: the `headline`, then the first few findings of each kind.

    ``class_names`` has the cohort's words for classes that are mere codes.
    """
    worded = {
        f"{way} {code}": f"{way} {name}"
        for code, name in (class_names or {}).items()
        for way in ("towards", "away from")
    }
    lines, findings = [headline(tables)], each_arm_once(tables["findings"])
    for kind, rows in findings.groupby("kind", sort=False):
        for row in rows.head(_LOCI_IN_BRIEF if kind == "locus" else _ROWS_IN_BRIEF).itertuples():
            name = f"{'Pathway' if kind == 'activity' else kind.title()} {row.name}"
            if pd.notna(row.pathways) and row.pathways > 1:
                name += f" and {row.pathways - 1:.0f} like it"
            if pd.notna(row.genes) and row.genes:
                name += f" ({row.genes})"
            what = f"{row.change} {worded.get(row.direction, row.direction)}"
            if row.reversed:
                what += " for its burden and covariates (unadjusted, the other way)"
            what += f", FDR {row.fdr:.2g}"
            if pd.notna(row.explained_by) and row.explained_by:
                what += f", but explained by {row.explained_by}"
            lines.append(f"{name}: {what}")
    return lines


def each_arm_once(findings: pd.DataFrame) -> pd.DataFrame:
    """Without the loci that lie on the arm of an earlier one."""
    places = arms(findings["id"]).where(findings["kind"] == "locus")
    return findings[places.isna() | ~places.duplicated()]


def replication_text(replication: pd.DataFrame) -> str:
    """How many of the rows of replication.csv held, against how many would by chance."""
    if replication.empty:
        return f"Training has no finding (FDR {FDR}) to look for in the external cohort."
    tested = replication.dropna(subset="p_value")
    untested = len(replication) - len(tested)
    if tested.empty:
        return f"The external cohort can test none of training's findings ({untested:,})."
    parts = [
        f"{rows['held'].eq(True).sum():,} of {_counted(len(rows), kind)}"
        for kind, rows in tested.groupby("kind", sort=False)
    ]
    return (
        f"Of the findings of training, {tested['held'].eq(True).sum():,} of {len(tested):,} held "
        f"in the external cohort (the same direction, at p < {HOLDS}), where "
        f"{len(tested) * HOLDS / 2:,.1f} would by chance: {', '.join(parts)}."
        + (f" It cannot test {untested:,} more." if untested else "")
    )


def _answers(tables: Tables) -> Iterator[str]:
    pathways, kinds = tables["pathways"], set(tables["findings"].get("kind", ()))
    passing = pathways[pathways["fdr"] <= FDR]
    active = (pathways["activity_fdr"] <= FDR).sum() if "activity_fdr" in pathways else 0
    if count := len(passing):
        groups = passing["group"].nunique()
        yield (
            f"{_counted(count, 'pathway')}, in {groups:,} group{'s' * (groups > 1)}, "
            f"{'is' if count == 1 else 'are'} more associated with the outcome than comparable "
            f"genes are (FDR {FDR})."
        )
    elif "activity" in kinds:
        yield f"No pathway is more associated with the outcome than comparable genes (FDR {FDR})."
    elif kinds & {"gene", "locus"}:
        yield f"No pathway passes (FDR {FDR}): the signal lies in single genes or loci."
    else:
        is_noise = "importance" in pathways and not (active or kinds)
        ending = ": the rankings may be noise." if is_noise else "."
        yield f"No pathway passes (FDR {FDR}), nor does any locus or gene{ending}"
    if active:
        caution = "" if count or "activity" in kinds else ", which one gene can bring about"
        yield f"The activity of {_counted(active, 'pathway')} differs with the outcome{caution}."
    if "crosstalk" in kinds:
        pairs = _counted((tables["crosstalk"]["fdr"] <= FDR).sum(), "crosstalk")
        yield f"In {pairs}, the effect of one depends on the other."


def _cautions(tables: Tables) -> Iterator[str]:
    findings = tables["findings"]
    if "explained_by" in findings:
        for column, count in findings["explained_by"].value_counts().items():
            if column:
                yield (
                    f"The column {column} explains {count} of the {len(findings)} leading "
                    f"findings, which do not hold among patients of the same {column}. If it "
                    "is a confounder, name it as a covariate."
                )
    if len(adjustment := tables.get("adjustment", pd.DataFrame())):
        if batch := adjustment["batch"].astype(object).fillna("").iloc[0]:
            yield f"Patients are compared within each {batch}."
        if len(layers := adjustment.loc[adjustment["confounded"], "layer"]):
            yield (
                f"Nothing can be tested in {', '.join(layers)}, where the batch or the covariates "
                "settle the outcome."
            )
        if missing := adjustment["missing_a_covariate"].max():
            yield f"The tests leave out the samples that lack a covariate ({missing:,})."
    if len(tables.get("auxiliary", ())):
        largest, top = tables["auxiliary"].iloc[0], tables["pathways"]["importance"].max()
        if largest["importance"] > top:
            times = f"{largest['importance'] / top:.1f} times" if top else "more than"
            yield f'In the model, "{largest["name"]}" weighs {times} the top pathway.'


def _counted(count: int, kind: str) -> str:
    return f"{count:,} {KINDS[kind][int(count != 1)]}"
