"""A cohort in its own words and numbers, as a manifest keeps it for the report."""

from typing import Any

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.store.run import MODEL, Run, read_json

_CODE = r"(?i)[-+]?[\d.]+|true|false"


def describe(dataset: Dataset) -> dict[str, Any]:
    outcome = dataset.outcome
    column, names = _class_names(dataset)
    return {
        "title": dataset.title,
        "samples": len(dataset),
        "patients": len(pd.unique(dataset.groups)),
        "class_sizes": {
            name: int(np.sum(outcome.values == code)) for code, name in enumerate(outcome.classes)
        },
        "class_names": names,
        "class_names_from": column,
        "events": None if outcome.events is None else int(outcome.events.sum()),
        "layers": {name: len(layer.genes) for name, layer in dataset.cohort.layers.items()},
        "covariates": dataset.cohort.covariates.columns.tolist(),
    }


def measured_genes(run: Run) -> set[str]:
    """The genes of every training layer, where the run's saved models remember them."""
    path = run.folder / MODEL / "training.json"
    layers = read_json(path)["profile"]["assay"]["layers"] if path.exists() else {}
    return {gene for layer in layers.values() for gene in layer["genes"]}


def _class_names(dataset: Dataset) -> tuple[str | None, dict[str, str]]:
    """Words for classes that are mere codes, from a column that matches them one to one."""
    classes = dataset.outcome.classes
    if classes and pd.Series(classes).str.fullmatch(_CODE).all():
        for column, values in dataset.clinical.items():
            pairs = pd.DataFrame({"code": dataset.outcome.values, "word": values.to_numpy()})
            pairs = pairs.drop_duplicates()
            if len(pairs) == len(classes) == pairs["word"].nunique():
                words = pairs.sort_values("code")["word"].astype(str)
                if not words.str.fullmatch(rf"{_CODE}|\s*").any():
                    return str(column), dict(zip(classes, words, strict=True))
    return None, {}
