"""The ``model/`` folder: the network, the provenance, and each model's own files."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from graphpath.data import Cohort, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.evaluation.decision import Decision
from graphpath.files.spreadsheet import write_csv
from graphpath.harmonising.profile import Profile
from graphpath.plugin.registry import Registry
from graphpath.store.archive import files_under
from graphpath.store.migration import conformal_of_earlier_format, provenance_of_format_1
from graphpath.store.provenance import Provenance, shared_settings
from graphpath.store.run import MANIFEST, MODEL, Run, read_json, write_manifest
from graphpath.subtyping.centroids import SUBTYPES, Centroids
from graphpath.training import Backend, Capabilities, Explainer, Fitted, Saved

_NETWORK, _PROVENANCE = "network.json", "training.json"
_TABLES = ("pathways", "membership", "edges", "gene_names")


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model that is ready for new samples. It is the mean of its ``fits``, usually one."""

    name: str
    fits: Sequence[Fitted]
    provenance: Provenance
    network: PathwayNetwork

    @property
    def decision(self) -> Decision:
        return self.provenance.models[self.name].decision

    @property
    def profile(self) -> Profile:
        """That to which new samples are harmonised."""
        return self.provenance.models[self.name].profile or self.provenance.profile

    @property
    def explainers(self) -> list[Explainer]:
        """Each fit's ``explain``, or none if the model does not explain itself."""
        return [explain for fit in self.fits if (explain := Capabilities.of(fit).explain)]

    def predict(self, cohort: Cohort) -> np.ndarray:
        """Scores with no check that the model suits the cohort."""
        return np.mean([fit.predict(cohort) for fit in self.fits], axis=0) - self.decision.offset

    def reliance(self) -> pd.DataFrame:
        """``layer, gene, weight``: each feature's share in the scores."""
        if tables := [own() for fit in self.fits if (own := Capabilities.of(fit).reliance)]:
            stacked = pd.concat(tables)
            return (
                stacked.groupby(["layer", "gene"])["weight"].sum() / len(self.fits)
            ).reset_index()
        layers = self.provenance.profile.assay.layers
        rows = [
            (name, gene, 1 / len(layer.genes) / len(layers))
            for name, layer in layers.items()
            for gene in layer.genes
        ]
        return pd.DataFrame(rows, columns=["layer", "gene", "weight"])


def write_provenance(folder: Path, provenance: Provenance, network: PathwayNetwork) -> None:
    """Complete a run's ``model/``, in which each entry's folders are already."""
    tables: dict[str, Any] = {name: getattr(network, name).to_dict("list") for name in _TABLES}
    tables["source"] = network.source
    (folder / MODEL / _NETWORK).write_text(json.dumps(tables), encoding="utf-8")
    (folder / MODEL / _PROVENANCE).write_text(provenance.model_dump_json(), encoding="utf-8")


def write_fits(folder: Path, model: SavedModel) -> None:
    """A ``model/`` of this model alone."""
    savers = [save for fit in model.fits if (save := Capabilities.of(fit).save)]
    if not savers:
        raise InputError(f"The model {model.name!r} cannot be saved: it has no save method.")
    entry = model.provenance.models[model.name]
    for save, name in zip(savers, entry.folders, strict=True):
        (folder / MODEL / name).mkdir(parents=True)
        save(folder / MODEL / name)
    alone = model.provenance.model_copy(update={"models": {model.name: entry}})
    write_provenance(folder, alone, model.network)


def write_model(
    folder: Path,
    model: SavedModel,
    tables: Mapping[str, pd.DataFrame],
    manifest: Mapping[str, Any],
    overwrite: bool,
) -> None:
    """A folder of one model and its tables, which opens as a run does."""
    earlier: list[str] = []
    if overwrite and (folder / MANIFEST).exists() and "estimator" in Run(folder).manifest:
        earlier = Run(folder).manifest["files"]
    if folder.is_file() or set(files_under(folder)).difference(earlier):
        raise InputError(
            f"{folder} is not empty. Name a new folder, or pass overwrite=True if it holds "
            "nothing but a saved estimator."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        write_fits(staged := Path(scratch, "new"), model)
        for name, table in tables.items():
            write_csv(table, staged / f"{name}.csv")
        about = model.provenance.model_dump(include={"task", "classes"}) | {"models": [model.name]}
        write_manifest(staged, about | dict(manifest))
        for name in files_under(folder):
            (folder / name).unlink()
        shutil.copytree(staged, folder, dirs_exist_ok=True)


def load_model(
    run: Run,
    registry: Registry,
    name: str | None = None,
    backend: Backend = "auto",
    device: str = "cpu",
) -> SavedModel:
    """The model of that name, or else the run's first that explains itself, or else its first."""
    where, run = run.location, run.of_models
    folder = run.folder / MODEL
    if not any(file.startswith(f"{MODEL}/") for file in run.manifest["files"]):
        raise InputError(f"{where} has no saved model. Run again with one that can be saved.")
    run.check()
    with _reading(where):
        if run.manifest["format_version"] == 1:
            provenance = provenance_of_format_1(run)
        else:
            provenance = Provenance(**read_json(folder / _PROVENANCE))
        tables = read_json(folder / _NETWORK)
        network = PathwayNetwork(*(pd.DataFrame(tables[table]) for table in _TABLES))
        network.source = tables.get("source")
        name = name or next(iter(provenance.models))
        if name not in provenance.models:
            saved = examples(provenance.models, len(provenance.models))
            raise InputError(f"{where} has no saved model {name!r}. It has {saved}.")
        entry = provenance.models[name]
        if run.manifest["format_version"] < 3:
            entry.decision.conformal = conformal_of_earlier_format(run, name, provenance)
        if run.is_exported:  # a stranger's settings must not name a file or an address
            provenance.settings = shared_settings(provenance)
        load = Centroids.load if entry.saved_as == SUBTYPES else registry.model(entry.saved_as).load
        if not load:
            raise InputError(f"The model {entry.saved_as!r} has no load function. Add one.")
        fits = [load(Saved(folder / each, network, backend, device)) for each in entry.folders]
    return SavedModel(name, fits, provenance, network)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The model in {folder} is damaged ({reason}). Copy it again.") from error
