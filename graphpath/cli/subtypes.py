from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphpath.cli.display import say, show_table, terminal_context
from graphpath.cli.options import OF_FITTING, Out, Overwrite, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config(without={*OF_FITTING, "models", "device"} - {"seed"})
def subtypes(
    config: "RunConfig",
    k: Annotated[
        int | None,
        typer.Option("--k", metavar="N", help="How many. By default the evidence says, or says 1."),
    ] = None,
    out: Out = Path("graphpath-subtypes"),
    overwrite: Overwrite = False,
) -> None:
    """Find subtypes without labels, test that they are real, and describe them."""
    from graphpath.report.results import RunView
    from graphpath.report.subtypes import headline
    from graphpath.studies.subtypes import configured_subtypes

    found = configured_subtypes(config, k, out, terminal_context(), overwrite)
    if found.k > 1:
        show_table(found.table("summary"))
    say(f"\n{' '.join(headline(RunView.of(found)))}\nReport: {found.report}")
