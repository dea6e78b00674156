"""How well a stored model did on patients whom it had not seen."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from graphpath.evaluation.metrics import HEADLINE_METRIC, metric_name
from graphpath.store.run import Run


class Performance(BaseModel):
    """The headline metric and its 95% interval, which runs of format 1 lack."""

    tested_on: Literal["held-out", "external"]
    metric: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    chance: float | None = None
    patients: int | None = None

    @property
    def beats_chance(self) -> bool:
        return self.low is not None and self.chance is not None and self.low > self.chance

    def __str__(self) -> str:
        count = f"{self.patients:,} " if self.patients else ""
        name, tested = metric_name(self.metric), f"on {count}{self.tested_on} patients"
        if self.estimate is None:
            return f"{name} undefined {tested}"
        if self.low is None or self.chance is None:
            return f"{name} {self.estimate:z.2f} {tested}, with no interval to tell it from chance"
        verdict = "better" if self.beats_chance else "no better"
        doubt = "" if self.beats_chance else ", as far as they can show"
        return (
            f"{name} {self.estimate:z.2f} (95% interval {self.low:z.2f} to {self.high:z.2f}) "
            f"{tested}: {verdict} than chance ({self.chance:.2g}){doubt}"
        )


def performance_of(run: Run, model: str) -> list[Performance]:
    """Held-out, then external, as far as the model was tested."""
    manifest = run.manifest
    if run.is_exported:
        return [Performance(**each) for each in manifest["performance"]]
    if manifest.get("run"):
        return [*performance_of(run.of_models, model), *_estimated(run, model, "external")]
    return _estimated(run, model, "held-out")


def _estimated(run: Run, model: str, tested_on: str) -> list[Performance]:
    metric = HEADLINE_METRIC[run.manifest["task"]]
    if (run.folder / "estimates.csv").exists():
        rows = run.table("estimates.csv")
        rows = rows[rows["metric"] == metric]
    elif (run.folder / "metrics.csv").exists():
        means = run.metrics.groupby("model")[metric].mean()
        rows = pd.DataFrame({"model": means.index, "metric": metric, "estimate": means.to_numpy()})
    else:
        return []
    own = (row.dropna().to_dict() for _, row in rows[rows["model"] == model].iterrows())
    return [Performance.model_validate({"tested_on": tested_on, **row}) for row in own]


def is_proven(performance: Sequence[Performance]) -> bool:
    """Whether the model was tested, and beat chance every time."""
    return bool(performance) and all(each.beats_chance for each in performance)


def account(performance: Sequence[Performance]) -> str:
    """In a sentence."""
    return f"{'; '.join(map(str, performance)) or 'Not tested on held-out patients'}."
