"""The entry points: a network, a dataset to train on, and a cohort to score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from graphpath.data import Assay, Cohort, Dataset, Layer, Outcome, PathwayNetwork, Task
from graphpath.data.outcome import label_key
from graphpath.errors import InputError, examples
from graphpath.inputs.assembly.joining import Join, match_genes
from graphpath.inputs.assembly.reading import Files, Request, read_files
from graphpath.inputs.clinical.classes import in_classes, require_enough
from graphpath.inputs.clinical.outcomes import Target, summary
from graphpath.inputs.clinical.table import Clinical
from graphpath.plugin import Context

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData


def load_network(
    source: str | pd.DataFrame = "simulated",
    location: str | Path | None = None,
    context: Context | None = None,
) -> PathwayNetwork:
    """Load pathways and the edges between them.

    Parameters
    ----------
    source
        The name of a pathway source, as for ``--plugin``, or a frame with a row for each gene
        (``target``) of each pathway (``source``), as decoupler has.
    location
        A file, folder or URL to read in place of the source's public address.
    context
        Holds the ``--set`` values, and collects the account of what was read.
    """
    if isinstance(source, pd.DataFrame):
        return PathwayNetwork.from_gene_sets(source)
    context = context or Context()
    spec = context.registry.source(source)
    where = None if location is None else str(location)
    context.check_settings()
    network = spec.load(where, context.options(spec.name, spec.options), context)
    network.source = spec.name
    context.tell(
        f"Network {spec.name}: {len(network.ids):,} pathways, {network.edge_index.shape[1]:,} "
        f"edges, {len(network.genes):,} genes."
    )
    return network


def load_dataset(
    network: PathwayNetwork,
    context: Context | None = None,
    *,
    cohort: "str | Path | AnnData | MuData | None" = None,
    omics: "Mapping[str, str | Path | pd.DataFrame | AnnData] | None" = None,
    labels: str | Path | pd.DataFrame | pd.Series | None = None,
    id: str | None = None,
    target: str | None = None,
    positive: str | float | None = None,
    task: Task | None = None,
    time: str | None = None,
    event: str | None = None,
    group: str | None = None,
    covariates: Sequence[str] = (),
) -> Dataset:
    """Join omics data, labels and a network.

    Objects follow the same rules as files. They are never changed, and sparse ones stay sparse.

    Parameters
    ----------
    network
        The pathways. Genes take its names where they match, and the others are kept.
    context
        Holds the ``--set`` values, and collects the account of what was kept and lost.
    cohort
        A whole study: what ``--cohort`` takes, or a MuData (a layer for each modality) or an
        AnnData (the layer ``expression``) with the labels in ``.obs``.
    omics
        Each layer's file, frame or AnnData, by a name such as ``expression``. A frame may be a
        matrix either way round, a long table or a MAF.
    labels
        A file or a frame of outcomes, or a series of one outcome indexed by sample id.
    id
        The column of ``labels`` that holds the sample ids. By default it is the index or the
        first column, unless another is the one that matches the samples.
    target
        The column to predict, if there are several.
    positive
        The value that is the positive class, or the event.
    task
        ``binary``, ``multiclass``, ``regression`` or ``survival``. Numbers with more than two
        values need it.
    time, event
        The columns of a survival outcome.
    group
        A column whose equal values stay on one side of a split, as a patient's samples do.
    covariates
        Clinical columns that models may use.

    Returns
    -------
    Dataset
        The samples that have an outcome and data in any layer, sorted by id.

    Raises
    ------
    InputError
        If an input cannot be used. The message names the place and the mend.
    """
    if id and labels is None:
        raise InputError("--id names a column of the labels. Give --labels too, or drop --id.")
    fields: dict[str, Any] = {"cohort": cohort, "omics": omics, "labels": labels, "id": id}
    fields |= {"target": target, "positive": positive, "task": task, "time": time, "event": event}
    fields |= {"group": group, "covariates": covariates}
    context = context or Context()
    request, files, reading = _read(network, context, fields, None)
    dataset = as_dataset(_labelled(request, files, network, reading), context)
    return replace(dataset, unlabelled=_unlabelled(dataset.cohort, files, network, reading))


def _unlabelled(
    labelled: Cohort, files: Files, network: PathwayNetwork, context: Context
) -> Cohort | None:
    """They matter only to the scale of a continuous layer, should the cohort be an external one."""
    layers = labelled.layers.items()
    if not any(
        layer.kind != "calls" and len(files.layers[name].samples) > layer.assayed.sum()
        for name, layer in layers
    ):
        return None
    quiet = context.given(notes=[], show=lambda note: None)
    join = Join(files, quiet)
    samples = join.all_samples()
    if (rows := np.flatnonzero(~samples.isin(labelled.samples))).size == 0:
        return None
    matched = match_genes(join.layers(samples), files.sources, network, None, quiet)
    return Cohort(matched, pd.DataFrame(index=samples)).take(rows)


@dataclass(frozen=True, eq=False)
class Labelled:
    """Layers joined to the clinical rows that have an outcome, which is still text."""

    layers: dict[str, Layer]
    clinical: Clinical
    target: Target
    grouping: list[str | None]
    covariates: tuple[str, ...]
    title: str | None


def read_labelled(network: PathwayNetwork, context: Context, fields: dict[str, Any]) -> Labelled:
    request, files, context = _read(network, context, fields, None)
    return _labelled(request, files, network, context)


def read_everyone(network: PathwayNetwork, context: Context, fields: dict[str, Any]) -> Labelled:
    """Every sample that has data, with its clinical row if it has one. No column is the outcome."""
    request, files, context = _read(network, context, {**fields, "covariates": ()}, None)
    cohort, study = _whole_cohort(request, files, network, None, context), files.study
    clinical, grouping = files.clinical.of(cohort.samples), [request.group, study.group]
    return Labelled({**cohort.layers}, clinical, Target((), None, None), grouping, (), study.title)


def _labelled(
    request: Request, files: Files, network: PathwayNetwork, context: Context
) -> Labelled:
    target = _require_target(Target.find(request, files.study, files.clinical), files.clinical)
    if leaked := {name.casefold() for name in request.covariates}.intersection(
        name.casefold() for name in target.columns
    ):
        raise InputError(f"{examples(leaked)} is the outcome. Remove it from --covariate.")
    join = Join(files, context)
    clinical = files.clinical.of(join.listed_samples())
    clinical = _with_outcome(clinical, target, context)
    layers = match_genes(join.layers(clinical.table.index), files.sources, network, None, context)
    layers = {n: _without_outcome(n, each, clinical, target, context) for n, each in layers.items()}
    grouping = [request.group, files.study.group]
    return Labelled(layers, clinical, target, grouping, request.covariates, files.study.title)


def as_dataset(labelled: Labelled, context: Context, groups: np.ndarray | None = None) -> Dataset:
    clinical, target = labelled.clinical, labelled.target
    outcome = (
        target.read(clinical, context) if target.columns else Outcome.none(len(clinical.table))
    )
    groups = clinical.groups(labelled.grouping, context) if groups is None else groups
    cohort = Cohort(labelled.layers, clinical.covariates(labelled.covariates, context))
    if target.columns:
        require_enough(outcome, groups, target.place(clinical))
        context.tell(
            f"Outcome {' and '.join(target.columns)}: {len(cohort):,} samples; {summary(outcome)}."
        )
    read = tuple(context.files)
    return Dataset(cohort, outcome, groups, clinical.table, read, target.columns, labelled.title)


def load_cohort(
    network: PathwayNetwork,
    context: Context | None = None,
    assay: Assay | None = None,
    **fields: Any,
) -> Cohort:
    """Every sample that has data, read as those of a model's ``assay`` were.

    A gene counts as measured where it has a column, the sample was assayed and the value is not
    NaN. A list of mutations gets a column of zeros for each gene of the assay that it lacks.
    """
    request, files, context = _read(network, context, fields, assay)
    return _whole_cohort(request, files, network, assay, context)


class Expected(NamedTuple):
    """How a model's training samples were read, which is how new ones are.

    ``columns`` held the outcome, and ``positive`` is the value that the user named, if any.
    """

    assay: Assay
    task: Task
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    positive: str | None = None

    @classmethod
    def of(cls, training: Dataset, positive: str | None = None) -> "Expected":
        outcome = training.outcome
        assay = Assay.of(training.cohort)
        return cls(assay, outcome.task, outcome.classes, training.target, positive)


class NewSamples(NamedTuple):
    """Every sample that has data, and those with an outcome, in a model's classes."""

    everyone: Cohort
    labelled: Dataset | None = None

    @property
    def rows(self) -> np.ndarray:
        """Where the labelled samples are among everyone."""
        labelled = [] if self.labelled is None else self.labelled.cohort.samples
        return self.everyone.samples.get_indexer(labelled)


def load_new_samples(
    network: PathwayNetwork,
    context: Context,
    expected: Expected,
    *,
    needs_outcome: bool = False,
    **fields: Any,
) -> NewSamples:
    """A cohort for a model to score. ``fields`` are `load_dataset`'s, or a loaded ``cohort``.

    An outcome is read if it is needed, or ``fields`` name its columns or a labels file that has
    one. The columns and the positive class are by default those of training.
    """
    assay = expected.assay
    if isinstance(given := fields.get("cohort"), Cohort | Dataset):
        return _already_loaded(given, expected, context)
    fields["omics"], fields["covariates"] = (
        assay.named(fields.get("omics") or {}),
        [*assay.covariates],
    )
    request, files, context = _read(network, context, fields, assay)
    target = _target_as_trained(request, files, expected, needs_outcome)
    everyone = _whole_cohort(request, files, network, assay, context)
    if target is None:
        return NewSamples(everyone)
    usable = _with_outcome if needs_outcome else _usable
    clinical = usable(files.clinical.of(everyone.samples), target, context)
    if clinical.table.empty:
        return NewSamples(everyone)
    outcome = target.read(clinical, context)
    context.tell(f"External outcome: {len(outcome):,} samples; {summary(outcome)}.")
    groups = clinical.groups([request.group, files.study.group], context)
    cohort = everyone.take(everyone.samples.get_indexer(clinical.table.index))
    read, title = tuple(context.files), files.study.title
    labelled = Dataset(cohort, outcome, groups, clinical.table, read, target.columns, title)
    return NewSamples(everyone, labelled)


def _already_loaded(given: Cohort | Dataset, expected: Expected, context: Context) -> NewSamples:
    def as_trained(cohort: Cohort) -> Cohort:
        layers, trained = expected.assay.named(cohort.layers), expected.assay.layers
        for name, layer in layers.items():
            if name in trained and layer.lists_exome:
                layers[name] = layer.with_genes(layer.genes.union(trained[name].genes, sort=False))
        return Cohort(layers, cohort.covariates)

    if isinstance(given, Cohort):
        return NewSamples(as_trained(given))
    outcome = _in_trained_classes(given.outcome, expected.task, expected.classes, context)
    labelled = replace(given, cohort=as_trained(given.cohort), outcome=outcome, unlabelled=None)
    if given.unlabelled is None:
        return NewSamples(labelled.cohort, labelled)
    others = given.unlabelled
    layers = {
        name: layer.followed_by(others.layers[name].with_genes(layer.genes))
        for name, layer in given.cohort.layers.items()
    }
    samples = given.cohort.samples.append(others.samples)
    everyone = Cohort(layers, given.cohort.covariates.reindex(samples)).take(samples.argsort())
    return NewSamples(as_trained(everyone), labelled)


def _in_trained_classes(
    outcome: Outcome, task: Task, classes: tuple[str, ...], context: Context
) -> Outcome:
    """An outcome that was loaded by itself, with its classes matched to training's by name."""
    if task != outcome.task and not (classes and outcome.classes):
        raise InputError(f"The outcome was {task} in training, and here it is {outcome.task}.")
    if not classes:
        return outcome
    is_named_alike = {*map(label_key, classes)} & {*map(label_key, outcome.classes)}
    if task == outcome.task == "binary" and not is_named_alike:
        context.tell(
            f"The new samples' positive class, {outcome.classes[1]!r}, is taken to be training's "
            f"{classes[1]!r}. If it is not, load them with another positive class.",
            warning=True,
        )
        return replace(outcome, classes=classes)
    labels = pd.Series(np.array(outcome.classes)[outcome.values])
    return in_classes(labels, task, classes, classes[-1], "The new samples' outcome")


def _target_as_trained(
    request: Request, files: Files, expected: Expected, is_needed: bool
) -> Target | None:
    if not (is_needed or request.labels or request.target or request.time or request.event):
        return None
    given, request = request, _with_trained_columns(request, expected, files.clinical)
    if request.covariates and not (is_needed or request.target or request.time or request.event):
        return None  # the table is there for the covariates alone
    target = Target.find(request, files.study, files.clinical)
    if target is None and not is_needed:
        return None
    target = replace(_require_target(target, files.clinical), classes=expected.classes)
    if given.positive is not None:
        return target
    if target.task == "survival" and not given.event:
        return replace(target, positive=expected.positive)
    if target.task == "binary":
        # The model's positive class comes before a study's own, if the labels have it.
        labels = files.clinical.column(target.columns[0]).map(label_key)
        if (labels == label_key(target.classes[1])).any():
            return replace(target, positive=target.classes[1])
    return target


def _read(
    network: PathwayNetwork, context: Context | None, fields: dict[str, Any], assay: Assay | None
) -> tuple[Request, Files, Context]:
    request = Request.of(fields)
    context = (context or Context()).given(network=network, assay=assay)
    context.check_settings()
    return request, read_files(request, context, assay), context


def _with_trained_columns(request: Request, expected: Expected, clinical: Clinical) -> Request:
    """Training's outcome columns stand in for those not named, where the table has them."""
    task, columns = expected.task, expected.columns
    present = {name.casefold() for name in clinical.table}
    options = zip(("time", "event") if task == "survival" else ("target",), columns, strict=False)
    defaults = {
        option: column
        for option, column in options
        if column.casefold() in present and not (getattr(request, option) or request.target)
    }
    return request.model_copy(update={"task": task, **defaults})


def _whole_cohort(
    request: Request,
    files: Files,
    network: PathwayNetwork,
    assay: Assay | None,
    context: Context,
) -> Cohort:
    join = Join(files, context)
    samples = join.all_samples()
    layers = match_genes(join.layers(samples), files.sources, network, assay, context)
    return Cohort(layers, files.clinical.of(samples).covariates(request.covariates, context, assay))


def _require_target(target: Target | None, clinical: Clinical) -> Target:
    if clinical.table.empty:
        raise InputError(
            "There are no labels. Give --labels FILE, with the sample id in its first column and "
            "the outcome in another. To find groups without labels, use 'graphpath subtypes'."
        )
    if target is None:
        raise InputError(
            f"Say which column of {clinical.source} to predict with --target (or --time and "
            f"--event). It has {examples(clinical.table, 20)}."
        )
    return target


def _with_outcome(clinical: Clinical, target: Target, context: Context) -> Clinical:
    clinical = _usable(clinical, target, context)
    if clinical.table.empty:
        raise InputError(f"{target.place(clinical)}: no sample has a value. Choose another column.")
    return clinical


def _usable(clinical: Clinical, target: Target, context: Context) -> Clinical:
    clinical = target.completed(clinical, context)
    clinical = clinical.of(clinical.table.index[target.known(clinical, context)])
    return clinical.of(clinical.table.index[~target.stray_normals(clinical, context)])


def _without_outcome(
    name: str, layer: Layer, clinical: Clinical, target: Target, context: Context
) -> Layer:
    """An outcome named for a gene, such as TP53's status, may be that gene's very column."""
    column = target.columns[-1]
    if (gene := column.upper()) not in layer.genes:
        return layer
    values = layer.with_genes(pd.Index([gene])).dense()[layer.assayed, 0]
    labels = clinical.column(column)[layer.assayed]
    pairs = pd.DataFrame({"value": values, "label": labels}).dropna().drop_duplicates()
    if not (pairs["value"].is_unique and pairs["label"].is_unique):
        return layer
    context.tell(f"{name}: left out {gene!r}, which is the outcome itself.", warning=True)
    return layer.with_genes(layer.genes.drop(gene))
