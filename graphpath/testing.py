"""Conformance checks for plugin authors. Each raises AssertionError and says what to mend.

A plugin is given as the object that it registers or, once installed, by name. ``settings`` are
``--set`` keys and values.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork, Study, Task
from graphpath.errors import InputError, suggestion
from graphpath.plugin import (
    CohortLoader,
    Context,
    Model,
    OmicsLoader,
    PathwaySource,
    Saved,
    Training,
)
from graphpath.plugin.guards import PluginError, check_declaration, guarded
from graphpath.plugin.specs import Spec
from graphpath.training import Capabilities

Checked = TypeVar("Checked", bound=Spec)
Settings = Mapping[str, Any] | None

_JUNK = b"\x00\xff\xfe not data\n" * 8
_TRAIN, _VALIDATION, _TEST = np.split(np.arange(240), [150, 190])
_LEAST_CORRELATION = 0.3


def check_source(
    source: PathwaySource | str, location: str | Path | None = None, *, settings: Settings = None
) -> PathwayNetwork:
    """Check a source on a sample of its format, and return the network for checks of your own."""
    context = Context(settings or {})
    with _checking(source, context.registry.sources, context) as (spec, options):

        def load(where: str | Path | None) -> PathwayNetwork:
            return spec.load(None if where is None else str(where), options, context)

        network, again = load(location), load(location)
        for table in ("pathways", "membership", "edges"):
            same = getattr(network, table).equals(getattr(again, table))
            _require(same, f"two loads give different {table}; seed any randomness")
        _require_clean([*network.ids, *network.genes])
        if location is not None and Path(location).exists():
            _require(context.files, "it must open files through context.locate or context.record")
            with _junk_like(Path(location)) as junk:
                _require_refusal(lambda: load(junk), "a damaged input")
                _require_refusal(lambda: load(junk.with_name("absent")), "a missing input")
    return network


def check_omics_loader(
    loader: OmicsLoader | str, path: str | Path, *, settings: Settings = None
) -> Layer:
    """Check a loader on a sample of its format, and return the layer."""
    context, path = Context(settings or {}), Path(path)
    with _checking(loader, context.registry.omics_loaders, context) as (spec, options):
        _require(spec.recognises(path), f"it does not recognise {path}")
        layer = spec.load(path, options, context)
        _require_same(layer, spec.load(path, options, context))
        with _junk_like(path) as junk:
            _require_refusal(lambda: spec.load(junk, options, context), "a damaged file")
            foreign = junk.with_name("foreign.table")
            foreign.write_text("sample,TP53,PTEN\nS1,0,1\nS2,1,0\n")
            _require(
                spec.fallback or not spec.recognises(foreign),
                "it claims a plain sample-by-gene table; recognise only its own format",
            )
    return layer


def check_cohort_loader(
    loader: CohortLoader | str,
    location: str | Path,
    *,
    network: PathwayNetwork | None = None,
    settings: Settings = None,
) -> Study:
    """Check a loader on a sample study, and return it."""
    context, location = Context(settings or {}, network), str(location)
    with _checking(loader, context.registry.cohort_loaders, context) as (spec, options):
        _require(spec.recognises(location), f"it does not recognise {location}")
        _require(not spec.recognises("another-cohort"), "it claims other loaders' cohorts")
        study, again = (spec.load(location, options, context) for _ in range(2))
        for name, layer in study.layers.items():
            _require_same(layer, again.layers[name])
            joins = study.clinical.empty or layer.samples.isin(study.clinical.index).any()
            _require(joins, f"the clinical table's index has no sample of the layer {name!r}")
        _require(study.clinical.equals(again.clinical), "two loads give different clinical tables")
        for column in filter(None, (study.target, study.group, study.time, study.event)):
            _require(column in study.clinical, f"the clinical table has no column {column!r}")
    return study


def check_model(
    model: Model | str,
    *,
    network: PathwayNetwork | None = None,
    settings: Settings = None,
    epochs: int | None = None,
) -> None:
    """Fit a model twice to an easy cohort, for each task that it declares, and check its scores.

    The cohort has the genes of ``network``, by default a small one with made-up names.
    """
    network = network or _small_network()
    context = Context(settings or {}, network)
    with _checking(model, context.registry.models, context) as (spec, options):
        if spec.prepare:
            options = spec.prepare(options, context)
        for task in spec.tasks:
            dataset, severity = _easy_dataset(network, task)
            parts = dataset.take(_TRAIN), dataset.take(_VALIDATION)
            training = Training(*parts, network, options, epochs=epochs)
            _check_fit(spec, training, dataset.cohort.take(_TEST), severity[_TEST])


def _check_fit(model: Model, training: Training, test: Cohort, severity: np.ndarray) -> None:
    task = training.train.outcome.task
    sent_fit, sent_training = cloudpickle.loads(cloudpickle.dumps((model.fit, training)))
    before = copy.deepcopy(training.train)
    fitted = model.fit(training)
    _require(
        before.cohort.to_frame().equals(training.train.cohort.to_frame())
        and np.array_equal(before.outcome.values, training.train.outcome.values),
        "fit changes its training data, which other models share",
    )
    scores = fitted.predict(test)
    few = np.array([7, 2, 5])
    for other, expected, problem in (
        (sent_fit(sent_training).predict(test), scores, "two fits differ; use training.seed"),
        (fitted.predict(test.take(few)), scores[few], "a score depends on the other samples"),
        (fitted.predict(_reversed_genes(test)), scores, "scores depend on the order of genes"),
    ):
        _require(np.allclose(other, expected, atol=1e-4), f"{task}: {problem}")
    if model.load:
        save = Capabilities.of(fitted).save
        _require(save is not None, "the model has a load function, and its fit has no save method")
        assert save
        with TemporaryDirectory() as folder:
            save(Path(folder))
            again = model.load(Saved(Path(folder), training.network)).predict(test)
        _require(np.allclose(again, scores, atol=1e-6), f"{task}: scores change once it is saved")
    if task == "multiclass":
        _require(np.allclose(scores.sum(axis=1), 1, atol=1e-4), "probabilities must sum to 1")
        scores = scores[:, -1] - scores[:, 0]
    _require(
        np.ptp(scores) > 0 and np.corrcoef(scores, severity)[0, 1] > _LEAST_CORRELATION,
        f"{task}: scores must rise with the last class, the value or the risk of an easy outcome",
    )


@contextmanager
def _checking(
    given: Checked | str, installed: Mapping[str, Checked], context: Context
) -> Iterator[tuple[Checked, Any]]:
    if isinstance(given, str) and given not in installed:
        hints = [suggestion(given, installed), *map(str, context.registry.failures)]
        raise AssertionError(f"{given!r} is not installed. {' '.join(hints)}")
    spec = installed[given] if isinstance(given, str) else given
    try:
        check_declaration(spec)
        checked: Any = guarded(spec, "under test")
        yield checked, context.options(spec.name, spec.options)
    except Exception as error:
        raise AssertionError(f"{spec.name!r} does not conform: {error}") from error


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _require_clean(names: list[str]) -> None:
    for name in names:
        _require(name and name == name.strip(), f"the name {name!r} is blank or padded")


def _require_same(layer: Layer, again: Layer) -> None:
    _require_clean([*layer.samples, *layer.genes])
    _require(
        layer.samples.equals(again.samples)
        and layer.genes.equals(again.genes)
        and np.array_equal(layer.dense(), again.dense(), equal_nan=True),
        "two loads give different layers",
    )


def _require_refusal(load: Callable[[], object], what: str) -> None:
    with suppress(InputError):
        try:
            load()
        except PluginError as crash:
            raise AssertionError(f"it must raise InputError for {what}, but {crash}") from crash
        raise AssertionError(f"it accepts {what}; raise InputError")


@contextmanager
def _junk_like(sample: Path) -> Iterator[Path]:
    """A file of nonsense with the sample's name, or an empty folder."""
    with TemporaryDirectory() as folder:
        junk = Path(folder, sample.resolve().name)
        if sample.is_dir():
            junk.mkdir()
        else:
            junk.write_bytes(_JUNK)
        yield junk


def _small_network() -> PathwayNetwork:
    ids = [f"P{number}" for number in range(8)]
    members = [(id_, f"G{5 * start + step}") for start, id_ in enumerate(ids) for step in range(7)]
    return PathwayNetwork(zip(ids, ids, strict=True), members, pairwise(ids[:-1]))


def _easy_dataset(network: PathwayNetwork, task: Task) -> tuple[Dataset, np.ndarray]:
    """The more severe a sample, the more of its genes are altered."""
    rng = np.random.default_rng(0)
    severity = rng.random(_TEST[-1] + 1)
    samples = pd.Index([f"S{number:03}" for number in range(len(severity))])
    rates = severity[:, None] * np.linspace(0.1, 0.9, len(network.genes))
    layers = {
        name: Layer.of(call * (rng.random(rates.shape) < rates), samples, network.genes, "calls")
        for name, call in (("cna", 2), ("mutation", 1))
    }
    outcome = {
        "binary": Outcome("binary", (2 * severity).astype(int), ("no", "yes")),
        "multiclass": Outcome("multiclass", (3 * severity).astype(int), ("a", "b", "c")),
        "regression": Outcome("regression", severity),
        "survival": Outcome("survival", 2 - severity, events=rng.random(len(severity)) < 0.8),
    }[task]
    cohort = Cohort(
        layers, pd.DataFrame({"age": severity + rng.normal(0, 0.4, len(samples))}, samples)
    )
    return Dataset(cohort, outcome, np.arange(len(samples))), severity


def _reversed_genes(cohort: Cohort) -> Cohort:
    layers = {
        name: Layer.of(layer.dense()[:, ::-1], layer.samples, layer.genes[::-1], layer.kind)
        for name, layer in cohort.layers.items()
    }
    return replace(cohort, layers=layers)
