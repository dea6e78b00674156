from pathlib import Path
from typing import Annotated

import typer

from graphpath.cli.display import say
from graphpath.errors import InputError


def export(
    run_dir: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run, a validation or a saved estimator.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The file to write.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the one that the run explained.")
    ] = None,
    with_network: Annotated[
        bool, typer.Option("--with-network", help="Include a network that you may pass on.")
    ] = False,
    platform: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How training was assayed, for the card.")
    ] = None,
    plugin: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="The file of the model's plugin.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write one model as one file, with no patient's id or values, for others to predict with."""
    from graphpath.plugin import Context
    from graphpath.store import exporting
    from graphpath.store.archive import sha256
    from graphpath.store.run import Run

    registry = Context().registry
    for file in plugin or ():
        registry.add_file(file)
    try:
        card = exporting.export(
            Run(run_dir),
            out,
            registry,
            model,
            with_network=with_network,
            platform=platform,
            overwrite=overwrite,
        )
    except exporting.NeedsNetwork as error:
        raise InputError(f"{error} If you may pass the network on, add --with-network.") from None
    say(f"{card}\nWrote {out} ({out.stat().st_size / 1e3:,.0f} kB). SHA-256: {sha256(out)}")
