from pathlib import Path
from typing import TYPE_CHECKING

from graphpath.cli.display import show_run, terminal_context
from graphpath.cli.options import Out, Overwrite, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config()
def run(
    config: "RunConfig", out: Out = Path("graphpath-run"), overwrite: Overwrite = False
) -> None:
    """Fit and test models on repeated splits, explain them, and write a report."""
    from graphpath import experiment
    from graphpath.experiment.heap import reuse_freed_memory

    reuse_freed_memory()
    context = terminal_context()
    show_run(experiment.run(config, out, context=context, overwrite=overwrite))
