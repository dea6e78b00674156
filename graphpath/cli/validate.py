from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphpath.cli.display import say, show_estimates, show_table, terminal_context
from graphpath.cli.options import Out, Overwrite, pairs, takes_config

if TYPE_CHECKING:
    from graphpath.experiment import RunConfig


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="External cohort")


_Column = Annotated[str | None, _option("COLUMN", "Default: as in training.")]


@takes_config(without=("splits", "repeats", "folds", "holdout", "controls"))
def validate(
    config: "RunConfig",
    external: Annotated[str | None, _option("NAME_OR_PATH", "As --cohort.")] = None,
    external_omics: Annotated[list[str] | None, _option("LAYER=FILE", "As --omics.")] = None,
    external_labels: Annotated[str | None, _option("FILE", "As --labels.")] = None,
    external_id: Annotated[str | None, _option("COLUMN", "As --id.")] = None,
    external_target: _Column = None,
    external_positive: Annotated[str | None, _option("VALUE", "Default: as in training.")] = None,
    external_time: _Column = None,
    external_event: _Column = None,
    external_group: Annotated[str | None, _option("COLUMN", "As --group.")] = None,
    external_set: Annotated[
        list[str] | None, _option("KEY=VALUE", "As --set, for reading this cohort alone.")
    ] = None,
    out: Out = Path("graphpath-validation"),
    overwrite: Overwrite = False,
) -> None:
    """Train on the whole of one cohort, and test on another."""
    from graphpath import studies
    from graphpath.experiment import Run
    from graphpath.findings.wording import replication_text
    from graphpath.inputs import CohortRequest

    request = CohortRequest(
        cohort=external,
        omics=pairs(external_omics, "--external-omics"),
        labels=external_labels,
        id=external_id,
        target=external_target,
        positive=external_positive,
        time=external_time,
        event=external_event,
        group=external_group,
    )
    summary = studies.validate(
        config,
        request,
        out,
        context=terminal_context(),
        overwrite=overwrite,
        external_settings=pairs(external_set, "--external-set"),
    )
    finished = Run(out)
    show_estimates(finished.table("estimates.csv"), finished.manifest["headline"])
    shown = "^(model|t[pn]r|concordance|calibration_(slope|intercept)|coverage|called)$"
    show_table(summary.filter(regex=shown), "Also")
    say(f"\n{replication_text(finished.tables['replication'])}")
    say(f"\nResults: {out / 'validation.csv'}. Report: {out / 'report.html'}")
