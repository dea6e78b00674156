from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphpath.cli.display import say, show_table, terminal_context
from graphpath.cli.options import pairs, takes_config
from graphpath.errors import InputError

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig

_COHORT = ("cohort", "omics", "labels", "id", "target", "positive", "time", "event")


@takes_config(only=(*_COHORT, "plugin", "backend", "device", "settings"))
def predict(
    config: "RunConfig",
    run_dir: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run's folder, or an exported file.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write the scores.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the one that the run explained.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="LAYER=FILE", help="A usual mix from the new platform. Repeatable."),
    ] = None,
    prevalence: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CLASS=]SHARE", help="In place of --reference, the mix that you expect."
        ),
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
        prevalence=_shares(prevalence) if prevalence else None,
        at=at or (),
        explain=explain,
        context=terminal_context(),
        **dict(config),
    )
    if len(result.metrics):
        show_table(result.metrics, "Metrics of the labelled samples")
    withheld = result.table["prediction"].isna().sum()
    calls = f", and withheld {withheld} calls" if withheld else ""
    say(f"Scored {len(result.table)} samples{calls}: {', '.join(map(str, result.files))}")


def _shares(given: list[str]) -> float | dict[str, float]:
    try:
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        return {name: float(share) for name, share in pairs(given, "--prevalence").items()}
    except ValueError:
        raise InputError(
            "--prevalence takes a share from 0 to 1, such as 0.3, or CLASS=SHARE for each class."
        ) from None
