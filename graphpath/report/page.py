"""report.html: one file that needs no network."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from graphpath.evaluation.metrics import metric_name
from graphpath.report.figures import write_figures
from graphpath.report.figures.network import MOST_EDGES
from graphpath.report.figures.style import colour
from graphpath.report.payload import MOST_GENES, MOST_PATIENTS, payload
from graphpath.report.results import Results

_STRONGEST_EDGES = 10


def write_report(folder: Path) -> Path:
    """Write report.html and figures/ from the files in a run folder."""
    results = Results(folder)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("graphpath.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": _number, "metric_name": metric_name, "records": _records}
    page = environment.get_template("report.html").render(
        results=results,
        manifest=results.manifest,
        figures=write_figures(results),
        payload=payload(results),
        models=_models(results),
        attention=_strongest_attention(results["attention"]),
        most={"genes": MOST_GENES, "patients": MOST_PATIENTS, "edges": MOST_EDGES},
    )
    path = folder / "report.html"
    path.write_text(page, encoding="utf-8")
    return path


def _models(results: Results) -> list[dict[str, Any]]:
    by_model = results["metrics"].groupby("model")[results.metrics]
    means, deviations = by_model.mean(), by_model.std()
    return [
        {"name": name, "colour": colour(n), "mean": means.loc[name], "sd": deviations.loc[name]}
        for n, name in enumerate(results.models)
    ]


def _strongest_attention(attention: pd.DataFrame) -> pd.DataFrame:
    """The links whose weight most exceeds an even share among the target's sources."""
    if attention.empty:
        return attention
    links = attention.groupby(["source", "target"], as_index=False).agg(
        {"weight": "mean", "source_name": "first", "target_name": "first"}
    )
    links["even"] = 1 / links.groupby("target")["weight"].transform("size")
    links["ratio"] = links["weight"] / links["even"]
    return links[links["source"] != links["target"]].nlargest(_STRONGEST_EDGES, "ratio")


def _number(value: float, form: str = ".3f") -> str:
    return "n/a" if pd.isna(value) else format(value, form).replace("-", "\N{MINUS SIGN}")


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.to_dict("records")
