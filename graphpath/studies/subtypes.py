"""Subtypes from files or objects that need no labels, written as a folder that `predict` opens."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Outcome, PathwayNetwork
from graphpath.errors import InputError, examples
from graphpath.evaluation.batches import with_declared_batch
from graphpath.experiment import RunConfig
from graphpath.experiment.identity import Identity, digest_data, hash_files
from graphpath.experiment.preparing import configured, with_network
from graphpath.experiment.workspace import Workspace
from graphpath.explain.embedding import tsne
from graphpath.features.plausibility import screened
from graphpath.findings.changes import readable
from graphpath.inputs import load_network
from graphpath.inputs.assembly.pooling import load_pooled
from graphpath.inputs.clinical.outcomes import Target
from graphpath.inputs.clinical.table import Clinical
from graphpath.inputs.loading import as_dataset, read_everyone
from graphpath.plugin import Context
from graphpath.store.description import describe
from graphpath.store.models import SavedModel, write_model
from graphpath.store.provenance import Entry, Provenance
from graphpath.store.run import Run, write_manifest
from graphpath.subtyping import clinic, markers, null
from graphpath.subtyping.centroids import SUBTYPES, Atlas, Centroids

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

FEWEST_SAMPLES = 10
_MOST_K = 50
_MOST_DRAWN = 1000
_FEWEST_NUMBERS = 7
_USUAL_SURVIVAL = (
    ("os_months", "os_status"),
    ("os_months", "os_event"),
    ("os_days", "os_event"),
    ("os.time", "os"),
    ("os_time", "os_event"),
    ("time", "event"),
    ("time", "status"),
)


class Subtypes(Run):
    """A folder of subtypes. `graphpath.predict` takes it, and ``tables`` has every CSV file."""

    @property
    def k(self) -> int:
        """How many there are. 1 means that there are none."""
        return len(self.manifest["classes"])

    @property
    def assignments(self) -> pd.DataFrame:
        """``sample, subtype, confidence``."""
        return self.table("subtypes")

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __repr__(self) -> str:
        return f"Subtypes({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        from graphpath.report.subtypes import summary_html

        return summary_html(self)


def subtypes(
    cohort: "Cohort | Dataset | pd.DataFrame | AnnData | MuData | Path | str | None" = None,
    network: PathwayNetwork | pd.DataFrame | None = None,
    out: Path | str = "graphpath-subtypes",
    *,
    omics: "Mapping[str, Path | str | pd.DataFrame | AnnData] | None" = None,
    labels: Path | str | pd.DataFrame | pd.Series | None = None,
    time: str | None = None,
    event: str | None = None,
    k: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    context: Context | None = None,
) -> Subtypes:
    """Find subtypes without labels, say whether they are real, describe them, and save them.

    Parameters
    ----------
    cohort, omics, network
        As for `activity`. The network describes the subtypes, and has no part in finding them.
    out
        The folder for the report, the tables and the model.
    labels, time, event
        Clinical columns to set against the subtypes, and the two that hold survival. A `Dataset`
        brings its own. They never touch the clustering.
    k
        The number of subtypes. By default the evidence chooses, and may choose 1.
    seed, settings, overwrite, context
        As for `run`.

    Returns
    -------
    Subtypes
    """
    network = load_network(network) if isinstance(network, pd.DataFrame) else network
    if not isinstance(network, PathwayNetwork):
        raise InputError("Give the samples first, and then the network, from load_network(...).")
    config = RunConfig().replace(time=time, event=event, seed=seed, settings=settings or {})
    config, context = configured(config, context and context.given(notes=list(context.notes)))
    if isinstance(cohort, pd.DataFrame):
        cohort, omics = None, {"expression": cohort, **(omics or {})}
    if isinstance(cohort, Cohort | Dataset) and (labels is not None or omics):
        raise InputError(
            "These samples are already loaded. Give labels and omics with files or frames."
        )
    if isinstance(cohort, Dataset):
        dataset = cohort
        if dataset.outcome.task == "survival" and len(dataset.target) == 2 and not (time or event):
            config = config.replace(time=dataset.target[0], event=dataset.target[1])
    elif isinstance(cohort, Cohort):
        clinical = cohort.covariates.astype(object).fillna("").astype(str)
        dataset = Dataset(cohort, Outcome.none(len(cohort)), np.arange(len(cohort)), clinical)
    else:
        fields = {"cohort": cohort, "omics": omics, "labels": labels}
        dataset = as_dataset(read_everyone(network, context, fields), context)
    return _carry_out(dataset, network, config, k, Path(out), context, overwrite, reuse=True)


def configured_subtypes(
    config: RunConfig, k: int | None, out: Path, context: Context, overwrite: bool
) -> Subtypes:
    """As `subtypes`, for what a configuration names. Several studies are pooled."""
    Workspace(out).check(may_be_finished=overwrite)
    config, context = configured(config, context)
    config, network = with_network(config, context)
    if len(requests := config.cohort_requests()) > 1:
        dataset = load_pooled(network, context, requests, read_everyone)
    else:
        dataset = as_dataset(read_everyone(network, context, requests[0]), context)
    return _carry_out(dataset, network, config, k, out, context, overwrite, reuse=False)


def _carry_out(
    dataset: Dataset,
    network: PathwayNetwork,
    config: RunConfig,
    k: int | None,
    out: Path,
    context: Context,
    overwrite: bool,
    reuse: bool,
) -> Subtypes:
    from graphpath.report.subtypes import write_report

    dataset = _prepared(dataset, k, context)
    clinical = Clinical(dataset.clinical, "the labels table")
    survival = _survival(clinical, config, context)
    digest = digest_data(dataset, network, ()) + joblib.hash(dataset.clinical.to_csv())
    inputs = hash_files([*context.files, *dataset.files])
    identity = Identity(config.recipe() | {"k": k or "chosen"}, inputs, digest)
    workspace = Workspace(out)
    workspace.check(may_be_finished=overwrite or reuse)
    with workspace.locked():
        if workspace.begin(identity, overwrite=overwrite, reuse=reuse):
            return Subtypes(out)
        model, places, evidence = _found(dataset.cohort, k, config.seed, context)
        votes = model.votes(places)
        classes = tuple(f"S{number + 1}" for number in range(votes.shape[1]))
        found = replace(dataset, outcome=Outcome("multiclass", votes.argmax(axis=1), classes))
        names = pd.Series(np.array(classes)[found.outcome.values], found.cohort.samples)
        assigned = pd.DataFrame({"subtype": names, "confidence": votes.max(axis=1).round(3)})
        tables = {"subtypes": assigned.rename_axis("sample").reset_index(), "evidence": evidence}
        tables |= _described(found, network, assigned, places)
        if len(classes) > 1:
            tables |= _in_the_clinic(found, names, clinical, survival, context)
        entry = Entry.of(model, found, SUBTYPES, SUBTYPES)
        provenance = Provenance.of(found, {SUBTYPES: entry}, identity.settings["settings"])
        manifest = {
            "subtypes": {"given": k, "chosen": null.chosen_k(evidence)},
            "target": "subtypes",
            "outcome_columns": survival[0].columns if survival else (),
            "cohort": describe(replace(found, clinical=pd.DataFrame())),
            "settings": identity.settings,
            "versions": {name: version(name) for name in ("graphpath", "numpy", "scikit-learn")},
            "inputs": identity.inputs,
            "data_digest": identity.data,
            "downloads": context.downloads,
            "citations": context.citations,
            "notes": [asdict(note) for note in context.notes],
        }
        staged = workspace.stage()
        write_model(
            staged, SavedModel(SUBTYPES, [model], provenance, network), tables, manifest, False
        )
        write_report(staged)
        write_manifest(staged, Run(staged).manifest)
        workspace.publish(staged)
    return Subtypes(out)


def _prepared(dataset: Dataset, k: int | None, context: Context) -> Dataset:
    """The samples' omics alone, screened, with their clinical rows beside them."""
    samples = dataset.cohort.samples
    dataset = replace(
        dataset,
        cohort=Cohort(dataset.cohort.layers, pd.DataFrame(index=samples)),
        outcome=Outcome.none(len(samples)),
        clinical=dataset.clinical.reindex(samples, fill_value=""),
        target=(),
    )
    if len(dataset) < FEWEST_SAMPLES:
        raise InputError(f"Subtypes take at least {FEWEST_SAMPLES} samples, not {len(dataset)}.")
    if k is not None and not 1 <= k <= (most := min(len(dataset) // 3, _MOST_K)):
        raise InputError(f"k cannot be {k}. With {len(dataset):,} samples, give 1 to {most}.")
    if context.settings.get("implausible") != "keep":
        dataset = screened(dataset, partial(context.tell, warning=True))
    return with_declared_batch(dataset, context.settings.get("batch"))


def _found(
    cohort: Cohort, k: int | None, seed: int, context: Context
) -> tuple[Centroids, np.ndarray, pd.DataFrame]:
    """The subtypes for one k are the same, whether it was given or chosen."""
    from sklearn.exceptions import ConvergenceWarning

    of_atlas, of_null, of_centroids = np.random.default_rng(seed).spawn(3)
    atlas, blocks = Atlas.fit(cohort, of_atlas)
    if unused := [name for name in cohort.layers if name not in atlas.readers]:
        context.tell(f"Left out {examples(unused)}, in which no gene varies.", warning=True)
    places = atlas.place(cohort)
    if k and k > (distinct := len(np.unique(places.round(5), axis=0))):
        raise InputError(f"k cannot be {k}: the samples have only {distinct} different profiles.")
    with warnings.catch_warnings():
        # A small panel can have fewer different profiles than the k that are tried.
        warnings.simplefilter("ignore", ConvergenceWarning)
        progress = partial(context.progress, description="Drawing single clouds")
        evidence = null.evidence_for_k(blocks, of_null, k or 2, progress)
        model = Centroids.fit(atlas, places, k or null.chosen_k(evidence), of_centroids)
    if k and k > 1 and evidence.set_index("k")["p_value"].get(k, 1) > null.LEVEL:
        text = f"These {k} subtypes are no more distinct than {k} slices of one cloud would be."
        context.tell(text, warning=True)
    return model, places, evidence


def _described(
    found: Dataset, network: PathwayNetwork, assigned: pd.DataFrame, places: np.ndarray
) -> dict[str, pd.DataFrame]:
    from graphpath.report.results import with_readable_names

    by_subtype = assigned.groupby("subtype")["confidence"].agg(samples="size", confidence="mean")
    summary = by_subtype.reindex(found.outcome.classes).assign(name="everyone").round(3)
    rows = np.linspace(0, len(found) - 1, min(len(found), _MOST_DRAWN), dtype=int)
    drawn = assigned.iloc[rows].rename_axis("sample").reset_index()
    tables = {"map": drawn.join(tsne(places[rows]).round(2))}
    if len(summary) > 1:
        table, values = markers.marker_tables(found, network)
        table = with_readable_names(table)
        continuous = [n for n, (sort, _) in readable(found.cohort).items() if sort == "continuous"]
        summary["name"] = [
            markers.subtype_name(table[table["subtype"] == each], continuous)
            for each in summary.index
        ]
        tables["markers"] = table.round(3)
        values = values.iloc[:: 1 + len(values) // _MOST_DRAWN].round(2)
        values.columns = [f"marker_{table.index.get_loc(row)}" for row in values]
        tables["marker_values"] = values.rename_axis("sample").reset_index()
    summary = summary.rename_axis("subtype").reset_index()
    return tables | {"summary": summary[["subtype", "name", "samples", "confidence"]]}


def _survival(
    clinical: Clinical, config: RunConfig, context: Context
) -> tuple[Target, Outcome, np.ndarray] | None:
    """The columns, their outcome, and who has one. Columns that nobody named may fail quietly."""
    spelled = {name.casefold(): name for name in clinical.table}
    usual = [(spelled[a], spelled[b]) for a, b in _USUAL_SURVIVAL if {a, b} <= spelled.keys()]
    for name in filter(None, (config.target, *config.covariates)):
        clinical.column(name)  # refuses one that is not there
    if bool(config.time) != bool(config.event):
        raise InputError("Survival needs both a time column and an event column.")
    if not (config.time or usual):
        return None
    columns = (config.time, config.event) if config.time and config.event else usual[0]
    target = Target(columns, "survival", config.positive if config.time else None)
    try:
        clinical = target.completed(clinical, context)
        known = target.known(clinical, context)
        outcome = target.read(clinical.of(clinical.table.index[known]), context)
    except InputError as error:
        if config.time:
            raise
        context.tell(f"Survival was left out. {error}", warning=True)
        return None
    return (target, outcome, known) if known.any() else None


def _in_the_clinic(
    found: Dataset,
    names: pd.Series,
    clinical: Clinical,
    survival: tuple[Target, Outcome, np.ndarray] | None,
    context: Context,
) -> dict[str, pd.DataFrame]:
    """A patient with several samples is tested once, by her first tumour."""
    normal = clinical.normals()
    order = np.argsort(normal, kind="stable")
    is_first = ~pd.Series(found.groups[order]).duplicated().to_numpy()[order.argsort()]
    if not is_first.all():
        context.tell("The clinical tests use one sample of each patient.")
    timed = {name.casefold() for name in survival[0].columns} if survival else set()
    typed = _typed(
        clinical,
        [name for name in clinical.table if name.casefold() not in timed],
        found.batch_columns,
    )
    testable = [
        n
        for n, each in typed.items()
        if each.dtype == float or each.nunique() <= clinic.MOST_LEVELS
    ]
    if skipped := [name for name in typed if name not in testable]:
        context.tell(f"Too many different words to set against the subtypes: {examples(skipped)}.")
    tests, counts = clinic.clinical_tables(names[is_first], typed.loc[is_first, testable])
    tables = {"clinical": tests, "clinical_by_subtype": counts} if len(tests) else {}
    if survival and is_first[survival[2]].any():
        _, outcome, known = survival
        curves, test = clinic.survival_tables(
            names[known & is_first], outcome.take(is_first[known])
        )
        tables |= {"survival_curves": curves, "log_rank": test}

    batches = dict.fromkeys([*found.batch_columns, *clinic.technical_columns(typed)])
    suspects = {f"the column {name!r}": typed[name] for name in batches if name in typed}
    suspects |= {
        "whether a sample is normal tissue": normal,
        **dict(clinic.technical_measures(found.cohort)),
    }
    tables["artefacts"] = clinic.artefacts(names, suspects).round(3)
    for cause, rows in tables["artefacts"].groupby("cause", sort=False):
        context.tell(
            f"{', '.join(rows['subtype'])} may be technical: up to {rows['share'].max():.0%} of "
            f"the variance in who belongs is explained by {cause}.",
            warning=True,
        )
    return tables


def _typed(clinical: Clinical, names: list[str], batches: Collection[str]) -> pd.DataFrame:
    """Numbers with many values as numbers, and the rest as categories. Blanks are NaN."""
    typed = {}
    for name in names:
        if name in clinical.conflicts:
            continue
        cells = clinical.column(name)
        typed[name] = cells.mask(cells == "").astype(object)
        if cells.nunique() >= _FEWEST_NUMBERS and clinical.is_numeric(name) and name not in batches:
            with suppress(InputError):
                typed[name] = pd.Series(clinical.numbers(name), cells.index, float)
    return pd.DataFrame(typed, clinical.table.index)
