"""The report of a folder of subtypes."""

from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from graphpath.report.figures import Plot, write_figures
from graphpath.report.page import render
from graphpath.report.plots import subtypes as plots
from graphpath.report.results import RunOrFolder, RunView
from graphpath.report.words import counted, listed, p_equals
from graphpath.subtyping import blocks, centroids, null, space

_FDR = 0.05
_REFERENCES = (
    "Tibshirani R, Walther G, Hastie T (2001). Estimating the number of clusters in a data set via "
    "the gap statistic. Journal of the Royal Statistical Society B 63, 411-423.",
    "Liu Y, Hayes DN, Nobel A, Marron JS (2008). Statistical significance of clustering for "
    "high-dimension, low-sample size data. JASA 103, 1281-1293.",
)


def write_report(folder: Path) -> None:
    results = RunView(folder)
    is_marked = results["marker_values"].shape[1] > 1
    wanted: dict[str, list[Plot]] = {
        "evidence": [plots.subtype_evidence, plots.subtype_map],
        "markers": [plots.subtype_markers] if is_marked else [],
        "survival": [] if results["log_rank"].empty else [plots.subtype_survival],
    }
    page = render(
        "subtypes.html",
        results,
        figures=write_figures(results, wanted),
        data=Markup('{"classes": []}'),
        evidence=_evidence(results),
        methods=_methods(results),
        references=[*_REFERENCES, *results.manifest["citations"]],
        **_first_screen(results),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def summary_html(found: RunOrFolder) -> str:
    results = RunView.of(found)
    return render("sections/subtypes.html", results, alone=True, **_first_screen(results))


def headline(results: RunView) -> list[str]:
    """Whether there are subtypes, and whether the clinic bears them out."""
    k, counts = len(results.classes), results.manifest["subtypes"]
    evidence = _evidence(results).set_index("k")["p_value"]
    if k in evidence:
        verdict = "tighter" if evidence[k] <= null.LEVEL else "no tighter"
        lines = [
            f"The {k} subtypes are {verdict} than the best {k} groups of a single cloud with this "
            f"cohort's covariance ({p_equals(evidence[k])})."
        ]
    elif counts["chosen"] == 1:
        lines = [
            f"There is no evidence of subtypes: no division into 2 to {evidence.index.max()} "
            "groups is clearly tighter than that of a single cloud with this cohort's covariance."
        ]
    else:
        lines = []
    if counts["given"] and counts["given"] != counts["chosen"]:
        lines.append(f"The number was given. The evidence would choose {counts['chosen']}.")
    for test in results["log_rank"].dropna().itertuples():
        verdict = "differs" if test.p_value <= _FDR else "does not clearly differ"
        lines.append(f"Survival {verdict} between them (log-rank {p_equals(test.p_value)}).")
    if len(clinical := results["clinical"]):
        related = clinical.loc[clinical["fdr"] <= _FDR, "column"].astype(str)
        named = listed([*related[:5], *[f"{len(related) - 5} more"] * (len(related) > 5)])
        lines.append(f"Clinical columns that differ between them (FDR {_FDR}): {named or 'none'}.")
    return lines


def _evidence(results: RunView) -> pd.DataFrame:
    """So few clouds cannot vouch for a p-value's digits far out, and 0 is shown as "< 0.001"."""
    table = results["evidence"]
    return table.assign(p_value=table["p_value"].mask(table["p_value"] < 0.001, 0))


def _first_screen(results: RunView) -> dict[str, Any]:
    return {"headline": headline(results), "subtype_colour": plots.subtype_colour}


def _methods(results: RunView) -> str:
    manifest, k = results.manifest, len(results.classes)
    layers = listed(
        f"{n} ({counted(size, 'gene')})" for n, size in results.cohort["layers"].items()
    )
    cost = f"{null.COST} for each added subtype"
    if manifest["subtypes"]["given"]:
        choice = f"The number, {k}, was set beforehand."
    elif k == 1:
        choice = f"No number passed with a gap above {cost}."
    else:
        choice = f"Of the numbers that passed, {k} had the widest gap, less {cost}."
    sentences = [
        f"We used GraphPath {manifest['versions']['graphpath']}, with seed "
        f"{manifest['settings']['seed']} and no labels, to look for subtypes among "
        f"{counted(results.cohort['samples'], 'sample')}, from {layers}.",
        f"Up to {blocks.MOST_GENES:,} genes of each layer were reduced to {space.AXES} principal "
        "axes: continuous values as normal scores (in wide layers, less each sample's level and "
        "its trend with intensity), copy number as gains and losses, and mutations "
        "less what burden predicts, beside log burden.",
        "A layer that a sample lacked was predicted from its others, and each sample was scaled to "
        "unit length.",
        f"For each number of groups, the variance that k-means left in up to {null.MOST_TESTED} "
        f"samples was compared, with Bonferroni's correction, with that in {null.DRAWS} single "
        "clouds. These were made by randomly rotating the samples and restoring each gene's "
        "values, and by shuffling mutations with burdens and frequencies kept.",
        choice,
    ]
    if k > 1:
        sentences.append(
            f"k-means was repeated in {centroids.RESAMPLES} random "
            f"{centroids.RESAMPLED_SHARE:.0%} subsets. Each sample took its commonest subtype, and "
            "its confidence is the share that agreed. Markers are given without p-values, since "
            "the same data defined the subtypes."
        )
    if len(results["log_rank"]):
        sentences.append("Survival was compared by the log-rank test.")
    if len(results["clinical"]):
        sentences.append(
            "Clinical columns were compared by chi-squared or Kruskal-Wallis tests, with Benjamini "
            "and Hochberg's false discovery rate."
        )
    return " ".join(sentences)
