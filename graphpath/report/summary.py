"""What the first screen says."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import pandas as pd

from graphpath.findings.wording import each_arm_once, headline, replication_text
from graphpath.report.plots.rankings import as_tested
from graphpath.report.results import RunView, groups_of
from graphpath.report.words import counted, listed

_ROWS = 9
_REPLICATED_OF_A_KIND = 5


def heading(results: RunView) -> str:
    manifest, classes = results.manifest, results.classes
    target = manifest.get("target") or "the outcome"
    if results.task == "binary":
        column = "" if classes != list(results.names) else f"{target}: "
        return f"{column}{classes[1]} against {classes[0]}"
    if results.task == "survival":
        return f"survival ({target})"
    return f"{target}: {len(classes)} classes" if classes else target


def cohort_name(results: RunView, cohort: dict[str, Any]) -> str | None:
    """Its own title, or else what the user called it."""
    if cohort.get("title"):
        return cohort["title"]
    given = results.manifest.get("settings", {})
    if results.is_validation and cohort is results.cohort:
        given = results.manifest.get("external", {})
    if names := _each(given.get("cohort")):
        return listed(PurePath(name).name for name in names)
    files = [
        PurePath(name) for layer in (given.get("omics") or {}).values() for name in _each(layer)
    ]
    return listed(dict.fromkeys(PurePath(*file.parts[-2:]).as_posix() for file in files)) or None


def _each(given: str | list[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else given or []


def sizes(results: RunView, cohort: dict[str, Any]) -> str:
    """Such as ``504 samples of 451 patients (228 metastatic and 276 primary)``."""
    samples = cohort.get("samples") or results.manifest["samples"]
    text = counted(samples, "sample")
    if cohort.get("patients", samples) != samples:
        text += f" of {counted(cohort['patients'], 'patient')}"
    if parts := class_sizes(results, cohort):
        text += f" ({listed(f'{size:,} {name}' for name, size in parts)})"
    return text


def class_sizes(results: RunView, cohort: dict[str, Any]) -> list[tuple[str, int]]:
    """Each class with its samples, the positive one first; for survival, the events."""
    if cohort.get("events") is not None:
        return [
            ("with an event", cohort["events"]),
            ("censored", cohort["samples"] - cohort["events"]),
        ]
    found = [(results.names[name], size) for name, size in cohort.get("class_sizes", {}).items()]
    return found[::-1] if results.task == "binary" else found


def findings(results: RunView) -> dict[str, Any] | None:
    """The sentence on what passes, and the findings, most of them ``hidden``, or else top ranks."""
    if results["pathways"].empty:
        return None
    if "fdr" not in results["pathways"]:
        text = "This run was made before pathways were tested, and a rank is no test."
    else:
        tables = ("pathways", "findings", "auxiliary", "adjustment", "crosstalk")
        text = headline({name: results[name] for name in tables})
    rows = results["findings"]
    if rows.empty:
        return {"text": text, "rows": _top_ranks(results), "passing": False}
    everything, rows = rows, each_arm_once(rows)
    # Each kind gets a turn, and within a kind each class, before any gets another.
    classes = rows["class"].where(rows["kind"].isin(["locus", "gene"])).astype(str)
    by_class = rows.iloc[rows.groupby([rows["kind"], classes]).cumcount().argsort(kind="stable")]
    turns = by_class.groupby("kind").cumcount().sort_values(kind="stable")
    first = turns.index[:_ROWS].sort_values()
    rows = everything.assign(hidden=~everything.index.isin(first))
    return {"text": text, "rows": rows, "passing": True}


def replication(results: RunView) -> dict[str, Any] | None:
    """The sentence on what held, and the first few findings of each kind."""
    if "replication.csv" not in results.manifest["files"]:
        return None
    table = results["replication"]
    rows = table.groupby("kind", sort=False).head(_REPLICATED_OF_A_KIND)
    return {"text": replication_text(table), "rows": rows}


def class_leaders(results: RunView) -> list[dict[str, Any]]:
    """For each class, the rows of each ranking that most favour it."""
    tables = {"gene": "genes_by_class", "locus": "loci", "pathway": "pathways_by_class"}
    leaders: dict[str, dict[str, Any]] = {name: {"class": name} for name in results.classes}
    for kind, name in tables.items():
        if (table := results[name]).empty:
            continue
        table = table[table["direction"] == "towards " + table["class"]]
        if kind == "pathway":
            table = table.drop_duplicates(["class", "group"])
        elif kind == "gene" and not results["loci"].empty:
            table = table[~(table["change"].isin(["gain", "loss"]) & table["locus"].notna())]
        for of_class, rows in table.groupby("class"):
            leaders[of_class][kind] = rows.head(3).to_dict("records")
    return list(leaders.values())


def _top_ranks(results: RunView) -> pd.DataFrame:
    if results["genes"].empty:
        return pd.DataFrame()
    pathways, genes = as_tested(groups_of(results["pathways"]).head(3)), results["genes"].head(3)
    rows = [
        pathways.assign(kind="pathway", id=pathways["pathway"]),
        genes.assign(kind="gene", id=genes["gene"], name=genes["gene"]),
    ]
    return pd.concat(rows).reindex(
        columns=["kind", "id", "name", "change", "direction", "reversed", "fdr"]
    )


def flattened(entries: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as rows of text, without those that were not given."""
    for key, value in entries.items():
        if isinstance(value, Mapping):
            yield from flattened(value, "" if key == "settings" else f"{within}{key}: ")
        elif isinstance(value, bool):
            yield within + key, "yes" if value else "no"
        elif value or value == 0:
            yield (
                within + key,
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )
