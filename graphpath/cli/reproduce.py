from pathlib import Path
from typing import TYPE_CHECKING

from graphpath.cli.display import say, show_table, terminal_context
from graphpath.cli.options import Out, Overwrite, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config(
    without=("controls", "folds", "holdout", "task", "time", "event"),
    plugin="kegg",
    models=("graphpath-paper",),
)
def reproduce(
    config: "RunConfig", out: Out = Path("graphpath-reproduction"), overwrite: Overwrite = False
) -> None:
    """Run the paper's Tables 2 to 9 and Figures 2 to 4, and write ours beside theirs.

    Here the default source is kegg, and --model adds to the paper's models.
    """
    from graphpath.studies import reproduction

    context = terminal_context()
    for table in reproduction.reproduce(config, out, context=context, overwrite=overwrite):
        show_table(table.text(), table.heading)
        if table.remark:
            say(table.remark)
    say(f"\nResults: {out / reproduction.SUMMARY}")
