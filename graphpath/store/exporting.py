"""One model of a run as one file, which may be given to others."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from graphpath.data import PathwayNetwork
from graphpath.errors import InputError
from graphpath.files.spreadsheet import write_csv
from graphpath.model.default import DefaultModel
from graphpath.plugin.registry import DEFAULT_SOURCE, Registry
from graphpath.store.anonymous import GRAPHPATH_MODELS, anonymous
from graphpath.store.archive import packed
from graphpath.store.card import CARD, INPUTS, card
from graphpath.store.models import SavedModel, load_model, write_fits
from graphpath.store.performance import performance_of
from graphpath.store.run import FORMAT_VERSION, Run, write_atomically, write_manifest
from graphpath.version import __version__

#: Sources whose terms let anyone pass their networks on. KEGG's do not, and a file's are unknown.
_OPEN_SOURCES = {"reactome", "wikipathways", "simulated"}


class NeedsNetwork(InputError):
    """The model cannot score without a network that is not known to be free to pass on."""


def export(
    run: Run,
    out: Path,
    registry: Registry,
    name: str | None = None,
    *,
    with_network: bool = False,
    platform: str | None = None,
    overwrite: bool = False,
) -> str:
    """Write the file, and return its card."""
    model, fitted = load_model(run, registry, name), run.of_models.manifest
    if model.provenance.samples is None:
        raise InputError(f"{run.location} is exported already. Copy it, or export the run again.")
    samples, model = len(model.provenance.samples), anonymous(model)
    if not (with_network := with_network or _is_open(model.network, fitted)):
        model = _without_network(model)
    trained = model.provenance
    manifest = {
        "exported": {
            "format": FORMAT_VERSION,
            "graphpath": __version__,
            "with_network": with_network,
            "platform": platform,
        },
        "task": trained.task,
        "classes": trained.classes,
        "target": " and ".join(trained.outcome_columns),
        "models": [model.name],
        "cohort": {"samples": samples} | fitted.get("cohort", {}) | {"title": None},
        "performance": [each.model_dump() for each in performance_of(run, model.name)],
        "versions": fitted.get("versions", {}),
    }
    if described := fitted.get("estimator"):
        # Its options may be paths, and matter only to fitting it again.
        given = {key: described["parameters"][key] for key in ("model", "network", "covariates")}
        manifest["estimator"] = described | {"parameters": given}
    with TemporaryDirectory() as scratch:
        folder, text = Path(scratch), card(model, manifest)
        write_fits(folder, model)
        write_csv(model.reliance(), folder / INPUTS)
        (folder / CARD).write_text(text, encoding="utf-8")
        write_manifest(folder, manifest)
        _write(out, packed(folder), overwrite)
    return text


def _is_open(network: PathwayNetwork, manifest: Mapping[str, Any]) -> bool:
    if network.source:
        return network.source in _OPEN_SOURCES
    if described := manifest.get("estimator"):
        return not described["parameters"]["network"]
    # Before format 3, only a run that loaded its own inputs recorded their source.
    given = manifest["settings"]
    is_own = manifest["format_version"] < 3 and (given["cohort"] or given["omics"])
    return bool(is_own) and not _OPEN_SOURCES.isdisjoint(given["plugin"] or [DEFAULT_SOURCE])


def _without_network(model: SavedModel) -> SavedModel:
    """One set of all the model's genes stands in for it, so that new files' names are matched."""
    saved_as = model.provenance.models[model.name].saved_as
    is_additive = all(isinstance(fit, DefaultModel) and not fit.attention for fit in model.fits)
    if saved_as in (*GRAPHPATH_MODELS, "pafe-mlp") and not is_additive:
        raise NeedsNetwork(
            f"The scores of {model.name!r} need the genes of its pathways, so the file would hold "
            "the network, which is not known to be free to pass on (KEGG's is not). Fit the model "
            "on Reactome or WikiPathways, or fit 'graphpath' with the setting "
            "graphpath.attention=false, which needs no network to score."
        )
    layers = model.provenance.profile.assay.layers.values()
    genes = {
        gene for each in layers for name in each.genes for gene in each.targets.get(name, [name])
    }
    names = _other_names(model.network.gene_names, genes)
    whole = "(all genes)"
    network = PathwayNetwork([(whole, "All genes")], [(whole, gene) for gene in genes], (), names)
    return replace(model, network=network)


def _other_names(table: pd.DataFrame, genes: set[str]) -> pd.DataFrame:
    """The genes' former symbols and ids, which are public facts and say nothing of any pathway.

    A name that is another gene's too keeps both meanings, or that gene would come to match.
    """
    names, meant = (table[column].str.upper() for column in ("name", "gene"))
    known = {gene.upper() for gene in genes}
    known.update(meant[names.isin(known)])
    known.update(names[meant.isin(known)])
    return table[names.isin(known) | meant.isin(known)]


def _write(out: Path, content: bytes, overwrite: bool) -> None:
    if out.suffix.lower() != ".zip" or out.is_dir():
        raise InputError(f"{out} is not the name of a zip file. Name one, such as model.zip.")
    if out.exists() and not overwrite and out.read_bytes() != content:
        raise InputError(
            f"{out} exists, and is not this model. Choose another name, or overwrite it."
        )
    write_atomically(out, content)
