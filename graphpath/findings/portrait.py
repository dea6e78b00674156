"""What the heatmap of patients draws: a few pathways' activity, and some clinical columns."""

import numpy as np
import pandas as pd

from graphpath.data import Dataset, PathwayNetwork
from graphpath.features.activity import activity_table
from graphpath.findings.evidence import FDR

_MOST_SAMPLES = 400
_PATHWAYS = 25
_MOST_COLUMNS, _MOST_CATEGORIES = 5, 7


def portrait_tables(
    dataset: Dataset, network: PathwayNetwork, pathways: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """The rows of activity.csv and annotation.csv, from a `pathway_table`.

    Pathways that pass a test come first, one of each group. The rest are the most variable, since
    the best of thousands would seem to follow even a random outcome.
    """
    count = min(len(dataset), _MOST_SAMPLES)
    dataset = dataset.take(np.linspace(0, len(dataset) - 1, count, dtype=int))
    activity = activity_table(dataset.cohort, network)
    layers = list(dataset.cohort.layers)
    columns = pd.DataFrame(
        {
            "layer": np.repeat(layers, len(network.ids)),
            "pathway": np.tile(network.ids, len(layers)),
            "spread": activity.std().to_numpy(),
        },
        activity.columns,
    ).join(
        pathways.assign(place=np.arange(len(pathways)))
        .set_index("pathway")
        .filter(["group", "place", "fdr", "activity_fdr", "activity_layer"]),
        on="pathway",
    )
    columns = columns[columns["spread"] > 0]
    passes = (columns[["fdr", "activity_fdr"]] <= FDR).any(axis=1)
    passes &= columns["layer"] == columns["activity_layer"]
    order = np.lexsort((-columns["spread"], columns["place"].where(passes, len(pathways))))
    chosen = columns.iloc[order].drop_duplicates("group").index[:_PATHWAYS]
    tables = {"activity": activity[chosen].round(3), "annotation": _annotation(dataset)}
    return {name: table.rename_axis("sample").reset_index() for name, table in tables.items()}


def _annotation(dataset: Dataset) -> pd.DataFrame:
    """The outcome, the covariates, and then the batch and other columns of a few categories."""
    outcome, name = dataset.outcome, next(iter(dataset.target), "outcome")
    columns = {
        name: np.array(outcome.classes)[outcome.values] if outcome.classes else outcome.values
    }
    if outcome.events is not None:
        event = dataset.target[1] if len(dataset.target) > 1 else "event"
        columns[event] = np.where(outcome.events, "event", "censored")
    for column, values in dataset.cohort.covariates.items():
        columns.setdefault(column, values.to_numpy())
    for column in dict.fromkeys([*dataset.batch_columns, *dataset.clinical]):
        values = dataset.clinical[column].replace("", None)
        is_outcome = bool(outcome.classes) and values.groupby(outcome.values).nunique().max() == 1
        if 1 < values.nunique() <= _MOST_CATEGORIES and not is_outcome:
            columns.setdefault(column, values.to_numpy())
    columns.pop("sample", None)
    return pd.DataFrame(columns, dataset.cohort.samples).iloc[:, :_MOST_COLUMNS]
