from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphpath.cli.display import say, terminal_context
from graphpath.cli.options import OF_FITTING, takes_config
from graphpath.errors import InputError

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


@takes_config(without=(*OF_FITTING, "models", "device"))
def activity(
    config: "RunConfig",
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write the table.")],
    standardise: Annotated[
        bool, typer.Option(help="Standardise each gene first, or score each sample by itself.")
    ] = True,
) -> None:
    """Give each sample's activity of each pathway. No labels are needed, and none are used."""
    from graphpath.files.spreadsheet import write_csv
    from graphpath.studies.activity import configured_activity

    if out.exists() and not out.is_file():
        raise InputError(f"--out {out} is not a file. Name one, such as activity.csv.")
    context = terminal_context()
    table = configured_activity(config, standardise, context)
    if out.exists() and any(map(out.samefile, context.files)):
        raise InputError(f"--out {out} is one of the inputs. Name another file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table.round(4).reset_index(), out)
    say(f"Activity of {table.shape[1]:,} pathways in {len(table):,} samples: {out}")
