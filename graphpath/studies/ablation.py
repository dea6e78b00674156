"""What each omics layer is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from graphpath.data import Dataset
from graphpath.errors import InputError, examples
from graphpath.evaluation.assessment import comparison, tested
from graphpath.evaluation.intervals import HeldOut
from graphpath.evaluation.metrics import metric_names
from graphpath.evaluation.missingness import with_every_layer
from graphpath.evaluation.splits import Split, splits_in
from graphpath.experiment import Run, RunConfig, load_inputs
from graphpath.experiment.preparing import Loaded, configured
from graphpath.files.spreadsheet import write_csv
from graphpath.plugin import Context
from graphpath.studies.folder import StudyFolder

ALL_LAYERS = "all layers"


def ablate(
    config: RunConfig, out: Path | str, *, context: Context | None = None, overwrite: bool = False
) -> pd.DataFrame:
    """Run on each layer alone and on all together, with the same samples, splits and seeds.

    Returns ``ablation.csv``: each metric's mean and standard deviation by layer and model.
    """
    config, context = configured(config, context)
    folder = StudyFolder(out, "ablate", context, overwrite)
    inputs = load_inputs(config, folder.context)
    layers = list(inputs.dataset.cohort.layers)
    if len(layers) < 2:
        raise InputError(
            f"The cohort has only the layer {examples(layers)}, so there is nothing to compare. "
            "Give two or more with --omics LAYER=FILE."
        )
    if config.settings.get("missing") == "drop":  # from every run, whichever layers it has
        complete = with_every_layer(inputs.dataset, partial(folder.context.tell, warning=True))
        inputs = inputs._replace(dataset=complete)
    whole = folder.run("all", "Ablation: all layers together.", inputs)
    runs = {layer: run_layer(folder, inputs, layer) for layer in layers} | {ALL_LAYERS: whole}
    tables = {layers: run.metrics for layers, run in runs.items()}
    metrics = pd.concat(tables, names=["layers"]).reset_index(0)
    grouped = metrics.groupby(["layers", "model"], sort=False)[metric_names(whole.metrics)]
    if undefined := int(metrics[metric_names(whole.metrics)].isna().any(axis=1).sum()):
        folder.context.tell(
            f"{undefined} of {len(metrics)} fits have an undefined metric, which the means in "
            "ablation.csv skip. The figures in estimates.csv pool the held-out predictions."
        )
    summary = grouped.mean().join(grouped.std().add_suffix("_sd")).reset_index()
    write_csv(metrics, folder.path / "metrics.csv")
    estimates = {layers: run.table("estimates.csv") for layers, run in runs.items()}
    write_csv(pd.concat(estimates, names=["layers"]).reset_index(0), folder.path / "estimates.csv")
    write_csv(_against_all_layers(runs, inputs.dataset), folder.path / "comparison.csv")
    write_csv(summary, folder.path / "ablation.csv")
    return summary


def run_layer(
    folder: StudyFolder, inputs: Loaded, layer: str, splits: Sequence[Split] | None = None
) -> Run:
    """A sample that lacks the layer stays, unmeasured, so that the splits do not change."""
    dataset = inputs.dataset
    cohort = replace(dataset.cohort, layers={layer: dataset.cohort.layers[layer]})
    alone = inputs._replace(dataset=replace(dataset, cohort=cohort))
    return folder.run(f"only-{layer}", f"Ablation: the layer {layer} alone.", alone, splits=splits)


def compare_runs(models: Mapping[str, tuple[Run, str]], dataset: Dataset) -> pd.DataFrame:
    """As comparison.csv, for a model from each of some runs that share a dataset and its splits."""
    first, _ = next(iter(models.values()))
    held = HeldOut(dataset, splits_in(first.table("splits.csv"), dataset.cohort.samples))
    results = {}
    for name, (run, model) in models.items():
        predictions = run.predictions
        results[name] = tested(held, predictions[predictions["model"] == model])
    return comparison(held, results)


def _against_all_layers(runs: Mapping[str, Run], dataset: Dataset) -> pd.DataFrame:
    order = dict.fromkeys([ALL_LAYERS, *runs])
    comparisons = {
        model: compare_runs({layers: (runs[layers], model) for layers in order}, dataset).rename(
            columns={"model": "layers"}
        )
        for model in runs[ALL_LAYERS].manifest["models"]
    }
    return pd.concat(comparisons, names=["model"]).reset_index(0)
