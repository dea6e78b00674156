"""What each omics layer is worth."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from graphpath.errors import InputError, examples
from graphpath.evaluation.metrics import metric_names
from graphpath.experiment import Run, RunConfig, compare_models, load_inputs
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
    whole = folder.run("all", "Ablation: all layers together.", inputs)
    runs = {layer: run_layer(folder, inputs, layer) for layer in layers} | {ALL_LAYERS: whole}
    tables = {layers: run.metrics for layers, run in runs.items()}
    metrics = pd.concat(tables, names=["layers"]).reset_index(0)
    grouped = metrics.groupby(["layers", "model"], sort=False)[metric_names(whole.metrics)]
    summary = grouped.mean().join(grouped.std().add_suffix("_sd")).reset_index()
    write_csv(metrics, folder.path / "metrics.csv")
    write_csv(_against_all_layers(metrics, whole), folder.path / "comparison.csv")
    write_csv(summary, folder.path / "ablation.csv")
    return summary


def run_layer(folder: StudyFolder, inputs: Loaded, layer: str) -> Run:
    """A sample that lacks the layer stays, unmeasured, so that the splits do not change."""
    dataset = inputs.dataset
    cohort = replace(dataset.cohort, layers={layer: dataset.cohort.layers[layer]})
    alone = inputs._replace(dataset=replace(dataset, cohort=cohort))
    return folder.run(f"only-{layer}", f"Ablation: the layer {layer} alone.", alone)


def _against_all_layers(metrics: pd.DataFrame, whole: Run) -> pd.DataFrame:
    comparisons = {
        model: compare_models(
            rows.assign(model=rows["layers"]).drop(columns="layers"),
            whole.manifest["test_over_train"],
            ALL_LAYERS,
        ).rename(columns={"model": "layers"})
        for model, rows in metrics.groupby("model", sort=False)
    }
    return pd.concat(comparisons, names=["model"]).reset_index(0)
