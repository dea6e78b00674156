"""External validation by the paper's protocol: two balanced models, with their scores averaged."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphpath.data import Assay, Dataset
from graphpath.errors import InputError, examples
from graphpath.evaluation.metrics import label_columns, score_columns
from graphpath.experiment import Run, RunConfig, evaluate, load_inputs
from graphpath.experiment.preparing import Loaded, configured
from graphpath.experiment.scoring import score
from graphpath.files.spreadsheet import write_csv
from graphpath.inputs import CohortRequest, load_external
from graphpath.plugin import Context
from graphpath.store.models import load_model
from graphpath.studies.folder import StudyFolder
from graphpath.studies.overlap import find_overlap

_FEWEST_OF_A_CLASS = 3


def validate(
    config: RunConfig,
    external: CohortRequest,
    out: Path | str,
    *,
    context: Context | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Train on the cohort of ``config`` and score the samples of ``external`` that it lacks.

    Returns ``validation.csv``: each model's ``tpr``, ``tnr`` and the usual metrics.
    """
    if not (external.cohort or external.omics):
        raise InputError("Name the external cohort with --external, or with --external-omics.")
    config, context = configured(config, context)
    folder = StudyFolder(out, "validate", context, overwrite)
    inputs = load_inputs(config, folder.context)
    unseen, dropped = load_unseen(inputs, external, folder.context)
    summary, predictions = score_external(folder, "balanced", inputs, unseen)
    write_csv(dropped, folder.path / "dropped.csv")
    write_csv(predictions, folder.path / "predictions.csv")
    write_csv(summary, folder.path / "validation.csv")
    return summary


def load_unseen(
    inputs: Loaded, request: CohortRequest, context: Context
) -> tuple[Dataset, pd.DataFrame]:
    """The external samples that are not in training, and the list of those that are."""
    training = inputs.dataset
    if (task := training.outcome.task) != "binary":
        raise InputError(
            f"External validation balances two classes, and this outcome is {task}. Use "
            "'graphpath run', then 'graphpath predict' with the external cohort's labels."
        )
    fields: dict = dict(request) | {"covariates": inputs.config.covariates}
    fields |= {"task": task, "classes": training.outcome.classes}
    context = context.given(settings=with_own_archive(inputs.config))
    external, _ = load_external(inputs.network, context, Assay.of(training.cohort), **fields)
    _tell_coverage(training, external, context)
    dropped = find_overlap(training, external)
    reasons = [f"{count} {why}" for why, count in dropped["reason"].value_counts().items()]
    context.tell(
        f"Dropped {len(dropped)} of {len(external)} external samples that are also in training"
        + (f" ({', '.join(reasons)})." if reasons else ".")
    )
    if len(dropped) == len(external):
        raise InputError(
            f"Every external sample is also in training ({examples(dropped['sample'])}). Name "
            "another cohort; if these are other patients, give them ids of their own."
        )
    return external.take(np.flatnonzero(~external.cohort.samples.isin(dropped["sample"]))), dropped


def with_own_archive(config: RunConfig) -> dict[str, object]:
    """The settings, with the paper's external cohort read from the archive that training was."""
    is_archive = str(config.cohort).endswith(".zip")
    return {"p1000.archive": config.cohort, **config.settings} if is_archive else config.settings


def score_external(
    folder: StudyFolder, name: str, inputs: Loaded, external: Dataset
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each model's rates and metrics on the external samples, and its averaged predictions."""
    config = inputs.config.replace(splits=None, controls=False)
    halves = [
        folder.run(
            f"{name}-{number}",
            f"External validation: balanced fit {number} of {', '.join(config.models)}.",
            Loaded(config, inputs.network, inputs.dataset.take(rows)),
            splits=(),
        )
        for number, rows in enumerate(balanced_halves(inputs.dataset, config.seed), 1)
    ]
    context = folder.context.given(settings=config.settings)
    scored = (_averaged(halves, model, external, config, context) for model in config.models)
    rows, predictions = zip(*scored, strict=True)
    return pd.DataFrame(list(rows)), pd.concat(predictions)


def balanced_halves(dataset: Dataset, seed: int) -> list[np.ndarray]:
    """Two samples with as many of each class, which share none of the larger class.

    Both hold all of the smaller class if the larger is at least twice its size.
    """
    generator = np.random.default_rng(seed)
    classes = (np.flatnonzero(dataset.outcome.values == value) for value in (1, 0))
    smaller, larger = sorted(map(generator.permutation, classes), key=len)
    size = min(len(smaller), len(larger) // 2)
    if size < _FEWEST_OF_A_CLASS:
        raise InputError(
            f"Two balanced models need {2 * _FEWEST_OF_A_CLASS} training samples of the larger "
            f"class, and there are {len(larger)}. Use a larger cohort."
        )
    return [np.sort(np.r_[smaller[end], larger[end]]) for end in (slice(size), slice(-size, None))]


def _averaged(
    halves: list[Run], model: str, external: Dataset, config: RunConfig, context: Context
) -> tuple[dict[str, object], pd.DataFrame]:
    outcome, samples = external.outcome, external.cohort.samples
    fits = [load_model(h, context.registry, model, config.backend, config.device) for h in halves]
    scores = np.mean([score(fit, external.cohort, context).scores for fit in fits], axis=0)
    threshold = float(np.mean([fit.decision.threshold for fit in fits]))
    positive, called = outcome.values == 1, pd.Series(scores >= threshold)
    row: dict[str, object] = {
        "model": model,
        "tpr": called[positive].mean(),
        "tnr": (~called[~positive]).mean(),
        **evaluate(outcome, scores, threshold),
        "threshold": threshold,
        "positives": int(positive.sum()),
        "negatives": int((~positive).sum()),
    }
    names = pd.DataFrame({"model": model, "sample": samples})
    scored = score_columns(outcome.task, outcome.classes, scores, threshold)
    return row, pd.concat([names, label_columns(outcome), scored], axis=1)


def _tell_coverage(training: Dataset, external: Dataset, context: Context) -> None:
    """Unmeasured genes count as unaltered, which pulls scores towards the quieter class."""
    measured = dict.fromkeys(training.cohort.layers, 0)
    for name in measured.keys() & external.cohort.layers.keys():
        layer = external.cohort.layers[name]
        has_value = ~np.isnan(layer.dense()[layer.assayed]).all(axis=0)
        measured[name] = int(training.cohort.layers[name].genes.isin(layer.genes[has_value]).sum())
    if not any(measured.values()):
        raise InputError(
            f"The external cohort's layers ({examples(external.cohort.layers)}) share no gene with "
            f"training's ({examples(measured)}). Name its layers and genes as training does."
        )
    for name, count in measured.items():
        total = len(training.cohort.layers[name].genes)
        context.tell(
            f"{name}: the external cohort measures {count:,} of the {total:,} training genes; "
            "the others count as unaltered.",
            warning=count < total / 2,
        )
