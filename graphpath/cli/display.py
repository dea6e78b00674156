"""The terminal. All text passes through ``plain``, since any of it may come from a user's file."""

from __future__ import annotations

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
_WIDTH_PER_METRIC = 18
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


def show_run(run: Run) -> None:
    summary = run.summary()
    cells = summary.xs("mean", axis=1, level=1).map("{:.3f}".format)
    title = "Test metrics of one split"
    if (repeats := run.manifest["repeats"]) > 1:
        is_narrow = _console.is_terminal and _console.width < _WIDTH_PER_METRIC * cells.shape[1]
        spread = "\n±{:.3f}" if is_narrow else " ± {:.3f}"
        cells += summary.xs("std", axis=1, level=1).map(spread.format)
        title = f"Test metrics: mean ± standard deviation of {repeats} repeats"
    show_table(cells.reset_index(), title)
    for verdict in run.manifest.get("verdicts", ()):
        say(verdict)
    say(f"\nBack end: {run.manifest['backend']}. Report: {run.folder / 'report.html'}")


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
