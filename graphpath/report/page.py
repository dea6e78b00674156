"""The pages: each is one file that needs no network."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from graphpath.evaluation.metrics import metric_name
from graphpath.explain import FDR
from graphpath.plugin.context import Note
from graphpath.report import payload, summary, validation, words
from graphpath.report.figures import write_figures
from graphpath.report.methods import CONTROLS, methods, references, what_was_fitted
from graphpath.report.plots.style import colour
from graphpath.report.results import RunOrFolder, RunView
from graphpath.store.performance import Performance, account, is_proven, performance_of

_STRONGEST_LINKS = 10
#: Attention below this multiple of an even share is as good as even.
_UNEVEN = 1.1


def write_report(folder: Path) -> Path:
    """Write report.html and figures/ from the files of a run or a validation."""
    results = RunView(folder)
    scores = results.patients()
    terms, genes = results["patient_pathways"], results["patient_genes"]
    page = render(
        "report.html",
        results,
        figures=write_figures(results),
        data=payload.fitting(
            lambda most: (
                _outcome(results)
                | payload.rankings(results, most)
                | payload.patients(results, scores, terms, genes, most["patients"])
            )
        ),
        model=results.lead,
        **_trust(performance_of(results, results.lead)[-1:]),
        attention=_strongest_attention(results["attention"]),
        methods=methods(results),
        references=references(results),
    )
    path = results.folder / "report.html"
    path.write_text(page, encoding="utf-8")
    return path


def write_patients(
    path: Path,
    run: RunOrFolder,
    *,
    scores: pd.DataFrame,
    pathways: pd.DataFrame,
    genes: pd.DataFrame,
    model: str,
    performance: Sequence[Performance],
    threshold: float | None,
    notes: Iterable[Note] = (),
) -> Path:
    """Write the page of new patients, from the three tables of ``predict --explain``."""
    results = RunView.of(run)
    scores = scores.drop(columns="model_performance")
    scores, pathways, genes = (results.in_words(table) for table in (scores, pathways, genes))
    scores = scores.astype(dict.fromkeys(scores.filter(regex="^rank"), float))
    if results.task == "binary" and threshold is not None:
        scores = scores.assign(threshold=threshold)
    data = payload.fitting(
        lambda most: (
            _outcome(results) | payload.patients(results, scores, pathways, genes, most["patients"])
        )
    )
    page = render(
        "patients.html",
        results,
        data=data,
        scores=scores,
        model=model,
        **_trust(performance),
        notes=list(notes),
    )
    path.write_text(page, encoding="utf-8")
    return path


def _trust(performance: Sequence[Performance]) -> dict[str, Any]:
    return {"performance": account(performance), "is_proven": is_proven(performance)}


def summary_html(run: RunOrFolder) -> str:
    """The first screen of a run's or a validation's report, as HTML that needs nothing else."""
    return render("fragment.html", RunView.of(run))


def render(template: str, results: RunView, **values: Any) -> str:
    page = _environment().get_template(template)
    return page.render(results=results, manifest=results.manifest, **values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("graphpath.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = (words.number, words.p_value, words.p_equals, words.counted, words.listed)
    environment.filters["readable"] = words.readable
    environment.filters |= {each.__name__: each for each in (*formats, metric_name)}
    environment.filters["records"] = _records
    environment.globals |= {
        "CONTROLS": CONTROLS,
        "REVERSED": words.REVERSED,
        "summary": summary,
        "validation": validation,
        "what_was_fitted": what_was_fitted,
        "interval": words.interval,
        "colour": colour,
        "FDR": FDR,
    }
    return environment


def _outcome(results: RunView) -> dict[str, Any]:
    return {
        "task": results.task,
        "classes": results.classes,
        "fdr": FDR,
        "reversed": words.REVERSED,
    }


def _strongest_attention(attention: pd.DataFrame) -> pd.DataFrame:
    """The links whose weight most exceeds an even share among the target's sources."""
    if attention.empty:
        return attention
    links = attention.groupby(["source", "target"], as_index=False).agg(
        {"weight": "mean", "source_name": "first", "target_name": "first"}
    )
    links["even"] = 1 / links.groupby("target")["weight"].transform("size")
    links["ratio"] = links["weight"] / links["even"]
    uneven = (links["source"] != links["target"]) & (links["ratio"] > _UNEVEN)
    return links[uneven].nlargest(_STRONGEST_LINKS, "ratio")


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows in which what is missing is None."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
