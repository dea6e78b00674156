from typing import TYPE_CHECKING

from graphpath.cli.display import say, terminal_context
from graphpath.cli.options import OF_FITTING, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config(without=(*OF_FITTING, "device"))
def fetch(config: "RunConfig") -> None:
    """Download and cache what a run with these options needs, so that it can run offline."""
    from graphpath import experiment
    from graphpath.plugin import cache_folder

    downloads = experiment.fetch(config, terminal_context())
    if downloads:
        say(
            f"{len(downloads)} downloads, the oldest from {min(downloads.values())}, "
            f"are cached in {cache_folder()}."
        )
    else:
        say("These options need no download. Name a source, as in 'graphpath fetch --plugin kegg'.")
