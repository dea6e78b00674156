"""Our results laid beside the paper's, as data frames and as Markdown."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from graphpath.data import Dataset
from graphpath.experiment import Run
from graphpath.studies import paper
from graphpath.studies.ablation import compare_runs


@dataclass(frozen=True)
class NotRun:
    reason: str

    def row(self) -> dict[str, object]:
        return {"note": f"Not run: {self.reason}"}


@dataclass(frozen=True, eq=False)
class Table:
    number: int
    title: str
    frame: pd.DataFrame
    remark: str = ""

    @property
    def heading(self) -> str:
        return f"Table {self.number}: {self.title}"

    def text(self) -> pd.DataFrame:
        """Every cell as it is shown."""
        return self.frame.astype(object).map(_shown)

    def markdown(self) -> str:
        cells = self.text().map(lambda cell: re.sub(r"([\\`*_\[\]<>&|])", r"\\\1", cell))
        rows = [list(cells), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join(filter(None, [f"## {self.heading}", grid, self.remark]))


def means(run: Run | NotRun) -> Mapping[str, object]:
    """A run of one model."""
    if isinstance(run, NotRun):
        return run.row()
    metrics = run.metrics
    return metrics[list(paper.METRICS)].mean().to_dict() | {"auc_sd": metrics["auc"].std()}


def side_by_side(
    key: str,
    ours: Mapping[str, Mapping[str, object]],
    theirs: Mapping[str, Sequence[float]],
    columns: Sequence[str] = paper.METRICS,
) -> pd.DataFrame:
    rows: list[dict[str, object]] = []
    for name, values in ours.items():
        rows.append({key: name, "source": "ours", **values})
        if name in theirs:
            published = dict(zip(columns, theirs[name], strict=True))
            rows.append({key: name, "source": "paper", **published})
    return _frame(rows, [key, "source", *columns])


def p_values(
    model: Run, reference: Run | NotRun, dataset: Dataset, theirs: Sequence[float]
) -> pd.DataFrame:
    """The paper's two-sample t-test, and the test that allows for which patients were sampled."""
    if isinstance(reference, NotRun):
        rows = {"ours": reference.row()}
    else:
        runs = {name: (run, name) for run in (reference, model) for name in run.manifest["models"]}
        tests = compare_runs(runs, dataset).set_index("metric")
        kinds = {"difference": "difference", "p_ttest": "p", "p_corrected": "corrected p"}
        rows = {
            f"ours: {kind}": tests.loc[list(paper.METRICS), column].to_dict()
            for column, kind in kinds.items()
        }
    rows["paper: p"] = dict(zip(paper.METRICS, theirs, strict=True))
    return _frame([{"source": s, **row} for s, row in rows.items()], ["source", *paper.METRICS])


def top_ten(number: int, run: Run, key: str, theirs: Sequence[str]) -> Table:
    """The first ten of ``pathways.csv`` or ``genes.csv``, by the paper's own ranking."""
    best = run.table(f"{key}s.csv").dropna(subset="paper_rank").nsmallest(10, "paper_rank")
    frame = best.filter([key, "name"]).reset_index(drop=True).reindex(range(10))
    frame.insert(0, "rank", range(1, 11))
    published = {_common_name(name) for name in theirs}
    shared = [isinstance(name, str) and _common_name(name) in published for name in frame[key]]
    frame = frame.assign(
        shared=["yes" if is_shared else "no" for is_shared in shared], paper=theirs
    )
    remark = f"{sum(shared)} of our top ten are in the paper's."
    return Table(number, f"top {key}s by output weight", frame, remark)


def _common_name(name: str) -> str:
    """KEGG gives one map the ids ko05200, hsa05200 and map05200."""
    return re.sub(r"^(KO|HSA|MAP)(?=\d{5}$)", "", name.upper())


def _frame(rows: list[dict[str, object]], first: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    others = sorted(frame.columns.difference(first, sort=False), key="note".__eq__)
    return frame.reindex(columns=[*first, *others])


def _shown(cell: object) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.1e}" if 0 < abs(cell) < 0.001 else f"{cell:.3f}"
    return " ".join(str(cell).split())
