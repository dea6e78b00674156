"""The whole job from ``import graphpath``: run, validate, predict, export and load."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from graphpath import experiment
from graphpath.data import Cohort, Dataset, PathwayNetwork
from graphpath.errors import InputError
from graphpath.experiment import Prediction, Run, RunConfig
from graphpath.plugin import Context
from graphpath.store.models import load_model
from graphpath.training import Backend

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

    from graphpath.estimators.base import GraphPathEstimator
    from graphpath.studies.subtypes import Subtypes


class Results(Run):
    """A finished run or validation. In a notebook it shows the first screen of its report.

    Attributes
    ----------
    folder
        Where it is.
    tables
        Every CSV file as a frame, by a name such as ``loci`` or ``comparison``.
    manifest
        Its settings, versions, inputs and notes.
    """

    @property
    def estimates(self) -> pd.DataFrame:
        """Each model's results, with their intervals over patients."""
        return self.tables["validation" if "validation" in self.tables else "estimates"]

    @property
    def findings(self) -> pd.DataFrame:
        """The groups of pathways, the loci and the genes that pass an FDR of 0.05."""
        return self.tables["findings"]

    @property
    def pathways(self) -> pd.DataFrame:
        """Every pathway, with its importance, p-value, FDR and group."""
        return self.tables["pathways"]

    @property
    def genes(self) -> pd.DataFrame:
        """Every gene that the model used, with its importance and direction."""
        return self.tables["genes"]

    @property
    def report(self) -> Path:
        """The page to open in a browser."""
        return self.folder / "report.html"

    def estimator(self, model: str | None = None) -> "GraphPathEstimator":
        """A stored model as a fitted estimator: by default, the one that the run explained."""
        from graphpath.estimators.outcomes import estimator_of

        return estimator_of(self.of_models, load_model(self, Context().registry, model))

    def __repr__(self) -> str:
        return f"Results({str(self.location)!r})"

    def _repr_html_(self) -> str:
        from graphpath.report import summary_html

        return summary_html(self)


def run(
    dataset: Dataset,
    network: PathwayNetwork,
    out: Path | str = "graphpath-run",
    *,
    models: str | Sequence[str] = "graphpath",
    repeats: int | None = None,
    folds: int = 10,
    holdout: str | None = None,
    splits: Path | str | None = None,
    controls: bool = False,
    seed: int = 0,
    epochs: int | None = None,
    settings: Mapping[str, Any] | None = None,
    backend: Backend = "auto",
    device: str = "cpu",
    jobs: int | None = None,
    overwrite: bool = False,
    context: Context | None = None,
) -> Results:
    """Test models on held-out patients, explain the first, and store a final fit of each.

    The same call again returns the finished run, or carries on with an interrupted one.

    Parameters
    ----------
    dataset, network
        From `load_dataset` and `load_network`.
    out
        The folder for the report, the tables and the models.
    models
        Names such as ``graphpath``, ``ridge`` and ``boosting``. The others are compared with
        the first.
    repeats, folds
        The number of splits, 30 by default, dealt as rounds of ``folds`` that each test everyone.
    holdout
        A column of the labels. Each of its values, such as a site, is left out in turn.
    splits
        A table of your own splits.
    controls
        Also fit on shuffled pathways, edges and labels.
    seed
        Seeds the splits and the fits.
    epochs
        Train exactly this many epochs.
    settings
        ``--set`` keys and their values.
    backend, device, jobs
        As ``--backend``, ``--device`` and ``--jobs``.
    overwrite
        Replace a different run in ``out``.
    context
        The one that loaded the inputs, so that its account and citations reach the report.
        Without one, progress is printed.

    Returns
    -------
    Results
    """
    _require_loaded(network, dataset)
    config = RunConfig().replace(
        models=models,
        repeats=repeats,
        folds=folds,
        holdout=holdout,
        splits=splits,
        controls=controls,
        seed=seed,
        epochs=epochs,
        settings=settings or {},
        backend=backend,
        device=device,
        jobs=jobs,
    )
    experiment.run_experiment(
        dataset, network, config, out, context=_own(context), overwrite=overwrite, reuse=True
    )
    return Results(out)


def validate(
    dataset: Dataset,
    external: Dataset,
    network: PathwayNetwork,
    out: Path | str = "graphpath-validation",
    *,
    models: str | Sequence[str] = "graphpath",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    backend: Backend = "auto",
    device: str = "cpu",
    jobs: int | None = None,
    overwrite: bool = False,
    context: Context | None = None,
) -> Results:
    """Train on one whole cohort, and test on the patients of another.

    The models use the features that both cohorts measure. External values from another platform
    are mapped onto the training scale, without their labels.

    Parameters
    ----------
    dataset, external
        The two cohorts, from `load_dataset`. Their classes are matched by name; two classes of
        other names, by which is positive.
    network, out, models, seed, settings, backend, device, jobs, overwrite, context
        As for `run`.

    Returns
    -------
    Results
    """
    from graphpath.studies.validation import validate_datasets

    _require_loaded(network, dataset, external)
    config = RunConfig().replace(
        models=models, seed=seed, settings=settings or {}, backend=backend, device=device, jobs=jobs
    )
    validate_datasets(
        dataset, external, network, config, out, context=_own(context), overwrite=overwrite
    )
    return Results(out)


def predict(
    trained: "Run | GraphPathEstimator | Path | str",
    cohort: "Cohort | Dataset | AnnData | MuData | Path | str | None" = None,
    *,
    omics: "Mapping[str, Path | str | pd.DataFrame | AnnData] | None" = None,
    labels: Path | str | pd.DataFrame | pd.Series | None = None,
    reference: "Mapping[str, Path | str | pd.DataFrame | AnnData] | None" = None,
    prevalence: float | Mapping[str, float] | None = None,
    model: str | None = None,
    at: float | Sequence[float] = (),
    explain: bool = False,
    out: Path | str | None = None,
    settings: Mapping[str, Any] | None = None,
    backend: Backend = "auto",
    device: str = "cpu",
    context: Context | None = None,
) -> Prediction:
    """Score new samples with a stored model.

    Parameters
    ----------
    trained
        A run or a validation, a folder that GraphPath wrote, an exported file, or what `load`
        made of one.
    cohort, omics
        The samples: a `Cohort` or a `Dataset`, or anything that `load_dataset` takes.
    labels
        The covariates, if the model has any. With the outcome too, metrics are computed.
    reference
        For a layer from another platform, a usual mix of patients from that platform: the new
        samples themselves, if they are one. Without it or ``prevalence`` they are only ranked.
    prevalence
        The share of the positive class among such samples, or of each class by name.
    model
        Any model of the run. By default, the one that it explained.
    at
        For a survival model, times at which to add the probability of surviving.
    explain
        Also split each score among pathways and genes.
    out
        A CSV file for the scores. Explanations and their page go beside it.
    settings, backend, device, context
        As for `run`.

    Returns
    -------
    Prediction
        Its ``table`` has a row for each sample. A withheld call is a missing ``prediction``.
        Its ``performance`` says how well the model did on patients whom it had not seen.
    """
    given: dict[str, Any] = {
        "samples" if isinstance(cohort, Cohort | Dataset) else "cohort": cohort
    }
    return experiment.predict(
        _stored(trained),
        out,
        model=model,
        reference=reference,
        prevalence=prevalence,
        at=at,
        explain=explain,
        context=context,
        omics=omics,
        labels=labels,
        settings=settings or {},
        backend=backend,
        device=device,
        **given,
    )


def export(
    trained: "Run | GraphPathEstimator | Path | str",
    out: Path | str,
    *,
    model: str | None = None,
    with_network: bool = False,
    platform: str | None = None,
    overwrite: bool = False,
    context: Context | None = None,
) -> Path:
    """Write one model as one file, with no patient's id or values, for `predict` and `load`.

    Parameters
    ----------
    trained
        A run or a validation, or the folder of one, or a folder that an estimator saved.
    out
        The zip file to write, which is returned.
    model
        Any model of the run. By default, the one that it explained.
    with_network
        Include the network, though it is not known to be free to pass on.
    platform
        How the training samples were assayed, in words for the card.
    overwrite
        Replace a file that is not this model.
    context
        One whose registry has the model's plugin.
    """
    from graphpath.store import exporting

    try:
        exporting.export(
            _stored(trained),
            Path(out),
            (context or Context()).registry,
            model,
            with_network=with_network,
            platform=platform,
            overwrite=overwrite,
        )
    except exporting.NeedsNetwork as error:
        raise InputError(f"{error} If you may pass the network on, set with_network.") from None
    return Path(out)


def load(folder: Path | str) -> "Results | Subtypes | GraphPathEstimator":
    """Open a folder or a file that GraphPath wrote. Nothing in it is unpickled or run.

    Parameters
    ----------
    folder
        That of a run, a validation, subtypes or a saved estimator, or an exported file.

    Returns
    -------
    Results or estimator
        The results, or the fitted estimator.
    """
    results = Results(folder)
    if "subtypes" in results.manifest and not results.is_exported:
        from graphpath.studies.subtypes import Subtypes

        return Subtypes(folder)
    is_one_model = results.is_exported or "estimator" in results.manifest
    return results.estimator() if is_one_model else results


def _stored(trained: "Run | GraphPathEstimator | Path | str") -> Run:
    if isinstance(trained, Path | str):
        return Run(trained)
    if not isinstance(run := getattr(trained, "_source", trained), Run):
        raise InputError("Give a run or its folder. Write an estimator's with its save method.")
    return run


def _require_loaded(network: object, *datasets: object) -> None:
    if not isinstance(network, PathwayNetwork) or not all(isinstance(d, Dataset) for d in datasets):
        raise InputError(
            "Give the data first, from graphpath.load_dataset(network, ...), and then the "
            "network, from graphpath.load_network(...)."
        )


def _own(context: Context | None) -> Context:
    """A context whose further notes stay with one run, so that a cell can be run again."""
    if context is None:
        return Context(track=_count, status=lambda text: print(text, file=sys.stderr))
    return context.given(notes=list(context.notes))


def _count(items: Sequence[Any], description: str) -> Iterator[Any]:
    for done, item in enumerate(items, 1):
        yield item
        ending = "\n" if done == len(items) else ""
        print(f"\r{description}: {done}/{len(items)}", end=ending, flush=True)
