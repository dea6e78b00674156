"""Training, validation and test parts from a user's file."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphpath.data import Dataset
from graphpath.errors import InputError, examples, suggestion
from graphpath.evaluation.splits import Split, split_generators, what_is_lacking, with_validation
from graphpath.files import read_table, require_columns
from graphpath.files.spreadsheet import unescape
from graphpath.inputs.samples import Joiner


def read_splits(
    path: Path | str, dataset: Dataset, repeats: int | None = None, seed: int = 0
) -> list[Split]:
    """The splits in a table of ``sample, part`` and, if there are several, ``repeat``.

    ``repeats`` takes the first few, or uses a file's only split that many times. Where there is
    no validation part, ``seed`` draws one from the training part.
    """
    table = read_table(path).rename(columns=str.casefold)
    require_columns(table, ["sample", "part"], path)
    parts = table["part"].str.casefold()
    for line, part in parts[~parts.isin(Split._fields)].items():
        mend = suggestion(part, Split._fields)
        raise InputError(f"{path}, line {line}: the part is {part!r}. {mend}")
    placed = pd.DataFrame(
        {
            "repeat": _repeat_numbers(table, path),
            "row": _rows_of(table["sample"].map(unescape), dataset.cohort.samples, path),
            "part": parts.to_numpy(),
        }
    ).drop_duplicates()
    splits = [
        _checked_split(rows, dataset, f"{path}, repeat {repeat}")
        for repeat, rows in placed.groupby("repeat")
    ]
    if len(splits) == 1:
        splits *= repeats or 1
    if not splits or len(splits) < (repeats or 0):
        raise InputError(f"{path} holds only {len(splits)} splits. Add more, or lower --repeats.")
    splits = splits[:repeats]
    tested = np.unique(np.concatenate([split.test for split in splits]))
    _require("test", what_is_lacking(dataset.outcome.take(tested), every_class=False), str(path))
    return [
        split if len(split.validation) else with_validation(dataset, split.train, split.test, rng)
        for split, rng in zip(splits, split_generators(seed, len(splits)), strict=True)
    ]


def _repeat_numbers(table: pd.DataFrame, path: Path | str) -> np.ndarray:
    if "repeat" not in table:
        return np.zeros(len(table), int)
    numbers = pd.to_numeric(table["repeat"], errors="coerce")
    for line, repeat in table["repeat"][numbers % 1 != 0].items():
        raise InputError(f"{path}, line {line}: the repeat is {repeat!r}. Use whole numbers.")
    return numbers.to_numpy(int)


def _rows_of(ids: pd.Series, samples: pd.Index, path: Path | str) -> np.ndarray:
    names = pd.Index(ids.unique())
    matched, found = Joiner([names, samples]).pairs(names, samples)
    rows = dict(zip(names[matched], found, strict=True))
    if unknown := [name for name in names if name not in rows]:
        raise InputError(
            f"{path} names {len(unknown)} samples that have no outcome or no omics data "
            f"({examples(unknown)}); the cohort has {examples(samples)}. Correct or remove them."
        )
    return ids.map(rows).to_numpy(int)


def _checked_split(placed: pd.DataFrame, dataset: Dataset, place: str) -> Split:
    patients = dataset.groups[placed["row"]]
    straddling = placed["part"].groupby(patients).transform("nunique") > 1
    if straddling.any():
        samples = dataset.cohort.samples[placed["row"][straddling]].unique()
        raise InputError(
            f"{place}: {examples(samples)} put one patient in more than one part. "
            "Keep all samples of a patient in the same part."
        )
    split = Split(*(np.sort(placed["row"][placed["part"] == part]) for part in Split._fields))
    train, validation, test = map(dataset.outcome.take, split)
    _require("train", what_is_lacking(train, every_class=True), place)
    if len(validation):
        _require("validation", what_is_lacking(validation, every_class=False), place)
    _require("test", None if len(test) else "no samples", place)
    return split


def _require(part: str, lacking: str | None, place: str) -> None:
    if lacking:
        raise InputError(
            f"{place}: the {part} part has {lacking}. Move some there: models learn from 'train', "
            "stop and choose thresholds on 'validation', if there is one, and are scored on 'test'."
        )
