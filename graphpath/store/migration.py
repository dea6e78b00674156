"""What earlier formats did not store, worked out from what they did."""

from typing import Any

import numpy as np

from graphpath.data import Assay, LayerAssay, Outcome
from graphpath.evaluation.conformal import Conformal
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.metrics import outcome_of, scores_of
from graphpath.features.encoding import LayerEncoding
from graphpath.harmonising.profile import Profile
from graphpath.harmonising.scale import Scale
from graphpath.store.provenance import Entry, Provenance
from graphpath.store.run import MODEL, Run, read_json


def conformal_of_earlier_format(run: Run, model: str, trained: Provenance) -> Conformal | None:
    """From the run's held-out predictions, in which each sample is taken to be a patient."""
    if trained.task == "survival" or not (run.folder / "predictions.csv").exists():
        return None
    rows = run.predictions.loc[lambda table: table["model"] == model]
    like = Outcome(trained.task, np.zeros(0), trained.classes)
    return Conformal.fit(outcome_of(rows, like), scores_of(rows, like), rows["sample"].to_numpy())


def provenance_of_format_1(run: Run) -> Provenance:
    """It kept a fit for each repeat, and no record of the whole."""
    manifest, options = run.manifest, run.manifest["settings"]
    folders = [f"repeat-{repeat}" for repeat in range(manifest["repeats"])]
    records = [read_json(run.folder / MODEL / each / "training.json") for each in folders]
    fits = [read_json(run.folder / MODEL / each / "model.json")["channels"] for each in folders]
    decision = Decision(threshold=np.mean([record["threshold"] for record in records]))
    layers, levels = fits[0]["encoding"]["layers"], dict[str, set[str]]()
    for part in (part for fit in fits for part in fit["encoding"]["covariates"]):
        levels.setdefault(part["column"], set()).update(filter(None, [part["level"]]))
    assay = Assay(
        layers={name: _assay(name, fits) for name in layers},
        covariates={name: sorted(found) or None for name, found in levels.items()},
    )
    return Provenance(
        task=manifest["task"],
        classes=manifest["classes"],
        outcome_columns=manifest["outcome_columns"],
        positive=options["positive"],
        settings=options["settings"],
        samples=sorted({sample for record in records for sample in record["samples"]}),
        profile=Profile(
            assay=assay,
            scales={
                name: Scale(
                    encoding=LayerEncoding(**layer | {"kind": "continuous"}), origin=layer["kind"]
                )
                for name, layer in layers.items()
                if layer["kind"] != "calls"
            },
            burden=records[0]["burden"],
        ),
        models={
            manifest["explained_model"]: Entry(
                saved_as="graphpath", decision=decision, folders=folders
            )
        },
    )


def _assay(name: str, fits: list[dict[str, Any]]) -> LayerAssay:
    altered: dict[str, int] = {}
    for fit in fits:
        genes = fit["encoding"]["layers"][name]["genes"]
        altered |= zip(genes, fit["rates"].get(name) or [1] * len(genes), strict=True)
    layer = fits[0]["encoding"]["layers"][name]
    looked = kind = layer["kind"]
    if kind == "continuous" and layer["genes"]:
        # Linear values and absolute copy number had no kinds of their own.
        largest, middle = np.quantile(layer["centre"], [1, 0.5])
        looked = "intensities" if largest > 30 else "copies" if 1.5 < middle < 4 else kind
    counts = list(altered.values()) if kind == "calls" else []
    return LayerAssay(kind=kind, looked=looked, genes=list(altered), altered=counts)
