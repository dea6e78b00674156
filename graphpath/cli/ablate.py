from pathlib import Path
from typing import TYPE_CHECKING

from graphpath.cli.display import say, show_ablation, terminal_context
from graphpath.cli.options import Out, Overwrite, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config()
def ablate(
    config: "RunConfig", out: Out = Path("graphpath-ablation"), overwrite: Overwrite = False
) -> None:
    """Compare each omics layer alone with all of them together, on the same splits."""
    from graphpath import studies
    from graphpath.files.spreadsheet import read_csv

    context = terminal_context()
    studies.ablate(config, out, context=context, overwrite=overwrite)
    show_ablation(read_csv(out / "estimates.csv"), read_csv(out / "comparison.csv"))
    say(f"\nResults: {out / 'ablation.csv'}")
