from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphpath.cli.display import say, show_table, terminal_context
from graphpath.cli.options import pairs, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig

_COHORT = ("cohort", "omics", "labels", "id", "target", "positive", "time", "event")


@takes_config(only=(*_COHORT, "plugin", "backend", "device", "settings"))
def predict(
    config: "RunConfig",
    run_dir: Annotated[
        Path, typer.Argument(metavar="RUN_DIR", help="The folder of a finished run.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write the scores.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the one that the run explained.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="LAYER=FILE", help="Other samples from the new platform. Repeatable."),
    ] = None,
    at: Annotated[
        list[float] | None,
        typer.Option(metavar="TIME", help="Add the probability of surviving to it. Repeatable."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also split each score among pathways and genes.")
    ] = False,
) -> None:
    """Score new samples with the models that a run saved."""
    from graphpath import experiment

    result = experiment.predict(
        run_dir,
        out,
        model=model,
        reference=pairs(reference, "--reference"),
        at=at or (),
        explain=explain,
        context=terminal_context(),
        **dict(config),
    )
    if len(result.metrics):
        show_table(result.metrics, "Metrics of the labelled samples")
    say(f"Scored {len(result.table)} samples: {', '.join(map(str, result.files))}")
