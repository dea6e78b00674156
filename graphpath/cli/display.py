"""The terminal. All text passes through ``plain``, since any of it may come from a user's file."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from graphpath.experiment import Run
    from graphpath.plugin import Context
    from graphpath.plugin.context import Note

# Escape sequences, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_LOG_LINE = 200
_STEPS_IN_A_LOG = 10

_console = Console()
_errors = Console(stderr=True)


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text)), style)


def say(text: str, style: str = "") -> None:
    _console.print(plain(text, style), soft_wrap=True)


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow")


def complain(text: str) -> None:
    _errors.print(plain("Error:", "bold red"), plain(text), soft_wrap=True)


def show_table(frame: pd.DataFrame, title: str = "") -> None:
    """Print the columns, without the index."""
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
    for name in frame:
        table.add_column(plain(name), overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(plain(f"{cell:.3f}" if isinstance(cell, float) else cell) for cell in row))
    say(f"\n{title}", "bold")
    (_console if _console.is_terminal else Console(width=_WIDEST_LOG_LINE)).print(table)


def show_estimates(estimates: pd.DataFrame, sentences: Sequence[str]) -> None:
    """The result in words, then a row for each metric and a column for each model."""
    from graphpath.evaluation.metrics import metric_name

    say(f"\n{sentences[0]}", "bold")
    for sentence in sentences[1:]:
        say(sentence)
    table = estimates.assign(cell=estimates.apply(_with_interval, axis=1))
    table = table.pivot(index="metric", columns="model", values="cell")
    table = table.loc[estimates["metric"].unique(), estimates["model"].unique()]
    table = table.rename(index=metric_name).rename_axis("").reset_index()
    show_table(table, "Test metrics, with 95% intervals over patients")


def _with_interval(row: pd.Series) -> str:
    if math.isnan(row["estimate"]):
        return "undefined"
    interval = "" if math.isnan(row["low"]) else f" ({row['low']:z.3f} to {row['high']:z.3f})"
    return f"{row['estimate']:z.3f}{interval}"


def show_run(run: Run) -> None:
    from graphpath.evaluation.metrics import HEADLINE_METRIC, metric_name

    manifest = run.manifest
    show_estimates(run.table("estimates.csv"), manifest["headline"])
    if column := manifest["design"]["column"]:
        sites, metric = run.table("holdout.csv"), HEADLINE_METRIC[manifest["task"]]
        sites = sites[sites["metric"] == metric]
        sites = sites.assign(result=sites.apply(_with_interval, axis=1))
        shown = sites[["left_out", "patients", "model", "result"]]
        show_table(shown, f"{metric_name(metric)} for each {column} held out")
    for lines in (manifest.get("verdicts"), manifest["findings"]):
        if lines:
            say("\n" + "\n".join(lines))
    say(f"\nBack end: {manifest['backend']}. Report: {run.folder / 'report.html'}")


def show_ablation(estimates: pd.DataFrame, comparison: pd.DataFrame) -> None:
    from graphpath.evaluation.metrics import HEADLINE_METRIC, metric_name

    metric = next(name for name in HEADLINE_METRIC.values() if name in set(estimates["metric"]))
    gaps = comparison.rename(columns={"difference": "estimate"})
    gaps = gaps.assign(difference=gaps.apply(_with_interval, axis=1))
    table = estimates[estimates["metric"] == metric]
    table = table.assign(result=table.apply(_with_interval, axis=1))
    table = table.merge(gaps, how="left", on=["layers", "model", "metric"])
    shown = table[["layers", "model", "result", "difference"]].fillna("")
    show_table(
        shown, f"{metric_name(metric)} and its difference from all layers, with 95% intervals"
    )


def terminal_context() -> Context:
    from graphpath.plugin import Context

    return Context(show=_show_note, track=_track, status=say)


def _show_note(note: Note) -> None:
    (warn if note.warning else say)(note.text)


def _track(items: Sequence[Any], description: str) -> Iterator[Any]:
    """A bar in a terminal; in a log file, a few plain lines."""
    if _console.is_terminal:
        label = TextColumn("{task.description}", markup=False)
        columns = [label, *Progress.get_default_columns()[1:], MofNCompleteColumn()]
        with Progress(*columns, console=_console) as progress:
            yield from progress.track(items, description=plain(description).plain)
        return
    for done, item in enumerate(items, 1):
        yield item
        if done * _STEPS_IN_A_LOG % len(items) < _STEPS_IN_A_LOG:
            say(f"{description}: {done}/{len(items)}")
