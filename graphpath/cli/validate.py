from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphpath.cli.display import say, show_table, terminal_context
from graphpath.cli.options import Out, Overwrite, pairs, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="External cohort")


@takes_config(without=("splits", "repeats", "folds", "holdout", "controls", "time", "event"))
def validate(
    config: "RunConfig",
    external: Annotated[str | None, _option("NAME_OR_PATH", "As --cohort.")] = None,
    external_omics: Annotated[list[str] | None, _option("LAYER=FILE", "As --omics.")] = None,
    external_labels: Annotated[str | None, _option("FILE", "As --labels.")] = None,
    external_target: Annotated[str | None, _option("COLUMN", "As --target.")] = None,
    external_positive: Annotated[str | None, _option("VALUE", "As --positive.")] = None,
    external_group: Annotated[str | None, _option("COLUMN", "As --group.")] = None,
    out: Out = Path("graphpath-validation"),
    overwrite: Overwrite = False,
) -> None:
    """Train two balanced models on one cohort, and test their mean score on another."""
    from graphpath import studies
    from graphpath.inputs import CohortRequest

    request = CohortRequest(
        cohort=external,
        omics=pairs(external_omics, "--external-omics"),
        labels=external_labels,
        target=external_target or (config.target if external_labels else None),
        positive=external_positive,
        group=external_group,
    )
    context = terminal_context()
    summary = studies.validate(config, request, out, context=context, overwrite=overwrite)
    show_table(summary, "External validation")
    say(f"\nResults: {out / 'validation.csv'}")
